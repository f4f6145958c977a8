//! Dense linear algebra on row-major slices, on the calling thread.
//!
//! Each of faer's routines is slow to compile, so only its matrix product is used, from one
//! place. The factorisations are blocked so that this product does most of their work.

mod lu;
mod product;
mod qr;
mod roots;
mod spectral;
mod triangular;
mod vector;

#[cfg(test)]
mod tests;

pub use lu::{lu, solve_lu};
pub use product::matmul;
pub use qr::Qr;
pub use roots::{Rotation, semidefinite_root};
pub(crate) use spectral::symmetric_eigenvalues;
pub use spectral::{orthonormalize, symmetric_eigen};
pub use triangular::{cholesky, invert_from_cholesky, solve_lower};
pub use vector::{add_scaled, dot};
