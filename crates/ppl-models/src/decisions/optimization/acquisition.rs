//! What makes a point worth trying.

use ppl_core::Result;
use ppl_core::internal::special::{LN_SQRT_2PI, normal_log_cdf, normal_log_cdf_slope};
use serde::{Deserialize, Serialize};

use crate::errors::check_weight;

/// How a [`BayesianOptimization`](super::BayesianOptimization) weighs a good prediction against an uncertain one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Acquisition(pub(super) Rule);

/// Files hold it as it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Rule {
    ExpectedImprovement,
    ProbabilityOfImprovement(f64),
    ConfidenceBound(f64),
    Thompson,
}

impl Acquisition {
    /// How much better than the best so far a point is expected to be. It is taken in logs, so it still guides the search where it
    /// would round to 0. This is the default.
    pub fn expected_improvement() -> Self {
        Self(Rule::ExpectedImprovement)
    }

    /// The probability of beating the best so far by a `margin`, in the objective's units. With a small one it is greedy.
    pub fn probability_of_improvement(margin: f64) -> Self {
        Self(Rule::ProbabilityOfImprovement(margin))
    }

    /// UCB: the prediction, made better by so many `sds`. 2 is usual, and more explores more.
    pub fn confidence_bound(sds: f64) -> Self {
        Self(Rule::ConfidenceBound(sds))
    }

    /// The best of one joint draw of the objective at many points. It spreads large batches well.
    pub fn thompson() -> Self {
        Self(Rule::Thompson)
    }

    /// What it makes of a normal prediction, where more is better and `best` is the most so far: the log of the expected improvement
    /// or of its probability, or the bound. Thompson sampling has no such score.
    ///
    /// ```
    /// # use ppl_models::decisions::Acquisition;
    /// let hopeless = Acquisition::expected_improvement().score(0.0, 1.0, 100.0).unwrap();
    /// assert!((hopeless + 5010.1295788).abs() < 1e-6);
    /// ```
    pub fn score(&self, mean: f64, sd: f64, best: f64) -> Option<f64> {
        let (gain, sd) = (mean - best, sd.max(f64::MIN_POSITIVE));
        match self.0 {
            Rule::ExpectedImprovement if gain > 40.0 * sd => Some(gain.ln()),
            Rule::ExpectedImprovement => Some(sd.ln() + log_improvement(gain / sd)),
            Rule::ProbabilityOfImprovement(margin) => Some(normal_log_cdf((gain - margin) / sd)),
            Rule::ConfidenceBound(sds) => Some(mean + sds * sd),
            Rule::Thompson => None,
        }
    }

    pub(super) fn check(self) -> Result<()> {
        match self.0 {
            Rule::ProbabilityOfImprovement(margin) => check_weight("margin", margin),
            Rule::ConfidenceBound(sds) => check_weight("sds", sds),
            Rule::ExpectedImprovement | Rule::Thompson => Ok(()),
        }
    }
}

/// `ln(φ(z) + z Φ(z))`. Far to the left the two terms cancel, and an asymptotic series takes over.
fn log_improvement(z: f64) -> f64 {
    if z > -30.0 {
        return normal_log_cdf(z) + (normal_log_cdf_slope(z) + z).ln();
    }
    let series = [11.0, 9.0, 7.0, 5.0, 3.0].into_iter().fold(1.0, |rest, odd| 1.0 - odd * rest / (z * z));
    -0.5 * z * z - LN_SQRT_2PI - 2.0 * (-z).ln() + f64::ln(series)
}
