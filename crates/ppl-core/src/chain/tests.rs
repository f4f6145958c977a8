use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::hmm_log_likelihood;
use crate::Value;
use crate::differentiated::Differentiated;
use crate::dist::{DistributionExt, HiddenMarkov, Normal};

/// The likelihood of a flat vector: initial probabilities, transitions, then log emissions step by step.
fn likelihood(states: usize, steps: usize) -> Differentiated {
    let emitted = states * (1 + states);
    Differentiated::new(emitted + steps * states, |x| {
        let transitions = x.slice(states..emitted).reshape([states, states]);
        hmm_log_likelihood(x.slice(..states), transitions, x.slice(emitted..).reshape([steps, states]))
    })
}

fn log_sum_exp(terms: &[f64]) -> f64 {
    let top = terms.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if top.is_finite() { top + terms.iter().map(|term| (term - top).exp()).sum::<f64>().ln() } else { top }
}

/// The same function and its gradient, by listing every path.
fn enumerate(states: usize, steps: usize, x: &[f64]) -> (f64, Vec<f64>) {
    let emitted = states * (1 + states);
    let log = |&i: &usize| if i < emitted { x[i].ln() } else { x[i] };
    let factors_of = |path: usize| {
        let state = |step: usize| path / states.pow(step as u32) % states;
        let entry = |step| if step == 0 { state(0) } else { states * (1 + state(step - 1)) + state(step) };
        (0..steps).flat_map(|step| [entry(step), emitted + step * states + state(step)]).collect::<Vec<_>>()
    };
    let paths: Vec<Vec<usize>> = (0..states.pow(steps as u32)).map(factors_of).collect();
    let total = log_sum_exp(&paths.iter().map(|path| path.iter().map(log).sum()).collect::<Vec<_>>());
    let mut gradient = vec![0.0; x.len()];
    for path in &paths {
        for (place, &i) in path.iter().enumerate() {
            let kept = path.iter().enumerate().filter(|&(other, _)| other != place || i >= emitted);
            gradient[i] += (kept.map(|(_, i)| log(i)).sum::<f64>() - total).exp();
        }
    }
    (total, gradient)
}

fn chains() -> impl Strategy<Value = (usize, usize, Vec<f64>)> {
    (1..=5_usize, 0..=5_usize, any::<[bool; 2]>()).prop_flat_map(|(states, steps, [sparse, extreme])| {
        let weight = (0.01..1.0, 0..4).prop_map(move |(weight, kind)| match kind {
            0 if sparse => 0.0,
            1 if extreme => weight * 1e-120,
            _ => weight,
        });
        let row = prop::collection::vec(weight, states).prop_map(|mut row: Vec<f64>| {
            if row.iter().all(|&weight| weight == 0.0) {
                row[0] = 1.0;
            }
            row.iter().map(|weight| weight / row.iter().sum::<f64>()).collect::<Vec<_>>()
        });
        let emission = (-3.0..3.0, 0..8).prop_map(move |(log, kind)| match kind {
            0 if sparse => f64::NEG_INFINITY,
            1 | 2 if extreme => 1500.0 * log,
            3 if extreme => 200.0 * log,
            _ => log,
        });
        (prop::collection::vec(row, 1 + states), prop::collection::vec(emission, steps * states))
            .prop_map(move |(rows, emissions)| (states, steps, [rows.concat(), emissions].concat()))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn value_and_gradient_match_enumeration((states, steps, x) in chains()) {
        let (expected, slopes) = enumerate(states, steps, &x);
        let (value, gradient) = likelihood(states, steps).at(&x).unwrap();
        prop_assert!(value == expected || (value - expected).abs() < 1e-10, "{value} for {expected}");
        prop_assert!(gradient.iter().all(|slope| slope.is_finite()), "{gradient:?}");
        for (slope, wanted) in gradient.iter().zip(slopes).filter(|_| expected.is_finite()) {
            let close = (slope - wanted).abs() <= 1e-9 * (1.0 + wanted);
            prop_assert!(close || slope.min(wanted) > 1e290, "{slope} for {wanted}");
        }
    }
}

/// Long enough to be rescaled several times, and with a dead end it needs logarithms.
#[test]
fn long_chains_match_a_plain_recursion_and_finite_differences() {
    const STEPS: usize = 1500;
    for (states, dead_end) in [(2, false), (3, false), (4, false), (6, false), (2, true), (5, true)] {
        let y: Vec<f64> = (0..STEPS).map(|t| 3.0 * (1.7 * t as f64).sin()).collect();
        let allowed = |i: usize| if dead_end && i / states > i % states { f64::NEG_INFINITY } else { 0.0 };
        let allowed: Vec<f64> = (0..states * states).map(allowed).collect();
        let parts = |x: Value| {
            let logits = x.slice(2 * states..) + &allowed;
            let emissions = Normal::new(x.slice(states..2 * states), 1.0);
            (x.slice(..states).softmax(), logits.reshape([states, states]).softmax(), emissions)
        };
        let point: Vec<f64> = (0..states * (2 + states)).map(|i| 2.0 * (2.3 * i as f64).cos()).collect();
        let expected = crate::eval(|| {
            let (initial, transitions, emissions) = parts(Value::from(&point));
            let predict = |logs: Value| (logs.column() + transitions.ln()).log_sum_exp_over(0);
            y.iter().fold(initial.ln(), |logs, y| predict(logs + emissions.log_prob(y))).log_sum_exp()
        });
        let mut compiled = Differentiated::new(point.len(), |x| {
            let (initial, transitions, emissions) = parts(x);
            0.5 * HiddenMarkov::new(initial, transitions, emissions, STEPS).log_prob(&y)
        });
        assert!((2.0 * compiled.at(&point).unwrap().0 - expected.unwrap().item().unwrap()).abs() < 1e-8);
        compiled.assert_matches_differences(&point, 1e-5);
    }
}

#[test]
fn sequences_of_a_batch_each_have_their_gradient() {
    let mut compiled = Differentiated::new(2 + 4 + 3 * 4 * 2, |x| {
        let (initial, transitions) = (x.slice(..2).softmax(), x.slice(2..6).reshape([2, 2]).softmax());
        (hmm_log_likelihood(initial, transitions, x.slice(6..).reshape([3, 4, 2])) * [2.0, 0.0, -1.0]).sum()
    });
    compiled.assert_matches_differences(&(0..30).map(|i| f64::from(i).sin()).collect::<Vec<_>>(), 1e-7);
}

#[test]
fn invalid_points_are_rejected_and_leave_no_trace() {
    let valid = [0.5, 0.5, 0.9, 0.1, 0.2, 0.8, -1.0, -2.0];
    let mut compiled = likelihood(2, 1);
    let before = compiled.at(&valid).unwrap();
    let faults = [(0, 0.6, "`initial`"), (4, -0.2, "`transitions`"), (7, f64::NAN, "`log_emissions`")];
    for (index, number, named) in faults.into_iter().chain([(6, f64::INFINITY, "`log_emissions`")]) {
        let mut point = valid;
        point[index] = number;
        assert!(compiled.rejection(&point).contains(named));
        assert_eq!(compiled.at(&valid).unwrap(), before);
    }
}
