//! Shrunk sums and their gradients against plain evaluation of the whole ones.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::dist::{DistributionExt, Normal};
use crate::random_graphs::{assert_close, plainly, wiggles};
use crate::run::Run;
use crate::staging::input;
use crate::{Value, concat, passes};

const GROUPS: usize = 5;
const SLOPES: usize = 3;

/// The value and gradient of `objective` at `point`, whole and optimised, and what the passes noted.
fn both_ways(point: &[f64], objective: impl FnOnce() -> Value) -> ([Vec<f64>; 2], String) {
    let (objective, mut run) = Run::at(point).enter(|| Ok(objective())).unwrap();
    let objective = run.tensor(objective).unwrap().id;
    let whole = [vec![objective], run.graph.gradient(objective, &run.inputs).unwrap()].concat();
    let shrunk = passes::with_gradient(&mut run.graph, objective, &run.inputs).unwrap();
    ([whole, shrunk].map(|roots| plainly(&run.graph, &roots, point)), format!("{:?}", run.graph.notes))
}

/// A random likelihood. Its columns of data take `levels` values each, so with few of those, rows repeat.
fn likelihood(rows: usize, levels: usize, predictors: &[usize], family: usize, wrapping: usize) -> Value {
    let (a, b, slopes, effects) = (input(&[]), input(&[]), input(&[SLOPES]), input(&[GROUPS]));
    let column = |salt: usize| -> Vec<f64> {
        wiggles(rows, salt).iter().map(|x| (x.abs() * levels as f64).floor() / levels as f64).collect()
    };
    let group: Vec<usize> = (0..rows).map(|row| row * row % GROUPS).collect();
    let matrix = Value::from([column(1), column(1), column(2)].concat()).reshape([SLOPES, rows]).transpose();
    let predictor = |&kind: &usize| match kind {
        0 => b * column(3),
        1 => matrix.matmul(slopes),
        2 => -effects.take(&group),
        3 => (a * column(1)).sin(),
        4 => (b * effects).take(&group) * column(2),
        5 => Value::from(column(4)).gt(0.4).select(slopes.at(0), b * column(3)),
        6 => concat([a.broadcast_to([rows / 2]), (b * column(5)).slice(rows / 2..)]),
        8 => b * (column(1) - a * (1.0 + slopes.at(1) * column(2)) + effects.take(&group)),
        _ => slopes.matmul(matrix.transpose()) - column(6),
    };
    let mean = (a + predictors.iter().map(predictor).sum::<Value>()).broadcast_to([rows]);
    let (y, coin) = (Value::from(wiggles(rows, 9)), Value::from(wiggles(rows, 8)).gt(0.0));
    let terms = match family {
        0 => -0.5 * ((y - mean) / b.exp()).square() - b,
        1 => ((mean - y) / (Value::from(column(7)) + 0.5)).square(),
        2 => (y - mean).square() / effects.exp().take(&group) + effects.take(&group),
        3 => ((y - mean) / (1.0 + mean.square())).square(),
        4 => (y - mean).square() / (1.0 + (y - mean).abs()),
        5 => -((1.0 - 2.0 * coin) * mean).softplus(),
        6 => y * mean - (mean + wiggles(rows, 7)).exp(),
        8 => Normal::new(mean, (b + 2.0) * (y.square() + 0.1)).log_prob(y),
        9 => {
            let rate = effects.exp().take(&group) * (y + 1.5);
            coin.times_or_zero(rate.ln()) - rate + rate.ge(0.0) + mean
        }
        _ => {
            (0..rows)
                .map(|row| (y.at(row) - a - b * column(3)[row] - effects.at(group[row])).square())
                .sum::<Value>()
                + mean.cos()
        }
    };
    match wrapping {
        0 => terms.sum(),
        1 => coin.select(terms, a).sum(),
        2 => (terms * y).sum(),
        3 => (coin * 3.0).times_or_zero(terms).sum() * b,
        _ => terms.take((0..3 * rows).map(|row| row * 7 % (rows - 2)).collect::<Vec<_>>()).sum(),
    }
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn shrunk_likelihoods_match_whole_ones(
        rows in 16_usize..300,
        levels in prop_oneof![1_usize..4, Just(1 << 30)],
        predictors in prop::collection::vec(0_usize..9, 0..4),
        family in 0_usize..10,
        wrapping in 0_usize..5,
    ) {
        let point = wiggles(2 + SLOPES + GROUPS, rows);
        let ([whole, shrunk], _) = both_ways(&point, || likelihood(rows, levels, &predictors, family, wrapping));
        assert_close(&shrunk, &whole, 1e-11);
    }
}

#[test]
fn each_kind_of_likelihood_gets_its_rewrite() {
    let notes = |levels, predictors: &[usize], family, wrapping| {
        both_ways(&[], || likelihood(2000, levels, predictors, family, wrapping)).1
    };
    for wrapping in [0, 1, 3, 4] {
        for family in [0, 1] {
            assert!(
                notes(1 << 30, &[0, 1, 2, 5, 7, 8], family, wrapping).contains("QR"),
                "{family} {wrapping}"
            );
        }
        for family in [0, 1, 2, 3, 5, 6] {
            assert!(notes(2, &[0, 1, 2, 3, 4], family, wrapping).contains("merged"), "{family} {wrapping}");
        }
    }
    assert!(notes(1 << 30, &[0, 8], 8, 0).contains("QR"));
    assert!(notes(2, &[0], 9, 0).contains("merged"));
    assert_eq!(notes(1 << 30, &[0, 3], 0, 0), "{}");
}

#[test]
fn masked_rows_may_hold_anything() {
    let mut y = wiggles(100, 1);
    (y[3], y[4]) = (f64::NAN, f64::INFINITY);
    let (x, kept) = (wiggles(100, 2), y.iter().map(|y| y.is_finite()).collect::<Vec<_>>());
    let ([whole, shrunk], notes) =
        both_ways(&[0.3], || Value::from(kept).select((input(&[]) * x - y).square(), 0.0).sum());
    assert!(notes.contains("QR") && whole[0].is_finite(), "{notes}");
    assert_close(&shrunk, &whole, 1e-12);
}

/// `|y - x slopes|²`, where each row of `x` is `row(i)`.
fn squares(y: &[f64], slopes: &[f64], row: impl Fn(usize) -> Vec<f64>) -> ([Vec<f64>; 2], String) {
    let x: Vec<f64> = (0..y.len()).flat_map(row).collect();
    both_ways(slopes, || {
        (y - Value::from(x).reshape([y.len(), slopes.len()]).matmul(input(&[slopes.len()]))).square().sum()
    })
}

#[test]
fn dependent_columns_and_wide_matrices_stay_accurate() {
    let (y, u, v) = (wiggles(400, 1), wiggles(400, 2), wiggles(400, 3));
    for gap in [0.0, 1e-15, 1e-11, 1e-8, 1e-5] {
        let ([whole, shrunk], notes) = squares(&y, &wiggles(6, 4), |i| {
            vec![1.0, u[i], 0.0, 1.0 - u[i] + gap * v[i], u[i], 1e-200 * v[i]]
        });
        assert!(notes.contains("QR"), "{notes}");
        assert_close(&shrunk, &whole, 1e-9);
    }
    for columns in [9, 19, 20, 50] {
        let ([whole, shrunk], _) = squares(&y[..20], &wiggles(columns, 4), |i| wiggles(columns, i));
        assert_close(&shrunk, &whole, 1e-12);
    }
}

/// Every number is a multiple of 2⁻¹⁰, so the plain sum is exact but for its last few bits.
#[test]
fn a_response_near_a_billion_keeps_its_residuals() {
    let grid = |salt| wiggles(5000, salt).iter().map(|x| (x * 1024.0).round() / 1024.0).collect::<Vec<_>>();
    for (x, rewrite) in [(grid(1), "QR"), (grid(1).iter().map(|x| x.round()).collect(), "merged")] {
        let x: Vec<f64> =
            x.iter().zip(grid(3)).map(|(x, z)| if rewrite == "QR" { x + z * 64.0 } else { *x }).collect();
        let y: Vec<f64> = x.iter().zip(grid(2)).map(|(x, noise)| 1e9 + 2.0 * x + noise).collect();
        let ([whole, shrunk], notes) = squares(&y, &[1e9 + 0.015625, 2.0], |i| vec![1.0, x[i]]);
        assert!(notes.contains(rewrite), "{notes}");
        // A mean near 1e9 is stored to 6e-8, which 5,000 rows make 6e-4 in the slope of the intercept.
        assert!(
            (shrunk[0] - whole[0]).abs() < 1e-4 && (shrunk[1] - whole[1]).abs() < 1e-3,
            "{shrunk:?} against {whole:?}"
        );
    }
}
