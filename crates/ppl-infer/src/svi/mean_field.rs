//! Independent normals over the unconstrained vector, and the gradient of their ELBO.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::mcmc::ChainRng;

pub(super) struct MeanField {
    /// The means, and then the logs of the standard deviations.
    pub parameters: Vec<f64>,
    /// Whether each coordinate is a latent. A `param!` has only its mean.
    random: Vec<bool>,
}

impl MeanField {
    pub fn new(mut means: Vec<f64>, scale: f64, random: Vec<bool>) -> Self {
        means.resize(2 * random.len(), scale.ln());
        Self { parameters: means, random }
    }

    pub fn means(&self) -> &[f64] {
        &self.parameters[..self.random.len()]
    }

    /// The standard deviation of each coordinate, if it has one.
    pub fn scales(&self) -> impl Iterator<Item = Option<f64>> {
        let logs = &self.parameters[self.random.len()..];
        logs.iter().zip(&self.random).map(|(log, random)| random.then(|| log.exp()))
    }

    /// Draws into `x`, and returns the log density there.
    pub fn draw(&self, x: &mut [f64], rng: &mut ChainRng) -> f64 {
        let (means, log_scales) = self.parameters.split_at(self.random.len());
        x.copy_from_slice(means);
        let mut log_density = 0.0;
        for ((x, log_scale), _) in
            x.iter_mut().zip(log_scales).zip(&self.random).filter(|(_, random)| **random)
        {
            let noise: f64 = rng.sample(StandardNormal);
            *x += log_scale.exp() * noise;
            log_density -= 0.5 * (noise * noise + TAU.ln()) + log_scale;
        }
        log_density
    }

    /// The reparameterised gradient of the ELBO, from the model's gradient `slope` at the draw `x`.
    pub fn elbo_gradient(&self, x: &[f64], slope: &[f64], gradient: &mut [f64]) {
        let (in_means, in_log_scales) = gradient.split_at_mut(self.random.len());
        in_means.copy_from_slice(slope);
        for (i, in_log_scale) in in_log_scales.iter_mut().enumerate() {
            // The 1 is the entropy's share.
            *in_log_scale = if self.random[i] { slope[i] * (x[i] - self.parameters[i]) + 1.0 } else { 0.0 };
        }
    }
}
