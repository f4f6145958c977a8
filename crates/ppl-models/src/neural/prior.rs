//! Priors over weights.

use std::f64::consts::{E, TAU};

use ppl_core::Result;
use ppl_core::dist::Distribution;
use ppl_core::prelude::*;

use crate::errors::{check_positive, error};

/// The prior of each weight and bias, with mean 0. The default is a standard normal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WeightPrior(Family);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Normal(f64),
    ScaleMixture { share: f64, sds: [f64; 2] },
}

impl WeightPrior {
    /// A normal with this standard deviation.
    pub fn normal(sd: f64) -> Self {
        Self(Family::Normal(sd))
    }

    /// A `share` of a normal with `first_sd`, and the rest of one with `second_sd`. One wide and one narrow
    /// part pull most weights close to 0, and leave a few free.
    pub fn scale_mixture(share: f64, first_sd: f64, second_sd: f64) -> Self {
        Self(Family::ScaleMixture { share, sds: [first_sd, second_sd] })
    }

    pub(super) fn check(self) -> Result<()> {
        match self.0 {
            Family::Normal(sd) => check_positive("sd", sd),
            Family::ScaleMixture { share, sds } if share > 0.0 && share < 1.0 => {
                check_positive("first_sd", sds[0]).and(check_positive("second_sd", sds[1]))
            }
            Family::ScaleMixture { share, .. } => {
                Err(error!(InvalidArgument, "`share` is {share}, but must lie between 0 and 1"))
            }
        }
    }

    pub(super) fn distribution(self) -> Dist {
        match self.0 {
            Family::Normal(sd) => Normal::new(0.0, sd).into(),
            Family::ScaleMixture { share, sds } => {
                Mixture::new([share, 1.0 - share], Normal::new(0.0, sds)).into()
            }
        }
    }

    /// How much lower the log density of `weights` is than that of zeros.
    pub(super) fn cost(self, weights: Value) -> Value {
        let prior = self.distribution();
        prior.log_prob(0.0) * weights.size() as f64 - prior.log_prob(weights).sum()
    }

    /// The KL divergence of independent normals from this prior: exact, or else estimated from their `draw`.
    pub(super) fn divergence(self, location: Value, scale: Value, draw: Value) -> Value {
        match self.0 {
            Family::Normal(sd) => {
                // The bare formula: `kl` would check every weight at every step.
                let terms = Normal::new(location, scale).kl_to(&Normal::new(0.0, sd));
                terms.expect("two normals have a formula").sum()
            }
            Family::ScaleMixture { .. } => {
                let entropy = scale.ln().sum() + 0.5 * (TAU * E).ln() * scale.size() as f64;
                -entropy - self.distribution().log_prob(draw).sum()
            }
        }
    }
}

impl Default for WeightPrior {
    fn default() -> Self {
        Self::normal(1.0)
    }
}
