//! Each kernel as a formula of values. Models use it as it is, and ready-made fits compile it.

use std::f64::consts::PI;

use libm::lgamma;
use ppl_core::internal::{failure, read, varies};
use ppl_core::{Result, Value};

use super::Kernel;
use super::kernel::{Form, Part, Step};
use crate::errors::{check_between, error};
use crate::rows::Rows;

/// Under a root, it keeps the gradient finite at a distance of 0. It is a normal number in f32 too.
const LEAST_SQUARE: f64 = 1e-36;
pub(super) const MAX_COLUMNS: usize = 10_000;

/// # Inside a model
///
/// Inputs have the shape `[row, column]`, or are a vector. They may be latent.
impl Kernel {
    /// The covariance of the rows of `x` with each other, white noise included.
    #[track_caller]
    pub fn matrix(&self, x: impl Into<Value>) -> Value {
        let x = x.into();
        let latent = self.cross(x, x);
        match self.has(Form::White) {
            true => self
                .diagonals(x)
                .map_or_else(failure, |[own, all]| latent + Value::identity(own.size()) * (all - own)),
            false => latent,
        }
    }

    /// The covariance of each row of `a` with each row of `b`. They share no white noise.
    #[track_caller]
    pub fn cross(&self, a: impl Into<Value>, b: impl Into<Value>) -> Value {
        let both = self.columns(a.into()).and_then(|a| Ok((a, self.columns(b.into())?)));
        match both {
            Ok((a, b)) if a.len() == b.len() => self.table(&a, &b),
            Ok((a, b)) => {
                failure(error!(Shape, "the two sets of inputs have {} and {} columns", a.len(), b.len()))
            }
            Err(cause) => failure(cause),
        }
    }

    /// The variance at each row of `x`, white noise included.
    #[track_caller]
    pub fn diagonal(&self, x: impl Into<Value>) -> Value {
        self.diagonals(x.into()).map_or_else(failure, |[_, all]| all)
    }

    fn diagonals(&self, x: Value) -> Result<[Value; 2]> {
        Ok(self.variances(&self.columns(x)?))
    }

    fn columns(&self, x: Value) -> Result<Vec<Value>> {
        let x = as_rows(x)?;
        let width = x.shape()[1];
        self.check(width).map(|()| (0..width).map(|column| x.at_in(1, column)).collect())
    }

    /// For two sets of rows, each given as its columns.
    pub(super) fn table(&self, a: &[Value], b: &[Value]) -> Value {
        let upright: Vec<Value> = a.iter().map(|column| column.column()).collect();
        self.between(&upright, b, false).broadcast_to([a[0].size(), b[0].size()])
    }

    /// Without white noise, and with it.
    pub(super) fn variances(&self, x: &[Value]) -> [Value; 2] {
        [false, true].map(|is_same_row| self.between(x, x, is_same_row).broadcast_to([x[0].size()]))
    }

    fn between(&self, a: &[Value], b: &[Value], is_same_row: bool) -> Value {
        let (mut parts, mut stack) = (self.parts.iter(), Vec::new());
        for step in &self.steps {
            let mut pop = || -> Value { stack.pop().expect("an operator follows its operands") };
            let next = match step {
                Step::Part => parts.next().expect("each part has a step").between(a, b, is_same_row),
                Step::Add => pop() + pop(),
                Step::Multiply => pop() * pop(),
            };
            stack.push(next);
        }
        stack[0]
    }
}

/// Inputs as an unnamed matrix, which is checked if it is data.
pub(super) fn as_rows(x: Value) -> Result<Value> {
    let shape = match x.shape()[..] {
        [rows] if rows > 0 => [rows, 1],
        [rows, width] if rows * width > 0 => [rows, width],
        ref shape => {
            return Err(error!(
                Shape,
                "`x` has shape {shape:?}, but needs `[row, column]` or to be a vector, and some rows"
            ));
        }
    };
    check_between("columns of x", shape[1], 1, MAX_COLUMNS)?;
    if !varies(x) {
        Rows::new("x", read(x)?)?;
    }
    Ok(x.unnamed().reshape(shape))
}

/// Of what has one number, or one for each column.
fn entry(numbers: Value, column: usize) -> Value {
    if numbers.rank() == 0 { numbers } else { numbers.at(column) }
}

/// With one weight, the sum comes first: on data it is then made once.
fn weighted(terms: impl Iterator<Item = Value>, weights: Value) -> Value {
    match weights.rank() {
        0 => terms.sum::<Value>() * weights,
        _ => terms.enumerate().map(|(column, term)| term * weights.at(column)).sum(),
    }
}

impl Form {
    /// Of a Matérn kernel.
    pub(super) fn smoothness(self) -> Option<f64> {
        match self {
            Self::Matern12 => Some(0.5),
            Self::Matern32 => Some(1.5),
            Self::Matern52 => Some(2.5),
            _ => None,
        }
    }
}

impl Part {
    fn between(&self, a: &[Value], b: &[Value], is_same_row: bool) -> Value {
        let (columns, own) = (self.columns(a.len()), |which: usize| self.hyperparameters[which].value());
        let gaps = || columns.iter().map(|&column| a[column] - b[column]);
        let squares = |factor: Value| weighted(gaps().map(Value::square), factor / own(1).square());
        let correlation = match self.form {
            Form::Linear => return weighted(columns.iter().map(|&column| a[column] * b[column]), own(0)),
            Form::Constant => 1.0.into(),
            Form::White => f64::from(is_same_row).into(),
            Form::Rbf => squares((-0.5).into()).exp(),
            Form::RationalQuadratic => (squares(0.5 / own(2)).ln_1p() * -own(2)).exp(),
            Form::Periodic => {
                let frequencies = PI / own(2);
                let sines =
                    gaps().enumerate().map(|(column, gap)| (gap * entry(frequencies, column)).sin().square());
                weighted(sines, -2.0 / own(1).square()).exp()
            }
            Form::Matern12 | Form::Matern32 | Form::Matern52 => {
                let square = squares((2.0 * self.form.smoothness().expect("it is a Matérn")).into());
                let s = (square + LEAST_SQUARE).sqrt();
                match self.form {
                    Form::Matern12 => (-s).exp(),
                    Form::Matern32 => (1.0 + s) * (-s).exp(),
                    _ => (1.0 + s + square * (1.0 / 3.0)) * (-s).exp(),
                }
            }
        };
        own(0) * correlation
    }

    /// Of an RBF or Matérn kernel, at angular frequencies that are given for each of its columns.
    pub(super) fn log_spectral_density(&self, frequencies: &[Vec<f64>]) -> Value {
        let ([variance, lengths], half) =
            ([0, 1].map(|which| self.hyperparameters[which].value()), 0.5 * frequencies.len() as f64);
        let square = weighted(frequencies.iter().map(|own| Value::from(own).square()), lengths.square());
        let scale = variance.ln() + lengths.ln().broadcast_to([frequencies.len()]).sum();
        match self.form.smoothness() {
            None => scale + half * (2.0 * PI).ln() - 0.5 * square,
            Some(nu) => {
                let constant = half * (4.0 * PI).ln() + lgamma(nu + half) - lgamma(nu) + nu * (2.0 * nu).ln();
                scale + constant - (nu + half) * (2.0 * nu + square).ln()
            }
        }
    }
}
