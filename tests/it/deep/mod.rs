//! Posteriors over networks, each against a closed form or finite differences.

pub mod every_method;
mod laplace;
mod mistakes;
#[cfg(feature = "flex")]
pub mod modules;
mod posteriors;

use ppl::models::neural::{Architecture, Network};
use ppl::prelude::*;

use crate::neural_support::normals;

/// The columns and the intercept are orthogonal, and each has a squared length of 4.
const SQUARE: [[f64; 2]; 4] = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]];

fn numbers(array: Array) -> Vec<f64> {
    array.to_f64().into()
}

/// It sees the data in its own units.
fn unscaled(network: Network) -> Architecture {
    Architecture::from(network).standardize(false)
}

/// Inputs from -2 to 2, and `mean` of each with noise whose sd is `sd` of it.
fn curve(rows: usize, mean: fn(f64) -> f64, sd: fn(f64) -> f64) -> (Vec<f64>, Vec<f64>) {
    let x: Vec<f64> = (0..rows).map(|row| 4.0 * (row as f64 + 0.5) / rows as f64 - 2.0).collect();
    let y = x.iter().zip(numbers(normals(&[rows], 1))).map(|(&x, z)| mean(x) + sd(x) * z).collect();
    (x, y)
}
