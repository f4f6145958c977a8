//! Readers for the files that public data sets come in.

mod idx;
mod mnist;

pub use idx::read_idx;
pub use mnist::{LabeledImages, Mnist};
