//! The regret of Thompson sampling on Bernoulli, Gaussian and contextual bandits, beside that of playing the arms in turn.
//!
//! Run it with `cargo run --release --example bandits`.

mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ppl::models::conjugate::{BayesianRegression, NoiseVariance, NormalInverseGamma};
use ppl::models::decisions::{Bandit, ContextualBandit};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use support::chart::{self, Chart};
use support::{BLUE, ORANGE, Result};

const ROUNDS: usize = 2000;
const RUNS: u64 = 20;

/// Plays three bandits of four arms, and writes bandits.svg.
#[derive(Parser)]
struct Arguments {
    /// The folder for the picture
    #[arg(long, default_value = "target/pictures")]
    out: PathBuf,
}

/// Plays a round, and gives the arm that was chosen and the expected reward of each.
type Round = Box<dyn FnMut(&mut Rng) -> ppl::Result<(usize, [f64; 4])>>;

fn noise(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn plain(mut bandit: Bandit, means: [f64; 4], reward: fn(f64, &mut Rng) -> f64) -> Round {
    Box::new(move |rng| {
        let arm = bandit.choose();
        bandit.update(arm, reward(means[arm], rng)).map(|()| (arm, means))
    })
}

fn bernoulli(seed: u64) -> ppl::Result<Round> {
    Ok(plain(Bandit::bernoulli(4)?.seed(seed), [0.1, 0.15, 0.2, 0.25], |mean, rng| {
        rng.random_bool(mean).into()
    }))
}

fn gaussian(seed: u64) -> ppl::Result<Round> {
    let bandit = Bandit::new(NormalInverseGamma::new(0.0, 0.1, 1.0, 1.0)?, 4)?.seed(seed);
    Ok(plain(bandit, [0.0, 0.2, 0.4, 0.6], |mean, rng| mean + noise(rng)))
}

fn contextual(seed: u64) -> ppl::Result<Round> {
    let mut bandit =
        ContextualBandit::new(&BayesianRegression::ridge(2, 1.0, NoiseVariance::known(1.0))?, 4)?.seed(seed);
    Ok(Box::new(move |rng| {
        let [a, b] = [noise(rng), noise(rng)];
        let (arm, means) = (bandit.choose([a, b])?, [0.3 * a, 0.3 * b, -0.3 * a, -0.3 * b]);
        bandit.update(arm, [a, b], means[arm] + noise(rng)).map(|()| (arm, means))
    }))
}

fn regret(name: &str, start: fn(u64) -> ppl::Result<Round>) -> Result<Chart> {
    let [mut thompson, mut in_turn] = [(); 2].map(|()| vec![0.0; ROUNDS]);
    for seed in 0..RUNS {
        let (mut play, mut rng, mut totals) = (start(seed)?, Rng::seed_from_u64(seed), [0.0; 2]);
        for round in 0..ROUNDS {
            let (arm, means) = play(&mut rng)?;
            let best = means.into_iter().fold(f64::MIN, f64::max);
            totals = [totals[0] + best - means[arm], totals[1] + best - means[round % 4]];
            thompson[round] += totals[0] / RUNS as f64;
            in_turn[round] += totals[1] / RUNS as f64;
        }
    }
    println!(
        "{name:10} regret after {ROUNDS} rounds: {:5.1}, against {:5.1} in turn",
        thompson[ROUNDS - 1],
        in_turn[ROUNDS - 1]
    );
    let rounds: Vec<f64> = (1..=ROUNDS).map(|round| round as f64).collect();
    Ok(Chart::new(name, "round", "mean regret so far")
        .line("Thompson", BLUE, &rounds, &thompson)
        .line("in turn", ORANGE, &rounds, &in_turn))
}

fn run(Arguments { out }: Arguments) -> Result {
    chart::write(
        &out,
        "bandits.svg",
        &[regret("Bernoulli", bernoulli)?, regret("Gaussian", gaussian)?, regret("Contextual", contextual)?],
    )
}

fn main() -> ExitCode {
    support::exit(run(Arguments::parse()))
}
