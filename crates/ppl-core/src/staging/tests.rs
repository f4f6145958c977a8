//! Carrying state, and batching.

use std::sync::Arc;

use super::{Staged, State, carry, input, read, run_at, vectorize};
use crate::dist::{Categorical, Gamma, Normal};
use crate::handler::record;
use crate::{Device, Model, Ode, Value, sample, stack};

#[test]
fn steps_carry_their_state_across_paths() {
    let collatz = Staged::new(false, &[0.0, 6.0], || {
        let (bonus, n) = (input(&[]), input(&[]));
        let even = (n / 2.0).floor().equals(n / 2.0).is_true();
        carry(&[if even { n / 2.0 } else { 3.0 * n + 1.0 }])?;
        Ok((vec![n + bonus], ()))
    })
    .unwrap();
    let (mut evaluator, mut state) = (collatz.evaluator(), State::new(vec![6.0]));
    (0..4).for_each(|_| evaluator.step(&[0.5], &mut state).unwrap());
    assert_eq!(state.take_outputs().unwrap(), [6.5, 3.5, 10.5, 5.5]);
    assert_eq!(state.numbers().unwrap(), [16.0]);
}

#[test]
fn a_batch_draws_and_indexes_as_its_instances_do() {
    let body = || {
        let (key, shift) = (input(&[]), input(&[2, 3]));
        let model = Model::new(move || {
            let rate = sample!("rate", Gamma::new(shift.exp(), 1.0));
            let pick = sample!("pick", Categorical::new([0.2, 0.5, 0.3]));
            let level = sample!("level", Normal::new(rate.take_in(1, stack([pick, 2.0 - pick])), 1.0));
            let decay = Ode::new(move |_, y: Value| -rate.sum() * y).solve(level.at(0), 0.0, [0.1]);
            level.square().sum() + Value::from([1.0, 4.0, 9.0]).take(pick) + decay.sum()
        });
        let (objective, _) = record(&super::seeded(&model, key))?;
        Ok((vec![objective, super::with_gradient(shift.take([key.gt(2.0)]).sin().sum(), &[shift])?[1]], ()))
    };
    let row = |i: usize| (0..7).map(move |j| if j == 0 { i as f64 } else { ((i * 7 + j) as f64).sin() });
    let (single, rows): (_, Vec<f64>) =
        (Staged::new(false, &[], body).unwrap(), (0..5).flat_map(row).collect());
    let batched = Staged::batched(&Device::native(), 5, false, &[], body).unwrap().unwrap();
    let expected = rows.chunks(7).flat_map(|row| single.evaluator().eval(row).unwrap().0.to_vec());
    let found: Arc<[f64]> = batched.evaluator().eval(&rows).unwrap().0.into();
    assert_eq!(found.len(), 35);
    expected.zip(&*found).for_each(|(a, b)| assert!((a - b).abs() < 1e-10, "{a} against {b}"));
}

#[test]
fn control_flow_rules_a_batch_out() {
    let doubled = |guarded: bool| {
        run_at(&[], || {
            let x = input(&[]);
            let factor = if guarded && x.gt(0.0).is_true() { 3.0 } else { 2.0 };
            vectorize(&[factor * x], x, [1.0, 5.0].into())?.map(|values| read(values[0])).transpose()
        })
    };
    assert_eq!(*doubled(false).unwrap().unwrap().to_f64(), [2.0, 10.0]);
    assert!(doubled(true).unwrap().is_none());
}
