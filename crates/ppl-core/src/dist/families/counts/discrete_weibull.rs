//! The discrete Weibull distribution.

use super::member::Member;
use super::{INF, inverted, strict_probability};
use crate::dist::{Distribution, Domain, Noise, Parameter, Requirement};
use crate::special::counts::{Law, Statistic, masses};
use crate::{Support, Value};

/// The whole part of a Weibull variable, which counts from 0. A `shape` above 1 gives less spread than a
/// [`Geometric`](crate::dist::Geometric) has, and one below 1 more.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// assert!((DiscreteWeibull::new(2.0, 4.0).log_sf(7).item() + 4.0).abs() < 1e-12);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct DiscreteWeibull {
    shape: Value,
    /// The scale, or else the chance of surviving the first step.
    size: Value,
    is_scale: bool,
}

impl DiscreteWeibull {
    /// `P(X >= k)` is `exp(-(k / scale)^shape)`.
    #[track_caller]
    pub fn new(shape: impl Into<Value>, scale: impl Into<Value>) -> Self {
        Self { shape: shape.into(), size: scale.into(), is_scale: true }
    }

    /// `P(X >= k)` is `survival^(k^shape)`.
    #[track_caller]
    pub fn from_survival(shape: impl Into<Value>, survival: impl Into<Value>) -> Self {
        Self { shape: shape.into(), size: survival.into(), is_scale: false }
    }

    /// The log of the cumulative hazard at 1.
    fn offset(&self) -> Value {
        if self.is_scale { -self.shape * self.size.ln() } else { (-self.size.ln()).ln() }
    }

    fn log_hazard_past(&self, x: Value) -> Value {
        self.shape * x.ln_1p() + self.offset()
    }

    fn member(&self) -> Member {
        Member::new(Law::DiscreteWeibull, [self.shape, self.offset()])
    }
}

impl Distribution for DiscreteWeibull {
    fn name(&self) -> &str {
        "DiscreteWeibull"
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        let (name, domain) =
            if self.is_scale { ("scale", Domain::Positive) } else { ("survival", Domain::Real) };
        vec![
            Parameter::new("shape", &mut self.shape, Domain::Positive),
            Parameter::new(name, &mut self.size, domain),
        ]
    }

    fn requirements(&self) -> Vec<Requirement> {
        if self.is_scale { Vec::new() } else { vec![strict_probability("survival", self.size)] }
    }

    fn support(&self) -> Support {
        Support::integers(0.0, INF)
    }

    fn log_density(&self, x: Value) -> Value {
        masses::discrete_weibull(x, self.shape, self.offset())
    }

    fn draw(&self, noise: &mut Noise) -> Option<Value> {
        inverted(self, noise)
    }

    fn log_lower_tail(&self, x: Value) -> Option<Value> {
        Some(masses::log_failed_by(self.log_hazard_past(x)))
    }

    fn log_upper_tail(&self, x: Value) -> Option<Value> {
        Some(-self.log_hazard_past(x).exp())
    }

    fn point_with_tails(&self, _: Value, log_upper: Value) -> Option<Value> {
        let time = (((-log_upper).ln() - self.offset()) / self.shape).exp();
        Some((time.ceil() - 1.0).clamp(0.0, f64::MAX))
    }

    fn mean_formula(&self) -> Option<Value> {
        Some(self.member().total(Statistic::Mean))
    }

    fn variance_formula(&self) -> Option<Value> {
        Some(self.member().at(Statistic::Spread, self.mean_formula()?))
    }

    fn entropy_formula(&self) -> Option<Value> {
        Some(self.member().total(Statistic::Entropy))
    }
}
