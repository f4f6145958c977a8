//! A linear regression in each state, on earlier observations and on inputs.

use ppl_core::internal::linalg::{Qr, dot};
use ppl_core::{Array, Data, Result};
use serde::{Deserialize, Serialize};

use super::normals::{Normals, variance_floor};
use super::{Emission, Observations, Random};
use crate::errors::error;
use crate::mixtures::Covariance;
use crate::passes::check_result;

/// A normal distribution whose mean is linear in the last few observations and in the inputs: the emissions of an autoregressive
/// or input-output HMM. The likelihood is conditional on the first `lags` observations.
///
/// ```
/// # use ppl_models::{mixtures::Covariance, sequence::{BaumWelch, Hmm, RegressionEmission}};
/// // One state drifts, and the other flips its sign. They have the same mean and variance.
/// let truth = Hmm::new([0.5, 0.5], [[0.98, 0.02], [0.02, 0.98]], RegressionEmission::new(1, [0.0, 0.0], [[0.9], [-0.9]], [1.0, 1.0])?)?;
/// let y = truth.simulate(1000, 1)?.observations;
/// let blank = Hmm::ergodic(RegressionEmission::unfitted(2, 1, 1, 0, Covariance::Diagonal)?)?;
/// let slopes = BaumWelch::new().seed(1).fit(&blank, [&y])?.hmm().emission().coefficients();
/// assert!((slopes.to_f64()[0] * slopes.to_f64()[1] + 0.81).abs() < 0.1);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegressionEmission {
    lags: usize,
    inputs: usize,
    coefficients: Vec<f64>,
    /// Their means are the intercepts.
    normals: Normals,
}

impl RegressionEmission {
    /// `intercepts` and `covariances` are like those of a [`GaussianEmission`](super::GaussianEmission). `coefficients` has the shape
    /// of the intercepts and one more axis, for the predictors: the last `lags` observations, the latest first, and then any inputs.
    pub fn new(
        lags: usize,
        intercepts: impl Data,
        coefficients: impl Data,
        covariances: impl Data,
    ) -> Result<Self> {
        let (intercepts, coefficients) = (intercepts.to_array()?, coefficients.to_array()?);
        let normals = Normals::new(&intercepts, &covariances.to_array()?, 1)?;
        let (past, shape) = (lags.saturating_mul(normals.width()), coefficients.shape());
        let inputs = shape
            .split_last()
            .filter(|(_, leading)| *leading == intercepts.shape())
            .and_then(|(last, _)| last.checked_sub(past));
        let inputs = inputs.ok_or_else(|| {
            error!(
                Shape,
                "the coefficients have shape {shape:?}, but need {:?} and an axis of at least {past}",
                intercepts.shape()
            )
        })?;
        let emission = Self { lags, inputs, coefficients: coefficients.to_f64().into_owned(), normals };
        emission.check_parameters().map(|()| emission)
    }

    /// With coefficients of 0, to be fitted. Each observation has `width` numbers.
    pub fn unfitted(
        states: usize,
        width: usize,
        lags: usize,
        inputs: usize,
        covariance: Covariance,
    ) -> Result<Self> {
        let predictors = lags.saturating_mul(width).saturating_add(inputs);
        check_result(&[states, width, predictors])?;
        Ok(Self {
            lags,
            inputs,
            coefficients: vec![0.0; states * width * predictors],
            normals: Normals::standard(states, width, covariance)?,
        })
    }

    variance_floor!();

    /// Of shape `[state, column]`.
    pub fn intercepts(&self) -> Array {
        self.normals.means(&[self.states()])
    }

    /// Of shape `[state, column, predictor]`.
    pub fn coefficients(&self) -> Array {
        Array::new([self.states(), self.width(), self.predictors()], self.coefficients.clone())
            .expect("each column has a row")
    }

    /// Of the noise: of shape `[state, column, column]`, or `[state, column]` if they are diagonal.
    pub fn covariances(&self) -> Array {
        self.normals.covariances(&[self.states()])
    }

    fn predictors(&self) -> usize {
        self.lags.saturating_mul(self.width()).saturating_add(self.inputs)
    }

    fn effect(&self, state: usize, column: usize, predictors: &[f64]) -> f64 {
        dot(
            &self.coefficients[(state * self.width() + column) * self.predictors()..][..self.predictors()],
            predictors,
        )
    }

    fn residuals(&self, state: usize, observations: &Observations) -> Vec<f64> {
        let (width, count) = (self.width(), self.predictors());
        let residual = |(place, y): (usize, &f64)| {
            y - self.effect(state, place % width, &observations.predictors()[place / width * count..])
        };
        observations.values().iter().enumerate().map(residual).collect()
    }
}

impl Emission for RegressionEmission {
    fn states(&self) -> usize {
        self.normals.all.len()
    }

    fn width(&self) -> usize {
        self.normals.width()
    }

    fn lags(&self) -> usize {
        self.lags
    }

    fn inputs(&self) -> usize {
        self.inputs
    }

    fn log_densities(&self, state: usize, observations: &Observations, out: &mut [f64]) {
        self.normals.all[state].weigh(&self.residuals(state, observations), out);
    }

    fn check_parameters(&self) -> Result<()> {
        self.normals.check()?;
        let count = self.predictors().saturating_mul(self.states() * self.width());
        match self.coefficients.len() == count && self.coefficients.iter().all(|x| x.is_finite()) {
            true => Ok(()),
            false => Err(error!(InvalidParameter, "the emissions need {count} finite coefficients")),
        }
    }

    fn fit(&mut self, state: usize, observations: &Observations, weights: &[f64]) -> Result<()> {
        let (width, count, total) = (self.width(), self.predictors(), weights.iter().sum::<f64>());
        let typical = crate::logs::first_largest(weights);
        let centred = |rows: &[f64], stride: usize, column: usize| {
            // Measured from an entry of the state's own, a column that is constant there is exactly 0.
            let entries = || {
                rows[column..]
                    .iter()
                    .step_by(stride)
                    .map(|x| x - rows[typical * stride + column])
                    .zip(weights)
            };
            let mean = entries().map(|(x, weight)| x * weight).sum::<f64>() / total;
            entries().map(|(x, weight)| (x - mean) * (weight / total).sqrt()).collect::<Vec<f64>>()
        };
        let qr = Qr::of_columns(
            (0..count).map(|column| centred(observations.predictors(), count, column)).collect(),
        );
        for column in (0..width).filter(|_| count > 0) {
            let solved = qr.solve(&qr.project(centred(observations.values(), width, column)).0);
            self.coefficients[(state * width + column) * count..][..count].copy_from_slice(&solved);
        }
        self.normals.fit(state, &self.residuals(state, observations), weights, observations)
    }

    fn is_collapsed(&self, state: usize) -> bool {
        self.normals.is_floored[state]
    }

    fn draw(&self, state: usize, predictors: &[f64], random: &mut Random) -> Result<Vec<f64>> {
        Ok(self
            .normals
            .draw(state, random)
            .into_iter()
            .enumerate()
            .map(|(column, own)| own + self.effect(state, column, predictors))
            .collect())
    }
}
