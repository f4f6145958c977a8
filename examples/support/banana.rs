//! A bent density of two numbers, whose entropy is known.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// The first number is normal with an sd of 2, and the second is normal about a parabola of it with this sd.
const THICKNESS: f64 = 0.5;

pub fn entropy() -> f64 {
    1.0 + (TAU * 2.0 * THICKNESS).ln()
}

pub fn draw(count: usize, seed: u64) -> Vec<[f64; 2]> {
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let bend = |[a, b]: [f64; 2]| [10.0 + 2.0 * a, a * a + THICKNESS * b];
    (0..count).map(|_| bend([rng.sample(StandardNormal), rng.sample(StandardNormal)])).collect()
}

pub fn log_density(point: &[f64]) -> f64 {
    let a = (point[0] - 10.0) / 2.0;
    1.0 - entropy() - 0.5 * (a * a + ((point[1] - a * a) / THICKNESS).powi(2))
}
