//! Every method of uncertainty for networks, on a curve with a gap in its data and more noise on its right.
//!
//! Run it with `cargo run --release --example bnn_regression`.

mod support;

use std::process::ExitCode;

use clap::Parser;
use ppl::models::gp::Kernel;
use ppl::models::neural::*;
use ppl::prelude::*;
use support::chart::{self, COLOURS, Chart};
use support::{BLUE, ORANGE, Options, Result, print};

/// Bands are cut off at this distance from 0.
const EDGE: f64 = 3.5;

/// Fits a network to a curve in twelve ways, and draws their uncertainty in bnn_regression.svg.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// The passes through the data in each training
    #[arg(long, default_value_t = 2000)]
    epochs: usize,
    /// The draws of each of two chains of NUTS
    #[arg(long, default_value_t = 250)]
    draws: usize,
}

fn truth(x: f64) -> f64 {
    (2.0 * x).sin() + 0.3 * x
}

fn noisy_curve(x: &[f64], seed: u64) -> Result<Vec<f64>> {
    let (means, sds): (Vec<f64>, Vec<f64>) = x.iter().map(|&x| (truth(x), 0.12 * (0.3 * x).exp())).unzip();
    let model = Model::new(|| sample!("y", Normal::new(&means, &sds))).seed(seed);
    Ok(ppl::eval(|| model.call())?.to_f64().into())
}

fn main() -> ExitCode {
    support::exit(run(&Arguments::parse()))
}

fn run(&Arguments { ref options, epochs, draws }: &Arguments) -> Result {
    let x: Vec<f64> = (0..50).map(|i| 0.7 + f64::from(i) / 25.0).flat_map(|x| [-x, x]).collect();
    let (y, held_out) = (noisy_curve(&x, options.seed)?, noisy_curve(&x, !options.seed)?);
    macro_rules! fit {
        ($method:expr) => {
            $method
                .noise(Noise::input_dependent())
                .device(options.device.clone())
                .seed(options.seed)
                .regress(&x, &y)?
        };
    }
    macro_rules! train {
        ($method:expr) => {
            fit!($method.epochs(epochs).batch(25))
        };
    }

    let network = || Network::new().dense(20).tanh().dense(20).tanh().dense(2);
    let single = train!(Ensemble::new(network()).members(1)).architecture()?;
    let nuts =
        NutsNetwork::new(network()).sampler(Nuts::new().chains(2).warmup(draws).draws(draws).max_depth(7));
    let fits = [
        ("NUTS", fit!(nuts)),
        ("Ensemble", train!(Ensemble::new(network()))),
        ("Bayes by Backprop", train!(BayesByBackprop::new(network()).kl_weight(0.1))),
        ("MC dropout", train!(McDropout::new(network()).rate(0.05))),
        ("Concrete dropout", train!(McDropout::new(network()).concrete(true))),
        ("Function-space VI", train!(FunctionSpaceVi::new(network(), Kernel::rbf(0.5)))),
        ("SWA", train!(Swag::new(network()).mean_only(true))),
        ("SWAG", train!(Swag::new(network()))),
        ("MultiSWAG", train!(Swag::new(network()).members(3))),
        ("Laplace, last layer", fit!(LaplaceNetwork::new(single.clone()).curvature(Curvature::Full))),
        (
            "Laplace, all weights",
            fit!(LaplaceNetwork::new(single.clone()).curvature(Curvature::Full).all_weights(true)),
        ),
        ("Bayesian adapters", train!(BayesByBackprop::new(single.adapters(2)))),
    ];

    print("Method                Log-likelihood of new data  Epistemic sd: at data  in the gap  beyond")?;
    let mut charts = Vec::new();
    for (title, regressor) in &fits {
        let score = regressor.predict(&x)?.mean_log_likelihood(&held_out)?;
        let doubt = regressor.predict([-1.7, 0.0, 4.0])?.epistemic_variance();
        let [near, gap, far] = [0, 1, 2].map(|place| doubt.to_f64()[place].sqrt());
        print(&format!("{title:21} {score:26.2}  {near:21.2}  {gap:10.2}  {far:6.2}"))?;
        charts.push(bands(title, regressor)?.dots("", COLOURS[4], &x, &y));
    }
    chart::write(&options.out, "bnn_regression.svg", &charts)
}

fn bands(title: &str, regressor: &Regressor) -> Result<Chart> {
    let grid: Vec<f64> = (-100..=100).map(|i| f64::from(i) / 25.0).collect();
    let prediction = regressor.predict(&grid)?;
    let shown = |array: Array| array.to_f64().iter().map(|y| y.clamp(-EDGE, EDGE)).collect::<Vec<_>>();
    let ends = |(low, high)| shown(low).into_iter().zip(shown(high)).collect::<Vec<_>>();
    Ok(Chart::new(title, "x", "y")
        .heights(-EDGE..EDGE)
        .band("95% of new data", BLUE, &grid, &ends(prediction.noisy_interval(0.95)?))
        .band("95% of the curve", COLOURS[2], &grid, &ends(prediction.interval(0.95)?))
        .line("truth", ORANGE, &grid, &grid.iter().copied().map(truth).collect::<Vec<_>>())
        .line("mean", BLUE, &grid, &shown(prediction.mean())))
}
