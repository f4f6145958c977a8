//! What the trials so far say of the objective, on the unit cube, scaled so that more is better.

use ppl_core::dist::LogNormal;
use ppl_core::internal::special::normal_log_cdf;
use ppl_core::{Array, Result};
use rand::RngExt;

use super::acquisition::Rule;
use super::{Acquisition, Outcome};
use crate::gp::{FittedGp, GaussianProcess, Hyperparameter, Kernel};
use crate::logs::first_largest;
use crate::random::Rng;

/// What a point loses for each sd by which it is expected to fail. The chance of success alone would not keep the search out of
/// a region that looks ever better because it never gives a value.
const FAILURE_COST: f64 = 30.0;
/// Rounding decides a variance below this.
const LEAST_VARIANCE: f64 = 1e-14;

pub(super) struct Surrogate {
    width: usize,
    /// Of the trials that have values.
    fit: FittedGp,
    /// The objective is `centre + scale × what is modelled`.
    centre: f64,
    scale: f64,
    /// The posterior mean at each of those trials.
    pub means: Vec<f64>,
}

/// How promising points are.
pub(super) struct Appraisal {
    width: usize,
    objective: FittedGp,
    /// Above 0 where trials succeed, once one has failed.
    success: Option<FittedGp>,
    acquisition: Acquisition,
    best: f64,
}

fn rows(points: Vec<f64>, width: usize) -> Result<Array> {
    Array::new([points.len() / width, width], points)
}

/// A log-normal prior whose peak is `peak`.
fn around(peak: f64, sd: f64, len: usize) -> Hyperparameter {
    Hyperparameter::new(vec![peak; len]).prior(LogNormal::new(peak.ln() + sd * sd, sd))
}

/// Length scales grow with the root of the dimensions, as distances do (Hvarfner, Hellsten and Nardi, 2024).
fn process(width: usize) -> GaussianProcess {
    let kernel = Kernel::matern52(around(0.2 * (width as f64).sqrt(), 1.7, width).within(0.01, 1000.0));
    let noise = around(1e-3, 4.0, 1).within(1e-9, 4.0);
    GaussianProcess::new(kernel.variance(around(1.0, 2.0, 1).within(0.01, 1e4)))
        .noise(noise)
        .restarts(2)
        .tolerance(1e-3)
}

impl Surrogate {
    /// Some of the `trials` have values. `sign` makes more the better.
    pub fn new(trials: &[(Vec<f64>, Outcome)], sign: f64) -> Result<Self> {
        let (width, values) =
            (trials[0].0.len(), trials.iter().filter_map(|(_, own)| own.value()).collect::<Vec<_>>());
        let count = values.len() as f64;
        let centre = values[0] + values.iter().map(|own| (own - values[0]) / count).sum::<f64>();
        let spread = values.iter().fold(0.0, |length: f64, own| length.hypot(own - centre)) / count.sqrt();
        let scale = sign * if spread > f64::MIN_POSITIVE { spread } else { 1.0 };
        let x = rows(points(trials, |own| own.value().is_some()), width)?;
        let fit =
            process(width).fit(&x, values.iter().map(|own| (own - centre) / scale).collect::<Vec<_>>())?;
        Ok(Self { width, means: fit.predict(x)?.mean().to_vec(), fit, centre, scale })
    }

    /// In the objective's units.
    pub fn unscaled(&self, modelled: f64) -> f64 {
        self.centre + self.scale * modelled
    }

    /// Trials that have no value are taken to have come out as predicted, so that they are no longer uncertain.
    pub fn appraisal(&self, trials: &[(Vec<f64>, Outcome)], acquisition: Acquisition) -> Result<Appraisal> {
        let (width, mut best) = (self.width, self.means[first_largest(&self.means)]);
        let x = rows(points(trials, |_| true), width)?;
        let mut y = self.fit.predict(&x)?.mean().to_vec();
        for (own, (_, outcome)) in y.iter_mut().zip(trials) {
            match outcome {
                Outcome::Value(value) => *own = (value - self.centre) / self.scale,
                Outcome::Pending => best = best.max(*own),
                Outcome::Failed => {}
            }
        }
        let objective = match acquisition.0 {
            Rule::Thompson => self.fit.clone(),
            _ => GaussianProcess::new(self.fit.kernel()).noise(self.fit.noise()).condition(x, y)?,
        };
        let ended = trials.iter().map(|(_, own)| *own).filter(|&own| own != Outcome::Pending);
        let signs: Vec<f64> = ended.map(|own| if own == Outcome::Failed { -1.0 } else { 1.0 }).collect();
        let usual = signs.iter().sum::<f64>() / signs.len() as f64;
        let fit_success = || {
            process(width)
                .mean(usual.max(0.0))
                .fit(rows(points(trials, |own| own != Outcome::Pending), width)?, &signs)
        };
        let acquisition = match acquisition.0 {
            Rule::ProbabilityOfImprovement(margin) => {
                Acquisition::probability_of_improvement(margin / self.scale.abs())
            }
            _ => acquisition,
        };
        Ok(Appraisal {
            width,
            objective,
            success: signs.contains(&-1.0).then(fit_success).transpose()?,
            acquisition,
            best,
        })
    }
}

fn points(trials: &[(Vec<f64>, Outcome)], test: impl Fn(Outcome) -> bool) -> Vec<f64> {
    trials.iter().filter(|(_, own)| test(*own)).flat_map(|(point, _)| point).copied().collect()
}

impl Appraisal {
    /// Whether the scores are one function, and not a new draw each time.
    pub fn can_be_climbed(&self) -> bool {
        self.acquisition.0 != Rule::Thompson
    }

    /// Of `points` end to end.
    pub fn scores(&self, points: Vec<f64>, rng: &mut Rng) -> Result<Vec<f64>> {
        let x = rows(points, self.width)?;
        let mut scores = if self.can_be_climbed() {
            let prediction = self.objective.predict(&x)?;
            let score = |(&mean, variance): (&f64, &f64)| {
                self.acquisition.score(mean, (variance + LEAST_VARIANCE).sqrt(), self.best)
            };
            prediction.mean().iter().zip(prediction.variance()).filter_map(score).collect()
        } else {
            self.objective.draw(&x, 1, rng.random())?.to_f64().into_owned()
        };
        if let Some(success) = &self.success {
            let prediction = success.predict(&x)?;
            for ((score, mean), variance) in
                scores.iter_mut().zip(prediction.mean()).zip(prediction.noisy_variance())
            {
                let margin = mean / variance.sqrt();
                *score += normal_log_cdf(margin) + FAILURE_COST * margin.min(0.0);
            }
        }
        Ok(scores)
    }
}
