//! What is left to correct once each coordinate has its scale.

use ppl_core::internal::linalg::{cholesky, matmul, orthonormalize, solve_lower, symmetric_eigen};

use super::InverseMass;

/// Added to sums of squares, so that a direction which the draws do not span keeps variance 1.
const RIDGE: f64 = 1e-5;
/// The most directions that a low-rank metric corrects.
const MAX_RANK: usize = 16;
const POWER_ITERATIONS: usize = 2;
/// A variance within this factor of 1 is not worth a direction.
const CUTOFF: f64 = 2.0;

/// Draws and their gradients as rows, centred and in units of the scales.
pub(super) struct Sample<'a> {
    positions: Vec<f64>,
    gradients: Vec<f64>,
    scales: &'a [f64],
    count: usize,
}

impl<'a> Sample<'a> {
    pub fn new(positions: &[f64], gradients: &[f64], scales: &'a [f64]) -> Self {
        let inverse_scales: Vec<f64> = scales.iter().map(|scale| scale.recip()).collect();
        Self {
            positions: centred(positions, &inverse_scales),
            gradients: centred(gradients, scales),
            scales,
            count: positions.len() / scales.len(),
        }
    }

    pub fn dense(&self) -> Option<InverseMass> {
        let dim = self.scales.len();
        let mut covariance = fisher_covariance(&self.positions, &self.gradients, dim)?;
        for (row, row_scale) in covariance.chunks_exact_mut(dim).zip(self.scales) {
            row.iter_mut().zip(self.scales).for_each(|(entry, scale)| *entry *= row_scale * scale);
        }
        InverseMass::dense(&covariance, dim)
    }

    /// `bulk` is the variance common to the directions left uncorrected, which is far from 1 when a
    /// few directions inflate every scale. It comes in as a guess and is updated.
    pub fn low_rank(&self, bulk: &mut f64) -> Option<InverseMass> {
        let dim = self.scales.len();
        let basis = self.worst_directions(*bulk);
        let rank = Some(basis.len() / dim).filter(|&rank| rank > 0)?;
        let project = |rows| product(rows, &basis, [self.count, dim, rank], [false, true]);
        let (positions, gradients) = (project(&self.positions), project(&self.gradients));
        if self.count.min(dim) > rank + 1 {
            let squares = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>();
            let spread = squares(&self.positions) - squares(&positions);
            let steepness = squares(&self.gradients) - squares(&gradients);
            if spread > RIDGE && steepness > RIDGE {
                *bulk = (spread / steepness).sqrt();
            }
        }
        let covariance = fisher_covariance(&positions, &gradients, rank)?;
        let (values, vectors) = symmetric_eigen(covariance, rank)?;
        let (mut kept_values, mut kept_vectors) = (Vec::new(), Vec::new());
        for (value, vector) in values.iter().map(|value| value / *bulk).zip(vectors.chunks_exact(rank)) {
            if !(1.0 / CUTOFF..=CUTOFF).contains(&value) {
                // Any smaller, and adding value - 1 to the identity would leave only rounding error.
                kept_values.push(value.max(1e-10));
                kept_vectors.extend_from_slice(vector);
            }
        }
        let directions = product(&kept_vectors, &basis, [kept_values.len(), rank, dim], [false; 2]);
        let scales: Vec<f64> = self.scales.iter().map(|scale| scale * bulk.sqrt()).collect();
        Some(InverseMass::low_rank(&scales, directions, &kept_values))
    }

    /// Orthonormal rows spanning the directions in which the sample is least like a normal of variance `bulk`.
    ///
    /// There the position plus `bulk` times the gradient is zero. In a direction λ times as wide, this
    /// residual's variance goes as λ + 1/λ - 2. Subspace iteration finds its principal components.
    fn worst_directions(&self, bulk: f64) -> Vec<f64> {
        let (count, dim) = (self.count, self.scales.len());
        let residuals: Vec<f64> =
            self.positions.iter().zip(&self.gradients).map(|(x, g)| x + bulk * g).collect();
        let mut basis = vec![0.0; MAX_RANK.min(count) * dim];
        for block in residuals.chunks(basis.len()) {
            basis.iter_mut().zip(block).for_each(|(sum, residual)| *sum += residual);
        }
        orthonormalize(&mut basis, dim);
        if count.min(dim) > MAX_RANK {
            for _ in 0..POWER_ITERATIONS {
                let rank = basis.len() / dim;
                let weights = product(&basis, &residuals, [rank, dim, count], [false, true]);
                basis = product(&weights, &residuals, [rank, count, dim], [false; 2]);
                orthonormalize(&mut basis, dim);
            }
        }
        basis
    }
}

/// Subtracts the mean row from `rows`, and multiplies each column by its factor.
fn centred(rows: &[f64], factors: &[f64]) -> Vec<f64> {
    let share = factors.len() as f64 / rows.len() as f64;
    let mut means = vec![0.0; factors.len()];
    for row in rows.chunks_exact(factors.len()) {
        means.iter_mut().zip(row).for_each(|(mean, value)| *mean += share * value);
    }
    let mut centred = Vec::with_capacity(rows.len());
    for row in rows.chunks_exact(factors.len()) {
        centred.extend(
            row.iter().zip(&means).zip(factors).map(|((value, mean), factor)| (value - mean) * factor),
        );
    }
    centred
}

/// Solves Σ G Σ = X, where X and G are the scatter matrices of the positions and the gradients.
///
/// With G = L L', the solution is L'⁻¹ (L' X L)^½ L⁻¹.
fn fisher_covariance(positions: &[f64], gradients: &[f64], dim: usize) -> Option<Vec<f64>> {
    let scatter = |rows: &[f64]| {
        let mut sums = product(rows, rows, [dim, rows.len() / dim, dim], [true, false]);
        sums.iter_mut().step_by(dim + 1).for_each(|sum| *sum += RIDGE + 1e-13 * *sum);
        sums
    };
    let mut factor = scatter(gradients);
    cholesky(&mut factor, dim).then_some(())?;
    let half = product(&scatter(positions), &factor, [dim; 3], [false; 2]);
    let (values, vectors) = symmetric_eigen(product(&factor, &half, [dim; 3], [true, false]), dim)?;
    // The exact eigenvalues are at least the square of the ridge; rounding may have lost that.
    let floor = values.iter().fold(RIDGE * RIDGE, |floor, value| floor.max(f64::EPSILON * value));
    let roots: Vec<f64> = values.iter().map(|value| value.max(floor).sqrt().sqrt()).collect();
    let mut root: Vec<f64> =
        (0..dim * dim).map(|at| vectors[at % dim * dim + at / dim] * roots[at % dim]).collect();
    solve_lower(&factor, &mut root, dim, dim, true);
    Some(product(&root, &root, [dim; 3], [false, true]))
}

fn product(a: &[f64], b: &[f64], sizes: [usize; 3], transpose: [bool; 2]) -> Vec<f64> {
    let mut out = vec![0.0; sizes[0] * sizes[2]];
    matmul(&mut out, a, b, sizes, transpose);
    out
}
