//! The burn engine: a graph run on burn's tensors, on any of its backends.
//!
//! The graph already holds its gradient, so only users' modules need burn's own autodiff.

mod context;
mod cpu;
mod expand;
mod formulas;
mod function;
mod matrices;
mod operations;
mod placement;
mod plan;
mod runner;
mod slots;
#[cfg(test)]
mod tests;

pub(crate) use context::{Context, caught};
pub(crate) use function::{Flat, TensorFunction, Tracked};
pub(crate) use plan::Plan;
pub(crate) use runner::{Resident, Runner};
