//! An A/B test of conversion rates.
//!
//! Run it with `cargo run --release --example ab_test -- A=120/1000 B=135/1000`, or with more arms. The first is the baseline.

mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ppl::models::decisions::AbTest;
use ppl::prelude::*;
use support::Result;
use support::chart::{self, COLOURS, Chart};

/// Compares the arms, and writes ab_test.svg.
#[derive(Parser)]
struct Arguments {
    /// Each arm, as NAME=SUCCESSES/TRIALS
    #[arg(default_values = ["A=120/1000", "B=135/1000"], value_parser = arm)]
    arms: Vec<(String, u64, u64)>,
    /// The expected loss in the rate at which to stop
    #[arg(long, default_value_t = 0.001)]
    threshold: f64,
    /// The folder for the picture
    #[arg(long, default_value = "target/pictures")]
    out: PathBuf,
}

fn arm(text: &str) -> std::result::Result<(String, u64, u64), &'static str> {
    let parts = text.rsplit_once('=').and_then(|(name, counts)| Some((name, counts.split_once('/')?)));
    let arm = parts.and_then(|(name, (successes, trials))| {
        Some((name.to_owned(), successes.parse().ok()?, trials.parse().ok()?))
    });
    arm.ok_or("write it as NAME=SUCCESSES/TRIALS, such as A=120/1000")
}

fn run(Arguments { arms, threshold, out }: Arguments) -> Result {
    let test = AbTest::rates(arms)?;
    println!("{test}\n");
    let baseline = &test.names()[0];
    for name in &test.names()[1..] {
        let (chance, lift) = (test.probability_better(name, baseline)?, test.lift(name, baseline, 0.95)?);
        let [median, lower, upper] = [lift.median, lift.lower, lift.upper].map(|own| 100.0 * own);
        println!(
            "P({name} > {baseline}) = {chance:.8}, with a lift of {median:.1}% (95% from {lower:.1}% to {upper:.1}%)"
        );
    }
    match test.winner(threshold)? {
        Some(name) => println!("Stop and choose {name}: its expected loss is within {threshold}."),
        None => println!("Go on: every arm's expected loss is above {threshold}."),
    }

    let mut chart = Chart::new("The posterior of each arm", "rate", "density");
    for ((name, arm), colour) in test.names().iter().zip(test.arms()).zip(COLOURS.into_iter().cycle()) {
        let (low, high) = arm.interval(0.9999)?;
        let grid: Vec<f64> = (0..=200).map(|step| low + (high - low) * f64::from(step) / 200.0).collect();
        chart =
            chart.line(name, colour, &grid, &ppl::eval(|| arm.posterior().log_prob(&grid).exp())?.to_f64());
    }
    chart::write(&out, "ab_test.svg", &[chart])
}

fn main() -> ExitCode {
    support::exit(run(Arguments::parse()))
}
