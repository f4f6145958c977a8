//! Models whose groups share a prior.

use ppl::prelude::*;

use super::Posterior;
use crate::data::Groups;

#[model]
fn eight_schools(y: &[f64], sigma: &[f64]) {
    let mu = sample!(Normal::new(0.0, 5.0));
    let tau = sample!(HalfCauchy::new(5.0));
    plate!("school", y.len(), {
        let theta_trans = sample!(Normal::new(0.0, 1.0));
        let theta = deterministic!(mu + tau * theta_trans);
        observe!("y", Normal::new(theta, sigma), y);
    });
}

#[model]
fn radon(log_radon: &[f64], log_uranium: &[f64], floor: &[f64], county: Groups) {
    let beta = sample!(Normal::new(0.0, 10.0).expand([2]));
    let mu_alpha = sample!(Normal::new(0.0, 10.0));
    let sigma_alpha = sample!(HalfNormal::new(1.0));
    let sigma_y = sample!(HalfNormal::new(1.0));
    let alpha = plate!("county", county.count, {
        let alpha_raw = sample!(Normal::new(0.0, 1.0));
        deterministic!("alpha", mu_alpha + sigma_alpha * alpha_raw)
    });
    plate!("home", log_radon.len(), {
        let mean = alpha.take(&county.of_row) + beta.at(0) * log_uranium + beta.at(1) * floor;
        observe!("log_radon", Normal::new(mean, sigma_y), log_radon);
    });
}

/// An effect for each group, with a scale of its own. Gives the effect on each row.
fn varying_intercept(name: &str, groups: &Groups) -> Value {
    let scale = sample!(format!("sigma_{name}"), Uniform::new(0.0, 100.0));
    sample!(name, Normal::new(0.0, scale).expand([groups.count])).take(&groups.of_row)
}

#[model]
fn election(y: &[f64], predictors: [&[f64]; 3], groupings: [Groups; 5]) {
    let [black, female, previous_vote] = predictors.map(Value::from);
    let beta = sample!(Normal::new(0.0, 100.0).expand([5]));
    let mut logit = beta.at(0)
        + beta.at(1) * black
        + beta.at(2) * female
        + beta.at(3) * previous_vote
        + beta.at(4) * (female * black);
    for (name, groups) in ["a", "b", "c", "d", "e"].into_iter().zip(&groupings) {
        logit += varying_intercept(name, groups);
    }
    observe!("y", Bernoulli::from_logit(logit), y);
}

/// `y` has a row for each item and a column for each person.
#[model]
fn item_response(y: &Array) {
    let (items, people) = (y.shape()[0], y.shape()[1]);
    let sigma_theta = sample!(HalfCauchy::new(2.0));
    let sigma_a = sample!(HalfCauchy::new(2.0));
    let sigma_b = sample!(HalfCauchy::new(2.0));
    let mu_b = sample!(Normal::new(0.0, 5.0));
    let theta = plate!("person", people, { sample!("theta", Normal::new(0.0, sigma_theta)) });
    plate!("item", items, {
        let a = sample!(LogNormal::new(0.0, sigma_a));
        let b = sample!(Normal::new(mu_b, sigma_b));
        plate!("person", people, {
            observe!("y", Bernoulli::from_logit(a * (theta - b)), y);
        });
    });
}

pub const POSTERIORS: &[Posterior] = &[
    Posterior::new("eight_schools-eight_schools_noncentered", |data| {
        Ok(eight_schools(data.vector("y", "J")?, data.vector("sigma", "J")?))
    })
    .deriving(&["theta"]),
    Posterior::new("radon_all-radon_hierarchical_intercept_noncentered", |data| {
        let [log_radon, log_uranium, floor] =
            data.vectors(["log_radon", "log_uppm", "floor_measure"], "N")?;
        Ok(radon(log_radon, log_uranium, floor, data.groups("county_idx", "N", "J")?))
    })
    .deriving(&["alpha"]),
    Posterior::new("election88-election88_full", |data| {
        let by = |key| data.groups(key, "N", &format!("n_{key}"));
        let groupings = [by("age")?, by("edu")?, by("age_edu")?, by("state")?, by("region_full")?];
        Ok(election(
            data.vector("y", "N")?,
            data.vectors(["black", "female", "v_prev_full"], "N")?,
            groupings,
        ))
    }),
    Posterior::new("irt_2pl-irt_2pl", |data| Ok(item_response(data.matrix("y", ["I", "J"])?))),
];
