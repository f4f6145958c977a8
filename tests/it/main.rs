//! Tests through the public API.

mod compile_errors;
mod distributions;
mod hmm;
mod macros;
mod ode;
