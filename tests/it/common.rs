//! Assertions that several topics share.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use ppl::{Draws, Error, ErrorKind, Model, Nuts};
use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use rand::SeedableRng;
pub use rand_xoshiro::Xoshiro256PlusPlus as Rng;

/// `ln sqrt(2 pi)`.
pub const LN_ROOT_TAU: f64 = 0.918_938_533_204_672_8;

pub fn normal_log_density(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((x - mean) / sd).powi(2) - sd.ln() - LN_ROOT_TAU
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-8 * expected.abs().max(1.0), "{found} against {expected}");
}

/// The error of `result`, which must have this kind and mention each of `words`.
#[track_caller]
pub fn assert_error<T: Debug>(result: ppl::Result<T>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = result.expect_err("an error was expected");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no `{word}` in: {error}");
    }
    error
}

/// Holds each element's mean and sd to four Monte Carlo standard errors.
#[track_caller]
pub fn assert_moments(draws: &Draws, site: &str, means: &[f64], sds: &[f64]) {
    let site_draws = draws.site(site).unwrap();
    let values = site_draws.values().unwrap();
    let shape = [draws.chain_count(), draws.len() / draws.chain_count()];
    assert_eq!(site_draws.mean().len(), means.len());
    for (i, (&mean, &sd)) in means.iter().zip(sds).enumerate() {
        let column: Vec<f64> = values.to_f64().iter().copied().skip(i).step_by(means.len()).collect();
        for (power, expected) in [(1, 0.0), (2, sd * sd)] {
            let terms =
                ppl::Array::new(shape, column.iter().map(|x| (x - mean).powi(power)).collect()).unwrap();
            let terms = Draws::from_arrays([("terms", terms)]).unwrap().site("terms").unwrap();
            let (found, error) = (terms.mean()[0], terms.mcse_mean()[0].unwrap());
            assert!(
                (found - expected).abs() <= 4.0 * error,
                "{site}[{i}], moment {power}: {found} ± {error} against {expected}"
            );
        }
    }
}

/// Numbers between -1 and 1 with no pattern that matters.
pub fn series(len: usize) -> Vec<f64> {
    (0..len).map(|t| (1.0 + (t * t) as f64 * 0.37).sin()).collect()
}

/// The log density and then its gradient, at a point that depends only on the dimension.
#[track_caller]
pub fn evaluate<T>(model: &Model<'_, T>) -> Vec<f64> {
    let mut compiled = Nuts::new().compile(model).unwrap();
    let mut outputs = vec![0.0; 1 + compiled.dim()];
    let point: Vec<f64> = series(compiled.dim()).iter().map(|x| 0.5 * x).collect();
    outputs[0] = compiled.log_density(&point, &mut outputs[1..]).unwrap();
    outputs
}

#[track_caller]
pub fn assert_same_density<T, U>(model: &Model<'_, T>, reference: &Model<'_, U>) {
    let (found, expected) = (evaluate(model), evaluate(reference));
    assert_eq!(found.len(), expected.len());
    found.into_iter().zip(expected).for_each(|(found, expected)| assert_close(found, expected));
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn data_dir() -> PathBuf {
    std::env::var_os("PPL_DATA").expect("PPL_DATA names the folder of reference data").into()
}

pub fn seeded_cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[track_caller]
pub fn assert_all_close(found: &[f64], expected: &[f64]) {
    assert_within(found, expected, 1e-9);
}

/// Relative, or absolute below 1.
#[track_caller]
pub fn assert_within(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_near = |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= tolerance * b.abs().clamp(1.0, f64::MAX);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?} against {expected:?}"
    );
}

pub fn log_sum(logs: impl Iterator<Item = f64>) -> f64 {
    let logs: Vec<f64> = logs.filter(|log| log.is_finite()).collect();
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    top + logs.iter().map(|log| (log - top).exp()).sum::<f64>().ln()
}

/// With the last varying fastest.
pub fn combinations(sizes: &[usize]) -> Vec<Vec<usize>> {
    let extend = |rows: Vec<Vec<usize>>, &size: &usize| {
        rows.iter().flat_map(|row| (0..size).map(|own| [row, &[own][..]].concat())).collect()
    };
    sizes.iter().fold(vec![vec![]], extend)
}

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}
