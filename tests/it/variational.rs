//! Mean-field SVI, on posteriors that its guide can match exactly.

use ppl::ErrorKind;
use ppl::prelude::*;

use crate::common::assert_error;

fn svi() -> Svi<'static> {
    Svi::new(AutoNormal::new()).seed(1)
}

/// The fit averages 5,000 one-draw gradients, which leaves an error of about sd / 70; 20,000 draws add sd / 140.
#[track_caller]
fn assert_normal(draws: &Draws, site: &str, mean: f64, sd: f64) {
    let site = draws.site(site).unwrap();
    assert!(
        (site.mean()[0] - mean).abs() < 0.065 * sd && (site.sd()[0] - sd).abs() < 0.065 * sd,
        "{}",
        draws.summary()
    );
}

#[test]
fn the_guide_finds_a_conjugate_posterior_and_its_evidence() {
    let model = Model::new(|| {
        observe!("y", Normal::new(sample!("mu", Normal::new(0.0, 1.0)), 1.0), [1.0, 2.0, 3.0]);
        deterministic!("log_scale", sample!("scale", LogNormal::new(3.0, 0.1)).ln());
    });
    let fit = svi().run(&model).unwrap();
    let draws = fit.sample(20_000).unwrap();
    assert_normal(&draws, "mu", 1.5, 0.5);
    assert_normal(&draws, "log_scale", 3.0, 0.1);
    assert!((fit.elbo() + 5.949_96).abs() < 0.05 && fit.converged() && fit.skipped() == 0, "{fit:?}");
    assert_eq!(fit.losses(), svi().run(&model).unwrap().losses());
    assert!(draws.summary().warnings().is_empty());
}

#[test]
fn params_are_fitted_without_a_jacobian_and_reach_prediction() {
    let model = Model::new(|| {
        let (mean, sd) = (param!("mean", 0.0), param!("sd", 1.0, Support::positive()));
        observe!("y", Normal::new(mean, sd), [1.0, 7.0]);
    });
    let fit = svi().run(&model).unwrap();
    let fitted = ["mean", "sd"].map(|name| fit.center(name).unwrap().item().unwrap());
    assert!((fitted[0] - 4.0).abs() < 1e-3 && (fitted[1] - 3.0).abs() < 1e-3, "{fitted:?}");
    assert_normal(&Predictive::new(&fit.sample(20_000).unwrap()).seed(1).run(&model).unwrap(), "y", 4.0, 3.0);
}

#[test]
fn a_fit_that_is_still_on_its_way_says_so() {
    let model =
        Model::new(|| observe!("y", Normal::new(sample!("mu", Normal::new(0.0, 1000.0)), 1.0), 500.0));
    assert!(!svi().optimizer(Optimizer::default().rate(0.01)).steps(2000).run(&model).unwrap().converged());
    assert!(svi().optimizer(Optimizer::default().rate(0.5)).run(&model).unwrap().converged());
}

#[test]
fn steps_that_are_not_finite_are_skipped_and_too_many_are_an_error() {
    let walled = |width: f64| {
        Model::new(move || {
            factor!("wall", sample!("x", Normal::new(0.0, 1.0)).abs().lt(width).select(0.0, f64::NAN))
        })
    };
    let from_zero = || Svi::new(AutoNormal::new().init(Init::uniform(0.0))).seed(1);
    let fit = from_zero().run(&walled(3.0)).unwrap();
    assert!(fit.skipped() > 0 && fit.losses().iter().all(|loss| loss.is_finite()));
    assert_error(from_zero().run(&walled(1e-9)), ErrorKind::Numerical, &["`wall`", "step 99", "NaN"]);
    assert_error(
        svi().optimizer(Optimizer::default().rate(0.0)).run(&walled(3.0)),
        ErrorKind::InvalidArgument,
        &["`rate`"],
    );
}
