//! The record of one run of a model.

mod format;

use std::fmt;
use std::sync::{Mutex, PoisonError};

use comfy_table::{CellAlignment, Table, presets};
use rustc_hash::FxHashMap;

use crate::array::unravel;
use crate::error::{Result, error, unknown_site};
use crate::handler::record;
use crate::run::{self, Run};
use crate::{Array, Model, Name, Site, SiteKind, Value};

/// Every site of one run of a model, with the model's result. [`Model::trace`] makes one.
///
/// It prints as a table, cut short in the middle unless printed with `{:#}`. With serde it is written and read
/// in a versioned format, without the result.
///
/// ```
/// # extern crate ppl_core as ppl;
/// use ppl::prelude::*;
///
/// #[model]
/// fn doubled() -> Value {
///     2.0 * sample!("x", Normal::new(0.0, 1.0))
/// }
///
/// let trace = doubled().seed(1).trace()?;
/// let x = trace.site("x")?.value().item()?;
/// assert_eq!(trace.read(*trace.output())?.item()?, 2.0 * x);
/// println!("{trace}");
/// # Ok::<(), ppl::Error>(())
/// ```
pub struct Trace<T = ()> {
    sites: Vec<TracedSite>,
    positions: FxHashMap<Name, usize>,
    output: T,
    run: Mutex<Box<Run>>,
}

/// One site of a [`Trace`].
#[derive(Clone, Debug, PartialEq)]
pub struct TracedSite {
    name: Name,
    kind: SiteKind,
    observed: bool,
    distribution: Option<String>,
    axes: Vec<String>,
    value: Array,
    log_probs: Option<Array>,
}

impl TracedSite {
    /// Reads a site of the current run, and fails if it is invalid there.
    fn of(site: &Site) -> Result<Self> {
        site.verify_parameters()?;
        let read = |value: Value| run::checked(|run| run.array(value));
        let log_probs = site.log_prob().map(read).transpose()?;
        if let Some(terms) = &log_probs
            && let Some(position) = terms.to_f64().iter().position(|term| term.is_nan())
        {
            return Err(error!(
                Numerical,
                "the log density is NaN at index {:?}",
                unravel(position, terms.shape())
            ));
        }
        Ok(Self {
            name: site.name().clone(),
            kind: site.kind(),
            observed: site.is_observed(),
            distribution: site.distribution().map(str::to_owned),
            axes: run::checked(|run| {
                Ok(site.bound.names.iter().map(|&axis| run.axes.name(axis).to_owned()).collect())
            })?,
            value: read(site.value().unwrap_or(Value::INVALID))?,
            log_probs,
        })
    }

    /// The name, with all its scopes.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Which macro made the site.
    pub fn kind(&self) -> SiteKind {
        self.kind
    }

    /// Whether the value was data.
    pub fn is_observed(&self) -> bool {
        self.observed
    }

    /// The name of the distribution's family, if the site has one.
    pub fn distribution(&self) -> Option<&str> {
        self.distribution.as_deref()
    }

    /// The names of the value's leading axes: its plates, outermost first.
    pub fn axes(&self) -> &[String] {
        &self.axes
    }

    /// The value, as `f64`.
    pub fn value(&self) -> &Array {
        &self.value
    }

    /// The terms of [`log_prob`](Self::log_prob), one for each value, if the site has a density.
    pub fn log_probs(&self) -> Option<&Array> {
        self.log_probs.as_ref()
    }

    /// What the site adds to the log joint density, scaled and masked.
    pub fn log_prob(&self) -> f64 {
        self.log_probs.as_ref().map_or(0.0, |terms| total(terms.to_f64().iter().copied()))
    }
}

/// A sum that is 0, and not -0, when empty.
fn total(terms: impl Iterator<Item = f64>) -> f64 {
    terms.fold(0.0, |total, term| total + term)
}

impl<T> Trace<T> {
    pub(crate) fn of(model: &Model<'_, T>) -> Result<Self> {
        let ((output, sites), run) = Run::at(&[]).enter(|| {
            let (output, sites) = record(model)?;
            let sites = sites.into_iter().map(|site| site.blaming(|| TracedSite::of(&site)));
            Ok((output, sites.collect::<Result<_>>()?))
        })?;
        Ok(Self::new(sites, output, run))
    }

    fn new(sites: Vec<TracedSite>, output: T, run: Box<Run>) -> Self {
        let positions =
            sites.iter().enumerate().map(|(position, site)| (site.name.clone(), position)).collect();
        Self { sites, positions, output, run: Mutex::new(run) }
    }

    /// The sites, in the order in which they ran.
    pub fn sites(&self) -> &[TracedSite] {
        &self.sites
    }

    /// The site of that name.
    pub fn site(&self, name: impl Into<Name>) -> Result<&TracedSite> {
        let name = name.into();
        let found = self.positions.get(&name).map(|&position| &self.sites[position]);
        found.ok_or_else(|| unknown_site("`site`", &name, self.sites.iter().map(TracedSite::name)))
    }

    /// The log joint density: the sum over all sites, with all constants and no Jacobian.
    pub fn log_joint(&self) -> f64 {
        total(self.sites.iter().map(TracedSite::log_prob))
    }

    /// What the model returned. [`read`](Self::read) gives the numbers of any [`Value`] in it.
    pub fn output(&self) -> &T {
        &self.output
    }

    /// The numbers of a value from this run.
    pub fn read(&self, value: Value) -> Result<Array> {
        self.run.lock().unwrap_or_else(PoisonError::into_inner).array(value)
    }
}

impl<T> fmt::Display for Trace<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const AT_EACH_END: usize = 25;
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header([
            "site",
            "kind",
            "distribution",
            "shape",
            "log prob",
            "value",
        ]);
        let skipped = match f.alternate() {
            true => 0..0,
            false => AT_EACH_END..self.sites.len().saturating_sub(AT_EACH_END),
        };
        for (position, site) in self.sites.iter().enumerate() {
            if !skipped.contains(&position) {
                table.add_row(site.cells());
            } else if position == skipped.start {
                table.add_row([format!("({} more)", skipped.len())]);
            }
        }
        if let Some(numbers) = table.column_mut(4) {
            numbers.set_cell_alignment(CellAlignment::Right);
        }
        write!(f, "{}\nlog joint: {:.4}", table.trim_fmt(), self.log_joint())
    }
}

impl TracedSite {
    fn cells(&self) -> [String; 6] {
        const WIDEST_VALUE: usize = 72;
        let axis = |(i, size): (usize, &usize)| {
            self.axes.get(i).map_or(size.to_string(), |name| format!("{name}: {size}"))
        };
        let shape: Vec<String> = self.value.shape().iter().enumerate().map(axis).collect();
        let kind = match (self.kind.is_random(), self.observed) {
            (true, true) => "observed".to_owned(),
            (true, false) => "latent".to_owned(),
            (false, _) => self.kind.to_string(),
        };
        let mut value = format!("{:.3}", self.value);
        if value.len() > WIDEST_VALUE {
            value.replace_range(WIDEST_VALUE - 3.., "...");
        }
        [
            self.name.to_string(),
            kind,
            self.distribution.clone().unwrap_or_default(),
            format!("[{}]", shape.join(", ")),
            self.log_probs.as_ref().map_or(String::new(), |_| format!("{:.4}", self.log_prob())),
            value,
        ]
    }
}

impl<T> fmt::Debug for Trace<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").field("sites", &self.sites).finish_non_exhaustive()
    }
}
