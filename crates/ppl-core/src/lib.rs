//! Values, distributions, handlers and the native engine. Use them through the `ppl-kit` package.

mod array;
mod data;
mod error;
mod name;
mod special;

pub use array::{Array, Element, ElementType};
pub use data::Data;
pub use error::{Error, ErrorKind, Result};
pub use name::Name;

/// Shared with the other `ppl` crates, which pin this version. Not part of the public API.
#[doc(hidden)]
pub mod internal {
    /// The special functions that `libm` lacks.
    pub mod special {
        pub use crate::special::*;
    }

    pub use crate::array::unravel;
    pub use crate::error::{EvalError, unknown_site};
}
