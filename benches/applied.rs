//! Our side of the `applied` suite: `benches/run applied DATA_DIR`. Each command prints one JSON line.

#[path = "../examples/support/branin.rs"]
mod branin;
#[path = "support/timing.rs"]
mod timing;

use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand};
use ppl::models::decisions::BayesianOptimization;
use ppl::models::gp::{Approximation, GaussianProcess, Kernel};
use ppl::models::topics::{Corpus, Lda, TopicModel, Vocabulary};
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::{Value, json};
use timing::timed;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Cargo passes this
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Times Gibbs sampling with the settings that the peer wrote, and scores its topics and ours
    Lda { corpus: PathBuf, vocabulary: PathBuf, problem: PathBuf },
    /// Times the marginal likelihood and its gradient on the problem that the peer wrote
    Gp { problem: PathBuf },
    /// The regret of Bayesian optimisation on the Branin function, for each seed
    Branin { evaluations: usize, seeds: u64 },
    /// Times both approximations on so many noisy points of a known surface
    Large { rows: usize },
}

#[derive(Deserialize)]
struct TopicProblem {
    alpha: f64,
    eta: f64,
    sweeps: usize,
    held_out: Vec<usize>,
    topics: Vec<Vec<f64>>,
}

#[derive(Deserialize)]
struct GpProblem {
    x: Vec<Vec<f64>>,
    y: Vec<f64>,
    kernel: String,
    variance: f64,
    length_scales: Vec<f64>,
    noise: f64,
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}

fn lda(
    corpus: &Corpus,
    TopicProblem { alpha, eta, sweeps, held_out, topics }: TopicProblem,
) -> Result<Value> {
    let [training, test] =
        [false, true].map(|is_test| corpus.filter(|index| held_out.contains(&index) == is_test));
    let (ours, seconds) =
        timed(|| Lda::new(topics.len()).alpha(alpha).eta(eta).sweeps(sweeps).seed(1).fit(&training))?;
    let theirs = TopicModel::new(topics, alpha, corpus.vocabulary())?;
    let perplexities = [ours.perplexity(&test)?.value, theirs.perplexity(&test)?.value];
    Ok(json!({"seconds": seconds, "answers": [training.tokens() * sweeps], "perplexities": perplexities}))
}

/// The gradient is in the logs of the hyperparameters, as the peer's is.
fn gp(GpProblem { x, y, kernel, variance, length_scales, noise }: GpProblem) -> Result<Value> {
    let kernel = if kernel == "rbf" { Kernel::rbf(length_scales) } else { Kernel::matern52(length_scales) };
    let process = GaussianProcess::new(kernel.variance(variance).named("k")).noise_variance(noise);
    let ((fit, gradient), seconds) =
        timed(|| process.condition(&x, &y).and_then(|fit| fit.gradient().map(|own| (fit, own))))?;
    let (mut answers, values) = (vec![fit.log_evidence()], fit.hyperparameters());
    for name in ["k.variance", "k.length_scale", "noise"] {
        answers.extend(gradient[name].iter().zip(&values[name]).map(|(slope, value)| slope * value));
    }
    Ok(json!({"seconds": seconds, "answers": answers}))
}

fn regret(evaluations: usize, seed: u64) -> Result<f64> {
    let mut tuner = BayesianOptimization::minimize(branin::space())?.seed(seed);
    for _ in 0..evaluations {
        let trial = tuner.ask()?;
        tuner.tell(trial.id(), branin::value(trial.values()))?;
    }
    Ok(branin::value(tuner.best().ok_or("there were no evaluations")?.values()) - branin::LEAST)
}

fn large(rows: usize) -> Result<Value> {
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let surface = |[a, b]: &[f64; 2]| (2.0 * a).sin() * b.cos() + 0.3 * b;
    let x: Vec<[f64; 2]> = (0..rows).map(|_| [(); 2].map(|()| rng.random_range(-3.0..3.0))).collect();
    let y: Vec<f64> = x.iter().map(|own| surface(own) + rng.random_range(-0.5..0.5)).collect();
    let mut line = json!({});
    for (name, approximation) in
        [("inducing", Approximation::inducing(100)), ("hilbert", Approximation::hilbert(20).boundary(2.5))]
    {
        let start = std::time::Instant::now();
        let fit = GaussianProcess::new(Kernel::rbf([1.0, 1.0])).approximation(approximation).fit(&x, &y)?;
        let seconds = start.elapsed().as_secs_f64();
        let squares: f64 =
            fit.predict(&x)?.mean().iter().zip(&x).map(|(mean, own)| (mean - surface(own)).powi(2)).sum();
        line[name] =
            json!({"seconds": seconds, "error": (squares / rows as f64).sqrt(), "fit": fit.to_string()});
    }
    Ok(line)
}

fn main() -> Result<()> {
    let line = match Arguments::parse().command {
        Command::Lda { corpus, vocabulary, problem } => {
            lda(&Corpus::read_ldac(corpus, Some(&Vocabulary::read(vocabulary)?))?, read(&problem)?)?
        }
        Command::Gp { problem } => gp(read(&problem)?)?,
        Command::Branin { evaluations, seeds } => {
            json!({"regrets": (0..seeds).map(|seed| regret(evaluations, seed)).collect::<Result<Vec<_>>>()?})
        }
        Command::Large { rows } => large(rows)?,
    };
    println!("{line}");
    Ok(())
}
