//! Values, distributions, handlers and the native engine. Use them through the `ppl-kit` package.

mod array;
mod data;
mod error;
mod linalg;
mod macros;
mod name;
mod special;

pub use array::{Array, Element, ElementType};
pub use data::Data;
pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use macros::capture as __capture;
pub use name::Name;
pub use ppl_macros::model;

/// Shared with the other `ppl` crates, which pin this version. Not part of the public API.
#[doc(hidden)]
pub mod internal {
    /// The special functions that `libm` lacks.
    pub mod special {
        pub use crate::special::*;
    }

    /// Dense linear algebra on row-major slices.
    pub mod linalg {
        pub use crate::linalg::*;
    }

    pub use crate::array::unravel;
    pub use crate::error::{EvalError, unknown_site};
}
