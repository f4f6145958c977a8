use ppl::ErrorKind;
use ppl::models::decisions::*;

use super::normal;
use crate::common::*;

#[path = "../../../examples/support/branin.rs"]
mod branin;

fn run(
    tuner: &mut BayesianOptimization,
    rounds: usize,
    batch: usize,
    mut objective: impl FnMut(&[f64]) -> Option<f64>,
) {
    for _ in 0..rounds {
        for trial in tuner.ask_batch(batch).unwrap().iter().rev() {
            match objective(trial.values()) {
                Some(value) => tuner.tell(trial.id(), value).unwrap(),
                None => tuner.fail(trial.id()).unwrap(),
            }
        }
    }
}

fn unit_square(seed: u64) -> BayesianOptimization {
    BayesianOptimization::minimize([Dimension::real("x", 0.0, 1.0), Dimension::real("y", 0.0, 1.0)])
        .unwrap()
        .seed(seed)
}

fn bowl(point: &[f64]) -> f64 {
    (point[0] - 0.3).powi(2) + (point[1] - 0.6).powi(2)
}

#[test]
fn scores_are_mpmaths_far_into_the_tail() {
    for (z, expected) in [
        (50.0, 3.91202300542815),
        (3.0, 1.09873966532771),
        (-1.0, -2.48512102571264),
        (-8.0, -37.1223642616926),
        (-29.9, -454.722998119496),
        (-30.1, -460.736287398743),
        (-1e4, -50000019.3396193),
    ] {
        let found = Acquisition::expected_improvement().score(1.0 + 2.0 * z, 2.0, 1.0).unwrap();
        assert_within(&[found - 2_f64.ln()], &[expected], 1e-12);
    }
    assert_eq!(Acquisition::expected_improvement().score(2.0, 0.0, 1.0), Some(0.0));
    assert_close(Acquisition::probability_of_improvement(0.5).score(1.5, 2.0, 1.0).unwrap(), 0.5_f64.ln());
    assert_eq!(Acquisition::confidence_bound(2.0).score(1.0, 3.0, 0.0), Some(7.0));
}

#[test]
fn every_acquisition_finds_the_minimum_of_branin() {
    // The best of 40 random points has a median regret of 0.9.
    for acquisition in [
        Acquisition::expected_improvement(),
        Acquisition::probability_of_improvement(0.1),
        Acquisition::confidence_bound(2.0),
        Acquisition::thompson(),
    ] {
        let mut tuner =
            BayesianOptimization::minimize(branin::space()).unwrap().acquisition(acquisition).seed(1);
        run(&mut tuner, 40, 1, |point| Some(branin::value(point)));
        let regret = tuner.best().unwrap().outcome().value().unwrap() - branin::LEAST;
        assert!((0.0..0.05).contains(&regret), "{acquisition:?}: {regret}");
    }
}

#[test]
fn batches_spread_out_and_converge() {
    let mut tuner = unit_square(1);
    run(&mut tuner, 2, 3, |point| Some((9.0 * point[0]).sin() * (7.0 * point[1]).cos()));
    let batch = [tuner.ask_batch(3).unwrap(), vec![tuner.ask().unwrap()]].concat();
    for (a, b) in (0..4).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let [a, b] = [batch[a].values(), batch[b].values()];
        assert!((a[0] - b[0]).hypot(a[1] - b[1]) > 0.02, "{batch:?}");
    }
    let mut tuner = unit_square(2);
    run(&mut tuner, 6, 4, |point| Some(bowl(point)));
    assert!(bowl(tuner.best().unwrap().values()) < 1e-4);
}

#[test]
fn log_scales_and_integers_stay_in_bounds_and_are_not_repeated() {
    let space = [
        Dimension::real("rate", 1e-8, 1.0).log(),
        Dimension::integer("width", 1, 1024).log(),
        Dimension::integer("shift", -2, 2),
    ];
    let mut tuner = BayesianOptimization::maximize(space).unwrap().seed(1);
    run(&mut tuner, 30, 1, |own| {
        Some(-1e12 * ((own[0].log10() + 6.0).powi(2) + (own[1].log2() - 2.0).powi(2) + own[2]))
    });
    assert!(tuner.trials().iter().all(|own| tuner.clone().add(own.values()).is_ok()));
    let best = tuner.best().unwrap();
    assert!(
        (best.get("rate").unwrap().log10() + 6.0).abs() < 0.2 && best.values()[1..] == [4.0, -2.0],
        "{best}"
    );

    let mut tuner = BayesianOptimization::minimize([Dimension::integer("n", 0, 7)]).unwrap().seed(1);
    run(&mut tuner, 10, 1, |_| Some(1.0));
    assert!((0..8).all(|n| tuner.trials()[..8].iter().any(|own| own.values() == [f64::from(n)])));
}

#[test]
fn noise_is_seen_through() {
    let (mut tuner, mut rng) = (unit_square(1), rng(1));
    run(&mut tuner, 20, 3, |point| Some(bowl(point) + 0.05 * normal(&mut rng)));
    let (trial, expected) = tuner.recommend().unwrap();
    // The luckiest of 60 values lies two sds of the noise under the truth.
    assert!(
        bowl(trial.values()) < 0.02
            && expected.abs() < 0.05
            && tuner.best().unwrap().outcome().value() < Some(-0.05),
        "{trial}: {expected}"
    );
}

#[test]
fn the_search_leaves_a_region_that_fails() {
    for acquisition in [Acquisition::expected_improvement(), Acquisition::thompson()] {
        let mut tuner = unit_square(1).acquisition(acquisition);
        // The objective goes on falling into the region.
        run(&mut tuner, 35, 1, |point| (point[0] > 0.5).then(|| bowl(point)));
        // Its best lies on the edge, so trials go on failing just past that, and less often deep inside than the 6 in 15 of chance.
        let deep = tuner.trials()[20..].iter().filter(|own| own.values()[0] < 0.4).count();
        assert!(
            deep < 6 && bowl(tuner.best().unwrap().values()) < 0.06,
            "{acquisition:?}: {deep} deep, {}",
            tuner.best().unwrap()
        );
    }
    let mut tuner = unit_square(1);
    run(&mut tuner, 12, 1, |_| None);
    assert_error(tuner.recommend(), ErrorKind::InvalidArgument, &["no trial"]);
}

#[test]
fn a_saved_search_goes_on_as_it_would_have() {
    let (mut tuner, file) = (
        unit_square(1).acquisition(Acquisition::confidence_bound(1.5)),
        tempfile::NamedTempFile::new().unwrap(),
    );
    run(&mut tuner, 9, 1, |point| (point[1] < 0.8).then(|| bowl(point)));
    let pending = tuner.ask().unwrap();
    tuner.save(&file).unwrap();
    let mut loaded = BayesianOptimization::load(&file).unwrap();
    for tuner in [&mut tuner, &mut loaded] {
        run(tuner, 1, 2, |point| Some(bowl(point)));
        tuner.tell(pending.id(), 0.25).unwrap();
        run(tuner, 1, 1, |point| Some(bowl(point)));
    }
    assert_eq!(tuner, loaded);
}

#[test]
fn mistakes_are_named() {
    for (dimension, words) in [
        (Dimension::real("x", 1.0, 1.0), "nothing to search"),
        (Dimension::integer("x", 3, 2), "nothing to search"),
        (Dimension::real("x", 0.0, f64::NAN), "finite"),
        (Dimension::real("x", 0.0, 1.0).log(), "positive"),
    ] {
        assert_error(
            BayesianOptimization::minimize([Dimension::real("w", 0.0, 1.0), dimension]),
            ErrorKind::InvalidArgument,
            &["`x`", words],
        );
    }
    assert_error(BayesianOptimization::minimize([]), ErrorKind::InvalidArgument, &["`dimensions`"]);
    let mut tuner = unit_square(1);
    let trial = tuner.ask().unwrap();
    assert_error(tuner.tell(0, f64::NAN), ErrorKind::InvalidArgument, &["trial 0", "NaN", "`fail`"]);
    tuner.tell(0, 1.0).unwrap();
    assert_error(tuner.fail(0), ErrorKind::InvalidArgument, &["ended already"]);
    assert_error(tuner.tell(1, 1.0), ErrorKind::Index, &["trial 1"]);
    assert_error(tuner.add([0.5, 2.0]), ErrorKind::InvalidArgument, &["`y` is 2"]);
    assert_error(trial.get("z"), ErrorKind::UnknownSite, &["`x`, `y`"]);
}

#[test]
fn noisy_batches_do_not_collapse() {
    let (mut tuner, mut rng) = (BayesianOptimization::minimize(branin::space()).unwrap().seed(1), rng(1));
    run(&mut tuner, 3, 8, |point| Some(branin::value(point) + 5.0 * normal(&mut rng)));
    let batch = tuner.ask_batch(8).unwrap();
    for (a, b) in (0..8).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let [a, b] = [batch[a].values(), batch[b].values()];
        assert!((a[0] - b[0]).hypot(a[1] - b[1]) > 0.15, "{batch:?}");
    }
}

#[test]
fn a_huge_penalty_does_not_flatten_the_rest() {
    let mut tuner = unit_square(1);
    run(&mut tuner, 30, 1, |point| Some(if point[0] > 0.8 { 1e6 } else { bowl(point) }));
    let (trial, expected) = tuner.recommend().unwrap();
    assert!(bowl(trial.values()) < 1e-3 && expected.abs() < 0.01, "{trial}: {expected}");
}

#[test]
fn whole_numbers_are_tried_again_after_one_failure_or_under_noise() {
    let start = || BayesianOptimization::minimize([Dimension::integer("k", 1, 30)]).unwrap().seed(1);
    let (mut tuner, mut has_failed) = (start(), false);
    run(&mut tuner, 20, 1, |k| {
        (k[0] != 12.0 || std::mem::replace(&mut has_failed, true)).then(|| (k[0] - 12.0).powi(2))
    });
    assert_eq!(tuner.best().unwrap().values(), [12.0]);

    let (mut tuner, mut rng) = (start(), rng(1));
    run(&mut tuner, 30, 1, |k| Some((k[0] - 12.0).powi(2) + 20.0 * normal(&mut rng)));
    assert!(tuner.trials().iter().filter(|own| own.values()[0] > 20.0).count() < 7);
}
