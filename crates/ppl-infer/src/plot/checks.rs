//! Plots of checks on a model or a fit.

use plotters::style::Color;
use ppl_core::{Error, ErrorKind, Result};

use super::Plot;
use super::curves::{Window, outline, representatives};
use super::figure::{ALARM, Figure, INK, MAIN, Mark, PALETTE, Panel, Points};
use crate::diagnostics::Series;
use crate::{Elpd, LooPit, PredictiveCheck, SviFit, TestStatistic};

const SIZE: (f64, f64) = (600.0, 280.0);
const SIMULATIONS: usize = 50;
const PARTS: usize = 600;
const MOST_DOTS: usize = 5000;
/// Uniform samples stay within so many pointwise standard errors all along, about 95 times in 100.
const BAND: f64 = 3.0;

fn single(panel: Panel, legend: &[(&str, plotters::style::RGBColor)]) -> Result<Plot> {
    Figure {
        panels: vec![panel],
        columns: 1,
        size: SIZE,
        legend: legend.iter().map(|own| (own.0.to_owned(), own.1)).collect(),
    }
    .draw()
}

fn statistic_panel(title: &str, statistic: &TestStatistic) -> Panel {
    let TestStatistic { observed, simulated, p_value, weights } = statistic;
    let curve = Window::of(simulated, weights).density(simulated, weights);
    let marks = vec![Mark::under(curve, 0.0, MAIN.mix(0.45)), Mark::Upright(*observed, INK.mix(1.0))];
    Panel::new(title, &format!("p = {p_value:.3}"), marks).plain()
}

impl Plot {
    /// The density of the data, over those of 50 simulations of it.
    pub fn predictive(check: &PredictiveCheck) -> Result<Self> {
        let (observed, legend) = (
            check.observed(),
            [
                ("observed", INK),
                (if check.is_prior { "prior predictive" } else { "posterior predictive" }, MAIN),
            ],
        );
        if observed.len() == 1 {
            return single(statistic_panel(&check.name.to_string(), &check.statistic(|y| y[0])?), &legend);
        }
        let shown: Vec<&[f64]> = representatives(check.weights(), SIMULATIONS)
            .into_iter()
            .filter_map(|own| check.simulations().nth(own))
            .collect();
        let ones = vec![1.0; shown.len() * observed.len()];
        let window = Window::of(&shown.concat(), &ones).with(Window::of(observed, &ones));
        let line = |values: &[f64], color, width| Mark::Line(window.density(values, &ones), color, width);
        let marks = shown
            .iter()
            .map(|own| line(own, MAIN.mix(0.22), 1.0))
            .chain([line(observed, INK.mix(1.0), 2.0), Mark::Level(0.0, INK.mix(0.2))]);
        single(Panel::new(&check.name, "", marks.collect()).plain(), &legend)
    }

    /// The distribution of a test statistic in the simulations, with a line at its value for the data.
    pub fn statistic(statistic: &TestStatistic, title: &str) -> Result<Self> {
        single(statistic_panel(title, statistic), &[("observed", INK), ("simulated", MAIN)])
    }

    /// How far the distribution function of the LOO-PIT values is from a uniform one, with a band that it should stay in.
    /// A rise and then a fall means that the predictions are too narrow, and the reverse that they are too wide.
    pub fn loo_pit(pit: &LooPit) -> Result<Self> {
        let (sorted, grid) = (pit.sorted(), (0..=PARTS).map(|own| own as f64 / PARTS as f64));
        let excess = |p: f64| (p, sorted.partition_point(|&own| own <= p) as f64 / sorted.len() as f64 - p);
        let edge = |p: f64, side: f64| (p, side * BAND * (p * (1.0 - p) / sorted.len() as f64).sqrt());
        let band = grid.clone().map(|p| edge(p, 1.0)).chain(grid.clone().rev().map(|p| edge(p, -1.0)));
        let marks = vec![
            Mark::Area(band.collect(), MAIN.mix(0.18)),
            Mark::Level(0.0, INK.mix(0.4)),
            Mark::Line(grid.map(excess).collect(), INK.mix(1.0), 1.5),
        ];
        let panel = Panel {
            y_label: "share below, less expected".to_owned(),
            ..Panel::new(&pit.site, "LOO-PIT", marks)
        };
        single(panel, &[("observed", INK), ("if calibrated", MAIN)])
    }

    /// The Pareto k of each observation, with the limit over which LOO is unreliable.
    pub fn pareto_k(loo: &Elpd) -> Result<Self> {
        let all = loo
            .pareto_k()
            .ok_or_else(|| Error::new(ErrorKind::Unsupported, "WAIC has no Pareto k; use `loo`"))?;
        let ceiling = all.iter().copied().filter(|k| k.is_finite()).fold(1.0, f64::max);
        let shown = outline(&all.iter().map(|k| k.min(ceiling)).collect::<Vec<_>>(), MOST_DOTS / 2);
        let (high, low): (Points, Points) = shown.into_iter().partition(|own| own.1 > loo.pareto_limit);
        let (radius, count) =
            (if all.len() > 300 { 1.5 } else { 2.75 }, all.iter().filter(|&&k| k > loo.pareto_limit).count());
        let marks = vec![
            Mark::Level(loo.pareto_limit, ALARM.mix(0.7)),
            Mark::Dots(low, MAIN.mix(0.7), radius),
            Mark::Dots(high, ALARM.mix(1.0), 2.75),
        ];
        let title = format!("{count} of {} over {:.2}", all.len(), loo.pareto_limit);
        single(Panel { y_label: "Pareto k".to_owned(), ..Panel::new(title, "observation", marks) }, &[])
    }

    /// The ELBO at each step of a variational fit, with its running mean, over the whole fit and over its second half.
    pub fn elbo(fit: &SviFit<'_>) -> Result<Self> {
        let elbo: Vec<f64> = fit.losses().iter().map(|loss| -loss).collect();
        if !elbo.iter().any(|own| own.is_finite()) {
            return Err(Error::new(ErrorKind::InvalidArgument, "the fit has taken no steps"));
        }
        let panel = |title: &str, start: usize| {
            let (own, size) = (&elbo[start..], (elbo.len() - start).div_ceil(40));
            let mean = |(part, values): (usize, &[f64])| {
                let middle = (start + part * size) as f64 + 0.5 * (values.len() - 1) as f64;
                (middle, Series::weighted(values, &vec![1.0; values.len()]).moments().mean)
            };
            let steps = outline(own, PARTS / 2).into_iter().map(|(step, value)| (step + start as f64, value));
            let marks = vec![
                Mark::Line(steps.collect(), MAIN.mix(0.45), 0.75),
                Mark::Line(own.chunks(size).enumerate().map(mean).collect(), PALETTE[1].mix(1.0), 2.0),
            ];
            Panel { y_label: "ELBO".to_owned(), ..Panel::new(title, "step", marks) }
        };
        let legend = vec![("each step".to_owned(), MAIN), ("running mean".to_owned(), PALETTE[1])];
        Figure {
            panels: vec![panel("All steps", 0), panel("Second half", elbo.len() / 2)],
            columns: 2,
            size: (450.0, SIZE.1),
            legend,
        }
        .draw()
    }
}

/// Accuracy against confidence, and the counts under it. A bin is its two ends, its count, its confidence and its accuracy.
pub fn reliability_plot(title: &str, bins: &[[f64; 5]]) -> Result<Plot> {
    let points: Points = bins.iter().map(|&[.., confidence, accuracy]| (confidence, accuracy)).collect();
    let curve = vec![
        Mark::Line(vec![(0.0, 0.0), (1.0, 1.0)], INK.mix(0.4), 1.0),
        Mark::Line(points.clone(), MAIN.mix(1.0), 1.5),
        Mark::Dots(points, MAIN.mix(1.0), 2.75),
    ];
    let bars = bins.iter().map(|&[lower, upper, count, ..]| {
        Mark::under(vec![(lower, count), (upper, count)], 0.0, MAIN.mix(0.5))
    });
    let counts = bars.chain([Mark::Line(vec![(0.0, 0.0), (1.0, 0.0)], INK.mix(0.4), 1.0)]).collect();
    let panel = |title, y_label: &str, marks| Panel {
        y_label: y_label.to_owned(),
        ..Panel::new(title, "confidence", marks)
    };
    let panels = vec![panel(title, "accuracy", curve), panel("", "predictions", counts)];
    Figure { panels, columns: 1, size: (420.0, 300.0), legend: Vec::new() }.draw()
}
