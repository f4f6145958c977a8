//! Tests through the public API.

mod common;
mod compile_errors;
mod distributions;
mod handlers;
mod hmm;
mod macros;
mod minibatch;
mod models;
mod ode;
mod pitfalls;
mod prediction;
mod sampling;
mod scale;
mod values;
mod variational;
