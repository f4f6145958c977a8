//! Hidden Markov models through the public API.

use ppl::prelude::*;
use ppl::{Error, ErrorKind};

const INITIAL: [f64; 2] = [0.3, 0.7];
const TRANSITIONS: [[f64; 2]; 2] = [[0.9, 0.1], [0.4, 0.6]];

fn number(compute: impl FnOnce() -> Value) -> f64 {
    ppl::eval(compute).unwrap().item().unwrap()
}

/// The log likelihood under `INITIAL` and `TRANSITIONS`, by listing every path.
fn enumerate(y: &[f64], density: impl Fn(usize, f64) -> f64) -> f64 {
    let weight = |path: usize| {
        let state = |t: usize| path >> t & 1;
        let entry = |t: usize| if t == 0 { INITIAL[state(0)] } else { TRANSITIONS[state(t - 1)][state(t)] };
        (0..y.len()).map(|t| entry(t) * density(state(t), y[t])).product::<f64>()
    };
    (0..1 << y.len()).map(weight).sum::<f64>().ln()
}

fn exponential(rate: f64, y: f64) -> f64 {
    rate * (-rate * y).exp()
}

#[track_caller]
fn assert_error(error: Error, kind: ErrorKind, words: &str) {
    assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
    assert!(error.location().unwrap().file().ends_with("hmm.rs"), "{error:?}");
}

#[test]
fn structural_zeros_give_the_known_likelihood() {
    let transitions = [[0.5, 0.5, 0.0], [0.0, 0.5, 0.5], [0.0, 0.0, 1.0]];
    let emissions = || Categorical::new([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]]);
    let value = number(|| HiddenMarkov::new([1, 0, 0], transitions, emissions(), 4).log_prob([0, 0, 1, 1]));
    assert!((value + 1.903_389_60).abs() < 1e-8, "{value}");
}

#[test]
fn improbable_is_not_impossible() {
    let never = f64::NEG_INFINITY;
    let stuck = |logs: [[f64; 2]; 2]| number(|| hmm_log_likelihood([0.5, 0.5], Value::identity(2), logs));
    assert!((stuck([[0.0, -5000.0], [never, 0.0]]) - (0.5_f64.ln() - 5000.0)).abs() < 1e-9);
    assert_eq!(stuck([[0.0, never], [never, 0.0]]), never);
}

#[test]
fn the_distribution_matches_enumeration() {
    let y = [0.3, 2.5, 0.1, 1.2, 0.9];
    for steps in 0..=y.len() {
        let y = &y[..steps];
        let value = |emissions: fn() -> Dist| {
            number(|| HiddenMarkov::new(INITIAL, TRANSITIONS, emissions(), steps).log_prob(y))
        };
        let by_state = enumerate(y, |state, y| exponential([0.5, 3.0][state], y));
        assert!((value(|| Exponential::new([0.5, 3.0]).into()) - by_state).abs() < 1e-12);
        let shared = enumerate(y, |_, y| exponential(2.0, y));
        assert!((value(|| Exponential::new(2.0).into()) - shared).abs() < 1e-12);
        let bounded = enumerate(y, |state, y| [f64::from(y < 1.0), 0.25][state]);
        assert!((value(|| Uniform::new(0.0, [1.0, 4.0]).into()) - bounded).abs() < 1e-12);
    }
}

#[test]
fn a_plate_holds_separate_sequences() {
    #[model]
    fn sequences(y: [[f64; 3]; 2], present: [bool; 2]) {
        plate!("sequence", 2, {
            let rates = sample!(Exponential::new(1.0).expand([2]));
            let series = HiddenMarkov::new(INITIAL, TRANSITIONS, Exponential::new(rates), 3);
            observe!("y", series.mask(present), y);
            let rates = stack([rates]);
            let log_emissions = rates.ln() - rates * Value::from(y).named(["sequence"]).column();
            factor!("again", hmm_log_likelihood(INITIAL, TRANSITIONS, log_emissions));
        });
    }
    let (y, rates) = ([[0.3, 2.5, 0.1], [1.0, 0.2, 4.0]], [[0.5, 3.0], [2.0, 0.1]]);
    let expected = [0, 1].map(|i| enumerate(&y[i], |state, y| exponential(rates[i][state], y)));
    let trace = sequences(y, [true; 2]).substitute("rates", rates).trace().unwrap();
    for site in ["y", "again"] {
        let terms = trace.site(site).unwrap().log_probs().unwrap().to_f64();
        assert!((terms[0] - expected[0]).abs() < 1e-12 && (terms[1] - expected[1]).abs() < 1e-12, "{site}");
    }
    let trace = sequences(y, [false, true]).substitute("rates", rates).trace().unwrap();
    assert!((trace.site("y").unwrap().log_prob() - expected[1]).abs() < 1e-12);
}

#[test]
fn draws_follow_the_distribution() {
    const SEQUENCES: usize = 40_000;
    #[model]
    fn coins() {
        plate!("sequence", SEQUENCES, {
            sample!("y", HiddenMarkov::new(INITIAL, TRANSITIONS, Bernoulli::new([0.1, 0.8]), 3));
        });
    }
    let trace = coins().seed(1).trace().unwrap();
    let drawn = trace.site("y").unwrap().value().to_f64();
    for pattern in 0..8 {
        let y = [0, 1, 2].map(|t| f64::from(pattern >> t & 1));
        let p = enumerate(&y, |state, y| if y == 1.0 { [0.1, 0.8][state] } else { [0.9, 0.2][state] }).exp();
        let share = drawn.chunks(3).filter(|&row| row == y).count() as f64 / SEQUENCES as f64;
        assert!(
            (share - p).abs() < 4.5 * (p * (1.0 - p) / SEQUENCES as f64).sqrt(),
            "{y:?}: {share} for {p}"
        );
    }
}

#[test]
fn bad_arguments_of_the_likelihood_are_named() {
    use ErrorKind::{InvalidParameter, Numerical, Shape};
    let failure = |compute: fn() -> Value| ppl::eval(compute).unwrap_err();
    const LOGS: [[f64; 2]; 3] = [[0.0; 2]; 3];
    assert_error(failure(|| hmm_log_likelihood(1.0, TRANSITIONS, LOGS)), Shape, "`initial`");
    assert_error(failure(|| hmm_log_likelihood([0.0; 0], TRANSITIONS, LOGS)), Shape, "`initial` is empty");
    assert_error(failure(|| hmm_log_likelihood(INITIAL, INITIAL, LOGS)), Shape, "`transitions`");
    assert_error(failure(|| hmm_log_likelihood(INITIAL, [INITIAL; 3], LOGS)), Shape, "`transitions`");
    assert_error(failure(|| hmm_log_likelihood(INITIAL, TRANSITIONS, [0.0; 2])), Shape, "`log_emissions`");
    assert_error(
        failure(|| hmm_log_likelihood(INITIAL, TRANSITIONS, [[0.0; 3]; 2])),
        Shape,
        "`log_emissions`",
    );
    assert_error(
        failure(|| hmm_log_likelihood([1.5, -0.5], TRANSITIONS, LOGS)),
        InvalidParameter,
        "`initial`",
    );
    let by_column = || hmm_log_likelihood(INITIAL, Value::from(TRANSITIONS).transpose(), LOGS);
    assert_error(failure(by_column), InvalidParameter, "row of `transitions`");
    let missing = || hmm_log_likelihood(INITIAL, TRANSITIONS, [[0.0, f64::NAN]]);
    assert_error(failure(missing), Numerical, "`log_emissions`");
}

#[test]
fn bad_arguments_of_the_distribution_are_named() {
    let failure = |transitions: [[f64; 2]; 2], emissions: fn() -> Dist, steps: usize| {
        let series = move || HiddenMarkov::new(INITIAL, transitions, emissions(), steps);
        Model::new(move || observe!("y", series(), [1.0, -2.0])).trace().unwrap_err()
    };
    let normal = || Normal::new([0.0, 1.0], 1.0).into();
    assert_error(failure([[0.5; 2], [0.6; 2]], normal, 2), ErrorKind::InvalidParameter, "`transitions`");
    assert_error(failure(TRANSITIONS, normal, 3), ErrorKind::Shape, "[3]");
    let three = || Normal::new([0.0; 3], 1.0).into();
    assert_error(failure(TRANSITIONS, three, 2), ErrorKind::Shape, "2 states, but the `location`");
    let negative = || Normal::new(0.0, [1.0, -1.0]).into();
    assert_error(failure(TRANSITIONS, negative, 2), ErrorKind::InvalidParameter, "`scale`");
    let vectors = || Dirichlet::new([1.0, 1.0]).into();
    assert_error(failure(TRANSITIONS, vectors, 2), ErrorKind::Unsupported, "single numbers");
    let positive = || Exponential::new([1.0, 2.0]).into();
    assert_error(failure(TRANSITIONS, positive, 2), ErrorKind::OutsideSupport, "-2");
}

#[test]
fn nuts_agrees_with_quadrature() {
    #[model]
    fn waits(y: &[f64]) {
        let rate = sample!(Uniform::new(0.0, 10.0));
        let emissions = Exponential::new([Value::from(0.5), rate]);
        observe!("y", HiddenMarkov::new(INITIAL, TRANSITIONS, emissions, y.len()), y);
    }
    let y = [0.3, 0.2, 0.1, 2.5, 1.2, 0.4];
    let density = |rate: f64| enumerate(&y, |state, y| exponential([0.5, rate][state], y)).exp();
    let grid = (0..1000).map(|i| (f64::from(i) + 0.5) / 100.0);
    let mean = grid.clone().map(|rate| rate * density(rate)).sum::<f64>() / grid.map(density).sum::<f64>();
    let rate = Nuts::new().seed(1).run(&waits(&y)).unwrap().site("rate").unwrap();
    assert!((rate.mean()[0] - mean).abs() < 4.0 * rate.mcse_mean()[0].unwrap());
}
