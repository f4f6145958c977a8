//! Optimisers and schedules, against plain arithmetic.

use ppl::prelude::*;
use proptest::prelude::*;

use super::{assert_near, numbers, seeded};

const START: [f64; 2] = [3.0, -1.0];

/// Where `steps` steps down `x₀² / 2 + 2 x₁²` end.
fn descended(optimizer: Optimizer, steps: usize) -> Vec<f64> {
    let bowl = Model::new(|| factor!("bowl", -(param!("x", START).square() * [0.5, 2.0]).sum()));
    numbers(&seeded(AutoDelta::new()).optimizer(optimizer).steps(steps).run(&bowl).unwrap(), "x")
}

fn clipped_gradient(x: [f64; 2], norm: f64) -> [f64; 2] {
    let gradient = [x[0], 4.0 * x[1]];
    gradient.map(|slope| slope * (norm / gradient[0].hypot(gradient[1])).min(1.0))
}

fn textbook_adam(rate: f64, betas: [f64; 2], decay: f64, norm: f64, steps: i32) -> [f64; 2] {
    let (mut x, mut mean, mut square) = (START, [0.0; 2], [0.0; 2]);
    for step in 1..=steps {
        for (i, slope) in clipped_gradient(x, norm).into_iter().enumerate() {
            mean[i] = betas[0] * mean[i] + (1.0 - betas[0]) * slope;
            square[i] = betas[1] * square[i] + (1.0 - betas[1]) * slope * slope;
            let root = (square[i] / (1.0 - betas[1].powi(step))).sqrt();
            x[i] -= rate * (decay * x[i] + mean[i] / (1.0 - betas[0].powi(step)) / (root + 1e-8));
        }
    }
    x
}

#[test]
fn plain_adam_is_the_textbook_one() {
    assert_near(
        &descended(Optimizer::adam(0.1), 30),
        &textbook_adam(0.1, [0.9, 0.999], 0.0, f64::INFINITY, 30),
        1e-12,
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn adamw_decays_and_clips(rate in 0.01..0.2, betas in [0.0..0.99, 0.5..0.9999], decay in 0.0..0.5, norm in 1.0..6.0) {
        let optimizer = Optimizer::adamw(rate, decay).betas(betas[0], betas[1]).clip_norm(norm);
        assert_near(&descended(optimizer, 8), &textbook_adam(rate, betas, decay, norm, 8), 1e-10);
    }
}

#[test]
fn sgd_takes_momentum_clipping_and_averaging() {
    assert_near(&descended(Optimizer::sgd(0.1), 2), &[2.43, -0.36], 1e-12);
    assert_near(&descended(Optimizer::sgd(0.1).momentum(0.5), 2), &[2.28, -0.16], 1e-12);
    assert_near(&descended(Optimizer::sgd(0.1).clip_norm(1.0), 1), &[2.94, -0.92], 1e-12);
    assert_near(
        &descended(Optimizer::sgd(0.25).averaged(0.5), 4),
        &[1.5 * (0.421_875 + 0.316_406_25), 0.0],
        1e-12,
    );
}

#[test]
fn schedules_give_their_rates() {
    let root = 0.5_f64.sqrt();
    let schedules = [
        (Schedule::constant().warmup(4), [0.25, 0.5, 0.75, 1.0, 1.0]),
        (Schedule::cosine().warmup(1), [1.0, 1.0, 0.5 + 0.5 * root, 0.5, 0.5 - 0.5 * root]),
        (Schedule::exponential(0.5, 2), [1.0, root, 0.5, 0.5 * root, 0.25]),
        (Schedule::step(0.1, 2), [1.0, 1.0, 0.1, 0.1, 0.01]),
    ];
    let slope = Model::new(|| factor!("slope", param!("x", 0.0)));
    for (schedule, rates) in schedules {
        let fit = seeded(AutoDelta::new())
            .optimizer(Optimizer::sgd(1.0).schedule(schedule))
            .steps(5)
            .run(&slope)
            .unwrap();
        let places: Vec<f64> = fit.losses().iter().map(|loss| -loss).chain(numbers(&fit, "x")).collect();
        assert_near(&places.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>(), &rates, 1e-12);
    }
}
