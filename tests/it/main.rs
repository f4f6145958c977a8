//! Tests through the public API.

mod compile_errors;
mod distributions;
mod macros;
