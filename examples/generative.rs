//! A normalising flow, a diffusion and a Bayesian flow network, each fitted to a bent density whose entropy is known.
//!
//! Run it with `cargo run --release --example generative`.

#[path = "support/banana.rs"]
mod banana;
mod support;

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use plotters::style::BLACK;
use ppl::models::generative::{BayesianFlowNetwork, Diffusion, FlowDensity};
use ppl::prelude::*;
use support::chart::{self, Chart};
use support::{BLUE, Options, Result};

const SHOWN: usize = 1000;

/// Trains three generative models, scores them on held-out points, and writes generative.svg.
#[derive(Parser)]
struct Arguments {
    /// How many times training goes through the data
    #[arg(long, default_value_t = 60)]
    epochs: usize,
    #[command(flatten)]
    options: Options,
}

fn mean(numbers: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = numbers.len() as f64;
    numbers.sum::<f64>() / count
}

/// The log density or ELBO of each held-out point, and new points.
type Answers = (Vec<f64>, Array);

fn run(Arguments { epochs, options }: Arguments) -> Result {
    let (x, test, seed, device) = (
        banana::draw(20_000, options.seed),
        banana::draw(SHOWN, !options.seed),
        options.seed,
        &options.device,
    );
    let flow = || {
        let flow = FlowDensity::new(NormalizingFlow::spline())
            .epochs(epochs)
            .device(device.clone())
            .seed(seed)
            .fit(&x)?;
        Ok((flow.log_density(&test)?, flow.generate(SHOWN, seed)?))
    };
    let diffusion = || {
        let model =
            Diffusion::new().hidden([64; 3]).epochs(epochs).device(device.clone()).seed(seed).fit(&x)?;
        Ok((model.elbo(&test, 500)?, model.generate(SHOWN, seed)?))
    };
    let network = || {
        let model = BayesianFlowNetwork::new()
            .hidden([64; 3])
            .epochs(epochs)
            .device(device.clone())
            .seed(seed)
            .fit(&x)?;
        Ok((model.elbo(&test, 500)?, model.generate(SHOWN, seed)?))
    };
    let models: [(&str, &dyn Fn() -> ppl::Result<Answers>); 3] =
        [("Spline flow", &flow), ("Diffusion", &diffusion), ("Bayesian flow network", &network)];

    println!(
        "The entropy is {:.3}, and the held-out points have a mean log density of {:.3}.\n",
        banana::entropy(),
        mean(test.iter().map(|own| banana::log_density(own)))
    );
    println!("model                  log density or ELBO   true log density of its draws   seconds");
    let columns =
        |points: &[f64]| -> (Vec<f64>, Vec<f64>) { points.chunks(2).map(|own| (own[0], own[1])).unzip() };
    let (true_x, true_y) = columns(test.as_flattened());
    let mut charts = Vec::new();
    for (name, fit) in models {
        let (start, (logs, drawn)) = (Instant::now(), fit()?);
        let [held_out, own] =
            [mean(logs.into_iter()), mean(drawn.to_f64().chunks(2).map(banana::log_density))];
        println!("{name:22} {held_out:19.3} {own:31.3} {:9.1}", start.elapsed().as_secs_f64());
        let (x, y) = columns(&drawn.to_f64());
        charts.push(
            Chart::new(name, "x", "y").dots("held out", BLACK, &true_x, &true_y).dots("drawn", BLUE, &x, &y),
        );
    }
    chart::write(&options.out, "generative.svg", &charts)
}

fn main() -> ExitCode {
    support::exit(run(Arguments::parse()))
}
