//! Models that learn the distribution of their data, and draw more of it.

mod likelihood;
mod trained;
mod vae;

pub use likelihood::Likelihood;
pub use trained::{Codes, TrainedVae};
pub use vae::Vae;
