//! A number of a kernel, and how a fit treats it.

use ppl_core::dist::Dist;
use ppl_core::{Result, Value};

use crate::errors::{check_positive, error};

/// A positive number of a [`Kernel`](super::Kernel), or one for each input column.
///
/// Wherever one is wanted, give numbers, which a fit starts from, or inside a model a [`Value`]. Name this type only to fix or
/// bound it, or to give it a prior.
///
/// ```
/// # use ppl_core::dist::LogNormal;
/// # use ppl_models::gp::{Hyperparameter, Kernel};
/// let smoothness = Hyperparameter::new(1.0).within(0.1, 10.0).prior(LogNormal::new(0.0, 0.5));
/// let yearly = Kernel::periodic(smoothness, Hyperparameter::fixed(365.25));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Hyperparameter {
    pub(super) given: Given,
    pub(super) is_fixed: bool,
    /// Whether nobody gave it, so that a fit may start from the data's scale.
    pub(super) is_default: bool,
    pub(super) bounds: Option<[f64; 2]>,
    pub(super) prior: Option<Dist>,
}

#[derive(Clone, Debug)]
pub(super) enum Given {
    Numbers(Vec<f64>),
    Value(Value),
}

impl Hyperparameter {
    /// One that is learned, from this start.
    pub fn new(start: impl Into<Self>) -> Self {
        start.into()
    }

    /// One that stays as it is.
    pub fn fixed(value: impl Into<Self>) -> Self {
        Self { is_fixed: true, ..value.into() }
    }

    /// Keeps it between two positive bounds. Otherwise it may go 100,000 times past its start or the scale of the data.
    pub fn within(self, lower: f64, upper: f64) -> Self {
        Self { bounds: Some([lower, upper]), ..self }
    }

    /// The prior of each of its numbers. A fit then finds the peak of the posterior, not of the marginal likelihood.
    pub fn prior(self, prior: impl Into<Dist>) -> Self {
        Self { prior: Some(prior.into()), ..self }
    }

    fn of(given: Given) -> Self {
        Self { given, is_fixed: false, is_default: false, bounds: None, prior: None }
    }

    pub(super) fn by_default(number: f64) -> Self {
        Self { is_default: true, ..number.into() }
    }

    pub(super) fn value(&self) -> Value {
        match &self.given {
            Given::Numbers(numbers) if numbers.len() == 1 => numbers[0].into(),
            Given::Numbers(numbers) => numbers.into(),
            Given::Value(value) if value.size() == 1 => value.sum(),
            Given::Value(value) => value.unnamed(),
        }
    }

    /// None, if it is a `Value`.
    pub(super) fn numbers(&self) -> &[f64] {
        if let Given::Numbers(numbers) = &self.given { numbers } else { &[] }
    }

    /// It needs one number, or else one for each of so many `columns`.
    pub(super) fn check(&self, name: &str, columns: Option<usize>) -> Result<()> {
        let shape = match &self.given {
            Given::Numbers(numbers) => vec![numbers.len()],
            Given::Value(value) => value.shape(),
        };
        if !matches!(shape[..], [] | [1]) && Some(&shape[..]) != columns.as_ref().map(std::slice::from_ref) {
            let each =
                columns.map_or_else(String::new, |columns| format!(", or one for each of {columns} columns"));
            return Err(error!(Shape, "`{name}` has shape {shape:?}, but needs one number{each}"));
        }
        self.numbers().iter().try_for_each(|&number| check_positive(name, number))?;
        match self.bounds {
            Some([lower, upper]) if !(0.0 < lower && lower < upper && upper.is_finite()) => Err(error!(
                InvalidArgument,
                "`{name}` has the bounds {lower} and {upper}, but they must be positive, finite and rising"
            )),
            Some([lower, upper]) if self.numbers().iter().any(|own| !(lower..=upper).contains(own)) => {
                Err(error!(
                    InvalidArgument,
                    "`{name}` starts at {:?}, outside its bounds {lower} and {upper}",
                    self.numbers()
                ))
            }
            _ => Ok(()),
        }
    }
}

impl From<Vec<f64>> for Hyperparameter {
    fn from(numbers: Vec<f64>) -> Self {
        Self::of(Given::Numbers(numbers))
    }
}

impl From<f64> for Hyperparameter {
    fn from(number: f64) -> Self {
        vec![number].into()
    }
}

impl<const N: usize> From<[f64; N]> for Hyperparameter {
    fn from(numbers: [f64; N]) -> Self {
        numbers.to_vec().into()
    }
}

impl From<&[f64]> for Hyperparameter {
    fn from(numbers: &[f64]) -> Self {
        numbers.to_vec().into()
    }
}

impl From<Value> for Hyperparameter {
    fn from(value: Value) -> Self {
        Self::of(Given::Value(value))
    }
}
