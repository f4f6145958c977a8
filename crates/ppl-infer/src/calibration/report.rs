//! The ranks of a calibration, and what they show.

use std::fmt;

use comfy_table::{Table, presets};
use ppl_core::dist::{ChiSquared, DistributionExt};
use ppl_core::internal::{printable, unknown_site};
use ppl_core::{Name, Result};
use rustc_hash::FxHashMap;

/// The chance that a right method fails the test.
const LEVEL: f64 = 0.01;
const BINS: usize = 10;
/// An element with fewer ranks is not tested.
const FEWEST: usize = 10;
/// How many elements are printed, unless with `{:#}`.
const SHOWN: usize = 20;

/// The result of an [`Sbc`](crate::Sbc). It prints the least uniform elements first, with a histogram of
/// their ranks, and all of them with `{:#}`.
#[derive(Clone, Debug)]
pub struct SbcReport {
    simulations: usize,
    elements: Vec<(Name, Vec<f64>)>,
    positions: FxHashMap<Name, usize>,
}

/// How far the ranks tilt, bow, and wave in two finer ways: standardised means of Legendre polynomials.
fn departures(ranks: &[f64]) -> [f64; 4] {
    let mut sums = [0.0; 4];
    for x in ranks.iter().map(|rank| 2.0 * rank - 1.0) {
        let (mut before, mut now) = (1.0, x);
        for (sum, degree) in sums.iter_mut().zip([1.0, 2.0, 3.0, 4.0_f64]) {
            *sum += now * ((2.0 * degree + 1.0) / ranks.len() as f64).sqrt();
            (before, now) = (now, ((2.0 * degree + 1.0) * x * now - degree * before) / (degree + 1.0));
        }
    }
    sums
}

/// Neyman's smooth test, which has more power than a histogram's against bias and a wrong spread.
fn p_value(ranks: &[f64]) -> f64 {
    let statistic: f64 = departures(ranks).iter().map(|own| own * own).sum();
    if ranks.len() < FEWEST { 1.0 } else { ChiSquared::new(4.0).log_sf(statistic).item().exp() }
}

impl SbcReport {
    pub(super) fn new(simulations: usize) -> Self {
        Self { simulations, elements: Vec::new(), positions: FxHashMap::default() }
    }

    pub(super) fn add(&mut self, name: Name, rank: f64) {
        let position = *self.positions.entry(name).or_insert_with_key(|name| {
            self.elements.push((name.clone(), Vec::new()));
            self.elements.len() - 1
        });
        self.elements[position].1.push(rank);
    }

    /// The name of each element that was ranked, such as `theta[0]`.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &Name> {
        self.elements.iter().map(|(name, _)| name)
    }

    /// One element's rank in each simulation that had it, as a share from 0 to 1.
    pub fn ranks(&self, name: impl Into<Name>) -> Result<&[f64]> {
        let name = name.into();
        let found = self.positions.get(&name).map(|&position| &self.elements[position].1[..]);
        found.ok_or_else(|| unknown_site("`ranks`", &name, self.names()))
    }

    /// The chance of ranks this uneven in any element, if the method is right. It is Neyman's smooth test of order 4, with
    /// Bonferroni's correction for the number of elements.
    pub fn p_value(&self) -> f64 {
        (self.elements.iter().map(|(_, ranks)| p_value(ranks)).fold(1.0, f64::min) * self.tested()).min(1.0)
    }

    /// Whether the [`p_value`](Self::p_value) is at least 0.01.
    pub fn is_calibrated(&self) -> bool {
        self.p_value() >= LEVEL
    }

    fn tested(&self) -> f64 {
        self.elements.iter().filter(|(_, ranks)| ranks.len() >= FEWEST).count().max(1) as f64
    }
}

fn histogram(ranks: &[f64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let mut counts = [0; BINS];
    ranks.iter().for_each(|rank| counts[((rank * BINS as f64) as usize).min(BINS - 1)] += 1);
    let most = counts.into_iter().max().unwrap_or(0).max(2 * ranks.len() / BINS).max(1);
    counts.into_iter().map(|count| BARS[count * (BARS.len() - 1) / most]).collect()
}

fn diagnosis(ranks: &[f64]) -> &'static str {
    let [tilt, bow, ..] = departures(ranks);
    match (tilt.abs() > bow.abs(), tilt > 0.0, bow > 0.0) {
        (true, true, _) => "the draws are too low",
        (true, false, _) => "the draws are too high",
        (false, _, true) => "the draws are too narrow",
        (false, _, false) => "the draws are too wide",
    }
}

impl fmt::Display for SbcReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows: Vec<_> =
            self.elements.iter().map(|(name, ranks)| (p_value(ranks), name, ranks)).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut table, shown, tested) =
            (Table::new(), if f.alternate() { rows.len() } else { SHOWN }, self.tested());
        table.load_style(presets::NOTHING).set_header(["element", "simulations", "ranks", "p", ""]);
        for (p, name, ranks) in rows.iter().take(shown) {
            let fault = if p * tested < LEVEL { diagnosis(ranks) } else { "" };
            table.add_row([
                printable(&name.to_string()),
                ranks.len().to_string(),
                histogram(ranks),
                format!("{p:.4}"),
                fault.to_owned(),
            ]);
        }
        if rows.len() > shown {
            table.add_row([format!("({} more)", rows.len() - shown)]);
        }
        let verdict = if self.is_calibrated() {
            "show no fault"
        } else {
            "show that the draws are not from the posterior"
        };
        write!(
            f,
            "{}\n{} simulations {verdict} (p = {:.4} over all elements).",
            table.trim_fmt(),
            self.simulations,
            self.p_value()
        )
    }
}
