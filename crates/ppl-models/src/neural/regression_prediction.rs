//! The predictive distribution of real targets.

use std::f64::consts::{E, TAU};

use ppl_core::internal::special::{normal_log_cdf, normal_quantile};
use ppl_core::{Array, Data, Result};

use crate::errors::check_mass;
use crate::passes::log_add_exp;
use crate::rows::Rows;

/// Each halves the range that holds a quantile.
const BISECTIONS: usize = 40;

/// For each target, an equal mixture of normals: one for each network drawn, or one in all for a linearised
/// [Laplace approximation](super::LaplaceNetwork). Results have the shape and the units of the targets.
#[derive(Clone, Debug)]
pub struct RegressionPrediction {
    curves: Array,
    mixture: Mixture,
}

#[derive(Clone, Debug)]
pub(super) struct Mixture {
    /// Its first axis runs over the parts.
    pub means: Array,
    /// The sds of the noise: as many for each part, which repeat over its targets.
    pub noise: Vec<f64>,
    /// The sd of each target's mean within a part. It is empty if a part is one network.
    pub spreads: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Part {
    mean: f64,
    noise: f64,
    spread: f64,
}

impl Part {
    fn sd(self) -> f64 {
        self.noise.hypot(self.spread)
    }
}

impl Mixture {
    /// The parts of each target in turn.
    fn for_each(&self, mut visit: impl FnMut(usize, &[Part])) {
        let (count, means) = (self.means.shape()[0], self.means.to_f64());
        let (len, period, mut parts) = (means.len() / count, self.noise.len() / count, Vec::new());
        for target in 0..len {
            let spread = self.spreads.get(target).copied().unwrap_or(0.0);
            let part = |part| Part {
                mean: means[part * len + target],
                noise: self.noise[part * period + target % period],
                spread,
            };
            parts.clear();
            parts.extend((0..count).map(part));
            visit(target, &parts);
        }
    }
}

impl RegressionPrediction {
    pub(super) fn new(curves: Array, mixture: Mixture) -> Self {
        Self { curves, mixture }
    }

    /// The output of each network, without noise, along a first axis of draws.
    pub fn curves(&self) -> &Array {
        &self.curves
    }

    /// The predictive mean.
    pub fn mean(&self) -> Array {
        self.each(|parts| average(parts, |part| part.mean))
    }

    /// The standard deviation of a new target, from the networks and the noise together.
    pub fn noisy_sd(&self) -> Array {
        self.each(|parts| variance(parts).sqrt())
    }

    /// The part of the variance that is noise, which more data would not remove.
    pub fn aleatoric_variance(&self) -> Array {
        self.each(aleatoric)
    }

    /// The rest of the variance: that of the networks' means, which more data would remove.
    pub fn epistemic_variance(&self) -> Array {
        self.each(epistemic)
    }

    /// The predictive entropy in nats, as that of a normal with the same variance. A mixture's own is no more than this.
    pub fn entropy(&self) -> Array {
        self.each(|parts| 0.5 * (TAU * E * variance(parts)).ln())
    }

    /// The [`entropy`](Self::entropy) less the mean entropy of the noise: how much the target would tell of the weights.
    pub fn bald(&self) -> Array {
        self.each(|parts| (0.5 * variance(parts).ln() - average(parts, |part| part.noise.ln())).max(0.0))
    }

    /// The ends of the central interval that holds the curve, without noise, with probability `mass`.
    pub fn interval(&self, mass: f64) -> Result<(Array, Array)> {
        self.ends(mass, |part| part.spread)
    }

    /// The ends of the central interval that holds a new target with probability `mass`.
    pub fn noisy_interval(&self, mass: f64) -> Result<(Array, Array)> {
        self.ends(mass, Part::sd)
    }

    /// The log predictive density of each row of `y`, averaged over the rows. Within a part, a row's targets are independent.
    pub fn mean_log_likelihood(&self, y: impl Data) -> Result<f64> {
        let [_, count, ref target @ ..] = *self.curves.shape() else { unreachable!("two axes come first") };
        let y = Rows::new("y", y)?.counted(count)?.shaped(if target.is_empty() { &[1] } else { target })?;
        let (width, y) = (y.width(), y.array().to_f64());
        let (mut logs, mut total) = (vec![0.0; self.mixture.means.shape()[0]], 0.0);
        self.mixture.for_each(|target, parts| {
            for (log, part) in logs.iter_mut().zip(parts) {
                *log += normal_log_density(y[target] - part.mean, part.sd());
            }
            if (target + 1) % width == 0 {
                total += logs.iter_mut().map(std::mem::take).fold(f64::NEG_INFINITY, log_add_exp);
            }
        });
        Ok(total / count as f64 - (logs.len() as f64).ln())
    }

    fn ends(&self, mass: f64, sd: fn(Part) -> f64) -> Result<(Array, Array)> {
        check_mass(mass)?;
        let end = |sign| self.each(|parts| sign * lower_quantile(parts, sd, sign, 0.5 * (1.0 - mass)));
        Ok((end(1.0), end(-1.0)))
    }

    fn each(&self, summarize: impl Fn(&[Part]) -> f64) -> Array {
        let mut summaries = Vec::new();
        self.mixture.for_each(|_, parts| summaries.push(summarize(parts)));
        Array::new(&self.curves.shape()[1..], summaries).expect("there is a summary for each target")
    }
}

pub(super) fn normal_log_density(residual: f64, sd: f64) -> f64 {
    -0.5 * ((residual / sd).powi(2) + TAU.ln()) - sd.ln()
}

fn average(parts: &[Part], term: impl Fn(Part) -> f64) -> f64 {
    parts.iter().copied().map(term).sum::<f64>() / parts.len() as f64
}

fn aleatoric(parts: &[Part]) -> f64 {
    average(parts, |part| part.noise.powi(2))
}

fn epistemic(parts: &[Part]) -> f64 {
    let center = average(parts, |part| part.mean);
    average(parts, |part| (part.mean - center).powi(2) + part.spread.powi(2))
}

fn variance(parts: &[Part]) -> f64 {
    aleatoric(parts) + epistemic(parts)
}

/// The point with probability `tail` below it, in the mixture times `sign`. It lies among those of the parts.
fn lower_quantile(parts: &[Part], sd: fn(Part) -> f64, sign: f64, tail: f64) -> f64 {
    let z = normal_quantile(tail);
    let own = parts.iter().map(|&part| sign * part.mean + sd(part) * z);
    let (mut low, mut high) =
        (own.clone().fold(f64::INFINITY, f64::min), own.fold(f64::NEG_INFINITY, f64::max));
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        let below = |part: Part| match sd(part) {
            0.0 => f64::from(sign * part.mean <= middle),
            sd => normal_log_cdf((middle - sign * part.mean) / sd).exp(),
        };
        match average(parts, below) < tail {
            true => low = middle,
            false => high = middle,
        }
    }
    low.midpoint(high)
}
