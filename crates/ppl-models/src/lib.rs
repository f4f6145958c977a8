//! Ready-made model families, and readers for their data. Use them through the `ppl-kit` package.

pub mod datasets;
mod errors;
pub mod generative;
pub mod neural;
mod passes;
mod rows;
mod scaling;
mod stored;
mod training;
