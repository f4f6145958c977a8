//! The tensors that a module takes and gives, and the values that stand for them.

use burn::tensor::Tensor;

use crate::Value;

/// A flat tensor with the shape that it has outside.
pub type Shaped = (Tensor<1>, Vec<usize>);

/// What a forward function takes: a float `Tensor`, or a tuple of two or three. `V` is what a model gives
/// for it: anything that converts to a [`Value`], or a tuple of such.
pub trait Inputs<V>: Tensors {
    #[doc(hidden)]
    fn values(given: V) -> Vec<Value>;
}

/// What a forward function returns: a float `Tensor`, or a tuple of two or three.
pub trait Outputs: Tensors {
    /// A [`Value`], or a tuple of as many.
    type Values;

    #[doc(hidden)]
    fn values(next: impl FnMut() -> Value) -> Self::Values;
}

/// The sealed half of [`Inputs`] and [`Outputs`].
pub trait Tensors: Sized + 'static {
    const RANKS: &[usize];

    /// `parts` have the [`RANKS`](Self::RANKS).
    fn assemble(parts: &[Shaped]) -> Self;
    fn flatten(self) -> Vec<Shaped>;
}

impl<const D: usize> Tensors for Tensor<D> {
    const RANKS: &[usize] = &[D];

    fn assemble(parts: &[Shaped]) -> Self {
        let (flat, shape) = &parts[0];
        flat.clone().reshape(std::array::from_fn::<usize, D, _>(|axis| shape[axis]))
    }

    fn flatten(self) -> Vec<Shaped> {
        let (shape, len) = (self.dims().to_vec(), self.shape().num_elements());
        vec![(self.reshape([len]), shape)]
    }
}

impl<const D: usize, V: Into<Value>> Inputs<V> for Tensor<D> {
    #[track_caller]
    fn values(given: V) -> Vec<Value> {
        vec![given.into()]
    }
}

impl<const D: usize> Outputs for Tensor<D> {
    type Values = Value;

    fn values(mut next: impl FnMut() -> Value) -> Value {
        next()
    }
}

macro_rules! tuple {
    ($($index:tt $rank:ident $given:ident),+ => $values:ty) => {
        impl<$(const $rank: usize),+> Tensors for ($(Tensor<$rank>),+) {
            const RANKS: &[usize] = &[$($rank),+];

            fn assemble(parts: &[Shaped]) -> Self {
                ($(Tensor::<$rank>::assemble(&parts[$index..])),+)
            }

            fn flatten(self) -> Vec<Shaped> {
                [$(Tensors::flatten(self.$index)),+].concat()
            }
        }

        impl<$(const $rank: usize,)+ $($given: Into<Value>),+> Inputs<($($given),+)> for ($(Tensor<$rank>),+) {
            #[track_caller]
            fn values(given: ($($given),+)) -> Vec<Value> {
                vec![$(given.$index.into()),+]
            }
        }

        impl<$(const $rank: usize),+> Outputs for ($(Tensor<$rank>),+) {
            type Values = $values;

            fn values(mut next: impl FnMut() -> Value) -> Self::Values {
                [$($index),+].map(|_| next()).into()
            }
        }
    };
}

tuple!(0 A U, 1 B V => (Value, Value));
tuple!(0 A U, 1 B V, 2 C W => (Value, Value, Value));
