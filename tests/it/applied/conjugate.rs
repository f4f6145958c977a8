//! The closed forms are held to the library's densities by Bayes's rule, and the samplers to the closed forms.

use ppl::ErrorKind;
use ppl::models::conjugate::*;
use ppl::prelude::*;
use proptest::prelude::*;

use super::assert_mean;
use crate::common::*;

fn number(compute: impl FnOnce() -> Value) -> f64 {
    ppl::eval(compute).unwrap().item().unwrap()
}

/// NUTS must give the `posterior` of a site, and bridge sampling the evidence.
#[track_caller]
fn assert_sampled<D: Into<Dist>>(
    model: &Model<'_>,
    site: &str,
    posterior: impl Fn() -> D,
    log_evidence: f64,
) -> Draws {
    let fit = Nuts::new().seed(1).run(model).unwrap();
    let [means, sds] =
        [ppl::eval(|| posterior().into().mean()), ppl::eval(|| posterior().into().variance().sqrt())]
            .map(Result::unwrap);
    assert_moments(&fit, site, &means.to_f64(), &sds.to_f64());
    let evidence = BridgeSampling::new().seed(1).run(&fit, model).unwrap();
    assert!(
        (evidence.log - log_evidence).abs() < 4.0 * evidence.se.unwrap(),
        "{evidence} against {log_evidence}"
    );
    fit
}

#[test]
fn the_families_of_counts_are_known_answers_for_the_samplers() {
    let rate = ConjugateBeta::new(0.5, 2.0).unwrap().update([3, 0, 7], [10, 4, 7]).unwrap();
    let model = Model::new(|| {
        _ = observe!("y", Binomial::new([10, 4, 7], sample!("p", Beta::new(0.5, 2.0))), [3, 0, 7])
    });
    assert_sampled(&model, "p", || rate.posterior(), rate.log_evidence());
    assert_moments(
        &Slice::new().seed(1).run(&model).unwrap(),
        "p",
        &[0.446808511],
        &[rate.posterior().variance().item().sqrt()],
    );

    let rate = ConjugateGamma::new(2.0, 0.5).unwrap().update([3, 0, 9], [1.0, 0.2, 2.5]).unwrap();
    let model = Model::new(|| {
        _ = observe!("y", Poisson::new(sample!("r", Gamma::new(2.0, 0.5)) * [1.0, 0.2, 2.5]), [3, 0, 9])
    });
    assert_sampled(&model, "r", || rate.posterior(), rate.log_evidence());

    let (prior, counts) = ([1.0, 0.7, 2.0], [[3, 0, 2], [1, 1, 3]]);
    let shares = ConjugateDirichlet::new(prior).unwrap().update(counts).unwrap();
    let model =
        Model::new(|| _ = observe!("y", Multinomial::new(5, sample!("p", Dirichlet::new(prior))), counts));
    assert_sampled(&model, "p", || shares.posterior(), shares.log_evidence());
}

#[test]
fn the_normal_families_are_known_answers_for_the_samplers() {
    let y = series(12);
    let level = ConjugateNormal::new(1.0, 2.0, 0.7).unwrap().update(&y).unwrap();
    let model = Model::new(|| _ = observe!("y", Normal::new(sample!("m", Normal::new(1.0, 2.0)), 0.7), &y));
    assert_sampled(&model, "m", || level.posterior(), level.log_evidence());

    let both = NormalInverseGamma::new(1.0, 0.5, 4.0, 3.0).unwrap().update(&y).unwrap();
    let model = Model::new(|| {
        let v = sample!("v", InverseGamma::new(4.0, 3.0));
        observe!("y", Normal::new(sample!("m", Normal::new(1.0, (v / 0.5).sqrt())), v.sqrt()), &y);
    });
    let (fit, variance) =
        (assert_sampled(&model, "m", || both.posterior(), both.log_evidence()), both.variance_posterior());
    assert_moments(&fit, "v", &[variance.mean().item()], &[variance.variance().item().sqrt()]);

    let (rows, scale) = (Array::new([6, 2], y.clone()).unwrap(), [[2.0, 0.5], [0.5, 1.0]]);
    let vectors = NormalInverseWishart::new([1.0, 0.0], 0.5, 12.0, scale).unwrap().update(&rows).unwrap();
    let model = Model::new(|| {
        let v = sample!("v", InverseWishart::new(12.0, scale));
        observe!(
            "y",
            MultivariateNormal::new(sample!("m", MultivariateNormal::new([1.0, 0.0], v / 0.5)), v),
            &rows
        );
    });
    let fit = assert_sampled(&model, "m", || vectors.posterior(), vectors.log_evidence());
    let covariance = || vectors.covariance_posterior();
    assert_moments(
        &fit,
        "v",
        &ppl::eval(|| covariance().mean()).unwrap().to_f64(),
        &ppl::eval(|| covariance().variance().sqrt()).unwrap().to_f64(),
    );
}

#[test]
fn the_regression_is_a_known_answer_for_the_samplers() {
    let (x, y, precision) =
        (Array::new([10, 2], series(20)).unwrap(), &series(30)[20..], [[2.0, 0.5], [0.5, 1.0]]);
    let fit = BayesianRegression::new([1.0, 0.0], precision, NoiseVariance::inverse_gamma(4.0, 3.0))
        .unwrap()
        .update(&x, y)
        .unwrap();
    let model = Model::new(|| {
        let v = sample!("v", InverseGamma::new(4.0, 3.0));
        let w = sample!("w", MultivariateNormal::from_precision([1.0, 0.0], Value::from(precision) / v));
        deterministic!("line", w.matmul([2.0, -1.0]));
        observe!("y", Normal::new(Value::from(&x).matmul(w), v.sqrt()), y);
    });
    let (draws, at) = (
        assert_sampled(&model, "w", || fit.posterior(), fit.log_evidence()),
        fit.predict([2.0, -1.0]).unwrap(),
    );
    assert_moments(&draws, "line", at.mean(), &[at.variance()[0].sqrt()]);

    let (mean, own) = (fit.coefficients(), fit.draw(5000, 1).unwrap());
    assert_mean(
        own.to_f64().chunks(2).map(|w| (w[0] - mean[0]) * (w[1] - mean[1])),
        fit.covariance().to_f64()[1],
    );
    let (low, high) = at.interval(0.8).unwrap()[0];
    assert_mean(own.to_f64().chunks(2).map(|w| (low..high).contains(&(2.0 * w[0] - w[1])).into()), 0.8);
}

#[test]
fn the_ridge_estimate_leaves_the_intercept_free_and_keeps_its_digits() {
    // The slope is Sxy / (Sxx + penalty) = 7 / 7.
    let prior =
        BayesianRegression::ridge(1, 2.0, NoiseVariance::known(1.0)).unwrap().with_intercept().unwrap();
    assert_all_close(
        &prior.update([0.0, 1.0, 2.0, 3.0], [101.0, 103.0, 102.0, 106.0]).unwrap().coefficients(),
        &[1.0, 101.5],
    );
    let x: Vec<[f64; 2]> = series(50).iter().map(|own| [1.0, 1.0 + 1e-9 * own]).collect();
    let y: Vec<f64> = x.iter().map(|row| 2.0 * row[0] - row[1]).collect();
    let fit = BayesianRegression::ridge(2, 1e-40, NoiseVariance::known(1.0)).unwrap().update(&x, &y).unwrap();
    assert_within(&fit.coefficients(), &[2.0, -1.0], 1e-5);
}

#[test]
fn bad_entries_are_named() {
    let flat = ConjugateBeta::new(1.0, 1.0).unwrap();
    assert_error(
        flat.update([1, 12], 10),
        ErrorKind::OutsideSupport,
        &["entry 1", "12 successes in 10 trials"],
    );
    assert_error(
        flat.update([1.0, 0.5], 10),
        ErrorKind::OutsideSupport,
        &["`successes` holds 0.5 at index [1]"],
    );
    assert_error(flat.update([1, 2, 3], [4, 5]), ErrorKind::Shape, &["`trials` has 2"]);
    assert_eq!(flat.update([0; 0], 1).unwrap(), flat);
    assert_error(ConjugateGamma::new(0.0, 1.0), ErrorKind::InvalidParameter, &["`shape`"]);
    assert_error(
        ConjugateGamma::new(1.0, 1.0).unwrap().update(1, 0.0),
        ErrorKind::InvalidArgument,
        &["`exposure`"],
    );
    assert_error(ConjugateDirichlet::new([1.0; 3]).unwrap().update([1, 2]), ErrorKind::Shape, &["rows of 3"]);
    assert_error(
        ConjugateNormal::new(0.0, 1.0, 1.0).unwrap().update([0.0, f64::NAN]),
        ErrorKind::InvalidArgument,
        &["NaN at index [1]"],
    );
    assert_error(NormalInverseWishart::new([0.0; 2], 1.0, 1.0, 1.0), ErrorKind::InvalidParameter, &["`df`"]);
    assert_error(
        NormalInverseWishart::new([0.0; 2], 1.0, 3.0, [[1.0, 2.0], [2.0, 1.0]]),
        ErrorKind::InvalidParameter,
        &["definite"],
    );
    let line = BayesianRegression::ridge(2, 1.0, NoiseVariance::known(1.0)).unwrap();
    assert_error(
        line.update([[0.0; 2]; 2], [0.0, f64::NAN]),
        ErrorKind::InvalidArgument,
        &["`y` holds NaN at index [1]"],
    );
    assert_error(line.update([[0.0; 2]; 2], 1.0), ErrorKind::Shape, &["2 rows"]);
    assert_error(
        line.update([0.0; 2], 1.0).unwrap().with_intercept(),
        ErrorKind::InvalidArgument,
        &["before"],
    );
}

proptest! {
    #![proptest_config(seeded_cases(100))]

    /// The evidence of a batch is the product of each observation's predictive density.
    #[test]
    fn predictions_chain_into_the_evidence(a in 0.1..9.0, b in 0.1..9.0, n in [0..30_usize, 0..30, 0..30, 0..30], y in [-9.0..9.0, -9.0..9.0, -9.0..9.0, -9.0..9.0]) {
        macro_rules! chain {
            ($prior:expr, ($($first:expr),+), ($($both:expr),+), |$own:ident| $next:expr) => {{
                let prior = $prior.unwrap();
                let $own = prior.update($($first),+).unwrap();
                assert_close(prior.update($($both),+).unwrap().log_evidence(), $own.log_evidence() + $next);
            }};
        }
        let (y, rows): ([f64; 4], _) = (y, [[y[0], y[1]], [y[2], y[3]]]);
        chain!(ConjugateBeta::new(a, b), (n[0], 30), (&n[..2], 30), |own| own.predictive(30).log_prob(n[1]).item());
        chain!(ConjugateGamma::new(a, b), (n[0], a), (&n[..2], [a, b]), |own| own.predictive(b).log_prob(n[1]).item());
        chain!(ConjugateDirichlet::new([a, b]), (&n[..2]), ([&n[..2], &n[2..]]), |own| number(|| own.predictive(n[2] + n[3]).log_prob(&n[2..])));
        chain!(ConjugateNormal::new(1.0, a, b), (&y[..3]), (y), |own| own.predictive().log_prob(y[3]).item());
        chain!(NormalInverseGamma::new(1.0, b, a, b), (&y[..3]), (y), |own| own.predictive().log_prob(y[3]).item());
        chain!(NormalInverseWishart::new([a, b], a, 1.0 + b, [a, b]), (rows[0]), (rows), |own| number(|| own.predictive().log_prob(rows[1])));
        for noise in [NoiseVariance::known(a), NoiseVariance::inverse_gamma(a, b)] {
            chain!(BayesianRegression::ridge(2, b, noise), (rows[0], a), (rows, [a, b]), |own| own.predict(rows[1]).unwrap().log_density(b).unwrap()[0]);
        }
    }
}

#[test]
fn a_flat_intercept_ignores_the_level_and_takes_a_degree_of_freedom() {
    let prior = BayesianRegression::ridge(1, 1.0, NoiseVariance::inverse_gamma(1.0, 1.0))
        .unwrap()
        .with_intercept()
        .unwrap();
    for level in [0.0, 1.7e9] {
        // With no slope to learn, two targets say only that their difference of 2 is normal, with twice the noise's variance.
        let fit = prior.update(0.0, level).unwrap().update(0.0, level + 2.0).unwrap();
        let found = [fit.log_evidence(), fit.variance_posterior().unwrap().mean().item()];
        assert_within(
            &found,
            &[StudentT::new(2.0, 0.0, 2_f64.sqrt()).log_prob(2.0).item(), (1.0 + 1.0) / (1.5 - 1.0)],
            1e-6,
        );
    }
}
