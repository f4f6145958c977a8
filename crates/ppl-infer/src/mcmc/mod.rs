//! Markov chain samplers. They see a log density and nothing of models.

mod batched;
mod cancel;
mod chain;
mod chees;
mod climb;
mod driver;
mod flock;
mod hmc;
mod integrator;
mod kernel;
mod langevin;
mod metric;
mod microcanonical;
mod nuts;
mod progress;
mod random_walk;
mod rejuvenate;
mod riemannian;
mod schedule;
mod scout;
mod settings;
mod slice;
mod spread;
mod step_size;
#[cfg(test)]
mod tests;
mod vector;
mod warmup;

use ppl_core::Result;
use ppl_core::internal::EvalError;
use rand::RngExt;

pub(crate) use batched::{BatchDensity, run_batched};
pub use cancel::CancelToken;
pub(crate) use chain::{ChainReport, ChainTarget, Hamiltonian, chain_rng};
pub(crate) use chees::Ensemble;
pub(crate) use driver::{Driver, Phase, each_chain, no_thread, run, thread_builder};
pub(crate) use flock::Flock;
pub(crate) use hmc::PathLength;
pub(crate) use langevin::{Langevin, LangevinSettings};
pub use metric::Metric;
pub(crate) use random_walk::RandomWalk;
pub(crate) use rejuvenate::Rejuvenator;
pub(crate) use riemannian::{Curvature, Riemannian};
pub(crate) use scout::scout;
pub(crate) use settings::{Algorithm, Settings, check_iterations, invalid};
pub use settings::{check_count, check_positive};
pub(crate) use slice::{Slice, elliptical_step, whole_step};

/// The generator that each chain owns.
pub(crate) type ChainRng = rand_xoshiro::Xoshiro256PlusPlus;

/// A differentiable log density on unconstrained coordinates.
pub(crate) trait LogDensity {
    fn dim(&self) -> usize;

    /// Returns the log density at `x` and overwrites `grad` with its gradient.
    ///
    /// A rejection, or a result that is not finite, is a divergence. A fatal error ends the run.
    fn eval(&mut self, x: &[f64], grad: &mut [f64]) -> Result<f64, EvalError>;
}

/// A log density with no gradient. It is `-inf` wherever it is not finite.
pub(crate) type Height<'h> = dyn FnMut(&[f64]) -> Result<f64> + 'h;

/// The log density that an evaluation gave, with `-inf` for a rejection or anything else that is not finite.
pub(crate) fn height(outcome: Result<f64, EvalError>) -> Result<f64> {
    match outcome {
        Ok(lp) if lp.is_finite() => Ok(lp),
        Err(EvalError::Fatal(error)) => Err(error),
        _ => Ok(f64::NEG_INFINITY),
    }
}

/// The probability of accepting a move with this log ratio, which may be NaN, and whether it is accepted.
pub(crate) fn metropolis(log_ratio: f64, rng: &mut ChainRng) -> (f64, bool) {
    let probability = if log_ratio.is_nan() { 0.0 } else { log_ratio.min(0.0).exp() };
    (probability, rng.random::<f64>() < probability)
}

/// So many standard normal draws.
pub(crate) fn normals(len: usize, rng: &mut ChainRng) -> Vec<f64> {
    (0..len).map(|_| rng.sample(rand_distr::StandardNormal)).collect()
}

/// A key for the draws of a model.
pub(crate) fn fresh_key(rng: &mut ChainRng) -> f64 {
    (rng.random::<u64>() >> 11) as f64
}

impl<D: LogDensity> LogDensity for &mut D {
    fn dim(&self) -> usize {
        D::dim(self)
    }

    fn eval(&mut self, x: &[f64], grad: &mut [f64]) -> Result<f64, EvalError> {
        D::eval(self, x, grad)
    }
}
