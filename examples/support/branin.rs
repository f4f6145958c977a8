//! The Branin function, a standard test of optimisers with three global minima.

use std::f64::consts::PI;

use ppl::models::decisions::Dimension;

pub const LEAST: f64 = 5.0 / (4.0 * PI);
pub const BOUNDS: [[f64; 2]; 2] = [[-5.0, 10.0], [0.0, 15.0]];

pub fn space() -> [Dimension; 2] {
    [("x", BOUNDS[0]), ("y", BOUNDS[1])].map(|(name, [lower, upper])| Dimension::real(name, lower, upper))
}

pub fn value(point: &[f64]) -> f64 {
    let (x, y) = (point[0], point[1]);
    (y - 5.1 * (x / (2.0 * PI)).powi(2) + 5.0 * x / PI - 6.0).powi(2)
        + 10.0 * (1.0 - 1.0 / (8.0 * PI)) * x.cos()
        + 10.0
}
