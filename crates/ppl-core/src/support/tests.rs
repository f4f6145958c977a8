//! The transforms of every kind of support.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::Support;
use crate::dist::tests::{assert_close, assert_gradient, constants, differences, numbers};
use crate::{Value, stack};

const INF: f64 = f64::INFINITY;

/// A support, with the shape of a batch of its values.
type Case = (fn() -> Support, &'static [usize]);

const CASES: &[Case] = &[
    (Support::real, &[]),
    (Support::positive, &[]),
    (Support::unit_interval, &[2, 2]),
    (|| Support::interval(-1.0, INF), &[3]),
    (|| Support::interval(-INF, 2.0), &[3]),
    (|| Support::interval(-1.0, 2.0), &[]),
    (|| Support::interval([0.0, 1.0], 4.0), &[3, 2]),
    (|| Support::interval([-INF, 1.0, -INF, 0.5], [INF, INF, 3.0, 2.0]), &[4]),
    (|| Support::interval([-INF, 1.0, -INF, 0.5], [INF, INF, 3.0, 2.0]), &[2, 4]),
    (|| Support::interval(-1.0, 2.0).vector(3), &[2, 3]),
    (|| Support::real().ordered(1), &[1]),
    (|| Support::real().ordered(4), &[4]),
    (|| Support::real().ordered(3), &[2, 3]),
    (|| Support::positive().ordered(3), &[2, 3]),
    (|| Support::interval(-INF, 2.0).ordered(3), &[2, 3]),
    (|| Support::interval(-1.0, 2.0).ordered(1), &[1]),
    (|| Support::interval(-1.0, 2.0).ordered(3), &[3]),
    (|| Support::interval(-1.0, 2.0).ordered(3), &[2, 3]),
    (|| Support::interval([[-INF], [1.0], [-INF], [0.5]], [[INF], [INF], [3.0], [2.0]]).ordered(2), &[4, 2]),
    (|| Support::simplex(2), &[2]),
    (|| Support::simplex(5), &[5]),
    (|| Support::simplex(3), &[2, 3]),
    (|| Support::simplex(3).vector(2), &[2, 2, 3]),
];

fn log_determinant(mut rows: Vec<Vec<f64>>) -> f64 {
    let mut total = 0.0;
    for column in 0..rows.len() {
        rows.sort_by(|a, b| a[column].abs().total_cmp(&b[column].abs()));
        let pivot = rows.pop().unwrap();
        total += pivot[column].abs().ln();
        for row in &mut rows {
            let factor = row[column] / pivot[column];
            row.iter_mut().zip(&pivot).for_each(|(entry, above)| *entry -= factor * above);
        }
    }
    total
}

proptest! {
    #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn transforms_invert_and_have_their_jacobians(pool in prop::collection::vec(-2.0..2.0, 8)) {
        for (index, &(support, shape)) in CASES.iter().enumerate() {
            let what = format!("case {index}");
            let point = &pool[..numbers(|| support().free_shape(shape).iter().product::<usize>().into())[0] as usize];
            let free_shape = || support().free_shape(shape);
            let constrain = |free: &[Value]| support().constrain(stack(free).reshape(free_shape()));
            let here = || constrain(&constants(point));

            prop_assert_eq!(crate::eval(|| here().value).unwrap().shape().to_vec(), shape);
            prop_assert!(numbers(|| support().contains(here().value)).iter().all(|&inside| inside == 1.0));
            assert_close(&numbers(|| support().unconstrain(here().value)), point, 1e-10, &what);

            // The last entry of a simplex follows from the others.
            let independent = |free: &[Value]| match free_shape().last() {
                Some(&len) => constrain(free).value.slice_in(-1, ..len),
                None => constrain(free).value,
            };
            let expected = log_determinant(differences(point, independent));
            assert_close(&numbers(|| here().log_jacobian), &[expected], 1e-6, &what);
            assert_gradient(point, |free| constrain(free).log_jacobian + constrain(free).value.sin().sum(), &what);
        }
    }
}

#[test]
fn gradients_reach_bounds_that_vary() {
    let supports: [fn(Value, Value) -> Support; 4] = [
        Support::interval,
        |a, b| Support::interval(a + b, INF),
        |a, b| Support::interval(-INF, a * b).ordered(2),
        |a, b| Support::interval(a, b).ordered(2),
    ];
    for support in supports {
        let function = |p: &[Value]| {
            let constrained = support(p[0], p[1]).constrain(stack(&p[2..]));
            constrained.log_jacobian + constrained.value.square().sum()
        };
        assert_gradient(&[-0.5, 2.0, 0.3, -1.1], function, "bounds");
    }
}

#[test]
fn a_simplex_of_one_has_nothing_free() {
    let constrained = || Support::simplex(1).constrain(Value::full([2, 0], 0.0));
    assert_eq!(numbers(|| constrained().value), [1.0, 1.0]);
    assert_eq!(numbers(|| constrained().log_jacobian), [0.0]);
    assert_eq!(numbers(|| Support::simplex(1).unconstrain(constrained().value)), [0.0; 0]);
}

#[test]
fn zeros_map_to_the_centre_of_a_simplex() {
    let centre = numbers(|| Support::simplex(4).constrain(Value::full([3], 0.0)).value);
    assert_close(&centre, &[0.25; 4], 1e-15, "centre");
}

#[test]
fn whole_numbers_have_no_transform() {
    let error = crate::eval(|| Support::integers(0, 3).constrain(0.0.into()).value).unwrap_err();
    assert_eq!(error.kind(), crate::ErrorKind::Unsupported);
}
