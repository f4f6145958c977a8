//! The improper constant density.

use crate::dist::{Distribution, Parameter, Requirement};
use crate::{Support, Value};

/// A log density of 0 on a whole set: what Stan gives a parameter with no prior. It cannot be drawn from.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// let scale_prior = Flat::on(Support::positive());
/// assert_eq!(scale_prior.log_prob(2.0).item(), 0.0);
/// assert_eq!(scale_prior.log_prob(-2.0).item(), f64::NEG_INFINITY);
/// ```
#[derive(Clone, Debug)]
pub struct Flat {
    support: Support,
}

impl Flat {
    /// Flat on all numbers.
    pub fn new() -> Self {
        Self::on(Support::real())
    }

    /// Flat on `support`. Unlike `Uniform`, the density stays 1 when bounds that depend on other sites move.
    pub fn on(support: Support) -> Self {
        Self { support }
    }
}

impl Default for Flat {
    fn default() -> Self {
        Self::new()
    }
}

impl Distribution for Flat {
    fn name(&self) -> &str {
        "Flat"
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        self.support.parameters()
    }

    fn requirements(&self) -> Vec<Requirement> {
        let Support { lower, upper, .. } = self.support;
        let holds = if self.support.is_discrete() { lower.le(upper) } else { lower.lt(upper) };
        vec![Requirement::new("lower", lower, holds, "below `upper`")]
    }

    fn support(&self) -> Support {
        self.support.clone()
    }

    fn log_density(&self, _: Value) -> Value {
        0.0.into()
    }
}
