use ppl::models::gp::*;
use ppl::prelude::*;
use ppl::{Array, ErrorKind};
use proptest::prelude::*;

use super::{assert_mean, normal};
use crate::common::*;

pub fn grid(rows: usize, columns: usize) -> Array {
    Array::new([rows, columns], series(rows * columns).iter().map(|own| 2.0 * own).collect()).unwrap()
}

pub fn cosines(rows: usize) -> Vec<f64> {
    (0..rows).map(|row| (row as f64).cos()).collect()
}

/// Holds the gradient to central differences. `build` takes the numbers in the order of their sorted names.
#[track_caller]
pub fn assert_gradient(numbers: &[f64], build: impl Fn(&[f64]) -> FittedGp) {
    let fit = build(numbers);
    assert_eq!(fit.hyperparameters().into_values().flatten().collect::<Vec<_>>(), numbers);
    let difference = |entry: usize| {
        let at = |step: f64| {
            build(&[&numbers[..entry], &[numbers[entry] + step], &numbers[entry + 1..]].concat())
                .log_evidence()
        };
        (at(1e-5) - at(-1e-5)) / 2e-5
    };
    let found: Vec<f64> = fit.gradient().unwrap().into_values().flatten().collect();
    assert_within(&found, &(0..numbers.len()).map(difference).collect::<Vec<_>>(), 1e-5);
}

#[test]
fn repeated_inputs_give_the_known_answers() {
    let (process, x) = (GaussianProcess::new(Kernel::matern32(1.0)), [0.0, 0.0, 1.0]);
    let noisy = process.clone().noise_variance(0.01).condition(x, [1.0, 1.2, 0.0]).unwrap();
    let (at, slope) = (noisy.predict([0.5]).unwrap(), noisy.gradient().unwrap()["matern32.length_scale"][0]);
    let found = [noisy.log_evidence(), slope, at.mean()[0], at.variance()[0], noisy.jitter()];
    assert_within(&found, &[-2.459458, -0.185154, 0.581881, 0.173558, 0.0], 1e-6);

    let clean = process.clone().noise_variance(0.0).condition(x, [1.0, 1.0, 0.0]).unwrap();
    let at = clean.predict([0.5, 0.0, 1.0]).unwrap();
    assert_within(&[at.mean(), at.variance()].concat(), &[0.529129, 1.0, 0.0, 0.169386, 0.0, 0.0], 1e-6);
    assert!(
        at.variance().iter().all(|&own| own >= 0.0)
            && clean.jitter() > 0.0
            && clean.to_string().contains("jitter")
    );
    assert_error(process.condition(x, [1.0, 1.2, 0.0]), ErrorKind::InvalidArgument, &["rows 0 and 1"]);
}

#[test]
fn every_kernel_gives_scikit_learns_answers_in_a_fit_and_in_a_model() {
    let mixed = Kernel::linear().variance(0.5)
        + (Kernel::rbf(1.0) * Kernel::matern32(2.0)).variance(2.0)
        + Kernel::constant().variance(0.3);
    for (kernel, expected) in [
        (Kernel::rbf([0.7, 1.5]).variance(2.0), [-8.9205097389, -0.5098431716, 1.5977532262]),
        (Kernel::matern12([0.7, 1.5]), [-7.6112618014, -0.084548654, 0.9933497966]),
        (Kernel::matern32(1.2), [-7.579502547, -0.5472375564, 0.8178937097]),
        (Kernel::matern52([0.7, 1.5]), [-8.2430210799, -0.231750599, 0.932292397]),
        (Kernel::rational_quadratic(1.2, 0.6), [-8.1353150862, -0.5960570946, 0.5265989101]),
        (Kernel::periodic(0.8, 1.7).on([0]), [-8.6191053116, -0.8157590307, 0.1988375927]),
        (mixed + Kernel::white().variance(0.05), [-9.6336161932, -0.5012656197, 1.9685517808]),
    ] {
        let fit = GaussianProcess::new(kernel.clone())
            .noise_variance(0.1)
            .condition(grid(6, 2), cosines(6))
            .unwrap();
        let at = fit.predict([[0.3, -0.2]]).unwrap();
        assert_all_close(&[fit.log_evidence(), at.mean()[0], at.noisy_variance()[0]], &expected);
        let noisy = kernel + Kernel::white().variance(0.1);
        let in_model =
            ppl::eval(|| MultivariateNormal::new(0.0, noisy.matrix(grid(6, 2))).log_prob(cosines(6)))
                .unwrap();
        assert_close(in_model.item().unwrap(), expected[0]);
    }
}

#[test]
fn the_gradient_matches_differences_across_tiles_and_panels() {
    for rows in [1, 17, 150] {
        let numbers = [0.4, 0.9, 0.8, 1.3, 0.7, 0.8, 1.9, 1.4, 0.6, 0.5, 1.1, 1.2, 0.3, 0.2, 0.1];
        assert_gradient(&numbers, |t| {
            let kernel = Kernel::linear().variance(&t[..2]).named("a")
                + Kernel::matern12(&t[2..4]).variance(t[4]).named("b")
                    * Kernel::periodic(t[5], t[6]).variance(t[7]).on([1]).named("c")
                + Kernel::rational_quadratic(&t[9..11], t[8]).variance(t[11]).named("d")
                + Kernel::white().variance(t[12]).named("e") * Kernel::constant().variance(t[13]).named("f");
            GaussianProcess::new(kernel)
                .noise_variance(t[14])
                .mean(0.3)
                .condition(grid(rows, 2), cosines(rows))
                .unwrap()
        });
    }
}

#[test]
fn a_fit_finds_the_same_peak_in_any_units_and_the_column_that_does_not_matter() {
    let (x, mut rng) = (grid(80, 2), rng(1));
    let y: Vec<f64> = x.to_f64().chunks(2).map(|row| (2.0 * row[0]).sin() + 0.1 * normal(&mut rng)).collect();
    let process = GaussianProcess::new(Kernel::rbf([1.0, 1.0])).centered();
    let fit = process.fit(&x, &y).unwrap();
    let (values, slopes) = (fit.hyperparameters(), fit.gradient().unwrap());
    assert!(
        values
            .values()
            .flatten()
            .zip(slopes.values().flatten())
            .all(|(value, slope)| (value * slope).abs() < 0.01),
        "{slopes:?}"
    );
    assert!(
        fit.accuracy().is_settled() && values["rbf.length_scale"][1] > 10.0 * values["rbf.length_scale"][0],
        "{fit}"
    );
    // The variance of 80 residuals has a standard error of 16%.
    assert!((fit.noise_variance() / 0.01 - 1.0).abs() < 0.64);

    let far: Vec<[f64; 2]> = x.to_f64().chunks(2).map(|row| [1e9 + 1e6 * row[0], 1e-4 * row[1]]).collect();
    let scaled = process.fit(&far, y.iter().map(|own| 1e7 + 1e3 * own).collect::<Vec<_>>()).unwrap();
    assert!((scaled.log_evidence() + 80.0 * 1e3_f64.ln() - fit.log_evidence()).abs() < 0.01, "{scaled}");
}

#[test]
fn fixed_numbers_bounds_and_priors_are_heeded() {
    let (x, y) = (series(30), series(30).iter().map(|own| (3.0 * own).sin()).collect::<Vec<_>>());
    let kernel =
        Kernel::rbf(Hyperparameter::new(0.05).within(0.01, 0.1)) * Kernel::rbf(Hyperparameter::fixed(3.0));
    let found = GaussianProcess::new(kernel).noise_variance(0.0).fit(&x, &y).unwrap().hyperparameters();
    assert_eq!(
        [found["rbf_2.length_scale"][0], found["rbf_2.variance"][0], found["noise"][0]],
        [3.0, 1.0, 0.0]
    );
    assert!((0.099..=0.1).contains(&found["rbf.length_scale"][0]));
    // With white noise alone, an inverse gamma prior has its peak in closed form.
    let kernel = Kernel::white().variance(Hyperparameter::new(1.0).prior(InverseGamma::new(2.0, 3.0)));
    let found =
        GaussianProcess::new(kernel).noise_variance(0.0).fit([0, 1], [1.0, 2.0]).unwrap().hyperparameters();
    assert_within(&found["white.variance"], &[(3.0 + 2.5) / (2.0 + 1.0 + 1.0)], 1e-4);
}

#[test]
fn joint_draws_have_the_posterior_covariance() {
    let fit = GaussianProcess::new(Kernel::matern12(1.0)).mean(5.0).condition([0.0], [6.0]).unwrap();
    let (x, k) = ([0.5, 1.0, 1.0], |gap: f64| (-gap.abs()).exp());
    let (draws, covariance) = (fit.draw(x, 4000, 1).unwrap(), fit.covariance(x).unwrap());
    for (a, b) in [(0, 0), (0, 1), (1, 2)] {
        let expected = k(x[a] - x[b]) - k(x[a]) * k(x[b]);
        assert_within(&[covariance.to_f64()[3 * a + b]], &[expected], 1e-8);
        assert_mean(
            draws.to_f64().chunks(3).map(|own| (own[a] - 5.0 - k(x[a])) * (own[b] - 5.0 - k(x[b]))),
            expected,
        );
    }
    let (at, sd) = (fit.predict([0.5]).unwrap(), (1.0 - k(1.0)).sqrt());
    assert_within(
        &[at.interval(0.95).unwrap()[0].1, at.log_density([7.0]).unwrap()[0]],
        &[5.0 + k(0.5) + 1.959964 * sd, normal_log_density(7.0, 5.0 + k(0.5), sd)],
        1e-6,
    );
}

#[test]
fn mistakes_are_named() {
    let fit = |kernel: Kernel, y: [f64; 2]| GaussianProcess::new(kernel).fit([[0.0, 1.0], [1.0, 2.0]], y);
    assert_error(
        fit(Kernel::rbf(1.0), [0.0, f64::NAN]),
        ErrorKind::InvalidArgument,
        &["`y` holds NaN at index [1]"],
    );
    assert_error(
        fit(Kernel::rbf([1.0; 3]), [0.0; 2]),
        ErrorKind::Shape,
        &["`rbf.length_scale`", "2 columns"],
    );
    assert_error(
        fit(Kernel::periodic(1.0, -1.0), [0.0; 2]),
        ErrorKind::InvalidArgument,
        &["`periodic.period` is -1"],
    );
    assert_error(fit(Kernel::rbf(1.0).on([2]), [0.0; 2]), ErrorKind::Index, &["[2]"]);
    assert_error(
        fit(Kernel::rbf(Hyperparameter::new(1.0).within(2.0, 2.0)), [0.0; 2]),
        ErrorKind::InvalidArgument,
        &["bounds"],
    );
    assert_error(fit(Kernel::rbf(Value::from(1.0)), [0.0; 2]), ErrorKind::InvalidArgument, &["LatentGp"]);
    assert_error(fit(Kernel::rbf(1.0), [0.0; 2]).unwrap().predict([1.0]), ErrorKind::Shape, &["[2]"]);
    let (process, many) = (GaussianProcess::new(Kernel::rbf(1.0)), series(100_000));
    assert_error(
        process.fit(&many, &many),
        ErrorKind::TooLarge,
        &["80.0 GB", "Approximation::inducing", "Approximation::hilbert"],
    );
    assert_error(process.fit([0.0, 1.0], [0.0]), ErrorKind::Shape, &["2 rows"]);
    assert_error(
        process.noise_variance(-1.0).fit([0.0], [0.0]),
        ErrorKind::InvalidArgument,
        &["`noise_variance`"],
    );
}

proptest! {
    #![proptest_config(seeded_cases(60))]

    #[test]
    fn no_variance_is_negative_or_above_the_priors(x in prop::collection::vec(0..40, 1..30), length in -3.0..4.0, kind in 0..4_usize) {
        let length = 10_f64.powf(length);
        let kernel = [Kernel::rbf(length), Kernel::matern52(length), Kernel::periodic(length, 7.0), Kernel::rational_quadratic(length, 2.0)];
        let y: Vec<f64> = x.iter().map(|&own| f64::from(own % 7)).collect();
        let fit = GaussianProcess::new(kernel[kind].clone()).condition(&x, &y).unwrap();
        let new: Vec<i32> = (0..40).collect();
        prop_assert!(fit.predict(&new).unwrap().variance().iter().all(|own| (0.0..=1.0).contains(own)));
        prop_assert!(fit.draw(&new, 1, 1).unwrap().to_f64().iter().all(|own| own.is_finite()));
    }
}

#[test]
fn the_order_of_a_product_does_not_matter_at_any_scale() {
    let x: Vec<f64> = (1..=40).map(|row| 2e5 * f64::from(row)).collect();
    let y: Vec<f64> =
        x.iter().zip(series(40)).map(|(x, noise)| x / 8e6 * (x / 1e6).sin() + 0.02 * noise).collect();
    let fit = |kernel| GaussianProcess::new(kernel).fit(&x, &y).unwrap().log_evidence();
    assert_within(
        &[fit(Kernel::rbf(1.0) * Kernel::linear())],
        &[fit(Kernel::linear() * Kernel::rbf(1.0))],
        1e-5,
    );
}

#[test]
fn a_column_can_give_each_row_its_own_noise() {
    let kernel = Kernel::constant().variance(1e6) + Kernel::white() * Kernel::linear().on([0]);
    let at = GaussianProcess::new(kernel).condition([1.0, 2.0], [0.0, 5.0]).unwrap().predict([0.0]).unwrap();
    assert_within(&[at.mean()[0], at.variance()[0]], &[1.0, 0.8], 1e-3);
}
