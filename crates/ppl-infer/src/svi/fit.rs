//! The result of variational inference.

use std::fmt;

use ppl_core::internal::mix;
use ppl_core::{Array, Name, Result};
use rand::SeedableRng;

use super::mean_field::MeanField;
use crate::Draws;
use crate::draws::Origin;
use crate::mcmc::{ChainRng, check_iterations};
use crate::posterior::Posterior;

/// The gain in the ELBO, per standard deviation moved, below which a coordinate has settled.
const SETTLED_SLOPE: f64 = 0.1;
/// The standard errors by which a mean gradient may exceed that by chance.
const CHANCE: f64 = 5.0;

/// Sums over the last steps of a fit.
pub(super) struct Tail {
    steps: f64,
    elbo: f64,
    /// Of each parameter, its gradient and the gradient's square.
    sums: Vec<[f64; 3]>,
}

impl Tail {
    pub fn new(len: usize) -> Self {
        Self { steps: 0.0, elbo: 0.0, sums: vec![[0.0; 3]; len] }
    }

    pub fn add(&mut self, parameters: &[f64], gradient: &[f64], elbo: f64) {
        self.steps += 1.0;
        self.elbo += elbo;
        for ((sums, x), g) in self.sums.iter_mut().zip(parameters).zip(gradient) {
            *sums = [sums[0] + x, sums[1] + g, sums[2] + g * g];
        }
    }

    /// Whether no mean gradient, times the `unit` of its parameter, stands clear of zero.
    fn is_level(&self, units: impl Iterator<Item = f64>) -> bool {
        let level = |(&[_, sum, squares], unit): (&[f64; 3], f64)| {
            let mean = sum / self.steps;
            let error = ((squares / self.steps - mean * mean).max(0.0) / self.steps).sqrt();
            (mean.abs() - CHANCE * error) * unit <= SETTLED_SLOPE
        };
        self.steps > CHANCE * CHANCE && self.sums.iter().zip(units).all(level)
    }
}

/// A fitted approximation to a posterior, from [`Svi::run`](crate::Svi::run). It borrows the model's data.
pub struct SviFit<'a> {
    posterior: Posterior<'a>,
    guide: MeanField,
    losses: Vec<f64>,
    skipped: usize,
    elbo: f64,
    converged: bool,
    seed: u64,
}

impl<'a> SviFit<'a> {
    pub(super) fn new(
        posterior: Posterior<'a>,
        mut guide: MeanField,
        tail: &Tail,
        steps: usize,
        losses: Vec<f64>,
        seed: u64,
    ) -> Self {
        let mut elbo = losses.last().map_or(f64::NEG_INFINITY, |loss| -loss);
        if tail.steps > 0.0 {
            guide.parameters = tail.sums.iter().map(|sums| sums[0] / tail.steps).collect();
            elbo = tail.elbo / tail.steps;
        }
        let converged =
            tail.is_level(guide.scales().map(|scale| scale.unwrap_or(1.0)).chain(std::iter::repeat(1.0)));
        Self { posterior, guide, skipped: steps - losses.len(), losses, elbo, converged, seed }
    }

    /// Independent draws of the latent, deterministic and `param!` sites. The same fit gives the same draws.
    /// Their summary warns if the fit has not [`converged`](Self::converged).
    pub fn sample(&self, draws: usize) -> Result<Draws> {
        check_iterations("draws", draws)?;
        self.posterior.check_storage(draws)?;
        let mut rng = ChainRng::seed_from_u64(mix(self.seed, 1));
        let (mut x, mut collector) = (vec![0.0; self.posterior.dim()], self.posterior.collector());
        for _ in 0..draws {
            self.guide.draw(&mut x, &mut rng);
            collector.push(&x)?;
        }
        let origin = Origin { method: "svi", seed: Some(self.seed), independent: true, interrupted: false };
        Ok(Draws::new(vec![collector.draws], origin).with_unsettled(!self.converged))
    }

    /// The value of a site with every unconstrained coordinate at its mean: for a `param!`, its fitted value.
    pub fn center(&self, name: impl Into<Name>) -> Result<Array> {
        let mut collector = self.posterior.collector();
        collector.push(self.guide.means())?;
        let origin = Origin { method: "svi", seed: None, independent: true, interrupted: false };
        let site = Draws::new(vec![collector.draws], origin).site(name)?;
        Array::new(site.shape(), site.mean())
    }

    /// The evidence lower bound, averaged over the last quarter of the steps.
    pub fn elbo(&self) -> f64 {
        self.elbo
    }

    /// A one-draw estimate of the negative ELBO from each step that was not skipped.
    pub fn losses(&self) -> &[f64] {
        &self.losses
    }

    /// How many steps changed nothing because the log density or its gradient was not finite.
    pub fn skipped(&self) -> usize {
        self.skipped
    }

    /// Whether the ELBO's gradient averaged to about zero over the last quarter of the steps. If not, take
    /// more steps or a higher learning rate. It does not say that the guide is close to the posterior.
    pub fn converged(&self) -> bool {
        self.converged
    }
}

impl fmt::Debug for SviFit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SviFit")
            .field("elbo", &self.elbo)
            .field("converged", &self.converged)
            .finish_non_exhaustive()
    }
}
