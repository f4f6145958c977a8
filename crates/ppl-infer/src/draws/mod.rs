//! The result of every inference and prediction method.

mod catalog;
mod chain;
mod foreign;
mod labels;
mod layout;
mod merge;
mod origin;
mod places;
mod site;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod weights;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use ppl_core::{Device, Error, ErrorKind, Name, Result};

use self::catalog::Catalog;
pub(crate) use self::catalog::Column;
pub(crate) use self::chain::ChainDraws;
pub use self::foreign::made_by;
pub(crate) use self::labels::Labels;
pub(crate) use self::layout::{Layout, Role, Slot};
pub(crate) use self::origin::{Notes, Origin, notes};
pub(crate) use self::places::Places;
pub use self::site::SiteDraws;
use crate::diagnostics::{self, Dependence, Series};
use crate::mcmc::check_iterations;
use crate::summary::Warning;
use crate::transition::Transition;

struct Store {
    chains: Vec<ChainDraws>,
    /// The position of each chain's first draw among all draws.
    chain_starts: Vec<usize>,
    /// Built on first use, so that sampling does not pay for it.
    catalog: OnceLock<Catalog>,
}

/// Draws of a model's sites, as every inference and prediction method returns them.
///
/// Chains may differ in length, a site may be absent from some draws or change its shape, and the draws may
/// carry weights. Clones share the numbers.
///
/// ```
/// # use ppl_core::Array;
/// # use ppl_infer::Draws;
/// // Two chains of three draws.
/// let tau = Array::new([2, 3], vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let fit = Draws::from_arrays([("tau", tau)])?;
/// assert_eq!((fit.chain_count(), fit.len()), (2, 6));
/// assert_eq!(fit.site("tau")?.mean()[0], 3.5);
/// println!("{}", fit.summary());
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Draws {
    store: Arc<Store>,
    log_weights: Option<Arc<[f64]>>,
    /// If the draws were resampled, a number for each that its relatives share.
    ancestors: Option<Arc<[usize]>>,
    log_evidence: Option<f64>,
    origin: Origin,
    /// What is wrong with the approximation that they come from.
    caveats: Vec<Warning>,
    device: Device,
    labels: Arc<Labels>,
}

impl Draws {
    pub(crate) fn new(chains: Vec<ChainDraws>, origin: Origin) -> Self {
        let mut total = 0;
        let starts = chains.iter().map(|chain| {
            debug_assert!(chain.transitions.is_empty() || chain.transitions.len() == chain.len());
            total += chain.len();
            total - chain.len()
        });
        let store = Store { chain_starts: starts.collect(), chains, catalog: OnceLock::new() };
        Self {
            store: Arc::new(store),
            log_weights: None,
            ancestors: None,
            log_evidence: None,
            origin,
            caveats: Vec::new(),
            device: Device::native(),
            labels: Arc::default(),
        }
    }

    pub(crate) fn with_device(self, device: &Device) -> Self {
        Self { device: device.clone(), ..self }
    }

    pub(crate) fn with_caveats(self, caveats: Vec<Warning>) -> Self {
        Self { caveats, ..self }
    }

    pub(crate) fn noting(self, settings: Notes) -> Self {
        Self { origin: self.origin.noting(settings), ..self }
    }

    /// Other `chains` that go with these draw for draw, and so share their origin, weights and labels.
    pub(crate) fn with_chains(&self, mut chains: Vec<ChainDraws>) -> Self {
        chains.iter_mut().zip(self.chains()).for_each(|(chain, own)| chain.index = own.index);
        Self { store: Self::new(chains, self.origin.clone()).store, ..self.clone() }
    }

    pub(crate) fn caveats(&self) -> &[Warning] {
        &self.caveats
    }

    /// The names of all sites, each member of a family on its own, in order of first appearance.
    pub fn site_names(&self) -> impl ExactSizeIterator<Item = &Name> {
        self.catalog().names()
    }

    /// The number of chains, empty ones included.
    pub fn chain_count(&self) -> usize {
        self.chains().len()
    }

    /// The number of draws in each chain.
    pub fn chain_lengths(&self) -> Vec<usize> {
        self.chains().iter().map(ChainDraws::len).collect()
    }

    /// The index that each chain has in its run. They count from 0, unless chains were run alone.
    pub fn chain_indices(&self) -> Vec<usize> {
        self.chains().iter().enumerate().map(|(position, chain)| chain.index.unwrap_or(position)).collect()
    }

    /// The number of draws in all chains together, without warm-up.
    pub fn len(&self) -> usize {
        self.chains().iter().map(ChainDraws::len).sum()
    }

    /// Whether there are no draws, as after a run that was stopped during warm-up.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The unnormalised log weight of each draw, in the order of the chains, if the draws are weighted.
    pub fn log_weights(&self) -> Option<&[f64]> {
        self.log_weights.as_deref()
    }

    /// For each chain, the sampler's report on each draw. They are empty unless a Markov chain made the draws, and
    /// under particle Gibbs.
    pub fn transitions(&self) -> Vec<&[Transition]> {
        self.chains().iter().map(|chain| &chain.transitions[..]).collect()
    }

    /// The number of draws, warm-up aside, whose trajectory diverged.
    pub fn divergences(&self) -> usize {
        self.transitions().into_iter().flatten().filter(|transition| transition.diverging).count()
    }

    /// The energy Bayesian fraction of missing information of each chain. Under 0.3 is a bad sign.
    ///
    /// It is `None` for a chain whose energies are missing, constant or not finite.
    pub fn bfmi(&self) -> Vec<Option<f64>> {
        let energies = |chain: &[Transition]| chain.iter().map(|draw| draw.energy).collect::<Vec<_>>();
        self.transitions().into_iter().map(|chain| diagnostics::bfmi(&energies(chain))).collect()
    }

    /// The number of gradients that all chains evaluated, warm-up included.
    pub fn gradients(&self) -> u64 {
        self.chains().iter().map(|chain| chain.gradients).sum()
    }

    /// Whether the run was stopped before it had made all the draws asked for.
    pub fn interrupted(&self) -> bool {
        self.origin.interrupted
    }

    /// The seed that reproduces the draws; `None` for draws made elsewhere.
    pub fn seed(&self) -> Option<u64> {
        self.origin.seed
    }

    /// The method that made the draws, such as `"nuts"`.
    pub fn method(&self) -> &str {
        &self.origin.method
    }

    /// The method's settings by name, as files record them. The wording of their values may change between versions.
    pub fn settings(&self) -> &BTreeMap<String, String> {
        &self.origin.settings
    }

    /// The device that computed the draws, with its precision. It is the native one for draws made elsewhere.
    pub fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }

    pub(crate) fn chains(&self) -> &[ChainDraws] {
        &self.store.chains
    }

    /// One draw in so many of each chain, which makes predictions and reports smaller. A draw counts as divergent if one that
    /// is left out before it was. Weighted draws are refused: [`resample`](Self::resample) those.
    pub fn thin(&self, thin: usize) -> Result<Self> {
        check_iterations("thin", thin)?;
        if self.dependence() == Dependence::Weighted {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "these draws have weights or copies; `resample` them to have fewer",
            ));
        }
        let thinned = |chain: &ChainDraws| {
            let mut own = ChainDraws::default();
            chain.rows().skip(thin - 1).step_by(thin).for_each(|(layout, row)| own.push(layout, row));
            let last = |part: &[Transition]| Transition {
                diverging: part.iter().any(|own| own.diverging),
                ..part[thin - 1]
            };
            (own.transitions, own.gradients) =
                (chain.transitions.chunks_exact(thin).map(last).collect(), chain.gradients);
            own.places = chain.places.clone();
            own
        };
        Ok(self
            .with_chains(self.chains().iter().map(thinned).collect())
            .noting(notes!(thin_afterwards = thin)))
    }

    pub(crate) fn has_site(&self, name: &Name) -> bool {
        self.catalog().get(name).is_some()
    }

    /// A copy that has only the `wanted` sites.
    pub(crate) fn with_sites(&self, wanted: impl Fn(&Slot) -> bool) -> Self {
        let narrow = |chain: &ChainDraws| {
            let mut own = ChainDraws::default();
            for stretch in chain.stretches() {
                let slots: Vec<&Slot> = stretch.layout.slots().iter().filter(|slot| wanted(slot)).collect();
                let layout = Arc::new(Layout::new(slots.iter().copied().cloned()));
                for row in chain.rows_of(stretch) {
                    own.push(
                        &layout,
                        &slots.iter().flat_map(|slot| &row[slot.range.clone()]).copied().collect::<Vec<_>>(),
                    );
                }
            }
            own
        };
        self.with_chains(self.chains().iter().map(narrow).collect())
    }

    /// They are copied only if other draws share them.
    pub(crate) fn into_chains(self) -> Vec<ChainDraws> {
        Arc::try_unwrap(self.store).map_or_else(|shared| shared.chains.clone(), |store| store.chains)
    }

    pub(crate) fn dependence(&self) -> Dependence {
        match (self.log_weights.is_some() || self.ancestors.is_some(), self.origin.independent) {
            (true, _) => Dependence::Weighted,
            (false, true) => Dependence::Independent,
            (false, false) => Dependence::Markov,
        }
    }

    /// The log weights of one chain's draws.
    pub(crate) fn chain_log_weights(&self, chain: usize) -> Option<&[f64]> {
        Some(&self.log_weights()?[self.store.chain_starts[chain]..][..self.chains()[chain].len()])
    }

    /// Every element of every site, with the members of each family together.
    pub(crate) fn columns(&self) -> Vec<Column> {
        self.catalog().grouped().flat_map(|entry| entry.columns(self.chains())).collect()
    }

    /// Refills `series` with the draws of one element.
    pub(crate) fn load(&self, column: &Column, series: &mut Series) {
        series.reset(self.dependence());
        for source in column.sources() {
            let chain = &self.chains()[source.chain];
            let stretch = &chain.stretches()[source.stretch];
            let values = chain.rows_of(stretch).map(|row| row[source.position]);
            if self.dependence() != Dependence::Weighted {
                series.extend(source.chain, values);
                continue;
            }
            for (value, draw) in values.zip(self.store.chain_starts[source.chain] + stretch.draws.start..) {
                let log_weight = self.log_weights().map_or(0.0, |own| own[draw]);
                series.push_weighted(value, log_weight, self.ancestors.as_ref().map(|own| own[draw]));
            }
        }
    }

    /// For each stretch of each chain, the pairs of an index into `fields` and the position in a row that fills it.
    pub(crate) fn routes(&self, fields: &[Option<&Column>]) -> Vec<Vec<Vec<(usize, usize)>>> {
        let mut routes: Vec<_> =
            self.chains().iter().map(|chain| vec![Vec::new(); chain.stretches().len()]).collect();
        for (field, column) in fields.iter().enumerate() {
            for source in column.iter().flat_map(|column| column.sources()) {
                routes[source.chain][source.stretch].push((field, source.position));
            }
        }
        routes
    }

    /// One element's value in every draw, chain after chain, with NaN where a draw lacks it.
    pub(crate) fn aligned(&self, column: &Column) -> Vec<f64> {
        let mut values = vec![f64::NAN; self.len()];
        for source in column.sources() {
            let chain = &self.chains()[source.chain];
            let stretch = &chain.stretches()[source.stretch];
            let places = &mut values[self.store.chain_starts[source.chain] + stretch.draws.start..];
            places
                .iter_mut()
                .zip(chain.rows_of(stretch))
                .for_each(|(place, row)| *place = row[source.position]);
        }
        values
    }

    /// The part of `values`, which has one for each draw, that belongs to each chain.
    pub(crate) fn by_chain<'v, T>(&self, values: &'v [T]) -> impl Iterator<Item = &'v [T]> {
        self.store
            .chain_starts
            .iter()
            .zip(self.chains())
            .map(|(&start, chain)| &values[start..][..chain.len()])
    }

    /// Whether a sampler reported on any of the draws.
    pub(crate) fn is_sampled(&self) -> bool {
        self.chains().iter().any(|chain| !chain.transitions.is_empty())
    }

    /// Whether each draw's trajectory diverged.
    pub(crate) fn diverging(&self) -> Vec<bool> {
        let of_chain = |chain: &ChainDraws| {
            (0..chain.len())
                .map(|draw| chain.transitions.get(draw).is_some_and(|own| own.diverging))
                .collect::<Vec<_>>()
        };
        self.chains().iter().flat_map(of_chain).collect()
    }

    fn catalog(&self) -> &Catalog {
        self.store.catalog.get_or_init(|| Catalog::new(self.chains()))
    }
}

impl fmt::Debug for Draws {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draws")
            .field("method", &self.method())
            .field("chain_lengths", &self.chain_lengths())
            .field("sites", &self.site_names().len())
            .finish_non_exhaustive()
    }
}
