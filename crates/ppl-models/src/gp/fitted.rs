//! A regression at one setting of its hyperparameters.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use ppl_core::internal::printable;
use ppl_core::{Array, Data, Result};

use super::hyperparameter::Given;
use super::problem::{Posterior, Problem, Solution};
use super::{GpPrediction, Kernel};
use crate::Accuracy;
use crate::random::{check_drawn, stream};

/// An approximation that misses more than this share of the prior variance says so when it is printed.
const NOTABLE: f64 = 0.01;

/// The posterior of a [`GaussianProcess`](super::GaussianProcess). It prints its hyperparameters, and anything to beware of.
#[derive(Clone, Debug)]
pub struct FittedGp {
    pub(super) problem: Arc<Problem>,
    pub(super) solution: Arc<Solution>,
    pub(super) accuracy: Accuracy,
    missed_variance: f64,
}

impl Problem {
    /// `numbers`, which are laid out as `theta` is, by the names of the hyperparameters.
    pub fn by_name(&self, mut numbers: &[f64]) -> Vec<(String, Vec<f64>)> {
        let slots =
            self.covariance.kernel.slots().into_iter().map(|slot| (slot.name, slot.own.numbers().len()));
        let take =
            |(name, len)| (name, numbers.split_off(..len).expect("there are numbers for all").to_vec());
        slots.chain([("noise".to_owned(), 1)]).map(take).collect()
    }
}

impl FittedGp {
    pub(super) fn new(problem: Arc<Problem>, theta: &[f64], accuracy: Accuracy) -> Result<Self> {
        let solution = problem.solve(theta)?;
        let missed_variance = match &solution.posterior {
            Posterior::Exact(..) => 0.0,
            Posterior::Inducing(_, fit, _) | Posterior::Hilbert(_, fit) => {
                let total = problem.total_variance(theta)?;
                (total - fit.0.gram.trace()).abs() / total.max(f64::MIN_POSITIVE)
            }
        };
        Ok(Self { problem, solution: Arc::new(solution), accuracy, missed_variance })
    }

    /// The posterior at each row of `x`.
    pub fn predict(&self, x: impl Data) -> Result<GpPrediction> {
        self.problem.predict(&self.solution, &self.problem.new_inputs(x)?)
    }

    /// The posterior covariance of the function at up to 10,000 rows of `x`.
    pub fn covariance(&self, x: impl Data) -> Result<Array> {
        Ok(self.problem.joint(&self.solution, &self.problem.new_inputs(x)?)?.1.to_array())
    }

    /// Joint draws of the function at up to 10,000 rows of `x`, of shape `[count, row]`.
    pub fn draw(&self, x: impl Data, count: usize, seed: u64) -> Result<Array> {
        let x = self.problem.new_inputs(x)?;
        let rows = x.len() / self.problem.covariance.width;
        check_drawn(count, rows)?;
        Array::new([count, rows], self.problem.draw(&self.solution, &x, count, &mut stream(seed, 0))?)
    }

    /// The kernel with the numbers that were learned, for another fit or a model.
    pub fn kernel(&self) -> Kernel {
        self.problem
            .covariance
            .kernel
            .with(|start, len| Given::Numbers(self.solution.theta[start..][..len].to_vec()))
    }

    /// The variance of the noise.
    pub fn noise_variance(&self) -> f64 {
        self.solution.theta[self.problem.covariance.len]
    }

    /// The prior mean.
    pub fn mean(&self) -> f64 {
        self.problem.mean
    }

    /// Every hyperparameter by its [name](Kernel::named), such as `rbf.length_scale` and `noise`.
    pub fn hyperparameters(&self) -> BTreeMap<String, Vec<f64>> {
        self.problem.by_name(&self.solution.theta).into_iter().collect()
    }

    /// The log density of the targets, with the function integrated out. With inducing points it is a lower bound.
    #[doc(alias = "log_marginal_likelihood")]
    pub fn log_evidence(&self) -> f64 {
        self.solution.log_evidence
    }

    /// The gradient of that in each of the [`hyperparameters`](Self::hyperparameters).
    pub fn gradient(&self) -> Result<BTreeMap<String, Vec<f64>>> {
        Ok(self
            .problem
            .by_name(&self.problem.gradient(Solution::clone(&self.solution))?)
            .into_iter()
            .collect())
    }

    /// What was added to the diagonal to factor it. An exact fit has none unless its noise is under 1e-10 of the mean variance.
    pub fn jitter(&self) -> f64 {
        match &self.solution.posterior {
            Posterior::Exact(root, _) | Posterior::Inducing(root, ..) => root.jitter,
            Posterior::Hilbert(..) => 0.0,
        }
    }

    /// The share of the prior variance at the inputs that an approximation gets wrong. Above 0.01, or near the share of the noise,
    /// it needs more points or functions, or a wider box. Inducing points count what they miss as uncertainty, and waves do not.
    pub fn missed_variance(&self) -> f64 {
        self.missed_variance
    }

    /// Whether the climb of the hyperparameters converged.
    pub fn accuracy(&self) -> Accuracy {
        self.accuracy
    }
}

impl fmt::Display for FittedGp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.problem.by_name(&self.solution.theta);
        let width = all.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        for (name, numbers) in all {
            write!(f, "{:width$} ", printable(&name))?;
            for own in numbers {
                if (0.01..1e6).contains(&own) { write!(f, " {own:.4}")? } else { write!(f, " {own:.3e}")? }
            }
            writeln!(f)?;
        }
        write!(f, "log marginal likelihood {:.3} ({})", self.log_evidence(), self.accuracy)?;
        if matches!(self.solution.posterior, Posterior::Exact(..)) && self.jitter() > 0.0 {
            write!(f, "\na jitter of {:.1e} was added to the noise", self.jitter())?;
        }
        if self.missed_variance > NOTABLE {
            let percent = 100.0 * self.missed_variance;
            write!(
                f,
                "\nthe approximation misses {percent:.0}% of the variance; give it more points or functions, or a wider `boundary`"
            )?;
        }
        Ok(())
    }
}
