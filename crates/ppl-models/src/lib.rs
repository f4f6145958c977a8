//! Ready-made model families, and readers for their data. Use them through the `ppl-kit` package.

mod accuracy;
pub mod calibration;
mod classes;
pub mod classifiers;
pub mod conjugate;
pub mod datasets;
pub mod decisions;
mod errors;
pub mod generative;
pub mod gp;
pub mod graphical;
mod logs;
mod matrix;
pub mod mixtures;
mod names;
pub mod neural;
pub mod outliers;
mod passes;
mod random;
mod rows;
mod scaling;
pub mod sequence;
mod stored;
pub mod topics;
mod training;

pub use accuracy::Accuracy;
