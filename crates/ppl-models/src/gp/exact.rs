//! Factoring the covariance of a set of points, and the exact marginal likelihood.

use ppl_core::Result;
use ppl_core::internal::linalg::{add_scaled, cholesky, dot, invert_from_cholesky, solve_lower};
use ppl_core::internal::special::LN_SQRT_2PI;

use super::covariance::Covariance;
use crate::errors::error;
use crate::matrix::Matrix;

/// Such a matrix takes 3.2 GB.
pub(super) const MAX_ROWS: usize = 20_000;
/// The least that is added to a diagonal, as a share of its mean. Rounding in the factorisation is well below it.
pub(super) const FLOOR: f64 = 1e-10;
const MOST_JITTER: f64 = 1e-4;

pub(super) fn too_large(rows: usize, limit: usize) -> ppl_core::Error {
    error!(
        TooLarge,
        "an exact Gaussian process on {rows} rows needs matrices of {:.1} GB, and the limit is {limit} rows or the memory at hand; \
         use `Approximation::inducing` or `Approximation::hilbert`",
        8e-9 * (rows as f64).powi(2)
    )
}

/// The Cholesky factor of a covariance plus noise.
#[derive(Clone, Debug)]
pub(super) struct Root {
    pub lower: Matrix,
    /// What was added besides the noise.
    pub jitter: f64,
    /// If there is jitter, the share of the mean variance that it and the noise make.
    pub share: Option<f64>,
}

impl Root {
    /// `fill` writes the lower triangle, and gives the variance that jitter is a share of. Noise under the share `floor` is raised to
    /// it, so that the result is continuous in the hyperparameters.
    pub fn new(n: usize, noise: f64, floor: f64, fill: impl Fn(&mut Matrix) -> Result<f64>) -> Result<Self> {
        let mut lower = Matrix::try_zeros(n, n).ok_or_else(|| too_large(n, MAX_ROWS))?;
        let mut share = floor;
        while share <= MOST_JITTER {
            let added = (share * fill(&mut lower)?).max(f64::MIN_POSITIVE).max(noise);
            lower.data.iter_mut().step_by(n + 1).for_each(|entry| *entry += added);
            if cholesky(&mut lower.data, n) {
                return Ok(Self { lower, jitter: added - noise, share: (added > noise).then_some(share) });
            }
            share *= 100.0;
        }
        Err(error!(
            Numerical,
            "the kernel's matrix overflows or is not positive definite, even with jitter; rescale the inputs"
        ))
    }

    pub fn of(covariance: &Covariance, theta: &[f64], x: &[f64], noise: f64, floor: f64) -> Result<Self> {
        let n = x.len() / covariance.width;
        Self::new(n, noise, floor, |out| {
            covariance.fill_lower(theta, x, &mut out.data).map(|()| out.trace() / n as f64)
        })
    }

    /// From the gradient in the matrix that was factored, adds that in the kernel's numbers and gives that in the noise.
    pub fn pull_back(
        share: Option<f64>,
        mut weights: Matrix,
        (covariance, theta, x): (&Covariance, &[f64], &[f64]),
        gradient: &mut [f64],
    ) -> Result<f64> {
        let (trace, n) = (weights.trace(), weights.rows);
        weights
            .data
            .iter_mut()
            .step_by(n + 1)
            .for_each(|own| *own += share.unwrap_or(0.0) * trace / n as f64);
        covariance.add_symmetric_gradient(theta, x, &weights.data, gradient)?;
        Ok(if share.is_some() { 0.0 } else { trace })
    }

    /// `y` in coordinates that are standard normal, and its log density.
    pub fn whiten(&self, y: &[f64]) -> (Vec<f64>, f64) {
        let mut white = y.to_vec();
        solve_lower(&self.lower.data, &mut white, y.len(), 1, false);
        let log_density =
            -0.5 * dot(&white, &white) - self.lower.log_diagonal() - y.len() as f64 * LN_SQRT_2PI;
        (white, log_density)
    }

    /// The gradient of that log density in the matrix, in the factor's place.
    pub fn into_slopes(self, mut white: Vec<f64>) -> Matrix {
        let (mut matrix, n) = (self.lower, white.len());
        solve_lower(&matrix.data, &mut white, n, 1, true);
        invert_from_cholesky(&mut matrix.data, n);
        for (row, &own) in matrix.data.chunks_exact_mut(n).zip(&white) {
            row.iter_mut().for_each(|entry| *entry *= -0.5);
            add_scaled(row, 0.5 * own, &white);
        }
        matrix
    }
}
