//! The log-likelihood of each observation at each draw.

use std::fmt;
use std::sync::Arc;

use ppl_core::internal::{pointwise_terms, read, read_into, rests_on_labels, site_scale, varies};
use ppl_core::{Array, Error, ErrorKind, Model, Name, Result, Site, SiteKind, Value};
use rayon::prelude::*;

use crate::Warning;
use crate::diagnostics::{Dependence, Series};
use crate::draws::{ChainDraws, Column, Draws, Layout, Origin, Role, Slot};
use crate::errors::blame;
use crate::intercept::without_result;
use crate::posterior::{Selection, check_storage};
use crate::predictive::{Replay, replay};

/// Observations are gathered from the rows so many at a time, which is two cache lines.
const BLOCK: usize = 16;

/// The log-likelihood of each observation at each draw, from which [`loo`](Self::loo) and [`waic`](Self::waic) estimate
/// how well a model predicts.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::Nuts;
/// let y = [-1.0, 0.5, 2.0, 0.3];
/// let model = Model::new(|| observe!("y", Normal::new(sample!("mu", Normal::new(0.0, 1.0)), 1.0), y));
/// let pointwise = Nuts::new().seed(1).run(&model)?.log_likelihood(&model)?;
/// assert_eq!(pointwise.values().shape(), [4000, 4]);
/// assert!((pointwise.loo()?.elpd() + 6.97).abs() < 0.25);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone)]
pub struct LogLikelihood {
    /// In the shapes of the sites, with NaN where they are masked. All have one layout.
    terms: Draws,
    /// The elements that are not masked, each with its position in a row.
    points: Arc<[(Column, usize)]>,
    /// The observed values, if they are known.
    data: Option<Draws>,
    /// The posterior's effective draws for each of its draws.
    pub(crate) relative_ess: f64,
    /// By position in a row, how many times each term counted in the fit. It is empty if that is not known.
    scales: Arc<[f64]>,
    /// A site whose terms are given a draw of summed-out sites.
    pub(super) conditional: Option<Name>,
    /// About the draws, and about the terms that are left out.
    pub(super) caveats: Vec<Warning>,
}

impl Draws {
    /// The log-likelihood of every value that `model` observes, at each of these draws.
    ///
    /// Each value of an `observe!` or of a site given to `condition` is one observation, and masked ones are left out. A
    /// label that is [summed out](Model::enumerate) and belongs to one observation is summed out here too. With other
    /// data in `model`, it is the log-likelihood of that.
    pub fn log_likelihood<T>(&self, model: &Model<'_, T>) -> Result<LogLikelihood> {
        LogLikelihood::of(self, &without_result(model), &Selection::default())
    }

    /// As [`log_likelihood`](Self::log_likelihood), for these sites or families alone. They may be `factor!`s too.
    pub fn log_likelihood_of<T>(
        &self,
        model: &Model<'_, T>,
        names: impl IntoIterator<Item: Into<Name>>,
    ) -> Result<LogLikelihood> {
        LogLikelihood::of(self, &without_result(model), &Selection::of(names))
    }
}

/// The sites whose terms count.
fn chosen<'s>(sites: &'s [Site], names: &Selection) -> Result<Vec<&'s Site>> {
    let wanted =
        sites.iter().zip(names.apply("`log_likelihood_of`", sites)?).filter(|own| own.1).map(|own| own.0);
    let mut chosen = Vec::new();
    for site in wanted {
        match (site.is_observed(), names.names().is_some()) {
            (false, false) => {}
            (false, true) if site.kind() != SiteKind::Factor => {
                return Err(blame(
                    site,
                    ErrorKind::Unsupported,
                    "this site is neither observed nor a `factor!`, so it is no part of the likelihood",
                ));
            }
            _ => chosen.push(site),
        }
    }
    match sites.iter().find(|site| site.kind() == SiteKind::Factor) {
        _ if !chosen.is_empty() => Ok(chosen),
        Some(factor) => Err(blame(
            factor,
            ErrorKind::Unsupported,
            "the model observes nothing; if this `factor!` is its likelihood, name it in `log_likelihood_of`",
        )),
        None => Err(Error::new(
            ErrorKind::Unsupported,
            "the model observes nothing; give it the data that it was fitted to",
        )),
    }
}

/// The values of the observed `sites` as one draw, with NaN where they are masked or imputed.
pub(crate) fn observed_data<'s>(sites: impl IntoIterator<Item = &'s Site>) -> Result<Draws> {
    let (mut slots, mut row) = (Vec::new(), Vec::new());
    for site in sites.into_iter().filter(|site| site.is_observed()) {
        let (Some(value), Some([_, present])) = (site.value(), pointwise_terms(site)) else { continue };
        let (start, mut flags) = (row.len(), Vec::new());
        read_into(value.unnamed(), &mut row).and_then(|()| read_into(present, &mut flags))?;
        let each = (row.len() - start) / flags.len().max(1);
        row[start..]
            .iter_mut()
            .enumerate()
            .filter(|(place, _)| flags[place / each] == 0.0)
            .for_each(|(_, value)| *value = f64::NAN);
        slots.push(Slot::of(site, site.shape(), Role::Observation));
    }
    let mut chain = ChainDraws::default();
    chain.push(&Arc::new(Layout::new(slots)), &row);
    Ok(Draws::new(vec![chain], Origin::independent("data", None)))
}

fn changing(name: &Name) -> Error {
    let message = "what the model observes changes with the values drawn, so its observations cannot be left out one by one; \
                   choose sites that every draw has with `log_likelihood_of`";
    Error::new(ErrorKind::Unsupported, message).at_site(name)
}

impl LogLikelihood {
    pub(super) fn of(draws: &Draws, model: &Model<'_>, names: &Selection) -> Result<Self> {
        Self::with_terms(draws, model, names, &|_, _, terms| Ok(terms))
    }

    /// Holds what `alter` makes of each site, of a key, and of the site's terms.
    pub(crate) fn with_terms(
        draws: &Draws,
        model: &Model<'_>,
        names: &Selection,
        alter: &(dyn Fn(&Site, Value, Value) -> Result<Value> + Sync),
    ) -> Result<Self> {
        let (mut present, mut scales, mut conditional, mut factors) =
            (Vec::new(), Vec::new(), None, Vec::new());
        let (data, layout) = Replay::first(draws, model, |run| {
            let sites = chosen(&run.sites, names)?;
            let (layout, terms) = terms_of(&sites);
            for (site, [_, mask]) in sites.iter().zip(terms) {
                read_into(mask, &mut present)?;
                scales.resize(present.len(), read(site_scale(site))?.item()?);
            }
            conditional = sites.iter().find(|site| rests_on_labels(site)).map(|site| site.name().clone());
            let left_out =
                run.sites.iter().filter(|site| site.kind() == SiteKind::Factor && names.names().is_none());
            factors.extend(left_out.map(|site| site.name().clone()));
            Ok((observed_data(sites)?, Arc::new(layout)))
        })?;
        check_storage(draws.len(), &layout)?;
        let outputs = |run: &Replay| {
            let sites = chosen(&run.sites, names)?;
            let (own, terms) = terms_of(&sites);
            let (now, then) = (own.slots(), layout.slots());
            if let Some(place) =
                (0..now.len().max(then.len())).find(|&place| now.get(place) != then.get(place))
            {
                return Err(changing(&now.get(place).unwrap_or_else(|| &then[place]).name));
            }
            let values = sites
                .iter()
                .zip(terms)
                .map(|(site, [terms, mask])| Ok(mask.select(alter(site, run.key, terms)?, f64::NAN)));
            Ok((values.collect::<Result<_>>()?, ()))
        };
        let mut chains = vec![ChainDraws::default(); draws.chain_count()];
        replay(draws, model, outputs, |chain, row, ()| {
            chains[chain].push(&layout, row);
            Ok(())
        })?;
        let terms = draws.with_chains(chains);
        let labels = draws.labels().fitting(&terms.columns());
        let mut own = Self::new(
            terms.labelled(&labels),
            |position| present[position] != 0.0,
            relative_ess(draws, None),
        )?;
        own.caveats.extend((!factors.is_empty()).then_some(Warning::FactorsLeftOut { names: factors }));
        Ok(Self { data: Some(data.labelled(&labels)), scales: scales.into(), conditional, ..own })
    }

    /// From numbers that were computed elsewhere: an array of shape `[chain, draw, ..]` that goes with `draws`.
    ///
    /// A NaN or plus infinity is an error that names the observation and the draw.
    pub fn from_array(draws: &Draws, values: &Array) -> Result<Self> {
        let terms = Draws::from_arrays([("log_likelihood", values.clone())])?;
        if terms.chain_lengths() != draws.chain_lengths() {
            let (shape, lengths) = (values.shape(), draws.chain_lengths());
            return Err(Error::new(
                ErrorKind::Shape,
                format!("the array has the shape {shape:?}, but the chains have the lengths {lengths:?}"),
            ));
        }
        Self::new(draws.with_chains(terms.into_chains()), |_| true, relative_ess(draws, None))
    }

    /// From a site or family of the `draws` themselves, such as the `log_lik` of a Stan program.
    pub fn from_site(draws: &Draws, name: impl Into<Name>) -> Result<Self> {
        let (name, mut chains) = (name.into(), Vec::new());
        let site = draws.site(&name)?;
        let layout =
            Arc::new(Layout::new([(Name::from(name.stem()), site.shape().to_vec(), Role::Observation)]));
        for (chain, len) in draws.chain_lengths().into_iter().enumerate() {
            let (values, mut own) = (site.chain_values(chain)?, ChainDraws::default());
            if values.shape()[0] != len {
                return Err(changing(&name));
            }
            values.to_f64().chunks(layout.width().max(1)).for_each(|row| own.push(&layout, row));
            chains.push(own);
        }
        Self::new(draws.with_chains(chains), |_| true, relative_ess(draws, Some(name.stem())))
    }

    fn new(terms: Draws, is_present: impl Fn(usize) -> bool, relative_ess: f64) -> Result<Self> {
        let placed = terms
            .columns()
            .into_iter()
            .filter_map(|column| Some((column.clone(), column.sources().next()?.position)));
        let points: Arc<[_]> = placed.filter(|&(_, position)| is_present(position)).collect();
        if points.is_empty() {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                "there are no observations, or all are masked",
            ));
        }
        for (chain, stored) in terms.chains().iter().enumerate() {
            let log_weights = terms.chain_log_weights(chain);
            for (draw, (_, row)) in stored
                .rows()
                .enumerate()
                .filter(|(draw, _)| log_weights.is_none_or(|own| own[*draw].is_finite()))
            {
                if let Some((column, position)) =
                    points.iter().find(|own| row[own.1].is_nan() || row[own.1] == f64::INFINITY)
                {
                    let message = format!(
                        "the log-likelihood of this observation is {} in draw {draw} of chain {chain}",
                        row[*position]
                    );
                    return Err(
                        Error::new(ErrorKind::Numerical, message).at_site(terms.labels().name(column))
                    );
                }
            }
        }
        Ok(Self {
            caveats: terms.caveats().to_vec(),
            terms,
            points,
            data: None,
            relative_ess,
            scales: Arc::default(),
            conditional: None,
        })
    }

    /// The same, with a label for each entry of a plate or of a site, as [`Draws::with_labels`] gives. Those that the
    /// draws had are there already.
    pub fn with_labels(&self, axis: &str, labels: impl IntoIterator<Item: ToString>) -> Result<Self> {
        let terms = self.terms.with_labels(axis, labels)?;
        Ok(Self { data: self.data.clone().map(|data| data.labelled(terms.labels())), terms, ..self.clone() })
    }

    /// The name of each observation, such as `y[3]`.
    pub fn names(&self) -> Vec<Name> {
        self.points.iter().map(|(column, _)| self.terms.labels().name(column)).collect()
    }

    /// An array of shape `[draw, observation]`, chain after chain. Any weights are the draws'.
    pub fn values(&self) -> Array {
        let rows = self.terms.chains().iter().flat_map(ChainDraws::rows);
        let values = rows.flat_map(|(_, row)| self.points.iter().map(|own| row[own.1]));
        Array::new([self.terms.len(), self.points.len()], values.collect())
            .expect("each draw has every observation")
    }

    pub(crate) fn terms(&self) -> &Draws {
        &self.terms
    }

    pub(crate) fn data(&self) -> Option<&Draws> {
        self.data.as_ref()
    }

    /// How many times an observation's term counted in the fit.
    pub(super) fn scale(&self, point: usize) -> f64 {
        self.scales.get(self.points[point].1).copied().unwrap_or(1.0)
    }

    /// The log of each draw's share of the weight.
    pub(crate) fn log_weights(&self) -> Vec<f64> {
        let Some(own) = self.terms.log_weights() else {
            return vec![-(self.terms.len() as f64).ln(); self.terms.len()];
        };
        let total = super::log_sum(own);
        own.iter().map(|weight| weight - total).collect()
    }

    /// As [`map`](Self::map), but it is an error if an observation is impossible under a draw.
    pub(crate) fn map_possible<T: Send>(
        &self,
        statistic: impl Fn(usize, &[f64]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let checked = |point: usize, terms: &[f64]| match terms.iter().position(|term| term.is_infinite()) {
            None => Ok(statistic(point, terms)),
            Some(draw) => {
                let message =
                    format!("this observation is impossible under draw {draw}; were the draws fitted to it?");
                Err(Error::new(ErrorKind::Numerical, message)
                    .at_site(self.terms.labels().name(&self.points[point].0)))
            }
        };
        self.map(checked).into_iter().collect()
    }

    /// What `statistic` makes of each observation, from its position and its value in each draw. That is 0 in a draw
    /// with no weight.
    pub(crate) fn map<T: Send>(&self, statistic: impl Fn(usize, &[f64]) -> T + Sync) -> Vec<T> {
        let (draws, log_weights) = (self.terms.len(), self.log_weights());
        let block = |(number, points): (usize, &[(Column, usize)])| {
            let mut values = vec![0.0; points.len() * draws];
            let rows = self.terms.chains().iter().flat_map(ChainDraws::rows).enumerate();
            for (draw, (_, row)) in rows.filter(|(draw, _)| log_weights[*draw].is_finite()) {
                points.iter().enumerate().for_each(|(point, own)| values[point * draws + draw] = row[own.1]);
            }
            values
                .chunks(draws)
                .zip(number * BLOCK..)
                .map(|(values, point)| statistic(point, values))
                .collect::<Vec<_>>()
        };
        self.points.par_chunks(BLOCK).enumerate().flat_map_iter(block).collect()
    }
}

/// The layout of the terms of `sites`, and each site's terms and mask.
fn terms_of(sites: &[&Site]) -> (Layout, Vec<[Value; 2]>) {
    let (mut slots, mut all) = (Vec::new(), Vec::new());
    for site in sites {
        let Some([terms, mask]) = pointwise_terms(site) else { continue };
        slots.push(Slot::of(site, terms.shape(), Role::Observation));
        // A mask that follows the latents leaves a term of 0, which is an observation like any other.
        all.push([terms, if varies(mask) { Value::full(terms.shape(), 1.0) } else { mask }]);
    }
    (Layout::new(slots), all)
}

/// The mean, over the latents but for one family, of the ESS of their means, for each draw.
fn relative_ess(draws: &Draws, without: Option<&str>) -> f64 {
    if draws.dependence() != Dependence::Markov {
        return 1.0;
    }
    let columns = draws.columns();
    let latents =
        columns.par_iter().filter(|own| own.role == Role::Latent && Some(own.site.stem()) != without);
    let size = |series: &mut Series, column| {
        draws.load(column, series);
        series.ess_mean().ok().map(|ess| ess / series.len() as f64)
    };
    let sizes: Vec<f64> = latents.map_init(Series::default, size).flatten().collect();
    if sizes.is_empty() { 1.0 } else { sizes.iter().sum::<f64>() / sizes.len() as f64 }
}

impl fmt::Debug for LogLikelihood {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LogLikelihood")
            .field("draws", &self.terms.len())
            .field("observations", &self.points.len())
            .finish()
    }
}
