//! Log densities and their gradients in plain Rust, with all that depends only on the data worked out beforehand.

use std::f64::consts::{PI, TAU};

use super::Gradient;
use crate::Result;
use crate::data::Data;

type ByHand = fn(&Data) -> Result<Gradient<'_>>;

pub const ALL: [(&str, ByHand); 3] = [
    ("eight_schools-eight_schools_noncentered", eight_schools),
    ("garch-garch11", garch),
    ("wells_data-wells_dae_model", wells),
];

fn eight_schools(data: &Data) -> Result<Gradient<'_>> {
    let [y, sigma] = data.vectors(["y", "sigma"], "J")?;
    let normals = (2 * y.len() + 1) as f64;
    let constant = -0.5 * normals * TAU.ln() - sigma.iter().map(|s| s.ln()).sum::<f64>() - (12.5 * PI).ln();
    Ok(Box::new(move |x, gradient| {
        let (mu, tau) = (x[0], x[1].exp());
        let scaled = tau * tau / 25.0;
        let mut lp = constant - mu * mu / 50.0 - scaled.ln_1p() + x[1];
        let (mut by_mu, mut by_tau) = (-mu / 25.0, 0.0);
        for j in 0..y.len() {
            let z = x[2 + j];
            let residual = (y[j] - mu - tau * z) / sigma[j];
            lp -= 0.5 * (z * z + residual * residual);
            let pull = residual / sigma[j];
            by_mu += pull;
            by_tau += pull * z;
            gradient[2 + j] = pull * tau - z;
        }
        gradient[0] = by_mu;
        gradient[1] = by_tau * tau + 1.0 - 2.0 * scaled / (1.0 + scaled);
        lp
    }))
}

pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// The derivatives of the variance go forward with it, so there is one pass and nothing is stored.
fn garch(data: &Data) -> Result<Gradient<'_>> {
    let (y, first_scale) = (data.vector("y", "T")?, data.number("sigma1")?);
    let constant = -0.5 * y.len() as f64 * TAU.ln();
    Ok(Box::new(move |x, gradient| {
        let (mu, alpha0, alpha1, share) = (x[0], x[1].exp(), sigmoid(x[2]), sigmoid(x[3]));
        let beta1 = (1.0 - alpha1) * share;
        let mut lp = constant + x[1] + (alpha1 * (1.0 - alpha1) * beta1 * (1.0 - share)).ln();
        let (mut variance, mut slopes, mut by) = (first_scale * first_scale, [0.0; 4], [0.0; 4]);
        for &y in y {
            let (residual, precision) = (y - mu, 1.0 / variance);
            let square = residual * residual;
            lp -= 0.5 * (variance.ln() + square * precision);
            let by_variance = 0.5 * precision * (square * precision - 1.0);
            by[0] += residual * precision;
            let direct = [-2.0 * alpha1 * residual, 1.0, square, variance];
            for k in 0..4 {
                by[k] += by_variance * slopes[k];
                slopes[k] = direct[k] + beta1 * slopes[k];
            }
            variance = alpha0 + alpha1 * square + beta1 * variance;
        }
        gradient[0] = by[0];
        gradient[1] = by[1] * alpha0 + 1.0;
        gradient[2] = (by[2] - by[3] * share) * alpha1 * (1.0 - alpha1) + 1.0 - 3.0 * alpha1;
        gradient[3] = by[3] * beta1 * (1.0 - share) + 1.0 - 2.0 * share;
        lp
    }))
}

fn wells(data: &Data) -> Result<Gradient<'_>> {
    let [switched, distance, arsenic, education] =
        data.vectors(["switched", "dist", "arsenic", "educ"], "N")?;
    let rows: Vec<[f64; 4]> =
        (0..switched.len()).map(|i| [1.0, distance[i] / 100.0, arsenic[i], education[i] / 4.0]).collect();
    Ok(Box::new(move |x, gradient| {
        let (mut lp, mut by) = (0.0, [0.0; 4]);
        for (row, &y) in rows.iter().zip(switched) {
            let logit: f64 = (0..4).map(|k| row[k] * x[k]).sum();
            let small = (-logit.abs()).exp();
            lp += y * logit - logit.max(0.0) - small.ln_1p();
            let pull = y - (if logit < 0.0 { small } else { 1.0 }) / (1.0 + small);
            (0..4).for_each(|k| by[k] += pull * row[k]);
        }
        gradient.copy_from_slice(&by);
        lp
    }))
}
