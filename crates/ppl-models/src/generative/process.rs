//! How a diffusion and a Bayesian flow add noise to standardised data, and take it away again.
//!
//! Both show a network `z = sqrt(1 - v) x + sqrt(v) ε` at a level of noise `v`. It gives the velocity `sqrt(1 - v) ε - sqrt(v) x`,
//! whose size is near 1 at every level, and from which `x` follows.

use std::f64::consts::TAU;

use ppl_core::{Result, Value};
use serde::{Deserialize, Serialize};

use crate::errors::{check_between, error};

const MAX_STEPS: usize = 100_000;
/// The variance that a diffusion adds in its first step, as in Ho, Jain and Abbeel's.
const FIRST_VARIANCE: f64 = 1e-4;
/// The sum of the variances of all its steps, after which `e^-10` of the signal's variance is left.
const ALL_VARIANCE: f64 = 10.05;

/// Files hold it as it is.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Process {
    Diffusion { steps: usize },
    BayesianFlow { steps: usize, final_sd: f64 },
}

/// One step of a sampler, from the `level` of noise: `z` becomes `keep z + pull x̂ + sd ε`.
pub(super) struct Step {
    pub level: f64,
    pub keep: f64,
    pub pull: f64,
    pub sd: f64,
}

/// An ELBO is a constant for each number, less weighted squared errors of `x̂`.
pub(super) struct Bound {
    pub constant: f64,
    /// Multiplies the example's sum of squares.
    pub on_size: f64,
    /// The level and the weight of the last reconstruction.
    pub decoder: (f64, f64),
    /// Those of the other terms, by a uniform number. Their mean over it is their total.
    pub term: Box<dyn Fn(f64) -> (f64, f64)>,
}

/// The level after each step, from 0 steps on. The steps' `-ln(1 - variance)` rise along a line.
fn diffusion_levels(steps: usize) -> Vec<f64> {
    let count = steps as f64;
    let rise = (ALL_VARIANCE - count * FIRST_VARIANCE) / (count * (count - 1.0));
    (0..=steps)
        .map(|step| step as f64)
        .map(|step| -(-step * FIRST_VARIANCE - rise * step * (step - 1.0)).exp_m1())
        .collect()
}

/// Back from the level `from` to `to`. Its variance is that of the forward step, which is exact for normal data.
fn reverse(from: f64, to: f64) -> Step {
    let added = (from - to) / (1.0 - to);
    Step {
        level: from,
        keep: (1.0 - added).sqrt() * to / from,
        pull: (1.0 - to).sqrt() * added / from,
        sd: added.sqrt(),
    }
}

impl Process {
    pub fn check(self) -> Result<()> {
        let (Self::Diffusion { steps } | Self::BayesianFlow { steps, .. }) = self;
        match self {
            Self::BayesianFlow { final_sd, .. } if !(1e-6..=0.5).contains(&final_sd) => {
                Err(error!(InvalidArgument, "`final_sd` is {final_sd}, but must be from 1e-6 to 0.5"))
            }
            _ => check_between("steps", steps, 2, MAX_STEPS),
        }
    }

    /// The level that training uses at each `uniform` number, and the weight of its squared error in the velocity.
    pub fn training(self, uniform: Value) -> [Value; 2] {
        match self {
            // This weight makes it the squared error in the noise, which is Ho, Jain and Abbeel's simple loss.
            Self::Diffusion { steps } => {
                let level = Value::from(&diffusion_levels(steps)[1..])
                    .take((uniform * steps as f64).floor().min(steps - 1));
                [level, 1.0 - level]
            }
            // This is the loss in continuous time.
            Self::BayesianFlow { final_sd, .. } => {
                [(2.0 * final_sd.ln() * uniform).exp(), (-final_sd.ln()).into()]
            }
        }
    }

    /// From standard normal noise to an example.
    pub fn sampler(self) -> Vec<Step> {
        match self {
            Self::Diffusion { steps } => {
                diffusion_levels(steps).array_windows().rev().map(|&[to, from]| reverse(from, to)).collect()
            }
            // The level is the variance of a belief about the example, whose mean is `sqrt(1 - level) z`. Each step observes `x̂` with
            // noise, and updates that belief by Bayes's rule. The prior's mean of 0 stands for the first `x̂`.
            Self::BayesianFlow { steps, final_sd } => {
                let level = |step: usize| final_sd.powf(2.0 * step as f64 / steps as f64);
                let update = |step: usize| {
                    let (from, to) = (level(step), level(step + 1));
                    let (accuracy, unit) = (to.recip() - from.recip(), to / (1.0 - to).sqrt());
                    Step {
                        level: from,
                        keep: unit * (1.0 - from).sqrt() / from,
                        pull: unit * accuracy * f64::from(step > 0),
                        sd: unit * accuracy.sqrt(),
                    }
                };
                (0..steps)
                    .map(update)
                    .chain([Step { level: level(steps), keep: 0.0, pull: 1.0, sd: final_sd }])
                    .collect()
            }
        }
    }

    pub fn bound(self) -> Bound {
        let decoder = |level: f64| (-0.5 * (TAU * level).ln(), (level, 0.5 / level));
        match self {
            Self::Diffusion { steps } => {
                let levels = diffusion_levels(steps);
                let (last, (normalizer, decoder)) = (levels[steps], decoder(levels[1]));
                // A true reverse step has the share `to / from` of the sampler's variance, and the start the share `last`.
                let shares = levels[1..].array_windows().map(|[to, from]| to / from).chain([last]);
                let constant = normalizer - shares.map(|share| 0.5 * (share - 1.0 - share.ln())).sum::<f64>();
                // Early steps vary most, so the square of the uniform number chooses among them.
                let term = move |uniform: f64| {
                    let count = (steps - 1) as f64;
                    let place = (uniform * uniform * count).floor().min(count - 1.0);
                    let Step { level, pull, sd, .. } =
                        reverse(levels[place as usize + 2], levels[place as usize + 1]);
                    (
                        level,
                        0.5 * (pull / sd).powi(2) / (((place + 1.0) / count).sqrt() - (place / count).sqrt()),
                    )
                };
                Bound { constant, on_size: 0.5 * (1.0 - last), decoder, term: Box::new(term) }
            }
            Self::BayesianFlow { final_sd, .. } => {
                let (constant, decoder) = decoder(final_sd * final_sd);
                let term =
                    move |time: f64| (final_sd.powf(2.0 * time), -final_sd.ln() * final_sd.powf(-2.0 * time));
                Bound { constant, on_size: 0.0, decoder, term: Box::new(term) }
            }
        }
    }
}
