//! Plots of how chains move.

use plotters::style::{Color, RGBColor};
use ppl_core::internal::linalg::dot;
use ppl_core::{Error, ErrorKind, Name, Result};

use super::curves::{Window, outline, representatives};
use super::figure::{ALARM, Figure, Height, INK, MAIN, Mark, PALETTE, Panel, Points};
use super::{Element, Plot};
use crate::Draws;
use crate::diagnostics::Moments;

pub(super) const MOST_PANELS: usize = 60;
const PARTS: usize = 250;
const BINS: usize = 20;
const LAGS: usize = 40;
const MOST_RUG: usize = 300;

/// Each chain that is shown, with its name, its colour and its part of `values`. There is a colour for the first eight.
fn shown<'v, T>(draws: &Draws, values: &'v [T]) -> Vec<(String, RGBColor, &'v [T])> {
    let chains = draws.chain_indices().into_iter().zip(PALETTE).zip(draws.by_chain(values));
    chains.map(|((index, color), own)| (format!("chain {index}"), color, own)).collect()
}

fn legend(draws: &Draws) -> Vec<(String, RGBColor)> {
    let mut entries: Vec<_> =
        shown(draws, &vec![(); draws.len()]).into_iter().map(|own| (own.0, own.1)).collect();
    entries.extend(
        (draws.chain_count() > PALETTE.len())
            .then(|| (format!("of {}", draws.chain_count()), plotters::style::WHITE)),
    );
    entries
}

impl Plot {
    /// Each element's path in each of the first eight chains, beside its density in each, with a mark at each divergence.
    /// The chains should look like one band. It takes up to 60 elements.
    pub fn trace(draws: &Draws, names: impl IntoIterator<Item: Into<Name>>) -> Result<Self> {
        Self::trace_of(draws, &Element::all(draws, names, MOST_PANELS)?)
    }

    pub(crate) fn trace_of(draws: &Draws, elements: &[Element]) -> Result<Self> {
        let (weights, diverging, mut panels, mut legend) =
            (draws.weights(), draws.diverging(), Vec::new(), legend(draws));
        let divergent = shown(draws, &diverging)
            .into_iter()
            .flat_map(|own| own.2.iter().enumerate().filter(|own| *own.1));
        let divergent: Vec<f64> = divergent.map(|own| own.0 as f64).collect();
        let divergent: Vec<f64> = representatives(&vec![1.0; divergent.len()], MOST_RUG)
            .into_iter()
            .map(|own| divergent[own])
            .collect();
        for Element { name, values, .. } in elements {
            let (window, chains) = (Window::of(values, &weights), shown(draws, values));
            let paths =
                chains.iter().map(|(_, color, own)| Mark::Line(outline(own, PARTS), color.mix(0.65), 0.75));
            let densities = chains.iter().zip(draws.by_chain(&weights)).filter(|own| !own.1.is_empty());
            let densities = densities.map(|((_, color, own), weights)| {
                Mark::Line(window.density(own, weights), color.mix(0.9), 1.25)
            });
            panels.push(Panel::new(
                name,
                "",
                paths.chain([Mark::Rug(divergent.clone(), ALARM.mix(1.0))]).collect(),
            ));
            panels.push(
                Panel::new(name, "", densities.chain([Mark::Level(0.0, INK.mix(0.2))]).collect()).plain(),
            );
        }
        legend.extend((!divergent.is_empty()).then(|| ("divergence".to_owned(), ALARM)));
        Figure { panels, columns: 2, size: (450.0, 150.0), legend }.draw()
    }

    /// For each of the first eight chains, a histogram of its draws' ranks among all. Each should be level with its line.
    /// It takes up to 60 elements.
    pub fn rank(draws: &Draws, names: impl IntoIterator<Item: Into<Name>>) -> Result<Self> {
        Self::rank_of(draws, &Element::all(draws, names, MOST_PANELS)?)
    }

    pub(crate) fn rank_of(draws: &Draws, elements: &[Element]) -> Result<Self> {
        let panel = |Element { name, values, .. }: &Element| {
            let mut sorted: Vec<f64> = values.iter().copied().filter(|own| !own.is_nan()).collect();
            sorted.sort_unstable_by(f64::total_cmp);
            let chains = shown(draws, values);
            let heights: Vec<[f64; BINS]> = chains.iter().map(|own| rank_histogram(own.2, &sorted)).collect();
            let unit = 0.9 / heights.iter().flatten().copied().fold(1.5, f64::max);
            let mut marks = Vec::new();
            for (row, ((_, color, _), heights)) in chains.iter().zip(heights).enumerate() {
                let (floor, edge) =
                    (-0.45 - row as f64, |bin: usize| (bin * sorted.len()) as f64 / BINS as f64);
                let steps = (0..BINS)
                    .flat_map(|bin| [edge(bin), edge(bin + 1)].map(|x| (x, floor + unit * heights[bin])));
                marks.extend([
                    Mark::under(steps.collect(), floor, color.mix(0.7)),
                    Mark::Level(floor + unit, INK.mix(0.7)),
                ]);
            }
            Panel {
                height: Height::Names(chains.into_iter().map(|own| own.0).collect()),
                ..Panel::new(name, "rank", marks)
            }
        };
        let size = (300.0, 70.0 + 32.0 * draws.chain_count().clamp(2, PALETTE.len()) as f64);
        Figure { panels: elements.iter().map(panel).collect(), columns: 3, size, legend: Vec::new() }.draw()
    }

    /// The correlation of draws that are up to 40 apart, in each of the first eight chains. It should soon fall to 0.
    /// It takes up to 60 elements.
    pub fn autocorrelation(draws: &Draws, names: impl IntoIterator<Item: Into<Name>>) -> Result<Self> {
        Self::autocorrelation_of(draws, &Element::all(draws, names, MOST_PANELS)?)
    }

    pub(crate) fn autocorrelation_of(draws: &Draws, elements: &[Element]) -> Result<Self> {
        let panel = |Element { name, values, .. }: &Element| {
            let lines = shown(draws, values)
                .into_iter()
                .map(|(_, color, own)| Mark::Line(correlations(own), color.mix(0.9), 1.25));
            Panel::new(name, "lag", [Mark::Level(0.0, INK.mix(0.6))].into_iter().chain(lines).collect())
        };
        Figure {
            panels: elements.iter().map(panel).collect(),
            columns: 3,
            size: (300.0, 180.0),
            legend: legend(draws),
        }
        .draw()
    }

    /// The distribution of a Hamiltonian sampler's energy, beside that of its changes. If the changes are much narrower,
    /// the sampler is slow to reach the tails.
    pub fn energy(draws: &Draws) -> Result<Self> {
        let (mut levels, mut changes) = (Vec::new(), Vec::new());
        for chain in draws.transitions() {
            levels.extend(chain.iter().map(|own| own.energy).filter(|own| own.is_finite()));
            changes.extend(
                chain.windows(2).map(|pair| pair[1].energy - pair[0].energy).filter(|own| own.is_finite()),
            );
        }
        let Some(worst) = draws.bfmi().into_iter().flatten().reduce(f64::min) else {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "these draws have no energies; `Nuts` and `Hmc` record them",
            ));
        };
        let mean = Moments::of(&levels, None).mean;
        levels.iter_mut().for_each(|level| *level -= mean);
        let (weights, parts) = (vec![1.0; levels.len()], [(&levels, MAIN), (&changes, PALETTE[1])]);
        let marks = parts.map(|(own, color)| {
            Mark::under(Window::of(own, &weights).density(own, &weights), 0.0, color.mix(0.5))
        });
        let panel = Panel::new(format!("Lowest BFMI {worst:.2}"), "energy", marks.into()).plain();
        let legend = vec![
            ("energy, less its mean".to_owned(), MAIN),
            ("change in one iteration".to_owned(), PALETTE[1]),
        ];
        Figure { panels: vec![panel], columns: 1, size: (600.0, 280.0), legend }.draw()
    }
}

/// The share of `values` in each bin of the ranks among `sorted`, over an even share. Ties are spread over all their ranks.
fn rank_histogram(values: &[f64], sorted: &[f64]) -> [f64; BINS] {
    let (mut heights, known) = ([0.0; BINS], values.iter().filter(|own| !own.is_nan()));
    let (scale, weight) = (BINS as f64 / sorted.len() as f64, BINS as f64 / known.clone().count() as f64);
    for value in known {
        let [from, to] =
            [sorted.partition_point(|own| own < value), sorted.partition_point(|own| own <= value)]
                .map(|own| own as f64 * scale);
        for (bin, height) in heights.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize) {
            *height += weight * (to.min(bin as f64 + 1.0) - from.max(bin as f64)) / (to - from);
        }
    }
    heights
}

fn correlations(values: &[f64]) -> Points {
    let known: Vec<f64> = values.iter().copied().filter(|own| own.is_finite()).collect();
    let Moments { mean, sd } = Moments::of(&known, None);
    let centred: Vec<f64> = known.iter().map(|own| (own - mean) / sd).collect();
    let at = |lag: usize| {
        (lag as f64, dot(&centred[lag..], &centred[..centred.len() - lag]) / dot(&centred, &centred))
    };
    (0..centred.len().min(LAGS + 1)).map(at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draws::testing::autoregressive;

    #[test]
    fn ranks_show_a_chain_that_stays_low_and_not_ties() {
        let sorted: Vec<f64> = (0..200).map(f64::from).collect();
        let low = rank_histogram(&sorted[..100], &sorted);
        assert!(
            (0..BINS).all(|bin| (low[bin] - if bin < BINS / 2 { 2.0 } else { 0.0 }).abs() < 1e-9),
            "{low:?}"
        );
        assert!(
            rank_histogram(&[0.0, 1.0], &[0.0, 0.0, 1.0, 1.0]).iter().all(|own| (own - 1.0).abs() < 1e-9)
        );
    }

    /// By Bartlett's formula, each has a standard error under 0.007.
    #[test]
    fn an_autoregression_has_geometric_correlations() {
        for (lag, found) in correlations(&autoregressive(0.8, 1, 100_000)[0]) {
            assert!((found - 0.8_f64.powf(lag)).abs() < 0.03, "{found} at {lag}");
        }
    }
}
