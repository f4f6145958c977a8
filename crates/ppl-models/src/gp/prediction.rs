//! The posterior at new inputs.

use ppl_core::internal::linalg::{add_scaled, matmul};
use ppl_core::internal::special::{LN_SQRT_2PI, normal_quantile};
use ppl_core::{Data, Result};

use super::exact::{FLOOR, Root};
use super::problem::{Method, Posterior, Problem, Solution, inputs, targets};
use super::weights::CHUNK;
use crate::errors::{check_mass, error};
use crate::matrix::Matrix;
use crate::random::{Rng, normals};

/// The most inputs of a joint covariance or draw.
const MAX_JOINT: usize = 10_000;

/// The posterior at each of some inputs: of the function, and of a new observation, which has noise too.
#[derive(Clone, Debug, PartialEq)]
pub struct GpPrediction {
    pub(super) mean: Vec<f64>,
    pub(super) variance: Vec<f64>,
    pub(super) noisy_variance: Vec<f64>,
}

impl GpPrediction {
    /// Of the function and of an observation alike.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// Of the function. It is never negative.
    pub fn variance(&self) -> &[f64] {
        &self.variance
    }

    /// Of an observation: with the noise, and any white kernel.
    pub fn noisy_variance(&self) -> &[f64] {
        &self.noisy_variance
    }

    /// The central normal interval that holds the function with probability `mass`.
    pub fn interval(&self, mass: f64) -> Result<Vec<(f64, f64)>> {
        self.around(&self.variance, mass)
    }

    /// The same for an observation.
    pub fn noisy_interval(&self, mass: f64) -> Result<Vec<(f64, f64)>> {
        self.around(&self.noisy_variance, mass)
    }

    /// The normal log density of an observation at each input, to score held-out data.
    pub fn log_density(&self, y: impl Data) -> Result<Vec<f64>> {
        let rows = targets(y, self.mean.len())?.into_iter().zip(&self.mean).zip(&self.noisy_variance);
        let log = |((y, mean), variance): ((f64, &f64), &f64)| {
            let variance = variance.max(f64::MIN_POSITIVE);
            -0.5 * ((y - mean).powi(2) / variance + variance.ln()) - LN_SQRT_2PI
        };
        Ok(rows.map(log).collect())
    }

    fn around(&self, variances: &[f64], mass: f64) -> Result<Vec<(f64, f64)>> {
        check_mass(mass)?;
        let reach = -normal_quantile(0.5 * (1.0 - mass));
        let ends =
            |(mean, variance): (&f64, &f64)| (mean - reach * variance.sqrt(), mean + reach * variance.sqrt());
        Ok(self.mean.iter().zip(variances).map(ends).collect())
    }
}

/// The function at some inputs has this mean, and the prior's covariance less `knownᵀ known` plus `doubtᵀ doubt`.
struct Projection {
    mean: Vec<f64>,
    known: Matrix,
    doubt: Matrix,
}

fn column_squares(matrix: &Matrix) -> Vec<f64> {
    let mut sums = vec![0.0; matrix.columns];
    (0..matrix.rows)
        .for_each(|row| sums.iter_mut().zip(matrix.row(row)).for_each(|(sum, own)| *sum += own * own));
    sums
}

impl Problem {
    /// New inputs, checked and end to end.
    pub fn new_inputs(&self, x: impl Data) -> Result<Vec<f64>> {
        let x = inputs(x)?.shaped(&[self.covariance.width])?.array().to_f64().into_owned();
        if let Method::Hilbert(waves, ..) = &self.method {
            waves.check_inside(&x)?;
        }
        Ok(x)
    }

    /// Waves stand in for the kernel, whereas inducing points leave the rest of it open.
    fn is_hilbert(&self) -> bool {
        matches!(self.method, Method::Hilbert(..))
    }

    fn project(&self, Solution { theta, posterior, .. }: &Solution, x: &[f64]) -> Result<Projection> {
        let count = x.len() / self.covariance.width;
        let whitened = |root: &Root, points: &[f64]| -> Result<Matrix> {
            Ok(root.lower.solve_lower(
                Matrix::owning(root.lower.rows, self.covariance.cross(theta, points, x)?),
                false,
            ))
        };
        let (known, weights, fit) = match (posterior, &self.method) {
            (Posterior::Exact(root, white), _) => (whitened(root, &self.x)?, white, None),
            (Posterior::Inducing(root, fit, _), Method::Inducing(points)) => {
                (whitened(root, points)?, &fit.1.mean, Some(fit))
            }
            (Posterior::Hilbert(sds, fit), Method::Hilbert(waves, ..)) => {
                let values = waves.values(x);
                (
                    Matrix::from_fn(sds.len(), count, |wave, row| sds[wave] * values[row * sds.len() + wave]),
                    &fit.1.mean,
                    Some(fit),
                )
            }
            _ => unreachable!("a solution is of its own problem"),
        };
        let mut mean = vec![self.mean; count];
        weights.iter().enumerate().for_each(|(row, &weight)| add_scaled(&mut mean, weight, known.row(row)));
        let doubt =
            fit.map_or_else(|| Matrix::zeros(0, count), |fit| fit.1.root.solve_lower(known.clone(), false));
        Ok(Projection { mean, known, doubt })
    }

    pub fn predict(&self, solution: &Solution, x: &[f64]) -> Result<GpPrediction> {
        let mut all = GpPrediction { mean: Vec::new(), variance: Vec::new(), noisy_variance: Vec::new() };
        for x in x.chunks(CHUNK * self.covariance.width) {
            let (Projection { mean, known, doubt }, [latent, whole]) =
                (self.project(solution, x)?, self.covariance.variances(&solution.theta, x)?);
            for (row, (known, doubt)) in
                column_squares(&known).into_iter().zip(column_squares(&doubt)).enumerate()
            {
                if !(mean[row] + known + doubt + whole[row]).is_finite() {
                    return Err(error!(
                        Numerical,
                        "the prediction at row {} of `x` overflows",
                        all.variance.len()
                    ));
                }
                let variance = if self.is_hilbert() { doubt } else { (latent[row] - known).max(0.0) + doubt };
                all.variance.push(variance);
                all.noisy_variance.push(
                    variance + (whole[row] - latent[row]).max(0.0) + solution.theta[self.covariance.len],
                );
            }
            all.mean.extend(mean);
        }
        Ok(all)
    }

    /// The mean and the covariance of the function.
    pub fn joint(&self, solution: &Solution, x: &[f64]) -> Result<(Vec<f64>, Matrix)> {
        let count = x.len() / self.covariance.width;
        if count > MAX_JOINT {
            return Err(error!(
                TooLarge,
                "a joint posterior takes up to {MAX_JOINT} inputs, and `x` has {count}; use `predict`"
            ));
        }
        let variances = self.predict(solution, x)?.variance;
        let Projection { mean, known, doubt } = self.project(solution, x)?;
        let mut covariance = doubt.inner(&doubt);
        if !self.is_hilbert() {
            covariance = covariance - &known.inner(&known)
                + &Matrix::owning(count, self.covariance.cross(&solution.theta, x, x)?);
        }
        covariance.data.iter_mut().step_by(count + 1).zip(variances).for_each(|(entry, own)| *entry = own);
        Ok((mean, covariance))
    }

    /// So many joint draws of the function, end to end.
    pub fn draw(&self, solution: &Solution, x: &[f64], count: usize, rng: &mut Rng) -> Result<Vec<f64>> {
        let (mean, covariance) = self.joint(solution, x)?;
        let (n, prior) = (mean.len(), self.covariance.variances(&solution.theta, x)?[0].iter().sum::<f64>());
        let root = Root::new(n, 0.0, 0.01 * FLOOR, |out| {
            out.data.copy_from_slice(&covariance.data);
            Ok(prior / n as f64)
        })?;
        let mut draws = vec![0.0; count * n];
        matmul(&mut draws, &normals(count * n, rng), &root.lower.data, [count, n, n], [false, true]);
        draws.chunks_exact_mut(n).for_each(|draw| add_scaled(draw, 1.0, &mean));
        Ok(draws)
    }
}
