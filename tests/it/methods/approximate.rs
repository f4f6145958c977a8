//! Optimisers, and the methods whose draws are not exact.

use ppl::prelude::*;
use ppl::{ErrorKind, Warning};

use super::known::Kind;
use super::{known, values};
use crate::common::{assert_close, assert_error, normal_log_density, series};

type Method = (&'static str, fn(&Model<'_>) -> ppl::Result<Draws>);

const METHODS: [Method; 7] = [
    ("laplace", |model| LaplaceApproximation::new().draws(4000).seed(1).run(model)),
    ("one path", |model| Pathfinder::new().paths(1).draws(4000).seed(1).run(model)),
    ("pathfinder", |model| Pathfinder::new().draws(4000).seed(1).run(model)),
    ("svgd", |model| Svgd::new().particles(60).steps(600).seed(1).run(model)),
    ("sgld", |model| Sgld::new().seed(1).run(model)),
    ("sghmc", |model| Sghmc::new().seed(1).run(model)),
    ("flow", |model| {
        Svi::new(AutoFlow::new(NormalizingFlow::spline().layers(2).hidden(4)))
            .steps(3000)
            .seed(1)
            .run(model)?
            .sample(4000)
    }),
];

/// The first site's mean is within a share of its sd. A single normal cannot follow a funnel or two modes.
#[test]
fn approximations_are_near_the_known_answers() {
    for (name, run) in METHODS {
        for known in known::all() {
            let is_normal =
                matches!(name, "laplace" | "one path") && matches!(known.name, "bimodal" | "funnel");
            match known.kind {
                Kind::Normal | Kind::Smooth if !is_normal => {
                    let site = run(&known.model).unwrap().site(known.means[0].0).unwrap();
                    let error = (site.mean()[0] - known.means[0].1[0]).abs() / site.sd()[0];
                    let allowed = if matches!(name, "laplace" | "one path") { 0.7 } else { 0.3 };
                    assert!(error < allowed, "{name} on {}: {error} sds", known.name);
                }
                Kind::Discrete | Kind::Random => {
                    _ = assert_error(run(&known.model), ErrorKind::Unsupported, &["site", "`Gibbs`"])
                }
                _ => {}
            }
        }
    }
}

/// Where the posterior is normal, each should find its spread too.
#[test]
fn approximations_find_a_normal_posterior() {
    for (name, run) in METHODS {
        let draws = run(&known("correlated").model).unwrap();
        let x = draws.site("x").unwrap();
        for (i, (mean, variance)) in [(0.8, 0.2_f64), (1.64, 0.488)].into_iter().enumerate() {
            let (shift, ratio) = ((x.mean()[i] - mean) / variance.sqrt(), x.sd()[i] / variance.sqrt());
            assert!(
                shift.abs() < 0.15 && (ratio - 1.0).abs() < 0.12,
                "{name}: off by {shift} sds, and {ratio} times as wide"
            );
        }
    }
    let known = known("series");
    assert_close(
        LaplaceApproximation::new().seed(1).run(&known.model).unwrap().log_evidence().unwrap(),
        known.log_evidence,
    );
}

#[test]
fn a_poor_approximation_warns() {
    let heavy = Model::new(|| sample!("x", Cauchy::new(0.0, 1.0).expand([10])));
    let summary = LaplaceApproximation::new().draws(4000).seed(1).run(&heavy).unwrap().summary();
    assert!(summary.warnings().iter().any(|warning| matches!(warning, Warning::HighParetoK { .. })));

    let far = Model::new(|| sample!("x", Normal::new(500.0, 1.0)));
    let svgd = Svgd::new().particles(20).steps(100).seed(1);
    let is_restless = |draws: Draws| {
        draws.summary().warnings().iter().any(|warning| matches!(warning, Warning::NoOptimum { .. }))
    };
    assert!(
        is_restless(svgd.run(&far).unwrap())
            && !is_restless(svgd.init(Init::pathfinder()).run(&far).unwrap())
    );
}

/// Years as a predictor make a ridge whose curvatures differ by a factor of 10¹¹.
#[test]
fn maximum_likelihood_is_least_squares_on_a_narrow_ridge() {
    let x: Vec<f64> = (0..30).map(|year| 1990.0 + f64::from(year)).collect();
    let y: Vec<f64> = x.iter().zip(series(30)).map(|(x, noise)| 0.3 * x - 500.0 + noise).collect();
    let model = Model::new(|| {
        let (intercept, slope) = (sample!("intercept", Normal::new(0.0, 1.0)), param!("slope", 0.0));
        observe!("y", Normal::new(intercept + slope * &x, sample!("sd", HalfNormal::new(0.1))), &y);
    });
    let mean = |values: &[f64]| values.iter().sum::<f64>() / 30.0;
    let moment = |a: &[f64], b: &[f64]| {
        a.iter().zip(b).map(|(p, q)| (p - mean(a)) * (q - mean(b))).sum::<f64>() / 30.0
    };
    let slope = moment(&x, &y) / moment(&x, &x);
    let sd = (moment(&y, &y) - slope * moment(&x, &y)).sqrt();
    let fit = Mle::new().seed(1).run(&model).unwrap();
    assert!(fit.converged());
    for (name, expected) in [("slope", slope), ("intercept", mean(&y) - slope * mean(&x)), ("sd", sd)] {
        let found = fit.value(name).unwrap().item().unwrap();
        assert!((found / expected - 1.0).abs() < 1e-6, "{name}: {found} against {expected}");
    }
    assert_close(fit.log_density(), 30.0 * normal_log_density(sd, 0.0, sd));
}

#[test]
fn the_mode_has_no_jacobian_and_is_the_highest_of_the_starts() {
    let fit = Map::new().seed(1).run(&known("conjugate").model).unwrap();
    assert!((fit.value("mean").unwrap().item().unwrap() - 7.0 / 6.0).abs() < 1e-7);
    assert!((fit.value("variance").unwrap().item().unwrap() - 49.0 / 12.0 / 6.5).abs() < 1e-7);
    assert_eq!(Predictive::new(fit.draws()).run(&known("conjugate").model).unwrap().len(), 1);

    let fit = Map::new().restarts(20).seed(1).run(&known("far modes").model).unwrap();
    assert!((fit.value("x").unwrap().to_f64()[0] - 3.0 / 1.01).abs() < 1e-7);
    assert_eq!(values(Map::new().seed(1).run(&known("summed out").model).unwrap().draws(), "z").len(), 1);
}

#[test]
fn a_mode_at_a_kink_or_an_edge_is_found() {
    let lasso = Model::new(|| {
        observe!("y", Normal::new(sample!("b", Laplace::new(0.0, 1.0).expand([2])), 1.0), [0.5, 3.0])
    });
    let edge = Model::new(|| sample!("b", Exponential::new([1.0, 5.0])));
    for (model, expected) in [(lasso, [0.0, 2.0]), (edge, [0.0, 0.0])] {
        let fit = Map::new().seed(1).run(&model).unwrap();
        let found = fit.value("b").unwrap();
        assert!(
            fit.converged() && found.to_f64().iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3),
            "{fit:?} {found}"
        );
    }
}

#[test]
fn a_density_with_no_peak_is_not_passed_off_as_one() {
    let centred = Model::new(|| {
        let (mu, tau) = (sample!("mu", Normal::new(0.0, 10.0)), sample!("tau", HalfCauchy::new(5.0)));
        observe!(
            "y",
            Normal::new(sample!("theta", Normal::new(mu, tau).expand([4])), 10.0),
            [28.0, 8.0, -3.0, 7.0]
        );
    });
    let fit = Map::new().seed(1).run(&centred).unwrap();
    assert!(
        !fit.converged() && fit.draws().summary().to_string().contains("`tau`"),
        "{}",
        fit.draws().summary()
    );
    assert_error(
        LaplaceApproximation::new().seed(1).run(&centred),
        ErrorKind::Numerical,
        &["site", "`Nuts`"],
    );
    assert!(!Map::new().max_iterations(1).seed(1).run(&known("series").model).unwrap().converged());

    let unidentified = Model::new(|| {
        observe!("y", Normal::new(sample!("a", Flat::new()) + sample!("b", Flat::new()), 1.0), 2.0)
    });
    assert_error(
        LaplaceApproximation::new().seed(1).run(&unidentified),
        ErrorKind::Numerical,
        &["site `b`", "no peak"],
    );
}

#[test]
fn pathfinder_starts_a_short_warm_up_at_a_far_posterior() {
    let scales = [0.001, 1.0, 300.0];
    let model = Model::new(|| sample!("x", Normal::new([1e3, -1e4, 0.0], scales)));
    let fit =
        Nuts::new().init(Init::pathfinder()).warmup(0).draws(1).max_depth(1).seed(1).run(&model).unwrap();
    for draw in values(&fit, "x").chunks(3) {
        assert!((0..3).all(|i| (draw[i] - [1e3, -1e4, 0.0][i]).abs() < 6.0 * scales[i]), "{draw:?}");
    }
}

/// The predictor is 100 times the scale of the intercept's, and the truth is least squares.
#[test]
fn minibatches_give_the_posterior_of_all_the_rows() {
    let x: Vec<f64> = (0..2000).map(|row| if row % 2 == 0 { 100.0 } else { -100.0 }).collect();
    let y: Vec<f64> = x.iter().zip(series(2000)).map(|(x, noise)| 3.0 + 0.02 * x + 1.4 * noise).collect();
    let model = Model::new(|| {
        let b = sample!("b", Flat::new().expand([2]));
        plate!("row", 2000, batch = 200, |rows| observe!(
            "y",
            Normal::new(b.at(0) + b.at(1) * rows.take(&x), 1.0),
            rows.take(&y)
        ));
    });
    let means = [y.iter().sum::<f64>() / 2000.0, x.iter().zip(&y).map(|(x, y)| x * y).sum::<f64>() / 2e7];
    for fit in [Sgld::new().seed(1).run(&model).unwrap(), Sghmc::new().seed(1).run(&model).unwrap()] {
        super::assert_means(&fit, "b", &means);
        let b = fit.site("b").unwrap();
        for (i, exact) in [2000.0_f64, 2e7].map(|precision| precision.sqrt().recip()).into_iter().enumerate()
        {
            assert!(
                (b.sd()[i] / exact - 1.0).abs() < 0.02 + 3.0 / b.ess_bulk()[i].unwrap().sqrt(),
                "{:?}",
                b.sd()
            );
        }
    }
}
