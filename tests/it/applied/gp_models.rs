use ppl::ErrorKind;
use ppl::models::gp::*;
use ppl::prelude::*;

use super::assert_mean;
use crate::common::*;

const X: [f64; 6] = [0.0, 0.7, 1.5, 2.0, 3.1, 4.0];
const Y: [f64; 6] = [0.1, 0.8, 1.1, 0.7, -0.2, -0.9];
const NEW: [f64; 2] = [1.0, 4.5];

#[model]
fn regression(approximation: Option<&Approximation>, predicts: bool) {
    let kernel = Kernel::matern52(1.5);
    let f = match approximation {
        Some(approximation) => LatentGp::approximate("f", &kernel, X, approximation),
        None => LatentGp::new("f", &kernel, X),
    };
    plate!("row", X.len(), { observe!("y", Normal::new(f.values(), 0.5), Y) });
    if predicts {
        deterministic!("new", f.at("new", NEW));
    }
}

#[test]
fn a_latent_process_with_normal_noise_has_the_posterior_of_the_regression() {
    let exact = GaussianProcess::new(Kernel::matern52(1.5))
        .noise_variance(0.25)
        .condition(X, Y)
        .unwrap()
        .predict(NEW)
        .unwrap();
    let sds: Vec<f64> = exact.variance().iter().map(|own| own.sqrt()).collect();
    for approximation in [
        None,
        Some(Approximation::inducing_at([&X[..], &NEW].concat())),
        Some(Approximation::hilbert(40).boundary(4.0).covering(X)),
    ] {
        let fit = Nuts::new().seed(1).run(&regression(approximation.as_ref(), false)).unwrap();
        let predicted = Predictive::new(&fit).seed(2).run(&regression(approximation.as_ref(), true)).unwrap();
        assert_moments(&predicted, "new", exact.mean(), &sds);
    }
}

#[test]
fn counts_have_the_posterior_that_a_grid_gives() {
    #[model]
    fn counts() {
        let length = sample!(Uniform::new(0.5, 2.0));
        let f = deterministic!("f", LatentGp::new("f", &Kernel::rbf(length), [0.0, 1.0]).values());
        observe!("y", Poisson::from_log_rate(f), [6, 0]);
    }
    let mut sums = [0.0; 5];
    for point in combinations(&[30, 80, 80]) {
        let (length, [a, b]) =
            (0.525 + 0.05 * point[0] as f64, [1, 2].map(|axis| 0.125 * point[axis] as f64 - 5.0));
        let correlation = (-0.5 / (length * length)).exp();
        let f = [a, correlation * a + (1.0 - correlation * correlation).sqrt() * b];
        let weight = (6.0 * f[0] - f[0].exp() - f[1].exp() - 0.5 * (a * a + b * b)).exp();
        sums.iter_mut()
            .zip([1.0, f[0], f[1], f[0] * f[0], f[1] * f[1]])
            .for_each(|(sum, own)| *sum += weight * own);
    }
    let means = [sums[1] / sums[0], sums[2] / sums[0]];
    let sds = [0, 1].map(|row| (sums[3 + row] / sums[0] - means[row].powi(2)).sqrt());
    assert_moments(&Nuts::new().seed(1).run(&counts()).unwrap(), "f", &means, &sds);
}

#[test]
fn sampled_hyperparameters_have_the_posterior_that_a_grid_gives() {
    let process = |length: Hyperparameter, noise: Hyperparameter| {
        GaussianProcess::new(Kernel::rbf(length).variance(Hyperparameter::fixed(1.0))).noise_variance(noise)
    };
    let mut sums = [0.0; 7];
    for point in combinations(&[25, 30]) {
        // The length scale is uniform, and the noise log-normal.
        let (length, z) = (0.55 + 0.1 * point[0] as f64, 0.3 * point[1] as f64 - 5.0);
        let noise = 0.1 * (2.0 * z).exp();
        let fit = process(length.into(), noise.into()).condition(X, Y).unwrap();
        let (at, weight) = (fit.predict([4.5]).unwrap(), (fit.log_evidence() - 0.5 * z * z).exp());
        let terms = [
            1.0,
            length,
            length * length,
            noise,
            noise * noise,
            at.mean()[0],
            at.variance()[0] + at.mean()[0].powi(2),
        ];
        sums.iter_mut().zip(terms).for_each(|(sum, own)| *sum += weight * own);
    }
    let [length, noise, f] = [1, 3, 5]
        .map(|at| [sums[at] / sums[0], (sums[at + 1] / sums[0] - (sums[at] / sums[0]).powi(2)).sqrt()]);
    let bounded = Hyperparameter::new(1.0).within(0.5, 3.0).prior(Uniform::new(0.5, 3.0));
    let fit = process(bounded, Hyperparameter::new(0.1).prior(LogNormal::new(0.1_f64.ln(), 2.0)))
        .sample(X, Y, &Nuts::new().seed(1))
        .unwrap();
    assert_moments(fit.draws(), "rbf.length_scale", &length[..1], &length[1..]);
    let drawn = fit.draws().site("noise").unwrap();
    assert!((drawn.mean()[0] - noise[0]).abs() < 4.0 * drawn.mcse_mean()[0].unwrap());
    // The mean of 200 conditional means varies less than that of 200 draws of the function.
    let at = fit.predict([4.5]).unwrap();
    assert!(
        (at.mean()[0] - f[0]).abs() < 4.0 * f[1] / 200_f64.sqrt()
            && (at.variance()[0].sqrt() / f[1] - 1.0).abs() < 0.2,
        "{at:?} against {f:?}"
    );
    assert_mean(
        fit.draw([4.5], 3000, 1).unwrap().to_f64().iter().map(|own| (own - at.mean()[0]).powi(2)),
        at.variance()[0],
    );
}

#[test]
fn latent_inputs_and_length_scales_have_gradients_where_rows_coincide() {
    #[model]
    fn warped() {
        let (x, lengths) = (
            sample!("x", Normal::new(0.0, 1.0).expand([3, 2])),
            sample!("lengths", LogNormal::new(0.0, 1.0).expand([2])),
        );
        let kernel = Kernel::matern12(lengths) + Kernel::matern32(lengths.at(0)) + Kernel::white();
        observe!("y", MultivariateNormal::new(0.0, kernel.matrix(x)), [0.3, -1.0, 0.5]);
    }
    let model = warped();
    let (mut compiled, point) = (Nuts::new().compile(&model).unwrap(), series(8));
    let [mut gradient, mut spare] = [[0.0; 8]; 2];
    compiled.log_density(&point, &mut gradient).unwrap();
    let difference = |entry: usize| {
        let mut at = |step: f64| {
            compiled
                .log_density(
                    &[&point[..entry], &[point[entry] + step], &point[entry + 1..]].concat(),
                    &mut spare,
                )
                .unwrap()
        };
        (at(1e-6) - at(-1e-6)) / 2e-6
    };
    assert_within(&gradient, &(0..8).map(difference).collect::<Vec<_>>(), 1e-6);
}

#[test]
fn mistakes_in_a_model_give_its_line() {
    let run = |kernel: Kernel, x: Vec<f64>| {
        Model::new(|| LatentGp::new("f", &kernel, &x).at("new", [0.0])).trace().map(drop)
    };
    let error =
        assert_error(run(Kernel::rbf(1.0), series(6000)), ErrorKind::TooLarge, &["Approximation::hilbert"]);
    assert!(error.location().unwrap().file().ends_with("gp_models.rs"), "{error}");
    assert_error(run(Kernel::rbf([1.0, 2.0]), series(3)), ErrorKind::Shape, &["`rbf.length_scale`"]);
    assert_error(
        run(Kernel::rbf(1.0), vec![0.0, f64::NAN]),
        ErrorKind::InvalidArgument,
        &["NaN at index [1]"],
    );
}

#[test]
fn an_approximation_keeps_its_basis_on_other_inputs() {
    let values = |x: &[f64], basis: &Approximation| {
        let model = Model::new(|| {
            deterministic!("f", LatentGp::approximate("f", &Kernel::rbf(1.0), x, basis).values())
        });
        model.seed(1).trace().map(|trace| trace.site("f").unwrap().value().to_f64().into_owned())
    };
    for basis in [Approximation::hilbert(9), Approximation::inducing(3)] {
        assert_error(values(&X, &basis), ErrorKind::InvalidArgument, &["`.covering(x)`"]);
        let basis = basis.covering(X);
        assert_all_close(&values(&X[2..4], &basis).unwrap(), &values(&X, &basis).unwrap()[2..4]);
    }
    assert_error(
        values(&series(1_000_001), &Approximation::inducing_at(series(100))),
        ErrorKind::TooLarge,
        &["pairs"],
    );
}

#[test]
fn default_priors_reach_the_scale_of_the_data_from_a_placeholder() {
    let x: Vec<f64> = (0..20).map(|row| 100.0 * f64::from(row)).collect();
    let y: Vec<f64> = x.iter().zip(series(20)).map(|(x, noise)| (x / 300.0).sin() + 0.03 * noise).collect();
    let fit = GaussianProcess::new(Kernel::rbf(1.0)).sample(&x, &y, &Nuts::new().draws(100).seed(1)).unwrap();
    assert_within(fit.predict([450.0]).unwrap().mean(), &[1.5_f64.sin()], 0.05);
}
