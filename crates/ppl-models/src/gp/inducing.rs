//! Titsias's bound on the marginal likelihood, a chunk of rows at a time.

use ppl_core::Result;
use ppl_core::internal::linalg::add_scaled;

use super::covariance::Covariance;
use super::exact::Root;
use super::weights::{CHUNK, Moments};
use crate::matrix::Matrix;

/// The share of their variance that is added to inducing points'. They are often close enough to be nearly dependent.
pub(super) const JITTER: f64 = 1e-8;

/// Inducing points under one kernel.
pub(super) struct Inducing<'a> {
    pub covariance: &'a Covariance,
    pub theta: &'a [f64],
    pub points: &'a [f64],
    pub root: &'a Root,
}

impl Inducing<'_> {
    fn inverse_root(&self) -> Matrix {
        self.root.lower.solve_lower(Matrix::identity(self.root.lower.rows), false)
    }

    /// Visits each chunk's inputs and targets, with the whitened covariance of the points with it.
    fn each_chunk(
        &self,
        x: &[f64],
        y: &[f64],
        mut visit: impl FnMut(&[f64], &[f64], Matrix) -> Result<()>,
    ) -> Result<()> {
        let inverse = self.inverse_root();
        x.chunks(CHUNK * self.covariance.width).zip(y.chunks(CHUNK)).try_for_each(|(x, y)| {
            let cross = Matrix::owning(inverse.rows, self.covariance.cross(self.theta, self.points, x)?);
            visit(x, y, &inverse * &cross)
        })
    }

    pub fn moments(&self, x: &[f64], y: &[f64]) -> Result<Moments> {
        let mut moments = Moments::new(self.root.lower.rows);
        self.each_chunk(x, y, |_, y, functions| {
            moments.add(&functions, y);
            Ok(())
        })?;
        Ok(moments)
    }

    /// Adds the bound's gradient in the kernel's numbers. The weights have this `mean`, and the `excess` of [`Moments::slopes`].
    pub fn add_gradient(
        &self,
        [x, y]: [&[f64]; 2],
        (moments, mean, excess): (&Moments, &[f64], Matrix),
        noise: f64,
        gradient: &mut [f64],
    ) -> Result<()> {
        let (&Self { covariance, theta, points, root }, inverse) = (self, self.inverse_root());
        let (pull, along) = (inverse.inner(&excess) * -noise.recip(), inverse.inner(&Matrix::vector(mean)));
        self.each_chunk(x, y, |x, y, functions| {
            let mut weights = &pull * &functions;
            weights
                .data
                .chunks_exact_mut(y.len())
                .zip(&along.data)
                .for_each(|(row, own)| add_scaled(row, own / noise, y));
            covariance.add_cross_gradient(theta, [points, x], &weights.data, gradient)
        })?;
        covariance.add_variance_gradient(theta, x, |_| -0.5 / noise, gradient)?;
        let among = &inverse.inner(&(moments.gram.clone() * noise.recip() + &excess)) * &inverse * -0.5;
        Root::pull_back(root.share, among, (covariance, theta, points), gradient).map(drop)
    }
}
