use ppl::ErrorKind;
use ppl::models::gp::*;
use ppl::prelude::*;

use super::gp_exact::{assert_gradient, cosines, grid};
use super::normal;
use crate::common::*;

#[test]
fn fine_approximations_give_the_exact_answers() {
    let (x, y, new) = (grid(40, 2), cosines(40), [[0.3, -0.2], [0.5, 0.1], [2.5, 2.5]]);
    let additive = Kernel::matern52(1.0).on([0])
        + Kernel::matern32(1.0).variance(0.3).on([1])
        + Kernel::linear()
        + Kernel::constant();
    for (kernel, approximation, tolerance) in [
        (Kernel::periodic(1.0, 2.0) * Kernel::matern32(2.0), Approximation::inducing_at(&x), 1e-5),
        (Kernel::matern12(1.0), Approximation::inducing(100), 1e-5),
        (Kernel::rbf([1.0, 1.3]).variance(2.0), Approximation::hilbert(24).boundary(3.5), 1e-5),
        (additive, Approximation::hilbert(250).boundary(4.0), 1e-3),
    ] {
        let process = GaussianProcess::new(kernel).noise_variance(0.3).mean(0.2);
        let answers = |fit: FittedGp| {
            let at = fit.predict(new).unwrap();
            [
                at.mean(),
                at.noisy_variance(),
                &fit.covariance(new).unwrap().to_f64(),
                &[fit.log_evidence(), fit.missed_variance()],
            ]
            .concat()
        };
        let exact = answers(process.condition(&x, &y).unwrap());
        assert_within(
            &answers(process.approximation(approximation).condition(&x, &y).unwrap()),
            &exact,
            tolerance,
        );
    }
}

#[test]
fn a_few_inducing_points_give_titsiass_bound() {
    let (x, y, points, kernel) = (series(20), cosines(20), [-0.5, 0.6], Kernel::rbf(0.4));
    let expected = ppl::eval(|| {
        let features = kernel.matrix(points).cholesky().solve_lower(kernel.cross(points, &x)).transpose();
        MultivariateNormal::from_low_rank(0.0, features, 0.3).log_prob(&y)
            - (kernel.diagonal(&x).sum() - features.square().sum()) / 0.6
    });
    let fit = GaussianProcess::new(kernel)
        .noise_variance(0.3)
        .approximation(Approximation::inducing_at(points))
        .condition(&x, &y)
        .unwrap();
    assert_within(&[fit.log_evidence()], &expected.unwrap().to_f64(), 1e-7);
    assert!(fit.to_string().contains("misses"), "{fit}");
}

#[test]
fn their_gradients_match_differences() {
    for approximation in [Approximation::inducing(12), Approximation::hilbert(5)] {
        assert_gradient(&[0.4, 0.8, 1.3, 0.7, 1.1, 0.6, 0.5], |t| {
            let kernel = Kernel::linear().variance(t[0]).named("a")
                + Kernel::matern32(&t[1..3]).variance(t[3]).named("b")
                + Kernel::rbf(t[4]).variance(t[5]).on([1]).named("c");
            GaussianProcess::new(kernel)
                .noise_variance(t[6])
                .approximation(approximation.clone())
                .condition(grid(500, 2), cosines(500))
                .unwrap()
        });
    }
}

#[test]
fn both_fit_more_rows_than_an_exact_process_takes() {
    let (mut rng, truth) = (rng(1), |x: f64| (2.0 * x).sin() + 0.3 * x);
    for (rows, approximation) in
        [(21_000, Approximation::inducing(16)), (100_000, Approximation::hilbert(30).boundary(2.5))]
    {
        let x: Vec<f64> = (0..rows).map(|row| 6.0 * f64::from(row) / f64::from(rows)).collect();
        let y: Vec<f64> = x.iter().map(|&x| truth(x) + 0.3 * normal(&mut rng)).collect();
        let fit = GaussianProcess::new(Kernel::rbf(1.0)).approximation(approximation).fit(&x, &y).unwrap();
        assert!(
            (fit.noise_variance() / 0.09 - 1.0).abs() < 4.0 * (2.0 / f64::from(rows)).sqrt()
                && fit.accuracy().is_settled(),
            "{fit}"
        );
        let new = [0.5, 2.0, 3.7, 5.5];
        for (x, (low, high)) in new.into_iter().zip(fit.predict(new).unwrap().interval(0.9999).unwrap()) {
            assert!(low < truth(x) && truth(x) < high && high - low < 0.1, "{x}: {low} to {high}");
        }
    }
}

#[test]
fn what_an_approximation_cannot_do_is_refused() {
    let fit = |kernel, approximation| {
        GaussianProcess::new(kernel)
            .noise_variance(0.1)
            .approximation(approximation)
            .condition(grid(9, 4), cosines(9))
    };
    assert_error(
        fit(Kernel::periodic(1.0, 1.0), Approximation::hilbert(3)),
        ErrorKind::Unsupported,
        &["periodic", "inducing"],
    );
    assert_error(
        fit(Kernel::rbf(1.0) * Kernel::linear(), Approximation::hilbert(3)),
        ErrorKind::Unsupported,
        &["product"],
    );
    assert_error(fit(Kernel::rbf(1.0), Approximation::hilbert(30)), ErrorKind::TooLarge, &["fewer columns"]);
    assert_error(fit(Kernel::white(), Approximation::inducing(3)), ErrorKind::Unsupported, &["noise"]);
    assert_error(
        fit(Kernel::rbf(1.0), Approximation::inducing(0)),
        ErrorKind::InvalidArgument,
        &["inducing points"],
    );
    assert_error(
        fit(Kernel::rbf(1.0), Approximation::inducing_at([1.0, 2.0])),
        ErrorKind::Shape,
        &["`points`"],
    );
    let boxed = fit(Kernel::rbf(1.0).on([1]), Approximation::hilbert(9)).unwrap();
    assert_error(
        boxed.predict([[99.0, 0.0, 0.0, 0.0], [0.0, 99.0, 0.0, 0.0]]),
        ErrorKind::InvalidArgument,
        &["row 1", "column 1", "`boundary`"],
    );
}

#[test]
fn waves_give_the_exact_doubt_where_data_is_dense() {
    let x: Vec<f64> = (0..300).map(|row| f64::from(row) / 30.0).collect();
    let process = GaussianProcess::new(Kernel::matern52(9.0).variance(20.0)).noise_variance(0.01);
    let covariance = |process: GaussianProcess| {
        process.condition(&x, &x).unwrap().covariance([5.0, 5.01]).unwrap().to_f64().into_owned()
    };
    let (exact, found) = (
        covariance(process.clone()),
        covariance(process.approximation(Approximation::hilbert(200).boundary(3.0))),
    );
    assert!(
        found.iter().zip(&exact).all(|(own, exact)| (own / exact - 1.0).abs() < 0.01),
        "{found:?} against {exact:?}"
    );
}
