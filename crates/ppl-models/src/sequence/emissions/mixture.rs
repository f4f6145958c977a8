//! A mixture of normal distributions in each state.

use std::ops::Range;

use ppl_core::{Array, Data, Result};
use serde::{Deserialize, Serialize};

use super::normals::{Normals, variance_floor};
use super::{Emission, Observations, Random, check_sizes, rescale_rows};
use crate::errors::error;
use crate::mixtures::{Covariance, assign, k_means};

/// A component with less weight keeps its parameters. Its logarithm must stay finite, for files.
const LEAST_WEIGHT: f64 = 1e-300;

/// Numbers or vectors, with a mixture of normal distributions for each state: the emissions of a GMM-HMM.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MixtureEmission {
    components: usize,
    normals: Normals,
}

impl MixtureEmission {
    /// `weights` has the shape `[state, component]`. The others are those of a [`GaussianEmission`](super::GaussianEmission), with
    /// that second axis too.
    pub fn new(weights: impl Data, means: impl Data, covariances: impl Data) -> Result<Self> {
        let (weights, means) = (weights.to_array()?, means.to_array()?);
        let mut normals = Normals::new(&means, &covariances.to_array()?, 2)?;
        if weights.shape() != &means.shape()[..2] {
            return Err(error!(
                Shape,
                "the weights have shape {:?}, but need {:?}",
                weights.shape(),
                &means.shape()[..2]
            ));
        }
        let (components, mut weights) = (means.shape()[1], weights.to_f64().into_owned());
        rescale_rows("the weights", &mut weights, components)?;
        normals
            .all
            .iter_mut()
            .zip(weights)
            .for_each(|(own, weight)| own.log_weight = weight.max(LEAST_WEIGHT).ln());
        Ok(Self { components, normals })
    }

    /// With so many `components` in each state, to be fitted. Each observation has `width` numbers.
    pub fn unfitted(states: usize, width: usize, components: usize, covariance: Covariance) -> Result<Self> {
        check_sizes(&[("states", states), ("components", components)])?;
        let mut normals = Normals::standard(states * components, width, covariance)?;
        normals.all.iter_mut().for_each(|own| own.log_weight = -(components as f64).ln());
        Ok(Self { components, normals })
    }

    variance_floor!();

    /// Of shape `[state, component]`.
    pub fn weights(&self) -> Array {
        let weights = self.normals.all.iter().map(|own| own.log_weight.exp());
        Array::new([self.states(), self.components], weights.collect()).expect("each state has a row")
    }

    /// Of shape `[state, component, column]`.
    pub fn means(&self) -> Array {
        self.normals.means(&[self.states(), self.components])
    }

    /// Of that shape if they are diagonal, and with another axis if not.
    pub fn covariances(&self) -> Array {
        self.normals.covariances(&[self.states(), self.components])
    }

    fn range(&self, state: usize) -> Range<usize> {
        state * self.components..(state + 1) * self.components
    }

    /// `share` gives each observation's share in each component.
    fn fit_shares(
        &mut self,
        state: usize,
        observations: &Observations,
        weights: &[f64],
        share: impl Fn(usize, usize) -> f64,
    ) -> Result<()> {
        let total: f64 = weights.iter().sum();
        for (component, index) in self.range(state).enumerate() {
            let own: Vec<f64> = weights
                .iter()
                .enumerate()
                .map(|(row, &weight)| if weight > 0.0 { weight * share(row, component) } else { 0.0 })
                .collect();
            let count: f64 = own.iter().sum();
            if count > LEAST_WEIGHT {
                self.normals.fit(index, observations.values(), &own, observations)?;
            }
            self.normals.all[index].log_weight = (count / total).max(LEAST_WEIGHT).ln();
        }
        Ok(())
    }
}

impl Emission for MixtureEmission {
    fn states(&self) -> usize {
        self.normals.all.len().checked_div(self.components).unwrap_or(0)
    }

    fn width(&self) -> usize {
        self.normals.width()
    }

    fn log_densities(&self, state: usize, observations: &Observations, out: &mut [f64]) {
        let mut shares = vec![0.0; out.len() * self.components];
        out.copy_from_slice(&assign(
            &self.normals.all[self.range(state)],
            observations.values(),
            &mut shares,
        ));
    }

    fn check_parameters(&self) -> Result<()> {
        self.normals.check()?;
        let weights = self.normals.all.iter().map(|own| own.log_weight.exp()).collect();
        rescale_rows(
            "the weights",
            &mut Array::new([self.states(), self.components], weights)?.to_f64().into_owned(),
            self.components,
        )
    }

    fn fit(&mut self, state: usize, observations: &Observations, weights: &[f64]) -> Result<()> {
        let (components, mut shares) = (self.components, vec![0.0; weights.len() * self.components]);
        assign(&self.normals.all[self.range(state)], observations.values(), &mut shares);
        self.fit_shares(state, observations, weights, |row, component| shares[row * components + component])
    }

    /// Clusters the observations that are mostly the state's own, and shares the others out evenly.
    fn start(
        &mut self,
        state: usize,
        observations: &Observations,
        weights: &[f64],
        random: &mut Random,
    ) -> Result<()> {
        let (width, standard, most) =
            (self.width(), observations.standardized(), weights.iter().copied().fold(0.0, f64::max));
        let own: Vec<usize> = (0..weights.len()).filter(|&row| weights[row] > 0.5 * most).collect();
        let rows: Vec<f64> = own.iter().flat_map(|&row| &standard[row * width..][..width]).copied().collect();
        let (mut clusters, even) = (vec![None; weights.len()], 1.0 / self.components as f64);
        own.into_iter()
            .zip(k_means(&rows, width, self.components, &mut random.0).0)
            .for_each(|(row, own)| clusters[row] = Some(own));
        self.fit_shares(state, observations, weights, |row, component| {
            clusters[row].map_or(even, |own| f64::from(own == component))
        })
    }

    fn is_collapsed(&self, state: usize) -> bool {
        self.normals.is_floored[self.range(state)].contains(&true)
    }

    fn draw(&self, state: usize, _: &[f64], random: &mut Random) -> Result<Vec<f64>> {
        let weights: Vec<f64> =
            self.normals.all[self.range(state)].iter().map(|own| own.log_weight.exp()).collect();
        Ok(self.normals.draw(self.range(state).start + random.choice(&weights), random))
    }
}
