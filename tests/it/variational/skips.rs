//! Steps whose loss or gradient is not finite.

use ppl::prelude::*;
use ppl::{ErrorKind, Guide, Warning};

use super::{assert_near, normal_guide, seeded};
use crate::common::assert_error;

#[test]
fn steps_that_are_not_finite_are_skipped_and_too_many_are_an_error() {
    let walled = |width: f64| {
        Model::new(move || {
            factor!("wall", sample!("x", Normal::new(0.0, 1.0)).abs().lt(width).select(0.0, f64::NAN))
        })
    };
    let from_zero = || seeded(AutoNormal::new().init(Init::uniform(0.0)));
    let fit = from_zero().run(&walled(3.0)).unwrap();
    assert!(fit.skipped() > 0 && fit.losses().iter().all(|loss| loss.is_finite()));
    assert_error(from_zero().run(&walled(1e-9)), ErrorKind::Numerical, &["`wall`", "step 99", "NaN"]);
    assert_error(
        seeded(AutoNormal::new()).run(&walled(1e-9)),
        ErrorKind::Initialization,
        &["`wall`", "100 tries"],
    );
}

#[test]
fn a_factorisation_that_fails_skips_its_step() {
    let model = Model::new(|| {
        let r = sample!("mu", Normal::new(0.0, 0.5));
        factor!(
            "determinant",
            0.01 * stack([stack([1.0.into(), r]), stack([r, 1.0.into()])]).cholesky().sum()
        );
    });
    let fit = seeded(normal_guide()).steps(1000).run(&model).unwrap();
    assert!(fit.steps() == 1000 && (10..200).contains(&fit.skipped()), "{}", fit.skipped());
}

#[test]
fn a_hard_constraint_is_not_fitted_silently() {
    let model = Model::new(|| {
        let mu = sample!("mu", Normal::new(0.0, 1.0));
        factor!("positive", mu.gt(0.0).select(0.0, f64::NEG_INFINITY));
    });
    let fit = seeded(AutoNormal::new()).steps(4000).run(&model).unwrap();
    let (summary, verdict) = (fit.sample(4000).unwrap().summary(), fit.pareto_k(4000).unwrap());
    let [
        skipped @ Warning::SkippedSteps { count, steps: 1000, .. },
        Warning::NotConverged { steps: 4000, .. },
        Warning::ImpossibleDraws { share, .. },
    ] = summary.warnings()
    else {
        panic!("{summary}")
    };
    // The gradient is the prior's alone, so the guide is a standard normal, and half of its draws fail.
    assert_near(&[*count as f64 / 1000.0, *share], &[0.5; 2], 0.065);
    assert!(
        !fit.converged() && skipped.to_string().contains("`positive`: the log density is -inf"),
        "{skipped}"
    );
    assert!(!verdict.is_reliable() && verdict.to_string().contains("rules out"), "{verdict}");
}

#[test]
fn an_accident_or_two_leave_a_fit_converged() {
    let model = |wall: f64| {
        Model::new(move || {
            factor!("wall", sample!("mu", Normal::new(0.0, 1.0)).lt(wall).select(0.0, f64::NAN))
        })
    };
    for (accidents, converged) in [(2, true), (3, false)] {
        let mut run = seeded(normal_guide()).steps(400).start(&model(100.0)).unwrap();
        run.advance(400 - accidents).unwrap();
        (0..accidents).for_each(|_| assert!(run.step(&model(-100.0)).unwrap().is_nan()));
        assert_eq!(run.finish().unwrap().converged(), converged);
    }
}

#[test]
fn a_short_fit_that_blows_up_is_an_error() {
    let sharp = Model::new(|| observe!("y", Normal::new(sample!("mu", Normal::new(0.0, 1.0)), 0.01), 1.0));
    let svi = seeded(AutoNormal::new()).optimizer(Optimizer::sgd(1.0)).steps(60);
    assert_error(svi.run(&sharp), ErrorKind::Numerical, &["step 59", "learning rate"]);
}

#[test]
fn one_invalid_row_of_minibatched_data_is_named() {
    fn counts<'a>(x: &'a [f64], y: &'a [f64]) -> Model<'a> {
        Model::new(move || {
            let mu = sample!("mu", Normal::new(0.0, 1.0));
            plate!("row", 1000, batch = 20, |rows| {
                observe!("y", Poisson::new((mu * rows.take(x)).exp()), rows.take(y));
            });
        })
    }
    let with = |odd: f64| (0..1000).map(|row| if row == 700 { odd } else { 1.0 }).collect::<Vec<_>>();
    for guide in [Guide::from(AutoDelta::new()), normal_guide().into()] {
        for (x, y, kind) in [
            (1.0, f64::NAN, ErrorKind::OutsideSupport),
            (1.0, -1.0, ErrorKind::OutsideSupport),
            (f64::NAN, 1.0, ErrorKind::InvalidParameter),
        ] {
            let (x, y) = (with(x), with(y));
            assert_error(seeded(guide.clone()).run(&counts(&x, &y)), kind, &["`y`", "at index 700", file!()]);
        }
    }
}

#[test]
fn masked_data_is_not_blamed_for_skipped_steps() {
    let y = [1.0, f64::NAN, 1.0, f64::NAN];
    let model = Model::new(|| {
        let spread = sample!("mu", Normal::new(0.0, 1.0)) + 2.0;
        plate!("row", 4, batch = 3, |rows| {
            let present = rows.take(y.map(f64::is_finite));
            observe!("y", Normal::new(rows.take(y), spread).mask(present), rows.take(y));
        });
    });
    assert!(seeded(normal_guide()).steps(300).run(&model).unwrap().skipped() > 0);
}
