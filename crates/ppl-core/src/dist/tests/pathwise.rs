//! Gradients of draws in their parameters.

use super::{assert_close, numbers, value_and_gradient};
use crate::dist::{Bound, Noise};
use crate::prelude::*;
use crate::special::{log_gamma_p, log_gamma_q, log_gamma_quantile_slope, polygamma};
use crate::{ErrorKind, staging};

const DRAWS: usize = 4000;

fn draw(dist: impl Into<Dist>) -> Value {
    Bound::at_site(dist.into()).and_then(|bound| bound.draw(1.0.into(), 0)).unwrap()
}

/// Gives every draw a parameter of its own, and holds their mean slope to four standard errors.
#[track_caller]
fn assert_mean_slope(parameter: f64, statistic: impl FnOnce(Value) -> Value, expected: f64) {
    let (_, slopes) = value_and_gradient(&[parameter; DRAWS], |each| statistic(stack(each)));
    let mean = slopes.iter().sum::<f64>() / DRAWS as f64;
    let error = slopes.iter().map(|slope| (slope - mean).powi(2)).sum::<f64>().sqrt() / DRAWS as f64;
    assert!(error < 0.1 * expected.abs(), "at {parameter}: an error of {error} hides {expected}");
    assert!((mean - expected).abs() < 4.0 * error, "at {parameter}: {mean} ± {error} against {expected}");
}

/// The log of the point whose smaller tail is `tail`, by bisection.
fn log_quantile(shape: f64, tail: f64, upper: bool) -> f64 {
    let (mut low, mut high) = (-700.0, 20.0);
    for _ in 0..100 {
        let middle: f64 = 0.5 * (low + high);
        let too_high = match upper {
            true => log_gamma_q(shape, middle.exp()) < tail.ln(),
            false => log_gamma_p(shape, middle.exp()) > tail.ln(),
        };
        *(if too_high { &mut high } else { &mut low }) = middle;
    }
    low
}

#[test]
fn the_slope_is_that_of_the_quantile_function() {
    let mut checked = 0;
    for shape in [1e-3, 0.02, 0.3, 0.999, 1.0, 2.5, 9.9, 10.0, 77.0, 3e3, 1e5] {
        for (tail, upper) in [1e-12, 1e-4, 0.02, 0.3, 0.49].into_iter().flat_map(|p| [(p, false), (p, true)])
        {
            let [below, at, above] = [-1e-5, 0.0, 1e-5].map(|h| log_quantile(shape * (1.0 + h), tail, upper));
            if below > -699.0 {
                let ratio = log_gamma_quantile_slope(shape, at) * 2e-5 * shape / (above - below);
                assert_close(&[ratio], &[1.0], 1e-6, &format!("shape {shape}, tail {tail}, upper {upper}"));
                checked += 1;
            }
        }
    }
    assert!(checked > 100);
}

#[test]
fn logs_of_gamma_draws_have_the_slope_of_their_mean_even_where_they_underflow() {
    for shape in [1e-3, 0.1, 1.0, 6.0, 1e5] {
        let logs = |shapes| Noise::new(1.0.into(), 0, &[DRAWS]).log_gamma(shapes);
        assert_mean_slope(shape, logs, polygamma(1, shape));
    }
    assert!(numbers(|| Noise::new(1.0.into(), 0, &[20]).log_gamma(1e-3.into()).smallest())[0] < -750.0);
}

#[test]
fn draws_have_the_slopes_of_their_moments() {
    assert_mean_slope(0.4, |a| draw(Gamma::new(a, 2.0)), 0.5);
    assert_mean_slope(3.0, |a| draw(Gamma::new(a, 1.0)).square(), 7.0);
    assert_mean_slope(6.0, |a| draw(InverseGamma::new(a, 2.0)), -2.0 / 25.0);
    assert_mean_slope(0.5, |a| draw(Beta::new(a, 2.0)), 2.0 / 6.25);
    assert_mean_slope(3.0, |b| draw(Beta::new(2.0, b)), -2.0 / 25.0);
    let shares = |a: Value| draw(Dirichlet::new(a.column() * [1.0, 0.0, 0.0] + [0.0, 0.5, 2.0]));
    assert_mean_slope(1.5, |a| shares(a).at_in(-1, 0), 2.5 / 16.0);
    assert_mean_slope(1.5, |a| shares(a).at_in(-1, 2), -2.0 / 16.0);
}

#[test]
fn a_shared_shape_gathers_the_slopes_of_its_draws() {
    let shared = value_and_gradient(&[2.0], |a| draw(Gamma::new(a[0], 1.0).expand([5])));
    let apart = value_and_gradient(&[2.0; 5], |a| draw(Gamma::new(a, 1.0)));
    assert_close(&shared.1, &[apart.1.iter().sum()], 1e-12, "slope");
}

#[test]
fn counts_have_no_gradient_unless_detached() {
    let differentiate = |finish: fn(Value) -> Value| {
        staging::run_at(&[3.0], || {
            let rate = staging::input(&[]);
            staging::with_gradient(rate * finish(draw(Poisson::new(rate))), &[rate]).map(drop)
        })
    };
    assert_eq!(differentiate(|count| count).unwrap_err().kind(), ErrorKind::Unsupported);
    differentiate(Value::detach).unwrap();
}
