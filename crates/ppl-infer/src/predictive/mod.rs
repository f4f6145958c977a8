//! Prior and posterior prediction.

mod replay;
mod reuse;
mod simulator;

use std::sync::Arc;

use ppl_core::internal::fresh_seed;
use ppl_core::{Device, Model, Name, Result};

pub(crate) use self::replay::{Replay, replay};
use self::reuse::Redrawn;
use self::simulator::{Case, Simulator};
use crate::Draws;
use crate::draws::{Labels, Layout, Origin, Role, notes};
use crate::mcmc::check_iterations;
use crate::posterior::Selection;

/// Simulates from a model, once for each of some [`Draws`] or from the prior.
///
/// Latent and `param!` sites take their values from the draws; any that the draws lack come from their priors.
/// So do those named in [`redraw`](Self::redraw), which serves for new groups.
/// Every `observe!` is drawn afresh, whether or not it has data, and deterministic sites are computed again.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::{Nuts, Predictive};
/// #[model]
/// fn line(x: &[f64], y: Option<&[f64]>) {
///     let slope = sample!(Normal::new(0.0, 10.0));
///     observe!("y", Normal::new(slope * x, 0.1), y);
/// }
///
/// let fit = Nuts::new().seed(1).run(&line(&[1.0, 2.0, 3.0], Some(&[2.0, 4.1, 5.9])))?;
/// let predicted = Predictive::new(&fit).seed(2).run(&line(&[10.0], None))?;
/// assert!((predicted.site("y")?.mean()[0] - 19.93).abs() < 0.05);
///
/// let before_data = Predictive::prior(500).seed(3).run(&line(&[10.0], None))?;
/// assert!(before_data.site("y")?.sd()[0] > 80.0);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Predictive {
    source: Source,
    seed: Option<u64>,
    keep: Selection,
    redrawn: Redrawn,
    device: Device,
    /// Batches up to this many simulations even on the native engine, so that tests need no other.
    forced_batch: Option<usize>,
}

#[derive(Clone, Debug)]
enum Source {
    Prior(usize),
    Posterior(Draws),
}

impl Predictive {
    /// One simulation for each of `draws`. The result has the same chains and weights.
    pub fn new(draws: &Draws) -> Self {
        Self::of(Source::Posterior(draws.clone()))
    }

    /// This many independent simulations, with every latent drawn from its prior. `factor!` has no effect on them.
    pub fn prior(draws: usize) -> Self {
        Self::of(Source::Prior(draws))
    }

    fn of(source: Source) -> Self {
        let (keep, redrawn) = Default::default();
        Self { source, seed: None, keep, redrawn, device: Device::native(), forced_batch: None }
    }

    /// Makes the simulations reproducible.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Keeps only these sites or families. The default is everything drawn or computed afresh.
    pub fn keep(self, names: impl IntoIterator<Item: Into<Name>>) -> Self {
        Self { keep: Selection::of(names), ..self }
    }

    /// Draws these latents or families afresh, given the sites above them, in place of their values in the draws.
    ///
    /// That makes new groups, of any number, or lets a latent respond to an
    /// [intervention](Model::intervene) above it.
    ///
    /// ```
    /// # extern crate ppl_core as ppl;
    /// # use ppl::prelude::*;
    /// # use ppl_infer::{Nuts, Predictive};
    /// #[model]
    /// fn schools(count: usize, y: Option<&[f64]>) {
    ///     let mu = sample!(Normal::new(0.0, 10.0));
    ///     plate!("school", count, { observe!("y", Normal::new(sample!("theta", Normal::new(mu, 2.0)), 1.0), y) });
    /// }
    ///
    /// let fit = Nuts::new().seed(1).run(&schools(2, Some(&[1.0, 5.0])))?;
    /// let others = Predictive::new(&fit).redraw(["theta"]).seed(2).run(&schools(5, None))?;
    /// assert_eq!(others.site("theta")?.shape(), [5]);
    /// # Ok::<(), ppl::Error>(())
    /// ```
    pub fn redraw(self, names: impl IntoIterator<Item: Into<Name>>) -> Self {
        Self { redrawn: Redrawn::of(names), ..self }
    }

    /// Where the simulations are computed. The default is the native engine, wherever the draws were made.
    /// Any other device runs them in batches, and a seed gives the same results up to rounding.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Runs the simulations. `model` may have other data, and other sizes, than the one that was fitted.
    pub fn run<T>(&self, model: &Model<'_, T>) -> Result<Draws> {
        self.simulate(&Model::new(|| drop(model.call())))
    }

    /// The draws that the simulations start from, unless they start from the prior.
    pub(crate) fn posterior(&self) -> Option<&Draws> {
        match &self.source {
            Source::Prior(_) => None,
            Source::Posterior(draws) => Some(draws),
        }
    }

    fn simulate(&self, model: &Model<'_>) -> Result<Draws> {
        self.device.check()?;
        let seed = self.seed.unwrap_or_else(fresh_seed);
        let simulator = |count, stretches| Simulator { model, options: self, seed, count, stretches };
        let predicted = match &self.source {
            &Source::Prior(count) => {
                check_iterations("draws", count)?;
                let nothing = Arc::new(Layout::default());
                let cases = (0..count).map(|draw| Case { chain: 0, draw, layout: &nothing, row: &[] });
                let origin =
                    Origin::independent("prior predictive", Some(seed)).noting(notes!(draws = count));
                Draws::new(simulator(count, 1).run(1, cases)?, origin)
            }
            Source::Posterior(draws) => {
                let cases = || {
                    draws.chains().iter().enumerate().flat_map(|(chain, stored)| {
                        stored.rows().enumerate().map(move |(draw, (layout, row))| Case {
                            chain,
                            draw,
                            layout,
                            row,
                        })
                    })
                };
                let changes = cases().zip(cases().skip(1)).filter(|(a, b)| !a.is_like(b)).count();
                let mut chains = simulator(draws.len(), changes + 1).run(draws.chain_count(), cases())?;
                chains.iter_mut().zip(draws.chains()).for_each(|(chain, own)| chain.index = own.index);
                let origin = Origin {
                    method: "posterior predictive".into(),
                    seed: Some(seed),
                    ..draws.origin().clone()
                };
                let predicted =
                    Draws::new(chains, origin).with_caveats(draws.caveats().to_vec()).weighted_like(draws);
                let labels = self.lasting_labels(draws, &predicted);
                predicted.labelled(&labels)
            }
        };
        Ok(predicted.with_device(&self.device))
    }

    /// Those of the axes whose latents are used again. Other rows may be new ones, even if there are as many.
    fn lasting_labels(&self, draws: &Draws, predicted: &Draws) -> Labels {
        let mut labels = draws.labels().clone();
        if labels.entries.is_empty() {
            return labels;
        }
        let columns = draws.columns();
        let reused =
            columns.iter().filter(|own| own.role == Role::Latent && !self.redrawn.holds_name(&own.site));
        let lasting = draws.labels().axes_of(reused);
        labels.entries.retain(|axis, _| lasting.contains(axis.as_str()));
        labels.fitting(&predicted.columns())
    }

    #[cfg(test)]
    pub(crate) fn with_forced_batch(self, rows: usize) -> Self {
        Self { forced_batch: Some(rows), ..self }
    }
}
