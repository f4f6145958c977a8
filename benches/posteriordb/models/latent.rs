//! Mixtures, hidden Markov models and a Gaussian process.

use ppl::prelude::*;

use super::Posterior;
use crate::Result;
use crate::data::Data;

#[model]
fn mixture(y: &[f64]) {
    let mu = sample!(Normal::new(0.0, 2.0).expand([2]).ordered());
    let sigma = sample!(HalfNormal::new(2.0).expand([2]));
    let theta = sample!(Beta::new(5.0, 5.0));
    observe!("y", Mixture::new([theta, 1.0 - theta], Normal::new(mu, sigma)), y);
}

/// A positive, increasing pair near `means`.
fn ordered_pair(means: [f64; 2]) -> Dist {
    Normal::new(means, 1.0).truncated(0.0, f64::INFINITY).ordered()
}

#[model]
fn two_levels(y: &[f64]) {
    let theta1 = sample!(Dirichlet::new([1.0, 1.0]));
    let theta2 = sample!(Dirichlet::new([1.0, 1.0]));
    let mu = sample!(ordered_pair([3.0, 10.0]));
    observe!("y", HiddenMarkov::new([0.5, 0.5], [theta1, theta2], Normal::new(mu, 1.0), y.len()), y);
}

#[model]
fn basketball_drive(inverse_speed: &[f64], distance: &[f64], concentrations: &Array) {
    let theta1 = sample!(Dirichlet::new(Value::from(concentrations).at(0)));
    let theta2 = sample!(Dirichlet::new(Value::from(concentrations).at(1)));
    let phi = sample!(ordered_pair([0.0, 3.0]));
    let lambda = sample!(ordered_pair([0.0, 3.0]));
    let log_emissions = Exponential::new(phi).log_prob(Value::from(inverse_speed).column())
        + Exponential::new(lambda).log_prob(Value::from(distance).column());
    factor!("tracks", hmm_log_likelihood([0.5, 0.5], [theta1, theta2], log_emissions));
}

#[model]
fn poisson_process(x: &[f64], counts: &[f64]) {
    let rho = sample!(Gamma::new(25.0, 4.0));
    let alpha = sample!(HalfNormal::new(2.0));
    let f_tilde = sample!(Normal::new(0.0, 1.0).expand([x.len()]));
    let distances = Value::from(x).column() - x;
    let covariance = alpha.square() * (-distances.square() / (2.0 * rho.square())).exp();
    let f = deterministic!((covariance + 1e-10 * Value::identity(x.len())).cholesky().matmul(f_tilde));
    observe!("k", Poisson::from_log_rate(f), counts);
}

fn check_two_states(data: &Data) -> Result<()> {
    match data.size("K")? {
        2 => Ok(()),
        other => data.refuse("K", format!("is {other}, but the model has 2 states")),
    }
}

pub const POSTERIORS: &[Posterior] = &[
    Posterior::new("low_dim_gauss_mix-low_dim_gauss_mix", |data| Ok(mixture(data.vector("y", "N")?))),
    Posterior::new("hmm_example-hmm_example", |data| {
        check_two_states(data)?;
        Ok(two_levels(data.vector("y", "N")?))
    }),
    Posterior::new("bball_drive_event_0-hmm_drive_0", |data| {
        check_two_states(data)?;
        Ok(basketball_drive(
            data.vector("u", "N")?,
            data.vector("v", "N")?,
            data.matrix("alpha", ["K", "K"])?,
        ))
    }),
    Posterior::new("gp_pois_regr-gp_pois_regr", |data| {
        Ok(poisson_process(data.vector("x", "N")?, data.vector("k", "N")?))
    })
    .deriving(&["f"]),
];
