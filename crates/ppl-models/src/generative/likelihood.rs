//! How a decoder's output scores the data.

use ppl_core::dist::{Distribution, Normal};
use ppl_core::{Data, ErrorKind, Result, Value};
use serde::{Deserialize, Serialize};

use crate::rows::Rows;

/// The distribution of each number of an example, given the decoder's output for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Likelihood {
    /// The output is a logit. Grey levels between 0 and 1 are scored by cross-entropy, as is usual, although
    /// that is not a normalised density for them.
    Bernoulli,
    /// The output is the mean. All numbers share one standard deviation, which is learned. The networks see the
    /// data centred and divided by its overall sd, so it may be in any units.
    Gaussian,
}

/// How files spell a [`Likelihood`], kept apart so that serde is no part of the API.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Likelihood", rename_all = "snake_case")]
pub(super) enum Spelling {
    Bernoulli,
    Gaussian,
}

impl Likelihood {
    /// `x`, if it lies in the support once divided by `data_scale`.
    pub(super) fn checked(self, x: impl Data, data_scale: f64) -> Result<Rows> {
        let x = Rows::new("x", x)?;
        if self == Self::Bernoulli {
            let rule = format!(
                "the Bernoulli likelihood needs levels from 0 to the `data_scale` of {data_scale}; \
                 for bytes, set it to 255"
            );
            x.require(ErrorKind::OutsideSupport, |level| (0.0..=data_scale).contains(&level), &rule)?;
        }
        Ok(x)
    }

    /// The log density of `x`, summed over its last axis. Only the Gaussian asks for `noise`.
    pub(super) fn log_density(self, output: Value, x: Value, noise: impl FnOnce() -> Value) -> Value {
        let terms = match self {
            Self::Bernoulli => x * output - output.softplus(),
            Self::Gaussian => Normal::new(output, noise()).log_density(x),
        };
        terms.sum_over(-1)
    }

    pub(super) fn mean(self, output: Value) -> Value {
        match self {
            Self::Bernoulli => output.sigmoid(),
            Self::Gaussian => output,
        }
    }
}
