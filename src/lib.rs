//! Probabilistic programming in Rust.

// The code that `#[model]` generates calls this.
#[doc(hidden)]
pub use ppl_core::__capture;
