//! Time series and differential equations.

use ppl::prelude::*;

use super::Posterior;

#[model]
fn autoregression(y: &[f64], order: usize) {
    let alpha = sample!(Normal::new(0.0, 10.0));
    let beta = sample!(Normal::new(0.0, 10.0).expand([order]));
    let sigma = sample!(HalfCauchy::new(2.5));
    let mut mean = alpha;
    for lag in 1..=order {
        mean += beta.at(lag - 1) * &y[order - lag..y.len() - lag];
    }
    observe!("y", Normal::new(mean, sigma), &y[order..]);
}

#[model]
fn arma(y: &[f64]) {
    let mu = sample!(Normal::new(0.0, 10.0));
    let phi = sample!(Normal::new(0.0, 2.0));
    let theta = sample!(Normal::new(0.0, 2.0));
    let sigma = sample!(HalfCauchy::new(2.5));
    let mut forecast = mu + phi * mu;
    for t in 0..y.len() {
        observe!(("y", t), Normal::new(forecast, sigma), y[t]);
        forecast = mu + phi * y[t] + theta * (y[t] - forecast);
    }
}

#[model]
fn garch(y: &[f64], first_scale: f64) {
    let mu = sample!(Flat::new());
    let alpha0 = sample!(Flat::on(Support::positive()));
    let alpha1 = sample!(Flat::on(Support::unit_interval()));
    let beta1 = sample!(Flat::on(Support::interval(0.0, 1.0 - alpha1)));
    let mut variance = Value::from(first_scale).square();
    for t in 0..y.len() {
        observe!(("y", t), Normal::new(mu, variance.sqrt()), y[t]);
        variance = alpha0 + alpha1 * (y[t] - mu).square() + beta1 * variance;
    }
}

/// `y` has a row of prey and predator counts for each of `times`, and `y_init` is the row for time 0.
#[model]
fn lotka_volterra(times: &[f64], y_init: &Array, y: &Array) {
    let theta =
        sample!(Normal::new([1.0, 0.05, 1.0, 0.05], [0.5, 0.05, 0.5, 0.05]).truncated(0.0, f64::INFINITY));
    let z_init = sample!(LogNormal::new(10_f64.ln(), 1.0).expand([2]));
    let sigma = sample!(LogNormal::new(-1.0, 1.0).expand([2]));
    let populations = Ode::new(|_, z| {
        let (prey, predators) = (z.at(0), z.at(1));
        [prey * (theta.at(0) - theta.at(1) * predators), predators * (theta.at(3) * prey - theta.at(2))]
    });
    let z = populations.tolerances(1e-5, 1e-3).max_steps(500 * times.len()).solve(z_init, 0.0, times);
    observe!("y_init", LogNormal::new(z_init.ln(), sigma), y_init);
    observe!("y", LogNormal::new(z.ln(), sigma), y);
}

pub const POSTERIORS: &[Posterior] = &[
    Posterior::new("arK-arK", |data| match (data.vector("y", "T")?, data.size("K")?) {
        (y, order) if order <= y.len() => Ok(autoregression(y, order)),
        _ => data.refuse("K", "should be at most `T`"),
    }),
    Posterior::new("arma-arma11", |data| Ok(arma(data.vector("y", "T")?))),
    Posterior::new("garch-garch11", |data| Ok(garch(data.vector("y", "T")?, data.number("sigma1")?))),
    Posterior::new("hudson_lynx_hare-lotka_volterra", |data| {
        let y = data.array("y", &[data.size("N")?, 2])?;
        Ok(lotka_volterra(data.vector("ts", "N")?, data.array("y_init", &[2])?, y))
    }),
];
