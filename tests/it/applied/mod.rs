//! Topics, Gaussian processes, conjugate families and decisions.

mod ab_tests;
mod bandits;
mod conjugate;
mod corpora;
mod gp_approximations;
mod gp_exact;
mod gp_models;
mod optimization;
mod topics;

use rand::RngExt;

use crate::common::Rng;

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(rand_distr::StandardNormal)
}

/// Holds the mean of independent `samples` to four standard errors.
#[track_caller]
fn assert_mean(samples: impl IntoIterator<Item = f64>, expected: f64) {
    let samples: Vec<f64> = samples.into_iter().collect();
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    let error =
        (samples.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt();
    assert!((mean - expected).abs() <= 4.0 * error + 1e-12, "{mean} ± {error} against {expected}");
}
