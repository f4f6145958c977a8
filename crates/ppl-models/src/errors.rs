//! Shorthands for errors, and checks of settings.

use std::path::Path;

use ppl_core::internal::io_error;
use ppl_core::{Error, ErrorKind, Result};
pub(crate) use ppl_infer::internal::{check_between, check_mass, check_positive};

macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        ppl_core::Error::new(ppl_core::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use error;

/// Says that `cause` came up while reading `path`.
pub(crate) fn in_file(path: &Path, cause: &Error) -> Error {
    Error::new(cause.kind(), io_error("read", path, cause).message())
}

/// Says what to do if `fault` is with the numbers that training ended at.
pub(crate) fn diverged(fault: Error) -> Error {
    match fault.kind() {
        ErrorKind::Numerical => error!(Numerical, "training diverged: {fault}; lower the `learning_rate`"),
        _ => fault,
    }
}

pub(crate) fn check_count(setting: &str, value: usize) -> Result<()> {
    check_between(setting, value, 1, usize::MAX)
}

/// For what multiplies a term of an objective.
pub(crate) fn check_weight(setting: &str, value: f64) -> Result<()> {
    match value >= 0.0 && value.is_finite() {
        true => Ok(()),
        false => Err(error!(InvalidArgument, "`{setting}` is {value}, but must be finite and not negative")),
    }
}

/// For the strength of a prior, past which its log gammas would lose their digits.
pub(crate) fn check_prior(setting: &str, value: f64) -> Result<()> {
    match (1e-12..=1e9).contains(&value) {
        true => Ok(()),
        false => Err(error!(InvalidArgument, "`{setting}` is {value:?}, but must be from 1e-12 to 1e9")),
    }
}

pub(crate) fn check_finite(setting: &str, value: f64) -> Result<()> {
    match value.is_finite() {
        true => Ok(()),
        false => Err(error!(InvalidArgument, "`{setting}` is {value}, but must be finite")),
    }
}
