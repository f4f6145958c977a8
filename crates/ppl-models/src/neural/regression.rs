//! Predicting real numbers.

use std::f64::consts::TAU;

use ppl_core::internal::special::{normal_log_cdf, normal_quantile};
use ppl_core::{Array, Data, Result};

use super::posterior::{Posterior, TARGET, trained_network};
use crate::errors::{check_mass, error};
use crate::passes::{check_result, log_add_exp};
use crate::rows::Rows;
use crate::scaling::Scaling;

/// Each halves the range that holds a quantile.
const BISECTIONS: usize = 40;

/// A posterior over networks that predict real numbers, with normal noise.
#[derive(Clone, Debug)]
pub struct Regressor {
    posterior: Posterior,
    scaling: Scaling,
    /// The shape of one target.
    target: Vec<usize>,
}

impl Regressor {
    pub(super) fn new(posterior: Posterior) -> Result<Self> {
        let outputs = posterior.plan.outputs();
        let fits = |shape: &Vec<usize>| shape.iter().copied().fold(1, usize::saturating_mul) == outputs;
        let Some(target) = posterior.header.target.clone().filter(fits) else {
            return Err(error!(Shape, "its targets do not fit the network's {outputs} outputs"));
        };
        posterior.noise()?;
        Ok(Self { scaling: Scaling::restore(TARGET, outputs, &posterior.stored)?, target, posterior })
    }

    /// The predictive distribution at each row of `x`. Draws times targets may come to 2³⁰ numbers.
    pub fn predict(&self, x: impl Data) -> Result<RegressionPrediction> {
        let (x, outputs) = (self.posterior.inputs(x)?, self.posterior.plan.outputs());
        let shape = [&[self.posterior.passes()?, x.count()], &self.target[..]].concat();
        check_result(&shape)?;
        let mut curves = vec![0.0; shape.iter().product()];
        self.posterior.for_each_output(&x, std::convert::identity, |pass, row, output| {
            curves[(pass * x.count() + row) * outputs..][..outputs].copy_from_slice(output);
        })?;
        self.scaling.undo(&mut curves);
        let spreads = self.scaling.spread().iter().cycle();
        let noise = self.posterior.noise()?.iter().zip(spreads).map(|(sd, spread)| sd * spread).collect();
        Ok(RegressionPrediction { curves: Array::new(shape, curves)?, noise, outputs })
    }

    trained_network!("regressor", Self::new);
}

/// For each target, an equal mixture of normals: one for each network drawn. Results have the shape and the
/// units of the targets.
#[derive(Clone, Debug)]
pub struct RegressionPrediction {
    curves: Array,
    /// The sd of each output: a row for each draw, or one for all.
    noise: Vec<f64>,
    outputs: usize,
}

impl RegressionPrediction {
    /// The output of each network, without noise, along a first axis of draws.
    pub fn curves(&self) -> &Array {
        &self.curves
    }

    /// The predictive mean.
    pub fn mean(&self) -> Array {
        self.each(|parts| average(parts, |mean, _| mean))
    }

    /// The predictive standard deviation, of the networks and the noise together.
    pub fn sd(&self) -> Array {
        self.each(|parts| {
            let center = average(parts, |mean, _| mean);
            average(parts, |mean, sd| (mean - center).powi(2) + sd * sd).sqrt()
        })
    }

    /// The ends of the central interval that holds a new target with probability `mass`.
    pub fn interval(&self, mass: f64) -> Result<(Array, Array)> {
        check_mass(mass)?;
        let end = |sign| self.each(|parts| sign * lower_quantile(parts, sign, 0.5 * (1.0 - mass)));
        Ok((end(1.0), end(-1.0)))
    }

    /// The log predictive density of each row of `y`, averaged over the rows.
    pub fn mean_log_likelihood(&self, y: impl Data) -> Result<f64> {
        let [draws, count, ref target @ ..] = *self.curves.shape() else {
            unreachable!("two axes come first")
        };
        let y = Rows::new("y", y)?.counted(count)?.shaped(if target.is_empty() { &[1] } else { target })?;
        let (y, curves) = (y.array().to_f64(), self.curves.to_f64());
        let mut totals = vec![f64::NEG_INFINITY; count];
        for (curve, noise) in curves.chunks_exact(y.len()).zip(self.noise.chunks_exact(self.outputs).cycle())
        {
            let rows = y.chunks_exact(self.outputs).zip(curve.chunks_exact(self.outputs));
            for (total, (y, means)) in totals.iter_mut().zip(rows) {
                let terms = y.iter().zip(means).zip(noise);
                let terms =
                    terms.map(|((y, mean), sd)| -0.5 * (((y - mean) / sd).powi(2) + TAU.ln()) - sd.ln());
                *total = log_add_exp(*total, terms.sum());
            }
        }
        Ok(totals.iter().sum::<f64>() / count as f64 - (draws as f64).ln())
    }

    /// `summarize` of the mean and sd of each part of each target's mixture.
    fn each(&self, summarize: impl Fn(&[(f64, f64)]) -> f64) -> Array {
        let (curves, shape) = (self.curves.to_f64(), &self.curves.shape()[1..]);
        let (len, mut parts) = (shape.iter().product(), Vec::new());
        let summaries = (0..len).map(|i| {
            let sds = self.noise[i % self.outputs..].iter().step_by(self.outputs).cycle();
            parts.clear();
            parts.extend(curves[i..].iter().step_by(len).copied().zip(sds.copied()));
            summarize(&parts)
        });
        Array::new(shape, summaries.collect()).expect("there is a summary for each target")
    }
}

fn average(parts: &[(f64, f64)], term: impl Fn(f64, f64) -> f64) -> f64 {
    parts.iter().map(|&(mean, sd)| term(mean, sd)).sum::<f64>() / parts.len() as f64
}

/// The point with probability `tail` below it, in the mixture times `sign`. It lies among those of the parts.
fn lower_quantile(parts: &[(f64, f64)], sign: f64, tail: f64) -> f64 {
    let z = normal_quantile(tail);
    let own = parts.iter().map(|(mean, sd)| sign * mean + sd * z);
    let (mut low, mut high) =
        (own.clone().fold(f64::INFINITY, f64::min), own.fold(f64::NEG_INFINITY, f64::max));
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        match average(parts, |mean, sd| normal_log_cdf((middle - sign * mean) / sd).exp()) < tail {
            true => low = middle,
            false => high = middle,
        }
    }
    low.midpoint(high)
}
