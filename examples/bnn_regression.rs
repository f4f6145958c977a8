//! A Bayesian network on a curve with a gap in its data: Bayes by Backprop beside NUTS.
//!
//! Run it with `cargo run --release --example bnn_regression`.

mod support;

use std::process::ExitCode;

use clap::Parser;
use plotters::coord::Shift;
use plotters::prelude::*;
use ppl::models::neural::{BayesByBackprop, Network, NutsNetwork, RegressionPrediction, WeightPrior};
use ppl::prelude::*;
use support::{BLUE, Options, Result};

/// Fits a network to a curve in two ways, and draws their uncertainty in bnn_regression.svg.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// The steps of Bayes by Backprop
    #[arg(long, default_value_t = 10_000)]
    steps: usize,
    /// The draws of each of two chains of NUTS
    #[arg(long, default_value_t = 250)]
    draws: usize,
}

fn truth(x: f64) -> f64 {
    (2.0 * x).sin() + 0.3 * x
}

fn noisy_curve(x: &[f64], seed: u64) -> Result<Vec<f64>> {
    let means: Vec<f64> = x.iter().copied().map(truth).collect();
    let model = Model::new(|| sample!("y", Normal::new(&means, 0.12))).seed(seed);
    Ok(ppl::eval(|| model.call())?.to_f64().into())
}

fn main() -> ExitCode {
    support::exit(run(&Arguments::parse()))
}

fn run(Arguments { options, steps, draws }: &Arguments) -> Result {
    let path = options.picture("bnn_regression.svg")?;
    let x: Vec<f64> = (0..50).map(|i| 0.7 + f64::from(i) / 25.0).flat_map(|x| [-x, x]).collect();
    let (y, held_out) = (noisy_curve(&x, options.seed)?, noisy_curve(&x, !options.seed)?);

    let (network, prior) = (Network::new().dense(12).tanh().dense(1), WeightPrior::normal(2.5));
    let backprop = BayesByBackprop::new(network.clone()).prior(prior).epochs(*steps);
    let nuts =
        NutsNetwork::new(network).prior(prior).sampler(Nuts::new().chains(2).draws(*draws).max_depth(8));
    let fits = [
        ("Bayes by Backprop", backprop.device(options.device.clone()).seed(options.seed).regress(&x, &y)?),
        ("NUTS", nuts.device(options.device.clone()).seed(options.seed).regress(&x, &y)?),
    ];

    let grid: Vec<f64> = (-100..=100).map(|i| f64::from(i) / 25.0).collect();
    let canvas = SVGBackend::new(&path, (1100, 440)).into_drawing_area();
    canvas.fill(&WHITE)?;
    for ((title, regressor), panel) in fits.iter().zip(canvas.split_evenly((1, 2))) {
        let score = regressor.predict(&x)?.mean_log_likelihood(&held_out)?;
        let gap = regressor.predict([0.0])?.sd().item()?;
        println!("{title}: log-likelihood of new data {score:.2}, sd in the gap {gap:.2}");
        draw(&panel, title, &grid, &regressor.predict(&grid)?, &points(&x, &y))?;
    }
    canvas.present()?;
    println!("Wrote {}", path.display());
    Ok(())
}

/// Cut off at the edges of the chart.
fn points(x: &[f64], y: &[f64]) -> Vec<(f64, f64)> {
    x.iter().zip(y).map(|(&x, y)| (x, y.clamp(-3.5, 3.5))).collect()
}

fn draw(
    panel: &DrawingArea<SVGBackend<'_>, Shift>,
    title: &str,
    grid: &[f64],
    prediction: &RegressionPrediction,
    data: &[(f64, f64)],
) -> Result {
    let mut chart = ChartBuilder::on(panel)
        .caption(format!("{title}: mean, 50% and 95% bands; truth dashed"), ("sans-serif", 20))
        .margin(12)
        .x_label_area_size(24)
        .y_label_area_size(32)
        .build_cartesian_2d(-4.0..4.0, -3.5..3.5)?;
    chart.configure_mesh().disable_mesh().draw()?;
    for mass in [0.95, 0.5] {
        let (low, high) = prediction.interval(mass)?;
        let mut outline = points(grid, &low.to_f64());
        outline.extend(points(grid, &high.to_f64()).into_iter().rev());
        chart.draw_series([Polygon::new(outline, BLUE.mix(0.2))])?;
    }
    chart.draw_series(DashedLineSeries::new(grid.iter().map(|&x| (x, truth(x))), 4, 4, BLACK.into()))?;
    chart.draw_series(LineSeries::new(points(grid, &prediction.mean().to_f64()), BLUE.stroke_width(2)))?;
    chart.draw_series(data.iter().map(|&point| Circle::new(point, 2, BLACK.filled())))?;
    Ok(())
}
