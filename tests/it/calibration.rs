//! Simulation-based calibration of the default sampler (Talts and others, 2018). If parameters come from the prior
//! and data from them, then their ranks among the draws of a right sampler are uniform.

use ppl::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};

const REPLICATES: u64 = 400;
/// Every tenth draw is nearly independent of the last. There are 39 of those, and so 40 ranks.
const THINNING: usize = 10;
const DRAWS: usize = 39 * THINNING;
const BINS: usize = 10;

type Family = fn(Option<&Array>) -> Model<'_>;

/// The least p-value of the test for uniform ranks, over the elements of `sites`, times their number.
/// The data comes from `truth`, and `fitted` is sampled.
fn least_p_value(truth: Family, fitted: Family, sites: &[&str]) -> f64 {
    let mut counts: Vec<[f64; BINS]> = Vec::new();
    for seed in 0..REPLICATES {
        let simulated = truth(None).seed(seed).trace().unwrap();
        let nuts = Nuts::new().chains(1).draws(DRAWS).seed(REPLICATES + seed);
        let fit = nuts.run(&fitted(Some(simulated.site("y").unwrap().value()))).unwrap();
        let mut ranks = Vec::new();
        for &site in sites {
            let (true_values, draws) =
                (simulated.site(site).unwrap().value().to_f64(), fit.site(site).unwrap().values().unwrap());
            for (element, true_value) in true_values.iter().enumerate() {
                let draws = draws.to_f64();
                let thinned = draws.iter().skip(element).step_by(THINNING * true_values.len());
                ranks.push(thinned.filter(|&draw| draw < true_value).count());
            }
        }
        counts.resize(ranks.len(), [0.0; BINS]);
        counts
            .iter_mut()
            .zip(ranks)
            .for_each(|(counts, rank)| counts[rank * BINS / (DRAWS / THINNING + 1)] += 1.0);
    }
    let expected = REPLICATES as f64 / BINS as f64;
    let p_value = |counts: &[f64; BINS]| {
        ChiSquared::new(BINS as f64 - 1.0)
            .unwrap()
            .sf(counts.iter().map(|count| (count - expected).powi(2) / expected).sum())
    };
    counts.iter().map(p_value).fold(1.0, f64::min) * counts.len() as f64
}

/// Its two predictors are strongly correlated.
fn line(y: Option<&Array>, noise: f64) {
    let x: Vec<[f64; 3]> =
        (0..40).map(f64::from).map(|row| [1.0, row.sin(), row.sin() + 0.2 * (row * row).cos()]).collect();
    let slopes = sample!("slopes", Normal::new(0.0, 2.0).expand([3]));
    let sd = sample!("sd", LogNormal::new(0.0, 0.5));
    observe!("y", Normal::new(Value::from(x).matmul(slopes), noise * sd), y);
}

#[model]
fn regression(y: Option<&Array>) {
    line(y, 1.0);
}

#[test]
fn a_regression_is_calibrated() {
    let p = least_p_value(regression, regression, &["slopes", "sd"]);
    assert!(p > 0.001, "{p}");
}

#[test]
fn a_wrong_likelihood_is_not() {
    #[model]
    fn too_sure(y: Option<&Array>) {
        line(y, 0.9);
    }
    let p = least_p_value(regression, too_sure, &["sd"]);
    assert!(p < 0.001, "{p}");
}

#[test]
fn a_hierarchical_model_is_calibrated() {
    #[model]
    fn clinics(y: Option<&Array>) {
        let mean = sample!(Normal::new(0.0, 1.0));
        let spread = sample!(HalfNormal::new(1.0));
        let effects = deterministic!(mean + spread * sample!("raw", Normal::new(0.0, 1.0).expand([6])));
        observe!("y", Bernoulli::from_logit(effects.take((0..90).map(|row| row % 6).collect::<Vec<_>>())), y);
    }
    let p = least_p_value(clinics, clinics, &["mean", "spread", "effects"]);
    assert!(p > 0.001, "{p}");
}

#[test]
fn a_constrained_model_is_calibrated() {
    #[model]
    fn constrained(y: Option<&Array>) {
        let shares = sample!(Dirichlet::new([2.0, 1.0, 3.0]));
        let levels = sample!(Normal::new(0.0, 1.0).expand([3]).ordered());
        let most = sample!(Gamma::new(4.0, 2.0));
        let sd = sample!(Uniform::new(0.3 * most, most));
        observe!("y", Normal::new(concat([levels, 5.0 * shares]), sd).expand([3, 6]), y);
    }
    let p = least_p_value(constrained, constrained, &["shares", "levels", "most", "sd"]);
    assert!(p > 0.001, "{p}");
}
