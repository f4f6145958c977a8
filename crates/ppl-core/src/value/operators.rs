//! Arithmetic operators. A value on the left takes anything that converts to one on the right.

use std::iter::{Product, Sum};
use std::ops;

use ndarray::{ArrayBase, ArrayRef, Dimension};

use super::{Value, stack};
use crate::data::Nested;
use crate::graph::{Binary, Unary};
use crate::{Array, Element, run};

// Of the scalars only `f64` and `i32` stand on the left. More would leave the type of a literal ambiguous.
macro_rules! on_the_left {
    ($operator:ident $method:ident: $([$($generics:tt)*] $left:ty),+) => {$(
        impl<$($generics)*> ops::$operator<Value> for $left {
            type Output = Value;
            #[track_caller]
            fn $method(self, right: Value) -> Value {
                Value::from(self).binary(Binary::$operator, right)
            }
        }
    )+};
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident $assign:ident $assign_method:ident),+) => {$(
        impl<R: Into<Value>> ops::$operator<R> for Value {
            type Output = Value;
            #[track_caller]
            fn $method(self, right: R) -> Value {
                self.binary(Binary::$operator, right)
            }
        }

        impl<R: Into<Value>> ops::$operator<R> for &Value {
            type Output = Value;
            #[track_caller]
            fn $method(self, right: R) -> Value {
                self.binary(Binary::$operator, right)
            }
        }

        impl<R: Into<Value>> ops::$assign<R> for Value {
            #[track_caller]
            fn $assign_method(&mut self, right: R) {
                *self = self.binary(Binary::$operator, right);
            }
        }

        on_the_left!($operator $method: [] f64, [] &f64, [] i32, [] &i32, [] Array, [] &Array,
            [T: Nested] &[T], [T: Nested] Vec<T>, [T: Nested] &Vec<T>,
            [T: Nested, const N: usize] [T; N], [T: Nested, const N: usize] &[T; N],
            [T: Element, D: Dimension] &ArrayRef<T, D>,
            [S: ndarray::Data<Elem: Element>, D: Dimension] ArrayBase<S, D>,
            [S: ndarray::Data<Elem: Element>, D: Dimension] &ArrayBase<S, D>);
    )+};
}

arithmetic!(
    Add add AddAssign add_assign,
    Sub sub SubAssign sub_assign,
    Mul mul MulAssign mul_assign,
    Div div DivAssign div_assign
);

impl ops::Neg for Value {
    type Output = Value;
    #[track_caller]
    fn neg(self) -> Value {
        self.unary(Unary::Neg)
    }
}

/// 1 where the value is 0, and 0 elsewhere.
impl ops::Not for Value {
    type Output = Value;
    #[track_caller]
    fn not(self) -> Value {
        self.equals(0.0)
    }
}

impl Sum for Value {
    #[track_caller]
    fn sum<I: Iterator<Item = Value>>(terms: I) -> Value {
        let terms: Vec<Value> = terms.collect();
        // One reduction vectorises, where a chain of additions would not.
        if terms.len() > 4 && run::is_active() && terms.iter().all(|term| term.rank() == 0) {
            return stack(terms).sum();
        }
        let mut total = Value::from(0.0);
        for term in terms {
            total += term;
        }
        total
    }
}

impl<'a> Sum<&'a Value> for Value {
    #[track_caller]
    fn sum<I: Iterator<Item = &'a Value>>(terms: I) -> Value {
        terms.copied().sum()
    }
}

impl<'a> Product<&'a Value> for Value {
    #[track_caller]
    fn product<I: Iterator<Item = &'a Value>>(factors: I) -> Value {
        factors.copied().product()
    }
}

impl Product for Value {
    #[track_caller]
    fn product<I: Iterator<Item = Value>>(factors: I) -> Value {
        let mut total = Value::from(1.0);
        for factor in factors {
            total *= factor;
        }
        total
    }
}
