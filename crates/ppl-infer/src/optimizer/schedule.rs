//! How the learning rate changes over a run.

use std::f64::consts::PI;

use ppl_core::Result;

use crate::mcmc::{check_iterations, invalid};

/// How an [`Optimizer`](crate::Optimizer)'s learning rate changes from step to step.
///
/// ```
/// # use ppl_infer::{Optimizer, Schedule};
/// let optimizer = Optimizer::adam(1e-3).schedule(Schedule::cosine().warmup(500));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Schedule {
    decay: Decay,
    warmup: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Decay {
    Constant,
    Cosine,
    Exponential { factor: f64, steps: usize },
    Step { factor: f64, steps: usize },
}

impl Schedule {
    /// The same rate throughout.
    pub fn constant() -> Self {
        Self { decay: Decay::Constant, warmup: 0 }
    }

    /// Falls along half a cosine, to reach zero when the steps run out.
    pub fn cosine() -> Self {
        Self { decay: Decay::Cosine, warmup: 0 }
    }

    /// Falls smoothly, by `factor` over every `steps` steps.
    pub fn exponential(factor: f64, steps: usize) -> Self {
        Self { decay: Decay::Exponential { factor, steps }, warmup: 0 }
    }

    /// Drops by `factor` at once, after every `steps` steps.
    pub fn step(factor: f64, steps: usize) -> Self {
        Self { decay: Decay::Step { factor, steps }, warmup: 0 }
    }

    /// Begins with `steps` steps over which the rate rises in a line. The decay starts after them.
    pub fn warmup(self, steps: usize) -> Self {
        Self { warmup: steps, ..self }
    }

    pub(super) fn validate(&self) -> Result<()> {
        match self.decay {
            Decay::Constant | Decay::Cosine => Ok(()),
            Decay::Exponential { factor, steps } | Decay::Step { factor, steps } => {
                if !(factor > 0.0 && factor <= 1.0) {
                    return Err(invalid("factor", factor, "above 0 and at most 1 in a `Schedule`"));
                }
                check_iterations("steps", steps)
            }
        }
    }

    /// Whether the rate is brought to zero by the last step.
    pub(super) fn anneals(&self) -> bool {
        self.decay == Decay::Cosine
    }

    /// The fraction of the full rate at `step`, counted from 0, of `horizon` steps.
    pub(super) fn fraction(&self, step: usize, horizon: usize) -> f64 {
        let Some(since) = step.checked_sub(self.warmup) else {
            return (step + 1) as f64 / self.warmup as f64;
        };
        match self.decay {
            Decay::Constant => 1.0,
            Decay::Cosine => 0.5 * (1.0 + (PI * since as f64 / (horizon - self.warmup) as f64).cos()),
            Decay::Exponential { factor, steps } => factor.powf(since as f64 / steps as f64),
            Decay::Step { factor, steps } => factor.powf((since / steps) as f64),
        }
    }

    /// In words that stored checkpoints are compared by.
    pub(super) fn describe(&self) -> String {
        let decay = match self.decay {
            Decay::Constant => "constant".to_owned(),
            Decay::Cosine => "cosine".to_owned(),
            Decay::Exponential { factor, steps } => format!("exponential({factor}, {steps})"),
            Decay::Step { factor, steps } => format!("step({factor}, {steps})"),
        };
        format!("{decay} after a warm-up of {}", self.warmup)
    }
}
