//! The built-in families. Everything public here is in the prelude.

mod flat;
mod normal;

pub use flat::Flat;
pub use normal::Normal;
