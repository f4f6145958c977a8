//! Inference methods, draws and diagnostics. Use them through the `ppl-kit` package.

mod transition;
