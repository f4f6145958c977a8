//! The `#[model]` attribute. Use it through the `ppl-kit` package.
