//! Minimises the Branin function by Bayesian optimisation, with each acquisition function.
//!
//! Run it with `cargo run --release --example tuning`.

#[path = "support/branin.rs"]
mod branin;
mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ppl::models::decisions::{Acquisition, BayesianOptimization};
use support::Result;
use support::chart::{self, COLOURS, Chart};

/// Tunes a function of two numbers in four ways, and writes tuning.svg.
#[derive(Parser)]
struct Arguments {
    /// How many rounds of trials each way gets
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The trials in a round
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    batch: u8,
    /// The folder for the picture
    #[arg(long, default_value = "target/pictures")]
    out: PathBuf,
    /// The seed of the search
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn run(Arguments { rounds, batch, out, seed }: Arguments) -> Result {
    let ways = [
        ("expected improvement", Acquisition::expected_improvement()),
        ("probability of improvement", Acquisition::probability_of_improvement(0.1)),
        ("confidence bound", Acquisition::confidence_bound(2.0)),
        ("Thompson sampling", Acquisition::thompson()),
    ];
    let (mut progress, mut places) = (
        Chart::new("The best so far", "trials", "digits gained: -log10 regret"),
        Chart::new("Where each tried", "x", "y"),
    );
    for ((name, acquisition), colour) in ways.into_iter().zip(COLOURS) {
        let mut tuner = BayesianOptimization::minimize(branin::space())?.acquisition(acquisition).seed(seed);
        let (mut counts, mut digits) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            for trial in tuner.ask_batch(batch.into())? {
                tuner.tell(trial.id(), branin::value(trial.values()))?;
            }
            counts.push(tuner.trials().len() as f64);
            digits.extend(
                tuner.best().map(|best| -(branin::value(best.values()) - branin::LEAST).max(1e-16).log10()),
            );
        }
        let best = tuner.best().ok_or("no trial has a value")?;
        println!("{name:27} {:.5} at {best:.3}", branin::value(best.values()));
        let (x, y): (Vec<f64>, Vec<f64>) =
            tuner.trials().iter().map(|own| (own.values()[0], own.values()[1])).unzip();
        (progress, places) = (progress.line(name, colour, &counts, &digits), places.dots("", colour, &x, &y));
    }
    println!("{:27} {:.5}", "the true minimum", branin::LEAST);
    chart::write(&out, "tuning.svg", &[progress, places])
}

fn main() -> ExitCode {
    support::exit(run(Arguments::parse()))
}
