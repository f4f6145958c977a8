//! A Bayesian network that tells two half moons apart: Bayes by Backprop beside NUTS.
//!
//! Run it with `cargo run --release --example bnn_classification`.

mod support;

use std::f64::consts::PI;
use std::process::ExitCode;

use clap::Parser;
use plotters::coord::Shift;
use plotters::prelude::*;
use ppl::models::neural::{BayesByBackprop, Classifier, Network, NutsNetwork};
use ppl::prelude::*;
use support::{BLUE, ORANGE, Options, Result};

/// The side of a cell of the map.
const CELL: f64 = 0.1;

/// Fits a classifier in two ways, and maps their class probabilities in bnn_classification.svg.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// The epochs of Bayes by Backprop
    #[arg(long, default_value_t = 3000)]
    epochs: usize,
    /// The draws of each of two chains of NUTS
    #[arg(long, default_value_t = 250)]
    draws: usize,
}

fn moons(seed: u64) -> Result<(Array, Vec<usize>)> {
    let labels: Vec<usize> = (0..240).map(|i| i % 2).collect();
    let center = |(i, &label): (usize, &usize)| {
        let ((sin, cos), side) = ((PI * i as f64 / labels.len() as f64).sin_cos(), 1.0 - 2.0 * label as f64);
        [side * (cos - 0.5), side * (sin - 0.25)]
    };
    let centers: Vec<[f64; 2]> = labels.iter().enumerate().map(center).collect();
    let model = Model::new(|| sample!("x", Normal::new(&centers, 0.15))).seed(seed);
    Ok((ppl::eval(|| model.call())?, labels))
}

fn main() -> ExitCode {
    support::exit(run(&Arguments::parse()))
}

fn run(Arguments { options, epochs, draws }: &Arguments) -> Result {
    let path = options.picture("bnn_classification.svg")?;
    let ((x, labels), (test_x, test_labels)) = (moons(options.seed)?, moons(!options.seed)?);

    let network = Network::new().dense(10).tanh().dense(2);
    let backprop = BayesByBackprop::new(network.clone()).epochs(*epochs);
    let nuts = NutsNetwork::new(network).sampler(Nuts::new().chains(2).draws(*draws).max_depth(7));
    let fits = [
        (
            "Bayes by Backprop",
            backprop.device(options.device.clone()).seed(options.seed).classify(&x, &labels)?,
        ),
        ("NUTS", nuts.device(options.device.clone()).seed(options.seed).classify(&x, &labels)?),
    ];

    let canvas = SVGBackend::new(&path, (1100, 480)).into_drawing_area();
    canvas.fill(&WHITE)?;
    for ((title, classifier), panel) in fits.iter().zip(canvas.split_evenly((1, 2))) {
        let prediction = classifier.predict(&test_x)?;
        let (accuracy, score) =
            (prediction.accuracy(&test_labels)?, prediction.mean_log_likelihood(&test_labels)?);
        println!("{title}: accuracy on new data {accuracy:.3}, log-likelihood {score:.3}");
        draw(&panel, title, classifier, &x, &labels)?;
    }
    canvas.present()?;
    println!("Wrote {}", path.display());
    Ok(())
}

fn draw(
    panel: &DrawingArea<SVGBackend<'_>, Shift>,
    title: &str,
    classifier: &Classifier,
    x: &Array,
    labels: &[usize],
) -> Result {
    let mut chart = ChartBuilder::on(panel)
        .caption(format!("{title}: white is an even chance"), ("sans-serif", 20))
        .margin(12)
        .x_label_area_size(24)
        .y_label_area_size(32)
        .build_cartesian_2d(-3.0..3.0, -2.5..2.5)?;
    let middle = |cell: i32| (f64::from(cell) + 0.5) * CELL;
    let cells: Vec<[f64; 2]> =
        (-30..30).flat_map(|i| (-25..25).map(move |j| [middle(i), middle(j)])).collect();
    let probabilities = classifier.predict(&cells)?.probabilities();
    chart.draw_series(cells.iter().zip(probabilities.to_f64().chunks(2)).map(|(&[x, y], chances)| {
        let (color, lead) = (if chances[0] > 0.5 { BLUE } else { ORANGE }, (chances[0] - chances[1]).abs());
        let corners = [(x - CELL / 2.0, y - CELL / 2.0), (x + CELL / 2.0, y + CELL / 2.0)];
        Rectangle::new(corners, color.mix(0.5 * lead).filled())
    }))?;
    chart.configure_mesh().disable_mesh().draw()?;
    let dot = |(point, &label): (&[f64], &usize)| {
        Circle::new((point[0], point[1]), 3, [BLUE, ORANGE][label].filled())
    };
    chart.draw_series(x.to_f64().chunks(2).zip(labels).map(dot))?;
    Ok(())
}
