//! Regression on functions whose weights are standard normal, which both approximations come down to.

use std::f64::consts::TAU;

use ppl_core::Result;
use ppl_core::internal::linalg::{add_scaled, cholesky, dot, invert_from_cholesky, solve_lower};

use crate::errors::error;
use crate::matrix::Matrix;

/// The rows that are worked on at a time.
pub(super) const CHUNK: usize = 480;

/// With `F` the functions at the inputs, function by function: `F Fᵀ`, `F y` and `yᵀ y`.
#[derive(Clone, Debug)]
pub(super) struct Moments {
    pub gram: Matrix,
    pub cross: Vec<f64>,
    square: f64,
    rows: usize,
}

/// The posterior of the weights.
#[derive(Clone, Debug)]
pub(super) struct Weights {
    pub mean: Vec<f64>,
    /// The Cholesky factor of its precision.
    pub root: Matrix,
    pub log_evidence: f64,
}

impl Moments {
    pub fn new(len: usize) -> Self {
        Self { gram: Matrix::zeros(len, len), cross: vec![0.0; len], square: 0.0, rows: 0 }
    }

    pub fn add(&mut self, functions: &Matrix, y: &[f64]) {
        self.gram += &functions.square();
        functions.add_times(y, &mut self.cross);
        self.square += dot(y, y);
        self.rows += y.len();
    }

    /// With each function multiplied by its scale.
    pub fn scaled(&self, scales: &[f64]) -> Self {
        let gram = Matrix::from_fn(scales.len(), scales.len(), |row, column| {
            self.gram.row(row)[column] * scales[row] * scales[column]
        });
        Self { gram, cross: self.cross.iter().zip(scales).map(|(own, scale)| own * scale).collect(), ..*self }
    }

    pub fn solve(&self, noise: f64) -> Result<Weights> {
        let len = self.cross.len();
        let mut root = self.gram.clone() * noise.recip() + &Matrix::identity(len);
        if !cholesky(&mut root.data, len) {
            return Err(error!(
                Numerical,
                "the noise of {noise:e} is too small beside the kernel's variance; raise it"
            ));
        }
        let mut mean: Vec<f64> = self.cross.iter().map(|own| own / noise).collect();
        [false, true].into_iter().for_each(|transpose| solve_lower(&root.data, &mut mean, len, 1, transpose));
        let misfit = (self.square - dot(&self.cross, &mean)) / noise;
        let log_evidence = -0.5 * (self.rows as f64 * (TAU * noise).ln() + misfit) - root.log_diagonal();
        Ok(Weights { mean, root, log_evidence })
    }

    /// The mean of the weights' outer product under their posterior, less the prior's; and the slope of the evidence in the noise.
    pub fn slopes(&self, Weights { mean, root, .. }: &Weights, noise: f64) -> (Matrix, f64) {
        let (len, mut excess) = (mean.len(), root.clone());
        invert_from_cholesky(&mut excess.data, len);
        excess.data.chunks_exact_mut(len).zip(mean).for_each(|(row, &own)| add_scaled(row, own, mean));
        let excess = excess - &Matrix::identity(len);
        let misfit = (self.square - dot(&self.cross, mean)) / noise;
        let slope = 0.5 * (misfit - self.rows as f64 - excess.trace()) / noise;
        (excess, slope)
    }
}
