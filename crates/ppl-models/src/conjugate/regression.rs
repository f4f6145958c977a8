//! Linear regression in closed form.

use ppl_core::dist::DistributionExt;
use ppl_core::dist::{Dist, InverseGamma, MultivariateNormal, MultivariateStudentT, Normal, StudentT};
use ppl_core::internal::linalg::{dot, invert_from_cholesky, solve_lower};
use ppl_core::internal::special::LN_SQRT_2PI;
use ppl_core::{Array, Data, Result, Value};
use rand::RngExt;

use super::data::{MAX_COLUMNS, check_positives, definite, reals, root};
use super::file::{Packed, evidence_and_file};
use super::normal::log_student;
use crate::errors::{check_between, check_mass, error};
use crate::matrix::Matrix;
use crate::random::{Rng, check_drawn, normals, stream};

/// The root of an intercept's precision before any data. It only keeps the factor invertible.
const FLAT: f64 = 1e-60;

/// What a [`BayesianRegression`] believes of the variance of its noise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NoiseVariance {
    /// 0 if it is known, which is how files say so.
    shape: f64,
    scale: f64,
    is_known: bool,
}

impl NoiseVariance {
    /// It is this.
    pub fn known(variance: f64) -> Self {
        Self { shape: 0.0, scale: variance, is_known: true }
    }

    /// It is learned, from an inverse gamma prior: as if `2 shape` residuals had had the mean square `scale / shape`.
    pub fn inverse_gamma(shape: f64, scale: f64) -> Self {
        Self { shape, scale, is_known: false }
    }

    fn check(self) -> Result<()> {
        match self.is_known {
            true => check_positives([("variance", self.scale)]),
            false => check_positives([("shape", self.shape), ("scale", self.scale)]),
        }
    }

    /// What multiplies a covariance to give the square of a scale.
    fn typical(self) -> f64 {
        if self.is_known { self.scale } else { self.scale / self.shape }
    }

    /// The variance of what has a scale of 1.
    fn widening(self) -> f64 {
        if self.is_known { 1.0 } else { self.shape / (self.shape - 1.0).max(0.0) }
    }

    fn draw(self, rng: &mut Rng) -> f64 {
        match rand_distr::Gamma::new(self.shape, 1.0) {
            Ok(gamma) if !self.is_known => (self.scale / rng.sample(gamma)).min(1e200),
            _ => self.scale,
        }
    }
}

/// Linear regression with a normal prior on the coefficients, whose covariance is the noise's variance over a precision.
///
/// It keeps a triangular factor and none of the rows. Each row costs the square of the columns, however they are batched, and nearly
/// dependent columns lose no more digits than they do in a QR factorisation.
///
/// ```
/// # use ppl_models::conjugate::{BayesianRegression, NoiseVariance};
/// let prior = BayesianRegression::ridge(1, 0.01, NoiseVariance::inverse_gamma(1.0, 0.01))?.with_intercept()?;
/// let fit = prior.update([0.0, 1.0, 2.0], [1.1, 2.9, 5.1])?.update(3.0, 6.9)?;
/// assert!((fit.coefficients()[0] - 1.96).abs() < 0.01 && (fit.coefficients()[1] - 1.06).abs() < 0.01);
///
/// let (low, high) = fit.predict(4.0)?.noisy_interval(0.9)?[0];
/// assert!(low < 9.0 && 9.0 < high);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct BayesianRegression {
    /// The upper triangle `R` whose `Rᵀ R` is the precision, with `R × the mean` as a last column.
    factor: Matrix,
    noise: NoiseVariance,
    has_intercept: bool,
    rows: f64,
    log_evidence: f64,
}

impl BayesianRegression {
    /// The coefficients' prior has this `mean`. A number or a vector will do for a diagonal `precision`.
    pub fn new(mean: impl Data, precision: impl Data, noise: NoiseVariance) -> Result<Self> {
        let mean = reals("mean", mean, 1)?;
        let n = mean.len();
        check_between("columns", n, 1, MAX_COLUMNS).and(noise.check())?;
        let upper = root(&definite("precision", precision, n)?).expect("it is definite").transposed();
        let factor = Matrix::from_fn(n, n + 1, |row, column| {
            upper.row(row).get(column).copied().unwrap_or_else(|| dot(upper.row(row), &mean))
        });
        Ok(Self { factor, noise, has_intercept: false, rows: 0.0, log_evidence: 0.0 })
    }

    /// The prior whose posterior mean minimises `|y - X w|² + penalty |w|²`.
    pub fn ridge(columns: usize, penalty: f64, noise: NoiseVariance) -> Result<Self> {
        check_between("columns", columns, 1, MAX_COLUMNS).and(check_positives([("penalty", penalty)]))?;
        Self::new(vec![0.0; columns], penalty, noise)
    }

    /// Adds an intercept as the last coefficient, before any data. Its prior is flat, so it takes a degree of freedom, and
    /// the evidence can be compared only with that of models that have one too.
    pub fn with_intercept(&self) -> Result<Self> {
        if self.has_intercept || self.rows > 0.0 {
            return Err(error!(InvalidArgument, "an intercept can be added once, and before any `update`"));
        }
        let n = self.factor.rows;
        let factor = Matrix::from_fn(n + 1, n + 2, |row, column| match (row == n, column == n) {
            (true, true) => FLAT,
            (false, false) => self.factor.row(row)[column.min(n)],
            _ => 0.0,
        });
        Ok(Self { factor, has_intercept: true, ..*self })
    }

    /// The posterior after one row `x` and its target `y`, or rows of them.
    pub fn update(&self, x: impl Data, y: impl Data) -> Result<Self> {
        let (x, y, n) = (self.design(x)?, reals("y", y, 1)?, self.factor.rows);
        if x.len() != n * y.len() {
            return Err(error!(Shape, "`x` has {} rows, but `y` has {}", x.len() / n, y.len()));
        }
        let (mut next, mut squares, mut row) = (self.clone(), 0.0, vec![0.0; n + 1]);
        for (x, &y) in x.chunks_exact(n).zip(&y) {
            row[..n].copy_from_slice(x);
            row[n] = y;
            next.rotate_in(&mut row);
            squares += row[n] * row[n];
        }
        let (mut count, NoiseVariance { shape, scale, is_known }) = (y.len() as f64, self.noise);
        next.rows += count;
        next.log_evidence += self.factor.log_diagonal() - next.factor.log_diagonal();
        if self.has_intercept && self.rows == 0.0 && count > 0.0 {
            (count, next.log_evidence) = (count - 1.0, next.log_evidence - FLAT.ln());
        }
        if is_known {
            next.log_evidence -= count * (LN_SQRT_2PI + 0.5 * scale.ln()) + 0.5 * squares / scale;
        } else {
            next.log_evidence += log_student(shape, scale, count, squares);
            next.noise = NoiseVariance::inverse_gamma(shape + 0.5 * count, scale + 0.5 * squares);
        }
        next.checked()
    }

    /// Givens rotations, which leave the scaled residual in the row's last place.
    fn rotate_in(&mut self, row: &mut [f64]) {
        for (pivot, own) in self.factor.data.chunks_exact_mut(row.len()).enumerate() {
            let length = own[pivot].hypot(row[pivot]);
            let (cos, sin) = (own[pivot] / length, row[pivot] / length);
            for (own, new) in own[pivot..].iter_mut().zip(&mut row[pivot..]) {
                (*own, *new) = (cos * *own + sin * *new, cos * *new - sin * *own);
            }
        }
    }

    /// The posterior mean, which is also its peak and the ridge estimate.
    pub fn coefficients(&self) -> Vec<f64> {
        self.shifted(&self.lower(), vec![0.0; self.factor.rows])
    }

    /// The posterior covariance of the coefficients. It is not finite while the noise's shape is 1 or less.
    pub fn covariance(&self) -> Array {
        let mut matrix = self.scale_matrix();
        matrix.data.iter_mut().filter(|own| **own != 0.0).for_each(|own| *own *= self.noise.widening());
        matrix.to_array()
    }

    /// Of the coefficients: a multivariate normal, or with unknown noise a Student's t.
    #[track_caller]
    pub fn posterior(&self) -> Dist {
        let (mean, matrix) = (self.coefficients(), self.scale_matrix().to_array());
        match self.noise.is_known {
            true => MultivariateNormal::new(mean, matrix).into(),
            false => MultivariateStudentT::new(2.0 * self.noise.shape, mean, matrix).into(),
        }
    }

    /// Of the noise's variance, unless that is known.
    pub fn variance_posterior(&self) -> Option<InverseGamma> {
        (!self.noise.is_known).then(|| InverseGamma::new(self.noise.shape, self.noise.scale))
    }

    /// The posterior at one row `x`, or at each of several.
    pub fn predict(&self, x: impl Data) -> Result<LinearPrediction> {
        let (x, lower, coefficients) = (self.design(x)?, self.lower(), self.coefficients());
        let mut prediction = LinearPrediction { mean: Vec::new(), leverage: Vec::new(), noise: self.noise };
        for row in x.chunks_exact(lower.rows) {
            let white = lower.solve_lower(Matrix::vector(row), false);
            prediction.mean.push(dot(row, &coefficients));
            prediction.leverage.push(dot(&white.data, &white.data));
        }
        Ok(prediction)
    }

    /// Draws of the coefficients, of shape `[count, coefficient]`.
    pub fn draw(&self, count: usize, seed: u64) -> Result<Array> {
        let (lower, mut rng) = (self.lower(), stream(seed, 0));
        check_drawn(count, lower.rows)?;
        Array::new([count, lower.rows], (0..count).flat_map(|_| self.drawn(&lower, &mut rng)).collect())
    }

    evidence_and_file!();

    /// The mean target at each row of `x`, under one draw of the coefficients.
    pub(crate) fn draw_means(&self, x: impl Data, rng: &mut Rng) -> Result<Vec<f64>> {
        let (x, coefficients) = (self.design(x)?, self.drawn(&self.lower(), rng));
        Ok(x.chunks_exact(coefficients.len()).map(|row| dot(row, &coefficients)).collect())
    }

    fn drawn(&self, lower: &Matrix, rng: &mut Rng) -> Vec<f64> {
        let sd = self.noise.draw(rng).sqrt();
        self.shifted(lower, normals(lower.rows, rng).into_iter().map(|own| sd * own).collect())
    }

    /// The mean plus `R⁻¹ shift`.
    fn shifted(&self, lower: &Matrix, mut shift: Vec<f64>) -> Vec<f64> {
        shift.iter_mut().enumerate().for_each(|(row, own)| *own += self.factor.row(row)[lower.rows]);
        solve_lower(&lower.data, &mut shift, lower.rows, 1, true);
        shift
    }

    fn lower(&self) -> Matrix {
        Matrix::from_fn(self.factor.rows, self.factor.rows, |row, column| self.factor.row(column)[row])
    }

    fn scale_matrix(&self) -> Matrix {
        let mut matrix = self.lower();
        invert_from_cholesky(&mut matrix.data, matrix.rows);
        matrix * self.noise.typical()
    }

    /// Rows end to end, with any intercept's 1.
    fn design(&self, x: impl Data) -> Result<Vec<f64>> {
        let columns = self.factor.rows - usize::from(self.has_intercept);
        let x = reals("x", x, columns)?;
        Ok(if self.has_intercept {
            x.chunks_exact(columns).flat_map(|row| row.iter().copied().chain([1.0])).collect()
        } else {
            x
        })
    }
}

impl Packed for BayesianRegression {
    const KIND: &str = "linear regression";

    fn pack(&self) -> Vec<f64> {
        let rest =
            [self.noise.shape, self.noise.scale, self.has_intercept.into(), self.rows, self.log_evidence];
        [&self.factor.data[..], &rest].concat()
    }

    fn parse(numbers: &[f64]) -> Option<Result<Self>> {
        let (factor, &[shape, scale, intercept, rows, log_evidence]) = numbers.split_last_chunk()?;
        let (n, has_intercept, noise) =
            (factor.len().isqrt(), intercept != 0.0, NoiseVariance { shape, scale, is_known: shape == 0.0 });
        let factor = (n > usize::from(has_intercept) && n * (n + 1) == factor.len())
            .then(|| Matrix::new(n, n + 1, factor))?;
        let is_sound =
            factor.diagonal().all(|own| own > 1e-100) && factor.data.iter().all(|own| own.abs() < 1e150);
        is_sound.then(|| noise.check().map(|()| Self { factor, noise, has_intercept, rows, log_evidence }))
    }
}

/// The posterior of a [`BayesianRegression`] at each of some rows: of the line, and of a new observation, which has noise too.
/// It is normal, or with unknown noise a Student's t.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearPrediction {
    mean: Vec<f64>,
    /// The line's variance over the noise's.
    leverage: Vec<f64>,
    noise: NoiseVariance,
}

impl LinearPrediction {
    /// Of the line and of an observation alike.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// Of the line. It is infinite while the noise's shape is 1 or less.
    pub fn variance(&self) -> Vec<f64> {
        self.variances(0.0)
    }

    /// Of an observation.
    pub fn noisy_variance(&self) -> Vec<f64> {
        self.variances(1.0)
    }

    /// The central interval that holds the line with probability `mass`.
    pub fn interval(&self, mass: f64) -> Result<Vec<(f64, f64)>> {
        self.around(0.0, mass)
    }

    /// The same for an observation.
    pub fn noisy_interval(&self, mass: f64) -> Result<Vec<(f64, f64)>> {
        self.around(1.0, mass)
    }

    /// The log density of an observation at each row, to score held-out data.
    pub fn log_density(&self, y: impl Data) -> Result<Vec<f64>> {
        let y = reals("y", y, 1)?;
        if y.len() != self.mean.len() {
            return Err(error!(Shape, "`x` had {} rows, but `y` has {}", self.mean.len(), y.len()));
        }
        let scales = Array::from(self.scales(1.0).collect::<Vec<_>>());
        let logs = ppl_core::eval(|| {
            self.standard().log_prob((Value::from(&y) - &self.mean) / &scales) - Value::from(&scales).ln()
        })?;
        Ok(logs.to_f64().into_owned())
    }

    fn standard(&self) -> Dist {
        if self.noise.is_known {
            Normal::new(0.0, 1.0).into()
        } else {
            StudentT::new(2.0 * self.noise.shape, 0.0, 1.0).into()
        }
    }

    fn scales(&self, noise_share: f64) -> impl Iterator<Item = f64> {
        self.leverage.iter().map(move |own| (self.noise.typical() * (own + noise_share)).sqrt())
    }

    fn variances(&self, noise_share: f64) -> Vec<f64> {
        self.scales(noise_share)
            .map(|own| if own > 0.0 { own * own * self.noise.widening() } else { 0.0 })
            .collect()
    }

    fn around(&self, noise_share: f64, mass: f64) -> Result<Vec<(f64, f64)>> {
        check_mass(mass)?;
        let reach = (-ppl_core::eval(|| self.standard().quantile(0.5 * (1.0 - mass)))?.item()?).min(f64::MAX);
        Ok(self
            .mean
            .iter()
            .zip(self.scales(noise_share))
            .map(|(mean, scale)| (mean - reach * scale, mean + reach * scale))
            .collect())
    }
}
