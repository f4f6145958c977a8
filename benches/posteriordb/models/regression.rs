//! Linear and logistic regressions.

use ppl::prelude::*;

use super::Posterior;

/// Normal errors around an intercept plus a slope for each predictor, with flat priors on those.
fn linear(y: impl Into<Value>, predictors: &[Value], sigma_prior: impl Into<Dist>) {
    let beta = sample!("beta", Flat::new().expand([1 + predictors.len()]));
    let sigma = sample!("sigma", sigma_prior);
    let mut mean = beta.at(0);
    for (k, x) in predictors.iter().enumerate() {
        mean += beta.at(k + 1) * x;
    }
    observe!("y", Normal::new(mean, sigma), y.into());
}

fn flat_scale() -> Flat {
    Flat::on(Support::positive())
}

#[model]
fn earnings(earn: &[f64], height: &[f64]) {
    linear(earn, &[height.into()], flat_scale());
}

#[model]
fn log_earnings(earn: &[f64], height: &[f64], male: &[f64]) {
    let [earn, height, male] = [earn, height, male].map(Value::from);
    linear(earn.ln(), &[height, male, height * male], flat_scale());
}

#[model]
fn kid_score(score: &[f64], iq: &[f64]) {
    linear(score, &[iq.into()], HalfCauchy::new(2.5));
}

#[model]
fn kid_score_interaction(score: &[f64], school: &[f64], iq: &[f64]) {
    let [school, iq] = [school, iq].map(Value::from);
    linear(score, &[school, iq, school * iq], HalfCauchy::new(2.5));
}

#[model]
fn kid_score_centred(score: &[f64], school: &[f64], iq: &[f64]) {
    let [school, iq] = [school, iq].map(Value::from).map(|x| x - x.mean());
    linear(score, &[school, iq, school * iq], flat_scale());
}

#[model]
fn mesquite(weight: &[f64], measurements: [&[f64]; 5], group: &[f64]) {
    let mut predictors = measurements.map(|x| Value::from(x).ln()).to_vec();
    predictors.push(group.into());
    linear(Value::from(weight).ln(), &predictors, flat_scale());
}

#[model]
fn mesquite_volume(weight: &[f64], extents: [&[f64]; 3]) {
    let volume: Value = extents.into_iter().map(Value::from).product();
    linear(Value::from(weight).ln(), &[volume.ln()], flat_scale());
}

#[model]
fn party_identification(party: &[f64], traits: [&[f64]; 6]) {
    let [ideology, race, age, education, gender, income] = traits.map(Value::from);
    let predictors = [ideology, race, age.equals(2), age.equals(3), age.equals(4), education, gender, income];
    linear(party, &predictors, flat_scale());
}

#[model]
fn temperature_trend(x: &[f64], y: &[f64], alpha_prior: Normal, beta_prior: Normal) {
    let alpha = sample!(alpha_prior);
    let beta = sample!(beta_prior);
    let sigma = sample!(flat_scale());
    observe!("y", Normal::new(alpha + beta * x, sigma), y);
}

#[model]
fn through_origin(x: &Array, y: &[f64]) {
    let beta = sample!(Normal::new(0.0, 10.0).expand([x.shape()[1]]));
    let sigma = sample!(HalfNormal::new(10.0));
    observe!("y", Normal::new(Value::from(x).matmul(beta), sigma), y);
}

#[model]
fn diamonds(x: &Array, y: &[f64], prior_only: bool) {
    let predictors = Value::from(x).slice_in(1, 1..);
    let centred = predictors - predictors.mean_over(0);
    let b = sample!(Normal::new(0.0, 1.0).expand([centred.shape()[1]]));
    let intercept = sample!("Intercept", StudentT::new(3.0, 8.0, 10.0));
    let sigma = sample!(StudentT::new(3.0, 0.0, 10.0).truncated(0.0, f64::INFINITY));
    if !prior_only {
        observe!("Y", Normal::new(intercept + centred.matmul(b), sigma), y);
    }
}

#[model]
fn wells(switched: &[f64], predictors: [&[f64]; 3]) {
    let [distance, arsenic, education] = predictors.map(Value::from);
    let alpha = sample!(Flat::new());
    let beta = sample!(Flat::new().expand([3]));
    let logit =
        alpha + beta.at(0) * (distance / 100.0) + beta.at(1) * arsenic + beta.at(2) * (education / 4.0);
    observe!("switched", Bernoulli::from_logit(logit), switched);
}

pub const POSTERIORS: &[Posterior] = &[
    Posterior::new("earnings-earn_height", |data| {
        let [earn, height] = data.vectors(["earn", "height"], "N")?;
        Ok(earnings(earn, height))
    }),
    Posterior::new("earnings-logearn_interaction", |data| {
        let [earn, height, male] = data.vectors(["earn", "height", "male"], "N")?;
        Ok(log_earnings(earn, height, male))
    }),
    Posterior::new("kidiq-kidscore_momiq", |data| {
        let [score, iq] = data.vectors(["kid_score", "mom_iq"], "N")?;
        Ok(kid_score(score, iq))
    }),
    Posterior::new("kidiq-kidscore_interaction", |data| {
        let [score, school, iq] = data.vectors(["kid_score", "mom_hs", "mom_iq"], "N")?;
        Ok(kid_score_interaction(score, school, iq))
    }),
    Posterior::new("kidiq_with_mom_work-kidscore_interaction_c", |data| {
        let [score, school, iq] = data.vectors(["kid_score", "mom_hs", "mom_iq"], "N")?;
        Ok(kid_score_centred(score, school, iq))
    }),
    Posterior::new("mesquite-logmesquite", |data| {
        let measurements =
            data.vectors(["diam1", "diam2", "canopy_height", "total_height", "density"], "N")?;
        Ok(mesquite(data.vector("weight", "N")?, measurements, data.vector("group", "N")?))
    }),
    Posterior::new("mesquite-logmesquite_logvolume", |data| {
        let extents = data.vectors(["diam1", "diam2", "canopy_height"], "N")?;
        Ok(mesquite_volume(data.vector("weight", "N")?, extents))
    }),
    Posterior::new("nes2000-nes", |data| {
        let traits =
            data.vectors(["real_ideo", "race_adj", "age_discrete", "educ1", "gender", "income"], "N")?;
        Ok(party_identification(data.vector("partyid7", "N")?, traits))
    }),
    Posterior::new("kilpisjarvi_mod-kilpisjarvi", |data| {
        let alpha_prior = Normal::new(data.number("pmualpha")?, data.number("psalpha")?);
        let beta_prior = Normal::new(data.number("pmubeta")?, data.number("psbeta")?);
        Ok(temperature_trend(data.vector("x", "N")?, data.vector("y", "N")?, alpha_prior, beta_prior))
    }),
    Posterior::new("sblrc-blr", |data| {
        Ok(through_origin(data.matrix("X", ["N", "D"])?, data.vector("y", "N")?))
    }),
    Posterior::new("diamonds-diamonds", |data| {
        Ok(diamonds(data.matrix("X", ["N", "K"])?, data.vector("Y", "N")?, data.number("prior_only")? != 0.0))
    }),
    Posterior::new("wells_data-wells_dae_model", |data| {
        Ok(wells(data.vector("switched", "N")?, data.vectors(["dist", "arsenic", "educ"], "N")?))
    }),
];
