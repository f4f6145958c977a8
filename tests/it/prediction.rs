//! Prior and posterior prediction.

use ppl::ErrorKind;
use ppl::prelude::*;

use crate::common::{assert_error, assert_moments};

#[model]
fn line(x: &[f64], y: Option<&[f64]>, noise_per_row: bool) {
    let a = sample!(Normal::new(0.0, 1.0));
    let b = sample!(Normal::new(0.0, 1.0));
    plate!("row", x.len(), {
        let offset = if noise_per_row { sample!("offset", Normal::new(0.0, 1.0)) } else { 0.0.into() };
        let m = deterministic!(a + b * x + offset);
        observe!("y", Normal::new(m, 1.0), y);
    });
}

const X: [f64; 5] = [-2.0, -1.0, 0.0, 1.0, 2.0];
const Y: [f64; 5] = [-3.0, -1.0, 1.5, 3.0, 5.5];

#[test]
fn deterministics_are_recomputed_and_observations_redrawn() {
    let stored =
        [("a", vec![1.0]), ("b", vec![2.0])].map(|(name, draws)| (name, Array::new([1, 1], draws).unwrap()));
    let stale = ["m", "y"].map(|name| (name, Array::new([1, 1, 5], vec![99.0; 5]).unwrap()));
    let draws = Draws::from_arrays(stored.into_iter().chain(stale)).unwrap();
    let falling = [0.0, -1.0, -2.0, -3.0, -4.0];
    for (x, y, m) in [
        (&[10.0, 20.0][..], None, &[21.0, 41.0][..]),
        (&falling, Some(&Y[..]), &[1.0, -1.0, -3.0, -5.0, -7.0]),
    ] {
        let predicted = Predictive::new(&draws).seed(1).run(&line(x, y, false)).unwrap();
        assert_eq!(predicted.site("m").unwrap().mean(), m);
        let y = predicted.site("y").unwrap().mean();
        assert!(y.len() == m.len() && y.iter().zip(m).all(|(y, m)| y != m && (y - m).abs() < 5.0));
    }
}

#[test]
fn predictions_have_the_closed_form_moments() {
    let prior = Predictive::prior(4000).seed(1).run(&line(&[3.0], Some(&[0.0]), false)).unwrap();
    assert_moments(&prior, "y", &[0.0], &[11.0_f64.sqrt()]);

    // The posterior is a ~ N(1, 1/6) and b ~ N(21/11, 1/11), independently.
    let fit = Nuts::new().seed(1).run(&line(&X, Some(&Y), false)).unwrap();
    let predict = |seed| Predictive::new(&fit).seed(seed).run(&line(&[3.0], None, true)).unwrap();
    assert_moments(&predict(2), "y", &[1.0 + 63.0 / 11.0], &[(2.0_f64 + 1.0 / 6.0 + 9.0 / 11.0).sqrt()]);
    let values = |seed| predict(seed).site("y").unwrap().values().unwrap();
    assert!(values(2) == values(2) && values(2) != values(3));
    assert_eq!(predict(2).chain_lengths(), fit.chain_lengths());
}

#[test]
fn draws_that_do_not_fit_the_model_are_errors() {
    let quick = Nuts::new().draws(10).seed(1);
    let fit = quick.run(&line(&X, Some(&Y), true)).unwrap();
    let fewer_rows = Predictive::new(&fit).run(&line(&[10.0, 20.0], None, true));
    assert_error(fewer_rows, ErrorKind::Shape, &["`offset`", "[5]", "[2]"]);
    assert_error(
        Predictive::new(&fit).run(&line(&X, None, true).scope("other")),
        ErrorKind::UnknownSite,
        &["`a`"],
    );
    let partial = quick.keep(["a"]).run(&line(&X, Some(&Y), false)).unwrap();
    assert_error(
        Predictive::new(&partial).run(&line(&X, None, false)),
        ErrorKind::UnknownSite,
        &["`b`", "`keep`"],
    );
}

#[test]
fn a_draw_that_makes_a_parameter_invalid_is_an_error_and_not_a_nan() {
    let model = Model::new(|| observe!("y", Normal::new(0.0, sample!("s", Normal::new(1.0, 1.0))), None));
    assert_error(
        Predictive::prior(200).seed(1).run(&model),
        ErrorKind::InvalidParameter,
        &["`y`", "`scale`", "is -"],
    );
    let improper = Model::new(|| sample!("x", Flat::new()));
    assert_error(Predictive::prior(1).run(&improper), ErrorKind::Unsupported, &["`x`", "Flat"]);
}

#[test]
fn a_program_of_random_structure_is_simulated() {
    let model = Model::new(|| {
        let count = sample!("count", Poisson::new(2.0)).index();
        deterministic!("total", (0..count).map(|i| sample!(("x", i), Normal::new(1.0, 1.0))).sum::<Value>());
    });
    let draws = Predictive::prior(4000).seed(1).run(&model).unwrap();
    assert_moments(&draws, "total", &[2.0], &[2.0]);
    let nonzero =
        draws.site("count").unwrap().values().unwrap().to_f64().iter().filter(|&&count| count > 0.0).count();
    assert_eq!(draws.site(("x", 0)).unwrap().values().unwrap().len(), nonzero);
}
