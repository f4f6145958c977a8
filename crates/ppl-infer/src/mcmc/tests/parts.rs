use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};

use super::{ChainRng, Metric, one_factor, target};
use crate::mcmc::integrator::{Point, State};
use crate::mcmc::metric::{Estimator, InverseMass};
use crate::mcmc::{schedule, vector};

/// The metric estimated from draws of the one-factor Gaussian.
fn estimated(metric: Metric, scales: &[f64], shared: f64, draws: usize, rng: &mut ChainRng) -> InverseMass {
    let mut estimator = Estimator::new(metric, scales.len()).unwrap().unwrap();
    let mut normal = || rng.sample::<f64, _>(rand_distr::StandardNormal);
    for _ in 0..draws {
        let common = shared.sqrt() * normal();
        let x: Vec<f64> = scales.iter().map(|scale| scale * (common + normal())).collect();
        let mut grad = vec![0.0; x.len()];
        one_factor(scales, shared, &x, &mut grad).unwrap();
        estimator.add(&x, &grad);
    }
    estimator.estimate().unwrap()
}

#[test]
fn a_few_draws_give_the_covariance_of_a_gaussian() {
    let scales = [1e-3, 1.0, 1e5, 2.0];
    for (metric, shared) in [(Metric::Auto, 100.0), (Metric::Diagonal, 0.0), (Metric::LowRank, 100.0)] {
        let inverse_mass = estimated(metric, &scales, shared, 20, &mut ChainRng::seed_from_u64(1));
        for i in 0..4 {
            let (mut unit, mut row) = (vector::zeros(8), vector::zeros(8));
            unit[i] = 1.0;
            inverse_mass.apply(&unit, &mut row);
            for j in 0..4 {
                let (actual, expected) = (row[j] / (scales[i] * scales[j]), shared + f64::from(i == j));
                assert!(
                    (actual - expected).abs() <= 1e-3 * expected,
                    "{metric:?}: {actual} is not {expected}"
                );
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn leapfrog_is_reversible_and_of_second_order(dim in 1..80usize, form in 0..3usize, seed: u64) {
        let mut rng = ChainRng::seed_from_u64(seed);
        let scales: Vec<f64> = (0..dim).map(|_| rng.random_range(0.5..2.0)).collect();
        let metric = estimated([Metric::Auto, Metric::Diagonal, Metric::LowRank][form], &scales, 3.0, 100, &mut rng);
        let mut target = target(dim, |x, grad| one_factor(&scales, 1.0, x, grad));
        let mut state = State::at(&mut target, &scales).unwrap();
        state.set_metric(&metric);
        let mut start = Point::zeros(dim);
        start.launch(&state, &metric, &mut rng);
        let mut largest_error = |point: &mut Point, steps, step| {
            (0..steps).fold(0.0, |largest: f64, _| {
                point.leapfrog(&mut target, &metric, step).unwrap();
                largest.max((point.energy - start.energy).abs())
            })
        };
        let mut point = start.clone();
        let ratio = largest_error(&mut point, 50, 0.02) / largest_error(&mut start.clone(), 100, 0.01);
        prop_assert!((3.9..4.1).contains(&ratio), "halving the step divides the error by {ratio}");
        largest_error(&mut point, 50, -0.02);
        let (back, start) = (point.phase().concat(), start.phase().concat());
        prop_assert!(back.iter().zip(&start).all(|(a, b)| (a - b).abs() < 1e-10));
    }

    #[test]
    fn the_schedule_is_short_and_leaves_time_for_the_step_size(warmup in prop_oneof![0..60usize, 0..100_000usize]) {
        let updates = schedule::updates(warmup);
        prop_assert_eq!(updates.is_empty(), warmup < 20);
        prop_assert!(updates.len() < 60);
        prop_assert!(updates.windows(2).all(|pair| pair[0].after + 3 <= pair[1].after && pair[0].early >= pair[1].early));
        prop_assert!(updates.last().is_none_or(|last| !last.early && last.after + warmup / 10 <= warmup));
    }
}
