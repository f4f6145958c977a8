//! Simulation-based calibration, of the default sampler and of the test itself.

use ppl::prelude::*;
use ppl::{ErrorKind, SbcReport};

use crate::common::assert_error;

fn by_nuts(model: &Model<'_>, change: for<'a> fn(&Model<'a>) -> Model<'a>) -> SbcReport {
    let nuts = Nuts::new().chains(1).draws(390);
    Sbc::new()
        .simulations(400)
        .seed(1)
        .run(model, |model, seed| nuts.clone().seed(seed).run(&change(model)))
        .unwrap()
}

#[track_caller]
fn assert_calibrated(report: &SbcReport) {
    assert!(report.p_value() > 0.001, "{report}");
}

/// Its two predictors are strongly correlated.
#[model]
fn regression() {
    let x: Vec<[f64; 3]> =
        (0..40).map(f64::from).map(|row| [1.0, row.sin(), row.sin() + 0.2 * (row * row).cos()]).collect();
    let slopes = sample!("slopes", Normal::new(0.0, 2.0).expand([3]));
    let sd = sample!("sd", LogNormal::new(0.0, 0.5));
    observe!("y", Normal::new(Value::from(x).matmul(slopes), sd), [0.0; 40]);
}

#[test]
fn a_regression_is_calibrated() {
    let report = by_nuts(&regression(), |model| model.clone());
    assert_calibrated(&report);
    assert_eq!((report.names().len(), report.ranks("slopes[2]").unwrap().len()), (4, 400));
}

#[test]
fn counting_the_data_twice_is_not() {
    let report = by_nuts(&regression(), |model| model.scale(2.0));
    assert!(!report.is_calibrated() && report.to_string().contains("too narrow"), "{report}");
}

#[test]
fn a_hierarchical_model_is_calibrated() {
    #[model]
    fn clinics(y: Option<&Array>) {
        let mean = sample!(Normal::new(0.0, 1.0));
        let spread = sample!(HalfNormal::new(1.0));
        let effects = deterministic!(mean + spread * sample!("raw", Normal::new(0.0, 1.0).expand([6])));
        observe!("y", Bernoulli::from_logit(effects.take((0..90).map(|row| row % 6).collect::<Vec<_>>())), y);
    }
    assert_calibrated(&by_nuts(&clinics(None), |model| model.clone()));
}

#[test]
fn a_constrained_model_is_calibrated() {
    #[model]
    fn constrained(y: Option<&Array>) {
        let shares = sample!(Dirichlet::new([2.0, 1.0, 3.0]));
        let levels = sample!(Normal::new(0.0, 1.0).expand([3]).ordered());
        let most = sample!(Gamma::new(4.0, 2.0));
        let sd = sample!(Uniform::new(0.3 * most, most));
        observe!("y", Normal::new(concat([levels, 5.0 * shares]), sd).expand([3, 6]), y);
    }
    assert_calibrated(&by_nuts(&constrained(None), |model| model.clone()));
}

#[test]
fn random_structure_and_weights_are_ranked() {
    let model = Model::new(|| {
        let count = sample!("count", Poisson::new(1.5));
        let sizes = plate!("part", count.index(), { sample!("size", Normal::new(1.0, 1.0)) });
        observe!("y", Normal::new(sizes.sum(), 1.0), 0.0);
    });
    let calibration = Sbc::new().seed(1);
    assert_calibrated(
        &calibration
            .run(&model, |model, seed| Importance::new().chains(1).draws(500).seed(seed).run(model))
            .unwrap(),
    );
    let mh = TraceMh::new().chains(1).warmup(30).draws(100);
    assert_calibrated(&calibration.run(&model, |model, seed| mh.clone().seed(seed).run(model)).unwrap());
    let refused = |model: &Model<'_>, seed| Nuts::new().seed(seed).run(model);
    assert!(calibration.run(&model, refused).is_err_and(|error| error.message().contains("in simulation 0")));
}

#[test]
fn a_factor_cannot_be_simulated() {
    let model = Model::new(|| factor!("pull", sample!("x", Normal::new(0.0, 1.0))));
    let report = Sbc::new().run(&model, |model, _| Nuts::new().run(model));
    assert_error(report, ErrorKind::Unsupported, &["site `pull`", "`observe!`"]);
}
