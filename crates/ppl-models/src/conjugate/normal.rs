//! The families of normal data, with a known and with an unknown variance.

use libm::lgamma;
use ppl_core::dist::{InverseGamma, Normal, StudentT};
use ppl_core::internal::special::LN_SQRT_2PI;
use ppl_core::{Data, Result};

use super::data::{check_positives, reals, summary};
use super::file::{Packed, evidence_and_file, getters};
use crate::errors::error;

/// The mean of normal data whose sd is known.
///
/// ```
/// # use ppl_models::conjugate::ConjugateNormal;
/// let level = ConjugateNormal::new(0.0, 1.0, 1.0)?.update([1.0, 2.0, 5.0])?;
/// assert_eq!((level.mean(), level.sd()), (2.0, 0.5));
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ConjugateNormal {
    mean: f64,
    sd: f64,
    noise_sd: f64,
    log_evidence: f64,
}

impl ConjugateNormal {
    /// A normal prior with this `mean` and `sd`, for the mean of data that has `noise_sd`.
    pub fn new(mean: f64, sd: f64, noise_sd: f64) -> Result<Self> {
        reals("mean", mean, 1).and(check_positives([("sd", sd), ("noise_sd", noise_sd)]))?;
        Ok(Self { mean, sd, noise_sd, log_evidence: 0.0 })
    }

    /// The posterior after a number, or a vector of them.
    pub fn update(&self, values: impl Data) -> Result<Self> {
        let ([count, mean, scatter], noise) = (summary(&reals("values", values, 1)?), self.noise_sd.powi(2));
        let (gap, ratio) = (mean - self.mean, count * self.sd.powi(2) / noise);
        let misfit = (scatter + count * gap * gap / (1.0 + ratio)) / noise;
        let log_density = -count * (LN_SQRT_2PI + self.noise_sd.ln()) - 0.5 * (ratio.ln_1p() + misfit);
        let (mean, sd) = (self.mean + gap * ratio / (1.0 + ratio), self.sd / (1.0 + ratio).sqrt());
        Self { mean, sd, log_evidence: self.log_evidence + log_density, ..*self }.checked()
    }

    /// Of the mean.
    pub fn posterior(&self) -> Normal {
        Normal::new(self.mean, self.sd)
    }

    /// Of a new value.
    pub fn predictive(&self) -> Normal {
        Normal::new(self.mean, self.sd.hypot(self.noise_sd))
    }

    getters! {
        /// Of the posterior.
        mean;
        /// Of the posterior.
        sd;
        /// Of the data.
        noise_sd;
    }
    evidence_and_file!();
}

impl Packed for ConjugateNormal {
    const KIND: &str = "normal posterior";

    fn pack(&self) -> Vec<f64> {
        vec![self.mean, self.sd, self.noise_sd, self.log_evidence]
    }

    fn parse(numbers: &[f64]) -> Option<Result<Self>> {
        let &[mean, sd, noise_sd, log_evidence] = numbers.as_array()?;
        Some(Self::new(mean, sd, noise_sd).map(|own| Self { log_evidence, ..own }))
    }
}

/// The mean and the variance of normal data. The variance is `InverseGamma(shape, scale)`, and given it the mean is normal about
/// `mean`, with that variance over `weight`.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_models::conjugate::NormalInverseGamma;
/// let fit = NormalInverseGamma::new(0.0, 1.0, 2.0, 3.0)?.update([1.5, 2.0])?;
/// assert!((fit.mean() - 7.0 / 6.0).abs() < 1e-12);
/// assert!((fit.variance_posterior().mean().item() - 49.0 / 24.0).abs() < 1e-12);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct NormalInverseGamma {
    mean: f64,
    weight: f64,
    shape: f64,
    scale: f64,
    log_evidence: f64,
}

/// The log density of `count` normal residuals that add `squares`, under an inverse gamma prior on their variance.
pub(super) fn log_student(shape: f64, scale: f64, count: f64, squares: f64) -> f64 {
    let half = 0.5 * count;
    lgamma(shape + half)
        - lgamma(shape)
        - (shape + half) * (0.5 * squares / scale).ln_1p()
        - half * scale.ln()
        - count * LN_SQRT_2PI
}

impl NormalInverseGamma {
    /// The prior counts as `weight` values for the mean, and as `2 shape` for the variance.
    pub fn new(mean: f64, weight: f64, shape: f64, scale: f64) -> Result<Self> {
        reals("mean", mean, 1).and(check_positives([
            ("weight", weight),
            ("shape", shape),
            ("scale", scale),
        ]))?;
        Ok(Self { mean, weight, shape, scale, log_evidence: 0.0 })
    }

    /// The posterior under the prior that is flat in the mean and in the log of the variance, from `count` values that have this
    /// `mean` and this `sd`, with `count - 1` as its divisor. That prior has no evidence, so `log_evidence` counts only later data.
    pub fn from_summary(count: usize, mean: f64, sd: f64) -> Result<Self> {
        if count < 2 {
            return Err(error!(InvalidArgument, "there are {count} values, but a variance needs at least 2"));
        }
        let shape = 0.5 * (count - 1) as f64;
        check_positives([("sd", sd)]).and(Self::new(mean, count as f64, shape, shape * sd * sd))
    }

    /// The same from the values, which must not all be equal.
    pub fn from_values(values: impl Data) -> Result<Self> {
        let [count, mean, scatter] = summary(&reals("values", values, 1)?);
        if count > 1.0 && scatter == 0.0 {
            return Err(error!(
                InvalidArgument,
                "every value is {mean}, which says nothing of their variance; update a prior of your own"
            ));
        }
        Self::from_summary(count as usize, mean, (scatter / (count - 1.0)).sqrt())
    }

    /// The posterior after a number, or a vector of them.
    pub fn update(&self, values: impl Data) -> Result<Self> {
        let [count, mean, scatter] = summary(&reals("values", values, 1)?);
        let (gap, weight) = (mean - self.mean, self.weight + count);
        let squares = scatter + gap * gap * count * (self.weight / weight);
        let log_density =
            log_student(self.shape, self.scale, count, squares) - 0.5 * (count / self.weight).ln_1p();
        let (shape, scale) = (self.shape + 0.5 * count, self.scale + 0.5 * squares);
        Self {
            mean: self.mean + gap * count / weight,
            weight,
            shape,
            scale,
            log_evidence: self.log_evidence + log_density,
        }
        .checked()
    }

    /// Of the mean, with the variance integrated out.
    pub fn posterior(&self) -> StudentT {
        StudentT::new(2.0 * self.shape, self.mean, self.spread())
    }

    /// Of the variance.
    pub fn variance_posterior(&self) -> InverseGamma {
        InverseGamma::new(self.shape, self.scale)
    }

    /// Of a new value.
    pub fn predictive(&self) -> StudentT {
        StudentT::new(2.0 * self.shape, self.mean, self.spread() * (self.weight + 1.0).sqrt())
    }

    /// The scale of the mean's posterior.
    pub(crate) fn spread(&self) -> f64 {
        (self.scale / (self.shape * self.weight)).sqrt()
    }

    getters! {
        /// The centre of the mean's posterior.
        mean;
        /// The prior's, plus the number of values.
        weight;
        /// Of the variance's posterior.
        shape;
        /// Of the variance's posterior.
        scale;
    }
    evidence_and_file!();
}

impl Packed for NormalInverseGamma {
    const KIND: &str = "normal-inverse-gamma posterior";

    fn pack(&self) -> Vec<f64> {
        vec![self.mean, self.weight, self.shape, self.scale, self.log_evidence]
    }

    fn parse(numbers: &[f64]) -> Option<Result<Self>> {
        let &[mean, weight, shape, scale, log_evidence] = numbers.as_array()?;
        Some(Self::new(mean, weight, shape, scale).map(|own| Self { log_evidence, ..own }))
    }
}
