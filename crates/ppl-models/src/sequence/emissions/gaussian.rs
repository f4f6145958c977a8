//! A normal distribution in each state.

use ppl_core::{Array, Data, Result};
use serde::{Deserialize, Serialize};

use super::normals::{Normals, variance_floor};
use super::{Emission, Observations, Random};
use crate::mixtures::{Component, Covariance};

/// Numbers or vectors, with a normal distribution for each state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GaussianEmission {
    normals: Normals,
}

impl GaussianEmission {
    /// `means` has the shape `[state]` or `[state, column]`. `covariances` holds variances of the same shape, or matrices of shape
    /// `[state, column, column]`, and fitting keeps that form.
    pub fn new(means: impl Data, covariances: impl Data) -> Result<Self> {
        Ok(Self { normals: Normals::new(&means.to_array()?, &covariances.to_array()?, 1)? })
    }

    /// Standard normal in every state, to be fitted. Each observation has `width` numbers.
    pub fn unfitted(states: usize, width: usize, covariance: Covariance) -> Result<Self> {
        Ok(Self { normals: Normals::standard(states, width, covariance)? })
    }

    pub(in crate::sequence) fn of(components: Vec<Component>) -> Self {
        Self { normals: Normals::of(components) }
    }

    variance_floor!();

    /// Of shape `[state, column]`.
    pub fn means(&self) -> Array {
        self.normals.means(&[self.states()])
    }

    /// Of shape `[state, column, column]`, or `[state, column]` if they are diagonal.
    pub fn covariances(&self) -> Array {
        self.normals.covariances(&[self.states()])
    }
}

impl Emission for GaussianEmission {
    fn states(&self) -> usize {
        self.normals.all.len()
    }

    fn width(&self) -> usize {
        self.normals.width()
    }

    fn log_densities(&self, state: usize, observations: &Observations, out: &mut [f64]) {
        self.normals.all[state].weigh(observations.values(), out);
    }

    fn check_parameters(&self) -> Result<()> {
        self.normals.check()
    }

    fn fit(&mut self, state: usize, observations: &Observations, weights: &[f64]) -> Result<()> {
        self.normals.fit(state, observations.values(), weights, observations)
    }

    fn is_collapsed(&self, state: usize) -> bool {
        self.normals.is_floored[state]
    }

    fn draw(&self, state: usize, _: &[f64], random: &mut Random) -> Result<Vec<f64>> {
        Ok(self.normals.draw(state, random))
    }
}
