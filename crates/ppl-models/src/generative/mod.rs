//! Models that learn the distribution of their data, and draw more of it.

mod common;
mod denoiser;
mod diffusion;
mod flow;
mod likelihood;
mod process;
mod trained;
mod vae;

pub use denoiser::Denoiser;
pub use diffusion::{BayesianFlowNetwork, Diffusion};
pub use flow::{FlowDensity, TrainedFlow};
pub use likelihood::Likelihood;
pub use trained::{Codes, TrainedVae};
pub use vae::Vae;
