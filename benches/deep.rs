//! Our side of the `deep` suite: `benches/run deep DATA_DIR`. Each command prints one JSON line.

#[path = "../examples/support/fashion.rs"]
mod fashion;
#[path = "support/uci.rs"]
mod uci;

use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand};
use fashion::{BINS, Fashion};
use ppl::models::calibration::Reliability;
use ppl::models::conjugate::{BayesianRegression, NoiseVariance};
use ppl::models::neural::*;
use ppl::models::outliers::Detection;
use ppl::prelude::*;
use rayon::prelude::*;
use serde_json::{Value as Json, json};
use uci::Uci;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The epochs and learning rates to choose from, by cross-validation within each split's training rows.
const SCHEDULES: [(usize, f64); 2] = [(40, 0.01), (100, 0.03)];
const FOLDS: usize = 5;

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[arg(long, global = true, default_value_t = 1)]
    seed: u64,
    /// Cargo passes this
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Command {
    /// The test log-likelihood of an ensemble on each split of a UCI set
    Ensemble { data: PathBuf, name: String },
    /// The calibration of an ensemble on Fashion-MNIST, and how well each score tells digits from it
    Fashion { images: PathBuf, digits: PathBuf },
    /// How far Laplace approximations of a linear model on a UCI set are from its exact posterior and evidence
    Laplace { data: PathBuf, name: String },
}

fn main() -> Result<()> {
    let Arguments { command, seed, .. } = Arguments::parse();
    let line = match command {
        Command::Ensemble { data, name } => ensemble(&Uci::read(&data, &name)?, seed)?,
        Command::Fashion { images, digits } => images_and_digits(&images, &digits, seed)?,
        Command::Laplace { data, name } => laplace(&Uci::read(&data, &name)?, seed)?,
    };
    println!("{line}");
    Ok(())
}

fn ensemble(data: &Uci, seed: u64) -> Result<Json> {
    let method = Ensemble::new(Network::new().dense(50).relu().dense(2)).noise(Noise::input_dependent());
    let method = method.batch(100).progress(false).seed(seed);
    let score =
        |(epochs, rate): (usize, f64), train: &dyn Fn(usize) -> bool, test: &dyn Fn(usize) -> bool| {
            let ((x, y), (test_x, test_y)) = (data.part(train), data.part(test));
            method
                .clone()
                .epochs(epochs)
                .learning_rate(rate)
                .regress(x, y)?
                .predict(test_x)?
                .mean_log_likelihood(test_y)
        };
    let of_split = |test_rows: &Vec<usize>| -> ppl::Result<(f64, usize)> {
        let is_known = |row: usize| !test_rows.contains(&row);
        let mut best = (f64::NEG_INFINITY, SCHEDULES[0]);
        for schedule in SCHEDULES {
            let of_fold = |fold| {
                score(schedule, &|row| is_known(row) && row % FOLDS != fold, &|row| {
                    is_known(row) && row % FOLDS == fold
                })
            };
            let own = (0..FOLDS).map(of_fold).sum::<ppl::Result<f64>>()?;
            best = if own > best.0 { (own, schedule) } else { best };
        }
        Ok((score(best.1, &is_known, &|row| !is_known(row))?, best.1.0))
    };
    let (scores, epochs): (Vec<f64>, Vec<usize>) =
        data.splits.par_iter().map(of_split).collect::<ppl::Result<_>>()?;
    Ok(json!({"splits": scores, "epochs": epochs}))
}

fn images_and_digits(images: &Path, digits: &Path, seed: u64) -> Result<Json> {
    let data = Fashion::read(images, digits, usize::MAX)?;
    let method = Ensemble::new(fashion::network()).epochs(5).progress(false).seed(seed);
    let classifier = method.classify(&data.train.images, &data.train.labels)?;
    let (test, scores) = (classifier.predict(&data.test.images)?, data.scorer(&classifier)?);
    let aurocs = |clothes, digits| -> Result<Json> {
        let pairs = scores(clothes)?.into_iter().zip(scores(digits)?);
        pairs
            .map(|((name, clothes), (_, digits))| Ok((name, Detection::new(clothes, digits)?.auroc())))
            .collect()
    };
    Ok(json!({
        "accuracy": test.accuracy(&data.test.labels)?,
        "ece": Reliability::new(test.probabilities(), &data.test.labels, BINS)?.ece(),
        "calibrated_ece": data.calibrated(&classifier, &test)?.ece(),
        "validation": aurocs(&data.validation.images, &data.validation_digits)?,
        "test": aurocs(&data.test.images, &data.test_digits)?,
    }))
}

/// A function's mean and variance at 0, at each unit vector and at each sum of two fix the whole posterior of its weights.
fn laplace(data: &Uci, seed: u64) -> Result<Json> {
    let (precision, sd) = (2.0, 0.6);
    let (x, y) = data.part(|_| true);
    let (rows, width) = (x.len(), x[0].len());
    let standardized =
        |data: Value| (data - data.mean_over(0)) / (data - data.mean_over(0)).square().mean_over(0).sqrt();
    let (x, y) = (ppl::eval(|| standardized(Value::from(&x)))?, ppl::eval(|| standardized(Value::from(&y)))?);
    let point = |pair: usize| {
        (0..width)
            .map(|column| f64::from(column == pair / (width + 1) || column == pair % (width + 1)))
            .collect()
    };
    let points: Vec<Vec<f64>> = (0..(width + 1).pow(2)).map(point).collect();

    let with_ones = |x: Value| concat_in(1, [x, 1.0.into()]);
    let design = ppl::eval(|| with_ones(Value::from(&x)))?;
    let exact = BayesianRegression::ridge(width + 1, precision * sd * sd, NoiseVariance::known(sd * sd))?
        .update(&design, &y)?;
    let exact = exact.predict(ppl::eval(|| with_ones(Value::from(&points)))?)?;
    let evidence = ppl::eval(|| {
        let covariance = Value::from(&design).matmul(Value::from(&design).transpose()) / precision
            + Value::identity(rows) * (sd * sd);
        MultivariateNormal::new(vec![0.0; rows], covariance).log_prob(Value::from(&y))
    })?;

    let method = LaplaceNetwork::new(Network::new().dense(1))
        .curvature(Curvature::Full)
        .noise(Noise::fixed(sd))
        .prior_precision(precision);
    let errors = |all_weights: bool| -> Result<Json> {
        let fit =
            method.clone().all_weights(all_weights).batch(rows).progress(false).seed(seed).regress(&x, &y)?;
        let prediction = fit.predict(&points)?;
        let worst = |found: Array, exact_own: &[f64], units: &[f64]| {
            found
                .to_f64()
                .iter()
                .zip(exact_own)
                .zip(units)
                .map(|((a, b), unit)| (a - b).abs() / unit)
                .fold(0.0, f64::max)
        };
        let (variances, sds) =
            (exact.variance(), exact.variance().into_iter().map(f64::sqrt).collect::<Vec<_>>());
        Ok(json!({
            "mean": worst(prediction.mean(), exact.mean(), &sds),
            "variance": worst(prediction.epistemic_variance(), &variances, &variances),
            "evidence": (fit.log_evidence().ok_or("it has no evidence")? - evidence.item()?).abs(),
        }))
    };
    Ok(json!({"all weights": errors(true)?, "last layer": errors(false)?}))
}
