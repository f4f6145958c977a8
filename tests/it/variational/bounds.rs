//! The objectives, and the estimates of their gradients.

use ppl::prelude::*;

use super::{EVIDENCE, assert_near, conjugate, first_step, normal_guide, numbers, seeded};
use crate::common::normal_log_density;

fn many() -> Elbo {
    Elbo::new().particles(40_000)
}

#[test]
fn the_bounds_rise_from_the_elbo_to_the_evidence() {
    let bound = |objective| first_step(seeded(normal_guide()).objective(objective), &conjugate(), "center").0;
    // The guide is Normal(0, 1). Its Rényi divergence from the posterior has a closed form.
    let renyi = |alpha: f64| {
        let mixed = alpha * 0.25 + 1.0 - alpha;
        EVIDENCE - 0.5_f64.ln() - (0.25 / mixed).ln() / (2.0 * (alpha - 1.0)) - alpha * 2.25 / (2.0 * mixed)
    };
    assert_near(&[bound(many())], &[EVIDENCE - (0.5_f64.ln() + 3.25 / 0.5 - 0.5)], 0.13);
    assert_near(&[bound(Elbo::renyi(0.5, 40_000))], &[renyi(0.5)], 0.06);
    assert_near(&[bound(Elbo::importance_weighted(40_000))], &[EVIDENCE], 0.04);
}

#[test]
fn analytic_divergences_are_exact_and_follow_scales_and_masks() {
    let part = |mean: fn() -> Value| {
        Model::new(move || plate!("row", 3, { sample!("z", Normal::new(mean(), 1.0)) }))
    };
    let (prior, guide) = (part(|| 0.0.into()), part(|| param!("mean", [1.0, 2.0, 3.0])));
    let weighted = |model: &Model<'static, Value>| model.mask_site("z", [true, false, true]).scale(4.0);
    let (bound, gradient) = first_step(seeded(weighted(&guide)), &weighted(&prior), "mean");
    assert_near(&[&[bound], &gradient[..]].concat(), &[-20.0, -4.0, 0.0, -12.0], 1e-12);
    // With the scale on the model alone, the entropy counts once and the prior four times.
    let (bound, _) = first_step(seeded(&guide).objective(many()), &prior.scale(4.0), "mean");
    assert_near(&[bound], &[-28.0 + 9.0 * normal_log_density(1.0, 0.0, 1.0)], 0.35);
}

#[test]
fn a_divergence_is_sampled_where_its_formula_would_be_biased() {
    // The guide is the exact joint distribution, factorised the other way round.
    let model = Model::new(|| sample!("b", LogNormal::new(sample!("a", Normal::new(0.0, 1.0)), 1.0)));
    let guide = Model::new(|| {
        let b = sample!("b", LogNormal::new(param!("mean", 0.0), 2.0_f64.sqrt()));
        sample!("a", Normal::new(b.ln() / 2.0, 0.5_f64.sqrt()));
    });
    assert_near(&[first_step(seeded(guide).objective(many()), &model, "mean").0], &[0.0], 0.02);
}

/// The posterior log odds of `on` are `ln(3 / 7) + 2`.
fn switch(branching: bool) -> Model<'static> {
    Model::new(move || {
        let on = sample!("on", Bernoulli::new(0.3));
        let mean = if branching { Value::from(if on.is_true() { 2.0 } else { 0.0 }) } else { 2.0 * on };
        observe!("y", Normal::new(mean, 1.0), 2.0);
        // Without a baseline this would drown the gradient.
        factor!("offset", 1000.0 + 0.0 * on);
    })
}

#[test]
fn a_discrete_guide_finds_the_posterior_through_branches_too() {
    let guide = Model::new(|| sample!("on", Bernoulli::new(param!("logit", 0.0).sigmoid())));
    let sampled = Elbo::new().analytic_kl(false);
    for (branching, objective) in
        [(false, Elbo::new()), (false, sampled), (true, sampled), (true, sampled.particles(3))]
    {
        let fit = seeded(&guide).objective(objective).run(&switch(branching)).unwrap();
        assert_near(&numbers(&fit, "logit"), &[(3.0_f64 / 7.0).ln() + 2.0], 0.06);
    }
}

#[test]
fn the_score_function_counts_terms_that_mix_rows() {
    let guide =
        Model::new(|| plate!("row", 3, { sample!("z", Bernoulli::new(param!("logit", 0.0).sigmoid())) }));
    type Mixing = (fn(Value) -> Value, [f64; 3]);
    // Each is linear, so a row's gradient is a quarter of its total weight.
    let mixings: [Mixing; 7] = [
        (|z| z * [1.0, 2.0, 3.0], [1.0, 2.0, 3.0]),
        (|z| z.unnamed().take([1, 2, 0]) * [1.0, 2.0, 3.0], [3.0, 1.0, 2.0]),
        (|z| z.cumsum(), [3.0, 2.0, 1.0]),
        (|z| z.mean() * 2.0, [2.0; 3]),
        (|z| (z.unnamed().column() * [1.0, 2.0]).reshape([2, 3]).sum_over(0), [3.0; 3]),
        (|z| z.unnamed().matmul([[0.0, 1.0, 0.0], [0.0, 0.0, 2.0], [3.0, 0.0, 0.0]]), [1.0, 2.0, 3.0]),
        (|z| (z.unnamed().column() * [1.0, 2.0, 0.0]).transpose().sum_over(1), [3.0; 3]),
    ];
    for (mix, weights) in mixings {
        let model =
            Model::new(move || plate!("row", 3, { factor!("gain", mix(sample!("z", Bernoulli::new(0.5)))) }));
        let (_, gradient) = first_step(seeded(&guide).objective(many()), &model, "logit");
        assert_near(&gradient, &weights.map(|weight| weight / 4.0), 0.025);
    }
}

#[test]
fn the_weights_of_a_mixture_guide_have_a_gradient() {
    let mixture =
        |weight: Value| Mixture::new(stack([weight, 1.0 - weight]), Normal::new([-10.0, 10.0], 1.0));
    let model = Model::new(move || sample!("x", mixture(0.8.into())));
    let guide = Model::new(move || sample!("x", mixture(param!("weight", 0.5, Support::unit_interval()))));
    assert_near(&numbers(&seeded(guide).run(&model).unwrap(), "weight"), &[0.8], 0.01);
}

#[test]
fn an_importance_bound_over_discrete_rows_has_the_gradient_of_its_exact_value() {
    let likelihoods = [0.2, 0.7];
    let model = Model::new(|| {
        plate!("row", 4000, batch = 2000, |_| {
            let z = sample!("z", Categorical::new([0.5, 0.5]));
            observe!("y", Categorical::new(Value::from([[0.8, 0.2], [0.3, 0.7]]).take(z)), [1; 2000]);
        });
    });
    let guide = Model::new(|| {
        let logit = param!("logit", 0.0);
        plate!("row", 4000, batch = 2000, |_| sample!(
            "z",
            Categorical::new(stack([0.0.into(), logit]).softmax())
        ));
    });
    let exact = |logit: f64| {
        let q = [1.0 / (1.0 + logit.exp()), 1.0 / (1.0 + (-logit).exp())];
        let weight = |z: usize| 0.5 * likelihoods[z] / q[z];
        [(0, 0), (0, 1), (1, 0), (1, 1)]
            .map(|(a, b)| q[a] * q[b] * (0.5 * (weight(a) + weight(b))).ln())
            .iter()
            .sum::<f64>()
    };
    let svi = seeded(guide).objective(Elbo::importance_weighted(2)).optimizer(Optimizer::sgd(1e-9));
    let fit = svi.steps(101).run(&model).unwrap();
    // The first step has no baseline yet, and leaves the score out.
    let slope = numbers(&fit, "logit")[0] / 1e-9 / 100.0 / 4000.0;
    assert_near(&[fit.elbo() / 4000.0, slope], &[exact(0.0), (exact(1e-5) - exact(-1e-5)) / 2e-5], 0.01);
}

#[test]
fn the_particles_of_a_weighted_bound_share_blocked_noise() {
    let model = Model::new(|| {
        let shift = sample!("shift", Normal::new(0.0, 2.0));
        plate!("row", 10, {
            observe!("x", Normal::new(sample!("z", Normal::new(0.0, 1.0)) + shift, 3.0), [0.0; 10])
        });
    });
    let guide = Model::new(|| {
        let center = param!("center", 0.0);
        plate!("row", 10, { sample!("z", Normal::new(center, 1.0)) });
    });
    let svi = seeded(guide).objective(Elbo::importance_weighted(100)).optimizer(Optimizer::sgd(1e-9));
    // Given the shift, each row is Normal(shift, sqrt 10). A step's bound has an sd of 2.8.
    let expected = 10.0 * normal_log_density(2.0, 0.0, 10.0_f64.sqrt());
    let losses = svi.steps(4000).run(&model.block(["shift"])).unwrap().losses().iter().sum::<f64>();
    assert_near(&[-losses / 4000.0], &[expected], 0.18);
}
