//! Prior and posterior prediction.

use std::sync::Arc;

use ppl_core::internal::{
    EvalError, Staged, explain_parameters, fresh_seed, input, key_from, mix, parameters_hold, record, run_at,
    seeded, unseed_site,
};
use ppl_core::{Error, ErrorKind, Flow, Handler, Model, Name, Result, Site, SiteKind, Value};
use rustc_hash::FxHashMap;

use crate::Draws;
use crate::draws::{ChainDraws, Layout, Origin, Role, Slot};
use crate::mcmc::check_iterations;
use crate::posterior::{Selection, check_storage, outputs};

/// Simulates from a model, once for each of some [`Draws`] or from the prior.
///
/// Latent and `param!` sites take their values from the draws; any that the draws lack come from their priors.
/// So for new groups, give the model a second plate, which is empty when it is fitted.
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
}

#[derive(Clone, Debug)]
enum Source {
    Prior(usize),
    Posterior(Draws),
}

impl Predictive {
    /// One simulation for each of `draws`. The result has the same chains and weights.
    pub fn new(draws: &Draws) -> Self {
        Self { source: Source::Posterior(draws.clone()), seed: None, keep: Selection::default() }
    }

    /// This many independent simulations, with every latent drawn from its prior. `factor!` has no effect on them.
    pub fn prior(draws: usize) -> Self {
        Self { source: Source::Prior(draws), seed: None, keep: Selection::default() }
    }

    /// Makes the simulations reproducible.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Keeps only these sites or families. The default is everything drawn or computed afresh.
    pub fn keep(self, names: impl IntoIterator<Item: Into<Name>>) -> Self {
        Self { keep: Selection::of(names), ..self }
    }

    /// Runs the simulations. `model` may have other data, and other sizes, than the one that was fitted.
    pub fn run<T>(&self, model: &Model<'_, T>) -> Result<Draws> {
        self.simulate(&Model::new(|| drop(model.call())))
    }

    fn simulate(&self, model: &Model<'_>) -> Result<Draws> {
        let seed = self.seed.unwrap_or_else(fresh_seed);
        let count = match &self.source {
            Source::Prior(count) => *count,
            Source::Posterior(draws) => draws.len(),
        };
        let simulator = Simulator { model, keep: &self.keep, seed, count };
        match &self.source {
            Source::Prior(_) => {
                check_iterations("draws", count)?;
                let nothing = Arc::new(Layout::new([]));
                let chain = simulator.chain(0, std::iter::repeat_n((&nothing, &[][..]), count))?;
                let origin = Origin {
                    method: "prior predictive",
                    seed: Some(seed),
                    independent: true,
                    interrupted: false,
                };
                Ok(Draws::new(vec![chain], origin))
            }
            Source::Posterior(draws) => {
                let chains = draws
                    .chains()
                    .iter()
                    .enumerate()
                    .map(|(index, chain)| simulator.chain(index, chain.rows()));
                let origin = Origin { method: "posterior predictive", seed: Some(seed), ..draws.origin() };
                let predicted =
                    Draws::new(chains.collect::<Result<_>>()?, origin).with_unsettled(draws.is_unsettled());
                draws
                    .log_weights()
                    .map_or(Ok(predicted.clone()), |weights| predicted.with_log_weights(weights))
            }
        }
    }
}

struct Simulator<'s> {
    model: &'s Model<'s>,
    keep: &'s Selection,
    seed: u64,
    /// The simulations of all chains.
    count: usize,
}

impl Simulator<'_> {
    /// Runs the model on inputs that are a key, followed by a draw with this layout.
    fn sites(&self, layout: &Arc<Layout>) -> Result<Vec<Site>> {
        let (key, row) = (input(&[]), input(&[layout.width()]));
        let reuse = Reuse { layout: Arc::clone(layout), row, used: false };
        Ok(record(&seeded(&self.model.handle(reuse), key))?.1)
    }

    fn stage(&self, layout: &Arc<Layout>, point: &[f64]) -> Result<Staged<'_, Arc<Layout>>> {
        let layout = Arc::clone(layout);
        Staged::new(false, point, move || {
            let sites = self.sites(&layout)?;
            let fresh = |site: &Site| !site.is_observed() && source(&layout, site).is_none();
            let (mut values, kept) = outputs(&sites, self.keep, fresh)?;
            check_storage(self.count, &kept)?;
            values.push(parameters_hold(&sites)?);
            Ok((values, kept))
        })
    }

    fn chain<'d>(
        &self,
        index: usize,
        rows: impl Iterator<Item = (&'d Arc<Layout>, &'d [f64])>,
    ) -> Result<ChainDraws> {
        let point = |draw: usize, row: &[f64]| {
            [&[key_from(mix(mix(self.seed, index as u64), draw as u64))], row].concat()
        };
        let mut rows = rows.enumerate().peekable();
        let mut stages: FxHashMap<*const Layout, Staged<'_, Arc<Layout>>> = FxHashMap::default();
        let mut chain = ChainDraws::default();
        while let Some(&(draw, (layout, row))) = rows.peek() {
            let stage = match stages.entry(Arc::as_ptr(layout)) {
                std::collections::hash_map::Entry::Occupied(entry) => entry.into_mut(),
                std::collections::hash_map::Entry::Vacant(entry) => {
                    entry.insert(self.stage(layout, &point(draw, row))?)
                }
            };
            let mut evaluator = stage.evaluator();
            while let Some((draw, (_, row))) = rows.next_if(|(_, (next, _))| Arc::ptr_eq(next, layout)) {
                let point = point(draw, row);
                match evaluator.eval(&point) {
                    Ok(([values @ .., 1.0], kept)) => chain.push(kept, values),
                    outcome => {
                        run_at(&point, || explain_parameters(&self.sites(layout)?))?;
                        return Err(outcome
                            .err()
                            .unwrap_or(EvalError::Rejected("a parameter is out of range"))
                            .into());
                    }
                }
            }
        }
        Ok(chain)
    }
}

/// Where a draw holds the value for `site`, if the site is of a kind that takes one: a slot, and the entry
/// of it if the draws hold a whole family as one array.
fn source<'l, 's>(layout: &'l Layout, site: &'s Site) -> Option<(&'l Slot, &'s [usize])> {
    if !matches!(site.kind(), SiteKind::Sample | SiteKind::Param) {
        return None;
    }
    let (name, indices) = (site.name(), site.name().indices());
    let has_entry = |slot: &&Slot| {
        (1..=slot.shape.len()).contains(&indices.len())
            && indices.iter().zip(&slot.shape).all(|(index, size)| index < size)
    };
    // A plate that was empty in the fit says nothing of the rows that it has now.
    let informs = |slot: &&Slot| !slot.range.is_empty() || slot.shape == site.shape();
    let own = layout.get(name).filter(informs).map(|slot| (slot, &[][..]));
    own.or_else(|| layout.get(&name.stem().into()).filter(has_entry).map(|slot| (slot, indices)))
}

/// Gives latents their values from one draw, and has observations drawn again.
#[derive(Clone)]
struct Reuse {
    layout: Arc<Layout>,
    row: Value,
    used: bool,
}

impl Handler for Reuse {
    fn before(&mut self, site: &mut Site) -> Result<Flow> {
        // A seed on the model would give every simulation the same noise.
        unseed_site(site);
        let slot = source(&self.layout, site);
        self.used |= slot.is_some();
        match slot {
            _ if site.kind() == SiteKind::Observe => site.forget(),
            _ if site.value().is_some() => {}
            Some((slot, entry)) if slot.shape[entry.len()..] == site.shape() => {
                let whole = self.row.slice(slot.range.clone()).reshape(&slot.shape);
                site.set_value(entry.iter().fold(whole, |value, &index| value.at(index)))?
            }
            Some((slot, entry)) => {
                let message = format!(
                    "the draws have shape {:?}, but here the site has shape {:?}; \
                     to draw it afresh for new rows, give it another name, as with `scope`",
                    &slot.shape[entry.len()..],
                    site.shape()
                );
                return Err(Error::new(ErrorKind::Shape, message));
            }
            None if self.layout.omits(site.name()) => {
                let message = "prediction needs this site, but `keep` left it out of the draws";
                return Err(Error::new(ErrorKind::UnknownSite, message));
            }
            None => {}
        }
        Ok(Flow::Continue)
    }

    /// Using none of the draws would pass the prior off as the posterior.
    fn finish(&mut self) -> Result<()> {
        match self.layout.slots().iter().find(|slot| slot.role == Role::Latent) {
            Some(slot) if !self.used => Err(Error::new(
                ErrorKind::UnknownSite,
                format!(
                    "the model has none of the draws' latent sites, such as `{}`; is it the model that was fitted?",
                    slot.name
                ),
            )),
            _ => Ok(()),
        }
    }
}
