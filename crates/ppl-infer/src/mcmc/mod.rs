//! Hamiltonian samplers. They see a log density and nothing of models.

mod batched;
mod cancel;
mod chain;
mod climb;
mod driver;
mod hmc;
mod integrator;
mod kernel;
mod metric;
mod nuts;
mod progress;
mod schedule;
mod scout;
mod settings;
mod step_size;
#[cfg(test)]
mod tests;
mod vector;
mod warmup;

use ppl_core::internal::EvalError;

pub(crate) use batched::{BatchDensity, run_batched};
pub use cancel::CancelToken;
pub(crate) use chain::{ChainReport, ChainTarget};
pub(crate) use driver::{run, thread_builder};
pub(crate) use hmc::PathLength;
pub use metric::Metric;
pub(crate) use scout::scout;
pub(crate) use settings::{Algorithm, Settings, check_iterations, check_positive, invalid};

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

impl<D: LogDensity> LogDensity for &mut D {
    fn dim(&self) -> usize {
        D::dim(self)
    }

    fn eval(&mut self, x: &[f64], grad: &mut [f64]) -> Result<f64, EvalError> {
        D::eval(self, x, grad)
    }
}
