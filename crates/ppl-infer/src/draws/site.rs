//! The draws of one site or family.

use std::fmt;
use std::ops::Range;

use ppl_core::internal::unknown_site;
use ppl_core::{Array, Error, ErrorKind, Name, Result};
use rustc_hash::FxHashSet;

use super::{Column, Draws};
use crate::diagnostics::{Series, check_mass};

impl Draws {
    /// The draws of one site, of a whole family, or of a part of either.
    ///
    /// `site("y")` is the site of that name or else the family `("y", t)`, stacked in the order of its
    /// indices. `site(("y", 3))` is one member. The name of any row of the summary works too.
    ///
    /// Stacking closes gaps, so a family that starts at `("y", 1)` has that member first. Members that do not
    /// fill a grid, such as a triangle of `("a", i, j)`, lie along a single axis.
    /// [`SiteDraws::names`] says which element is which.
    pub fn site(&self, name: impl Into<Name>) -> Result<SiteDraws> {
        let name = name.into();
        if let Some(column) =
            self.catalog().get(&name).is_none().then(|| self.labelled_column(&name)).flatten()
        {
            return Ok(SiteDraws { draws: self.clone(), name, shape: Vec::new(), columns: vec![column] });
        }
        let (catalog, chains) = (self.catalog(), self.chains());
        let members: Vec<_> = match catalog.get(&name) {
            Some(entry) => vec![entry],
            None => {
                let overlaps =
                    |member: &Name| member.indices().iter().zip(name.indices()).all(|(a, b)| a == b);
                catalog.family(name.stem()).filter(|member| overlaps(&member.name)).collect()
            }
        };
        let mut columns: Vec<Column> = members.iter().flat_map(|member| member.columns(chains)).collect();
        columns.retain(|column| column.index.starts_with(name.indices()));

        let shape = match &members[..] {
            _ if !columns.is_empty() => stacked_shape(&columns, name.indices().len()),
            [only] if only.name == name => only.first_slot(chains).shape.clone(),
            [first, ..] if first.name.indices().starts_with(name.indices()) => vec![0],
            _ => {
                let asker = if self.is_empty() { "`site`, on a result without draws," } else { "`site`" };
                return Err(unknown_site(asker, &name, catalog.names()));
            }
        };
        Ok(SiteDraws { draws: self.clone(), name, shape, columns })
    }
}

/// The grid that the columns' indices fill after the first `fixed`, or else a single axis.
fn stacked_shape(columns: &[Column], fixed: usize) -> Vec<usize> {
    let rank = columns[0].index.len();
    let ordered = columns.is_sorted_by(|a, b| a.index < b.index && a.index.len() == b.index.len());
    if ordered {
        let size = |axis| columns.iter().map(|column| column.index[axis]).collect::<FxHashSet<usize>>().len();
        let shape: Vec<usize> = (fixed..rank).map(size).collect();
        if shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size)) == Some(columns.len()) {
            return shape;
        }
    }
    vec![columns.len()]
}

/// The draws of one site or family, from [`Draws::site`].
///
/// Each statistic has one entry for each element, in row-major order. It is taken over the draws that hold
/// the element, with their weights if they have any. A diagnostic is `None` where it is undefined;
/// [`Undefined`](crate::Undefined) lists the reasons.
///
/// ```
/// # use ppl_core::Array;
/// # use ppl_infer::Draws;
/// let draws = |values: [f64; 3]| Array::new([1, 3], values.to_vec());
/// let fit = Draws::from_arrays([(("y", 0), draws([1.0, 2.0, 3.0])?), (("y", 1), draws([2.0, 4.0, 9.0])?)])?;
/// let y = fit.site("y")?;
/// assert_eq!(y.shape(), [2]);
/// assert_eq!(y.mean(), [2.0, 5.0]);
/// assert_eq!(y.quantile(0.5)?, [2.0, 4.0]);
/// assert_eq!(y.values()?.shape(), [3, 2]);
/// assert_eq!(fit.site(("y", 0))?.sd(), [1.0]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone)]
pub struct SiteDraws {
    draws: Draws,
    name: Name,
    shape: Vec<usize>,
    columns: Vec<Column>,
}

impl SiteDraws {
    /// The shape of one draw; empty for a scalar. If the shape varies, this covers all the elements seen.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The name of each element, such as `theta[0]`.
    pub fn names(&self) -> Vec<Name> {
        self.columns.iter().map(|column| self.draws.labels().name(column)).collect()
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// How many draws hold each element, not counting those of weight zero.
    pub fn counts(&self) -> Vec<usize> {
        self.each(|series| series.len())
    }

    /// The mean.
    pub fn mean(&self) -> Vec<f64> {
        self.each(|series| series.moments().mean)
    }

    /// The standard deviation, with divisor n - 1, which makes it NaN for a single draw.
    pub fn sd(&self) -> Vec<f64> {
        self.each(|series| series.moments().sd)
    }

    /// The quantile at a `probability` from 0 to 1.
    ///
    /// It interpolates linearly between draws, as NumPy and R do. For weighted draws it is the smallest draw
    /// whose cumulative weight reaches `probability`.
    pub fn quantile(&self, probability: f64) -> Result<Vec<f64>> {
        if !(0.0..=1.0).contains(&probability) {
            let message = format!("a quantile needs a probability from 0 to 1, not {probability}");
            return Err(Error::new(ErrorKind::InvalidArgument, message).at_site(&self.name));
        }
        Ok(self.each(|series| series.quantile(probability)))
    }

    /// The ends of the highest-density interval: the narrowest that holds a share `mass` of the draws.
    pub fn hdi(&self, mass: f64) -> Result<Vec<(f64, f64)>> {
        check_mass(mass)?;
        Ok(self.each(|series| series.hdi(mass)))
    }

    /// The rank-normalised split R-hat, the larger of its bulk and folded forms. It should be under 1.01.
    pub fn r_hat(&self) -> Vec<Option<f64>> {
        self.each(|series| series.r_hat().ok())
    }

    /// The effective sample size of the rank-normalised draws, which governs estimates of the centre.
    ///
    /// It is the number of draws if they are independent, and Kish's if they are weighted, or that of the mean if they
    /// were resampled. Markov chains of unequal length are cut to the common length that keeps the most draws, and
    /// shorter ones are left out.
    pub fn ess_bulk(&self) -> Vec<Option<f64>> {
        self.each(|series| series.ess_bulk().ok())
    }

    /// The smaller effective sample size of the 5% and 95% quantiles.
    pub fn ess_tail(&self) -> Vec<Option<f64>> {
        self.each(|series| series.ess_tail().ok())
    }

    /// The effective sample size of the mean. For weighted draws it comes from the variance of the weighted terms, with
    /// those that descend from one particle taken together.
    pub fn ess_mean(&self) -> Vec<Option<f64>> {
        self.each(|series| series.ess_mean().ok())
    }

    /// The Monte Carlo standard error of the mean: [`sd`](Self::sd) over the root of
    /// [`ess_mean`](Self::ess_mean).
    pub fn mcse_mean(&self) -> Vec<Option<f64>> {
        self.each(|series| series.mcse_mean().ok())
    }

    /// The Monte Carlo standard error of the standard deviation, for Markov chains.
    pub fn mcse_sd(&self) -> Vec<Option<f64>> {
        self.each(|series| series.mcse_sd().ok())
    }

    /// The draws that hold the site, chain after chain, as an `f64` array of shape `[draw, ..shape]`.
    ///
    /// It leaves any weights out: see [`Draws::resample`]. It is an error if some of those draws hold only part of it: ask for the parts one by one.
    pub fn values(&self) -> Result<Array> {
        self.values_in(0..self.draws.chain_count())
    }

    /// Like [`values`](Self::values), for one chain. Chains count from 0.
    pub fn chain_values(&self, chain: usize) -> Result<Array> {
        let chains = self.draws.chain_count();
        if chain >= chains {
            let message = format!("there is no chain {chain}; there are {chains}, counted from 0");
            return Err(Error::new(ErrorKind::Index, message).at_site(&self.name));
        }
        self.values_in(chain..chain + 1)
    }

    fn values_in(&self, chains: Range<usize>) -> Result<Array> {
        let stored = self.draws.chains();
        let with_draws = |draws: usize| [&[draws], &self.shape[..]].concat();
        let Some(first) = self.columns.first() else {
            return Array::new(
                with_draws(stored[chains].iter().map(|chain| chain.len()).sum()),
                vec![0.0; 0],
            );
        };
        let sources = |column| Column::sources(column).filter(|source| chains.contains(&source.chain));
        let stretches = |column| sources(column).map(|source| (source.chain, source.stretch));
        if let Some(other) = self.columns.iter().find(|&column| !stretches(column).eq(stretches(first))) {
            let (first, other) = (first.name(), other.name());
            let message = format!(
                "`{first}` and `{other}` are not in the same draws, so they do not form an array; \
                 ask for them one by one, as in `site(\"{other}\")`"
            );
            return Err(Error::new(ErrorKind::Shape, message).at_site(&self.name));
        }

        let draws =
            stretches(first).map(|(chain, stretch)| stored[chain].stretches()[stretch].draws.len()).sum();
        let mut values = Vec::with_capacity(draws * self.columns.len());
        let mut cursors: Vec<_> = self.columns.iter().map(sources).collect();
        for (chain, stretch) in stretches(first) {
            let positions: Vec<usize> =
                cursors.iter_mut().filter_map(Iterator::next).map(|source| source.position).collect();
            for row in stored[chain].rows_of(&stored[chain].stretches()[stretch]) {
                values.extend(positions.iter().map(|&position| row[position]));
            }
        }
        Array::new(with_draws(draws), values)
    }

    fn each<T>(&self, statistic: impl Fn(&mut Series) -> T) -> Vec<T> {
        let mut series = Series::default();
        let compute = |column| {
            self.draws.load(column, &mut series);
            statistic(&mut series)
        };
        self.columns.iter().map(compute).collect()
    }
}

impl fmt::Debug for SiteDraws {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SiteDraws")
            .field("name", &self.name)
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}
