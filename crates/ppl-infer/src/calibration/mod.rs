//! Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018).

mod report;

use std::sync::Arc;

use ppl_core::internal::{fresh_seed, key_from, key_site, mix, plain_value, read, run_eagerly};
use ppl_core::{Array, Error, ErrorKind, Model, Name, Result, Site, SiteKind};
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;

pub use report::SbcReport;

use crate::Draws;
use crate::diagnostics::Series;
use crate::errors::reworded;
use crate::intercept::{Shared, intercept, is_latent, without_result};
use crate::mcmc::{ChainRng, check_count};
use crate::posterior::{Selection, frozen};
use crate::programs::{Program, on_deep_stack};

/// Draws this near the truth, as a share of its size, are tied with it: a constant may be rounded differently in each.
const TIED: f64 = 1e-12;

/// Simulation-based calibration: a test of a method on a model that needs no known answer.
///
/// Each simulation draws the latents from the prior and the data from them, fits that data, and ranks the true values among
/// the draws. If the method is right, the ranks are uniform. The model may have its data or `None`: every observation is
/// drawn afresh. A predictor made of earlier data must come from what `observe!` returns.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::{Nuts, Sbc};
/// #[model]
/// fn counts(y: Option<&[i32]>) {
///     let rate = sample!(Gamma::new(2.0, 1.0));
///     observe!("y", Poisson::new(rate).expand([5]), y);
/// }
///
/// let nuts = Nuts::new().chains(1).draws(100);
/// let report = Sbc::new().seed(1).run(&counts(None), |model, seed| nuts.clone().seed(seed).run(model))?;
/// println!("{report}");
/// assert!(report.is_calibrated());
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Sbc {
    simulations: usize,
    seed: Option<u64>,
}

impl Default for Sbc {
    fn default() -> Self {
        Self { simulations: 200, seed: None }
    }
}

/// The values of one simulation.
#[derive(Default)]
struct Simulation {
    truths: FxHashMap<Name, Array>,
    data: FxHashMap<Name, Array>,
}

impl Sbc {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of simulations, at least 10. The default is 200; more find smaller faults.
    pub fn simulations(self, simulations: usize) -> Self {
        Self { simulations, ..self }
    }

    /// Makes the simulations, and the seeds that the fits are given, reproducible.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Tests `fit`, which is given `model` with simulated data, and a seed. Every element of its draws is ranked, in the
    /// simulations that have it. Markov chains are thinned by their effective size, and weighted draws are resampled.
    pub fn run<T>(
        &self,
        model: &Model<'_, T>,
        mut fit: impl FnMut(&Model<'_>, u64) -> Result<Draws>,
    ) -> Result<SbcReport> {
        self.test(&without_result(model), &mut fit)
    }

    fn test(
        &self,
        model: &Model<'_>,
        fit: &mut dyn FnMut(&Model<'_>, u64) -> Result<Draws>,
    ) -> Result<SbcReport> {
        check_count("simulations", self.simulations, 10, 10_000_000)?;
        let (seed, mut report, mut series) =
            (self.seed.unwrap_or_else(fresh_seed), SbcReport::new(self.simulations), Series::default());
        for index in 0..self.simulations {
            let mut rng = ChainRng::seed_from_u64(mix(seed, index as u64));
            let in_simulation = |error: Error| {
                reworded(&error, error.kind(), format!("in simulation {index}, {}", error.message()))
            };
            let Simulation { truths, data } = simulate(model, rng.random()).map_err(in_simulation)?;
            let data = Arc::new(data);
            let conditioned = intercept(model, move |site| {
                data.get(site.name()).map_or(Ok(()), |array| site.observe(array))
            });
            let draws = fit(&conditioned, rng.random()).map_err(in_simulation)?;
            for column in draws.columns() {
                let within = &column.index[column.site.indices().len()..];
                let Some(truth) = truths.get(&column.site).and_then(|array| element(array, within)) else {
                    continue;
                };
                // A NaN has no rank, so such an element is judged where it is a number.
                if truth.is_nan() {
                    continue;
                }
                draws.load(&column, &mut series);
                let mut thinned = series.nearly_independent(&mut rng);
                thinned.retain(|draw| !draw.is_nan());
                report.add(column.name(), rank(truth, &thinned, &mut rng));
            }
        }
        if report.names().len() == 0 {
            let message = "no fit had a draw of any site that the model simulates; does the closure fit the model that it is given?";
            return Err(Error::new(ErrorKind::UnknownSite, message));
        }
        Ok(report)
    }
}

fn simulate(model: &Model<'_>, seed: u64) -> Result<Simulation> {
    let (program, (observed, noted)) =
        (Program::new(frozen(model, seed), &Selection::default()), Shared::<Vec<bool>>::pair());
    let redraw = move |site: &mut Site| {
        if site.kind() == SiteKind::Factor {
            let message = "no data can be simulated from a `factor!`, so this model cannot be calibrated; write it as an `observe!`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        noted.lock().push(site.is_observed() || site.kind() == SiteKind::Observe);
        site.is_observed().then(|| site.forget());
        is_latent(site).then(|| key_site(site, key_from(seed).into()));
        Ok(())
    };
    let run = || {
        let (sites, mut simulation) =
            (program.sites(&|model| Ok(intercept(model, redraw.clone())))?, Simulation::default());
        for (site, is_data) in sites.iter().zip(observed.take()) {
            let Some(value) = plain_value(site) else { continue };
            if is_data { &mut simulation.data } else { &mut simulation.truths }
                .insert(site.name().clone(), read(value)?);
        }
        Ok(simulation)
    };
    on_deep_stack(|| Ok(run_eagerly(run)?.0))
}

fn element(array: &Array, index: &[usize]) -> Option<f64> {
    let is_there = index.len() == array.shape().len()
        && index.iter().zip(array.shape()).all(|(index, size)| index < size);
    is_there.then(|| {
        array.to_f64()
            [index.iter().zip(array.shape()).fold(0, |position, (index, size)| position * size + index)]
    })
}

/// The place of `truth` among the `draws`, spread at random over its ties and its gap, so that it is uniform from 0 to 1
/// for any number of draws.
fn rank(truth: f64, draws: &[f64], rng: &mut ChainRng) -> f64 {
    let is_tied = |draw: &&f64| (**draw - truth).abs() <= TIED * truth.abs();
    let (below, tied) = (
        draws.iter().filter(|draw| **draw < truth && !is_tied(draw)).count(),
        draws.iter().filter(is_tied).count(),
    );
    (below as f64 + rng.random::<f64>() * (tied + 1) as f64) / (draws.len() + 1) as f64
}
