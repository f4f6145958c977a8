//! Assertions that several topics share.

use std::fmt::Debug;

use ppl::{Draws, Error, ErrorKind};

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
    let shape = [draws.n_chains(), draws.len() / draws.n_chains()];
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
