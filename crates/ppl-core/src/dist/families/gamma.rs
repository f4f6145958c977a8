//! The gamma and inverse gamma distributions.

use crate::dist::careful::{is_large, log_gamma_entropy, log_gamma_kernel, log_gamma_lower, log_gamma_upper};
use crate::dist::{Distribution, Domain, Noise, Parameter};
use crate::{Support, Value};

/// The gamma distribution, by shape and either rate or scale.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// assert!((Gamma::new(2.0, 3.0).log_prob(1.0).item() + 0.802775423).abs() < 1e-9);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Gamma {
    shape: Value,
    spread: Spread,
}

impl Gamma {
    /// The mean is `shape / rate`.
    #[track_caller]
    pub fn new(shape: impl Into<Value>, rate: impl Into<Value>) -> Self {
        Self { shape: shape.into(), spread: Spread::Rate(rate.into()) }
    }

    /// The mean is `shape * scale`.
    #[track_caller]
    pub fn from_scale(shape: impl Into<Value>, scale: impl Into<Value>) -> Self {
        Self { shape: shape.into(), spread: Spread::Scale(scale.into()) }
    }

    fn standardize(&self, x: Value) -> Value {
        match self.spread {
            Spread::Rate(rate) => x * rate,
            Spread::Scale(scale) => x / scale,
        }
    }

    /// A `function` of the shape, of the point at rate 1, and of its log.
    fn at(&self, x: Value, function: fn(Value, Value, Value) -> Value) -> Value {
        function(self.shape, self.standardize(x), x.ln() + self.log_rate())
    }

    fn log_rate(&self) -> Value {
        match self.spread {
            Spread::Rate(rate) => rate.ln(),
            Spread::Scale(scale) => -scale.ln(),
        }
    }
}

impl Distribution for Gamma {
    fn name(&self) -> &str {
        "Gamma"
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        let (name, spread) = match &mut self.spread {
            Spread::Rate(rate) => ("rate", rate),
            Spread::Scale(scale) => ("scale", scale),
        };
        vec![
            Parameter::new("shape", &mut self.shape, Domain::Positive),
            Parameter::new(name, spread, Domain::Positive),
        ]
    }

    fn support(&self) -> Support {
        Support::positive()
    }

    fn log_density(&self, x: Value) -> Value {
        if is_large(self.shape) {
            return self.at(x, log_gamma_kernel) - x.ln();
        }
        let normalizer = self.shape * self.log_rate() - self.shape.ln_gamma();
        (self.shape - 1.0).times_or_zero(x.ln()) - self.standardize(x) + normalizer
    }

    fn draw(&self, noise: &mut Noise) -> Option<Value> {
        Some(positive_exp(noise.log_gamma(self.shape) - self.log_rate()))
    }

    fn log_lower_tail(&self, x: Value) -> Option<Value> {
        Some(self.at(x, log_gamma_lower))
    }

    fn log_upper_tail(&self, x: Value) -> Option<Value> {
        Some(self.at(x, log_gamma_upper))
    }

    fn mean_formula(&self) -> Option<Value> {
        Some(self.shape / self.standardize(1.0.into()))
    }

    fn variance_formula(&self) -> Option<Value> {
        Some(self.shape / self.standardize(1.0.into()).square())
    }

    fn entropy_formula(&self) -> Option<Value> {
        Some(log_gamma_entropy(self.shape) + self.shape.digamma() - self.log_rate())
    }

    fn kl_to(&self, other: &dyn Distribution) -> Option<Value> {
        let other = other.downcast_ref::<Self>()?;
        let (a, b, log_ratio) = (self.shape, other.shape, other.log_rate() - self.log_rate());
        Some((a - b) * a.digamma() - a.ln_gamma() + b.ln_gamma() - b * log_ratio + a * log_ratio.exp_m1())
    }
}

#[derive(Clone, Copy, Debug)]
enum Spread {
    Rate(Value),
    Scale(Value),
}

/// The reciprocal of a gamma variable.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// assert!((InverseGamma::new(2.0, 3.0).log_prob(1.0).item() + 0.802775423).abs() < 1e-9);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct InverseGamma {
    shape: Value,
    scale: Value,
}

impl InverseGamma {
    /// The mean is `scale / (shape - 1)` where `shape` is above 1. `scale` is the rate of the reciprocal.
    #[track_caller]
    pub fn new(shape: impl Into<Value>, scale: impl Into<Value>) -> Self {
        Self { shape: shape.into(), scale: scale.into() }
    }

    /// As [`Gamma::at`], for the reciprocal.
    fn at(&self, x: Value, function: fn(Value, Value, Value) -> Value) -> Value {
        function(self.shape, self.scale / x, self.scale.ln() - x.ln())
    }
}

impl Distribution for InverseGamma {
    fn name(&self) -> &str {
        "InverseGamma"
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        vec![
            Parameter::new("shape", &mut self.shape, Domain::Positive),
            Parameter::new("scale", &mut self.scale, Domain::Positive),
        ]
    }

    fn support(&self) -> Support {
        Support::positive()
    }

    fn log_density(&self, x: Value) -> Value {
        if is_large(self.shape) {
            return self.at(x, log_gamma_kernel) - x.ln();
        }
        let normalizer = self.shape * self.scale.ln() - self.shape.ln_gamma();
        normalizer - (self.shape + 1.0) * x.ln() - self.scale / x
    }

    fn draw(&self, noise: &mut Noise) -> Option<Value> {
        Some(positive_exp(self.scale.ln() - noise.log_gamma(self.shape)))
    }

    fn log_lower_tail(&self, x: Value) -> Option<Value> {
        Some(self.at(x, log_gamma_upper))
    }

    fn log_upper_tail(&self, x: Value) -> Option<Value> {
        Some(self.at(x, log_gamma_lower))
    }

    fn mean_formula(&self) -> Option<Value> {
        Some(self.shape.gt(1.0).select(self.scale / (self.shape - 1.0), f64::INFINITY))
    }

    fn variance_formula(&self) -> Option<Value> {
        Some(self.shape.gt(2.0).select(self.mean_formula()?.square() / (self.shape - 2.0), f64::INFINITY))
    }

    fn entropy_formula(&self) -> Option<Value> {
        Some(log_gamma_entropy(self.shape) - self.shape.digamma() + self.scale.ln())
    }

    fn kl_to(&self, other: &dyn Distribution) -> Option<Value> {
        let other = other.downcast_ref::<Self>()?;
        Gamma::new(self.shape, self.scale).kl_to(&Gamma::new(other.shape, other.scale))
    }
}

/// Draws with a tiny shape would often round to 0 or infinity, which are outside the support.
fn positive_exp(log: Value) -> Value {
    log.exp().clamp(f64::MIN_POSITIVE, f64::MAX)
}
