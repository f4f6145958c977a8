//! Telling inputs that are unlike the training data: scores of how strange each is, and how well a score separates.
//!
//! It works on plain arrays, from any model. **Every score is higher for a stranger input.** A Gaussian process's
//! [`variance`](crate::gp::GpPrediction::variance) is such a score too.

mod detection;
mod mahalanobis;
mod scores;

pub use detection::Detection;
pub use mahalanobis::Mahalanobis;
pub use scores::{bald, energy, epistemic_variance, least_confidence, predictive_entropy};
