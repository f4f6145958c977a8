//! One point that has been asked for or recorded.

use std::fmt;
use std::sync::Arc;

use ppl_core::Result;
use ppl_core::internal::printable;
use ppl_infer::internal::{listed, quoted};

use super::space::Range;
use crate::errors::error;

/// What has come of a [`Trial`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// Nothing yet.
    Pending,
    /// It gave no value.
    Failed,
    /// The objective.
    Value(f64),
}

impl Outcome {
    /// The objective, if there is one.
    pub fn value(self) -> Option<f64> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }
}

/// A setting of every dimension. It prints as `name = value` for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub(super) id: usize,
    pub(super) ranges: Arc<[Range]>,
    pub(super) values: Vec<f64>,
    pub(super) outcome: Outcome,
}

impl Trial {
    /// Its position among the trials, by which its outcome is told.
    pub fn id(&self) -> usize {
        self.id
    }

    /// In the order of the dimensions.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The value of one dimension. That of an integer is whole, so `as` converts it exactly.
    pub fn get(&self, name: &str) -> Result<f64> {
        let names = || self.ranges.iter().map(|range| &*range.name);
        let unknown =
            || error!(UnknownSite, "no dimension is named {}; there are {}", quoted(name), listed(names()));
        names().position(|own| own == name).map(|position| self.values[position]).ok_or_else(unknown)
    }

    /// As it was when this copy was made.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    pub(super) fn on_unit_cube(&self) -> (Vec<f64>, Outcome) {
        (
            self.values.iter().zip(&*self.ranges).map(|(&value, range)| range.to_unit(value)).collect(),
            self.outcome,
        )
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (range, value)) in self.ranges.iter().zip(&self.values).enumerate() {
            write!(f, "{}{} = ", if position > 0 { ", " } else { "" }, printable(&range.name))?;
            if range.is_integer { write!(f, "{value}")? } else { fmt::Display::fmt(value, f)? }
        }
        Ok(())
    }
}
