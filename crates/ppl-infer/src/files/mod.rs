//! Draws on disk.

mod stan_csv;
mod stan_names;
#[cfg(test)]
mod tests;

use ppl_core::internal::{io_error, write_atomically};
