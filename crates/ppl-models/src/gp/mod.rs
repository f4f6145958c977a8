//! Gaussian processes.
//!
//! A [`Kernel`] serves a ready-made regression, [`GaussianProcess`], and a [`LatentGp`] inside any model. Either takes an
//! [`Approximation`] for many rows.

mod approximation;
mod covariance;
mod exact;
mod fitted;
mod formulas;
mod hilbert;
mod hyperparameter;
mod inducing;
mod kernel;
mod latent;
mod prediction;
mod problem;
mod regression;
mod sampled;
mod search;
mod stored;
mod weights;

pub use approximation::Approximation;
pub use fitted::FittedGp;
pub use hyperparameter::Hyperparameter;
pub use kernel::Kernel;
pub use latent::LatentGp;
pub use prediction::GpPrediction;
pub use regression::GaussianProcess;
pub use sampled::SampledGp;
