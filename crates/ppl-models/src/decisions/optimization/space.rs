//! What is tuned, and its map to the unit interval.

use ppl_core::Result;
use ppl_infer::internal::quoted;
use serde::{Deserialize, Serialize};

use crate::errors::error;

/// Whole numbers and the halves between them are exact up to here.
const LARGEST_INTEGER: f64 = 1e15;

/// One setting that a [`BayesianOptimization`](super::BayesianOptimization) tunes, between bounds that belong to it.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Dimension(pub(super) Range);

/// Files hold it as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Range {
    pub name: String,
    lower: f64,
    upper: f64,
    pub is_integer: bool,
    is_log: bool,
}

impl Dimension {
    /// Any number from `lower` to `upper`.
    pub fn real(name: &str, lower: f64, upper: f64) -> Self {
        Self(Range { name: name.to_owned(), lower, upper, is_integer: false, is_log: false })
    }

    /// A whole number from `lower` to `upper`.
    pub fn integer(name: &str, lower: i64, upper: i64) -> Self {
        Self(Range { is_integer: true, ..Self::real(name, lower as f64, upper as f64).0 })
    }

    /// Searches its logarithm, as suits a learning rate. The bounds must be positive.
    pub fn log(self) -> Self {
        Self(Range { is_log: true, ..self.0 })
    }
}

impl Range {
    pub fn check(&self) -> Result<()> {
        let Self { lower, upper, .. } = *self;
        let rule = if !(upper - lower).is_finite() {
            "they must be finite"
        } else if self.is_log && lower <= 0.0 {
            "a log scale needs them positive"
        } else if self.is_integer
            && !(self.holds(lower) && self.holds(upper) && lower.abs().max(upper.abs()) <= LARGEST_INTEGER)
            && lower < upper
        {
            "whole numbers may be up to 1e15 in size"
        } else if lower >= upper || self.ends()[0] >= self.ends()[1] {
            "that leaves nothing to search; the lower must be below the upper"
        } else {
            return Ok(());
        };
        Err(error!(
            InvalidArgument,
            "the dimension {} has the bounds {lower} and {upper}, but {rule}",
            quoted(&self.name)
        ))
    }

    fn holds(&self, value: f64) -> bool {
        (self.lower..=self.upper).contains(&value) && (!self.is_integer || value.fract() == 0.0)
    }

    pub fn check_value(&self, value: f64) -> Result<()> {
        let (Self { name, lower, upper, .. }, kind) =
            (self, if self.is_integer { "a whole number " } else { "" });
        match self.holds(value) {
            true => Ok(()),
            false => Err(error!(
                InvalidArgument,
                "{} is {value}, but must be {kind}from {lower} to {upper}",
                quoted(name)
            )),
        }
    }

    fn warped(&self, value: f64) -> f64 {
        if self.is_log { value.ln() } else { value }
    }

    /// Each whole number has all that rounds to it, so those at the bounds are as likely as the rest.
    fn ends(&self) -> [f64; 2] {
        let margin = if self.is_integer { 0.5 } else { 0.0 };
        [self.lower - margin, self.upper + margin].map(|end| self.warped(end))
    }

    pub fn to_unit(&self, value: f64) -> f64 {
        let [start, end] = self.ends();
        (self.warped(value) - start) / (end - start)
    }

    pub fn value_at(&self, unit: f64) -> f64 {
        let [start, end] = self.ends();
        let warped = start + unit * (end - start);
        let value = if self.is_log { warped.exp() } else { warped };
        // Adding 0 turns a rounded -0 into 0.
        (if self.is_integer { value.round() + 0.0 } else { value }).clamp(self.lower, self.upper)
    }
}
