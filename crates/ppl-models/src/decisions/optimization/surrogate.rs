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

/// A value that is this many times as far from the best as good early ones are is a penalty or a breakdown.
const FENCE: f64 = 100.0;
/// Noise counts above this share of the objective's variance.
const NOTABLE_NOISE: f64 = 0.01;

pub(super) struct Surrogate {
    width: usize,
    /// Of the trials that have values.
    fit: FittedGp,
    /// The objective is `centre + scale × what is modelled`.
    centre: f64,
    scale: f64,
    /// What is modelled at each of those trials.
    targets: Vec<f64>,
    /// The posterior mean at each.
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
        .noise_variance(noise)
        .restarts(2)
        .tolerance(1e-3)
}

/// Raises values that would flatten all others to the worst of the rest. The scale is from the `early` ones, which are spread over
/// the space, since later ones crowd around the best.
fn tame(values: &mut [f64], early: usize) {
    let (best, mut first) = (values[first_largest(values)], values[..early.min(values.len())].to_vec());
    first.sort_by(|a, b| b.total_cmp(a));
    let reach = FENCE * (best - first[first.len() / 3]);
    let worst = values.iter().copied().filter(|own| reach == 0.0 || best - own <= reach).fold(best, f64::min);
    values.iter_mut().for_each(|own| *own = own.max(worst));
}

impl Surrogate {
    /// Some of the `trials` have values. `sign` makes more the better.
    pub fn new(trials: &[(Vec<f64>, Outcome)], sign: f64) -> Result<Self> {
        let (width, mut values) = (
            trials[0].0.len(),
            trials.iter().filter_map(|(_, own)| Some(sign * own.value()?)).collect::<Vec<_>>(),
        );
        tame(&mut values, (2 * width + 2).max(8));
        let count = values.len() as f64;
        let centre = values[0] + values.iter().map(|own| (own - values[0]) / count).sum::<f64>();
        let spread = values.iter().fold(0.0, |length: f64, own| length.hypot(own - centre)) / count.sqrt();
        let scale = if spread > f64::MIN_POSITIVE { spread } else { 1.0 };
        let targets: Vec<f64> = values.iter().map(|own| (own - centre) / scale).collect();
        let x = rows(points(trials, |own| own.value().is_some()), width)?;
        let fit = process(width).fit(&x, &targets)?;
        Ok(Self {
            width,
            means: fit.predict(x)?.mean().to_vec(),
            targets,
            fit,
            centre: sign * centre,
            scale: sign * scale,
        })
    }

    pub fn is_noisy(&self) -> bool {
        self.fit.noise_variance() > NOTABLE_NOISE
    }

    /// In the objective's units.
    pub fn unscaled(&self, modelled: f64) -> f64 {
        self.centre + self.scale * modelled
    }

    /// Trials that have no value are taken to have come out as predicted and without noise, so that they are no longer
    /// uncertain. A further column says which rows have noise.
    pub fn appraisal(&self, trials: &[(Vec<f64>, Outcome)], acquisition: Acquisition) -> Result<Appraisal> {
        let (width, mut best) = (self.width, self.means[first_largest(&self.means)]);
        let (mut y, mut targets) =
            (self.fit.predict(rows(points(trials, |_| true), width)?)?.mean().to_vec(), self.targets.iter());
        let mut x = Vec::new();
        for (own, (point, outcome)) in y.iter_mut().zip(trials) {
            match outcome {
                Outcome::Value(_) => *own = *targets.next().expect("each value has a target"),
                Outcome::Pending => best = best.max(*own),
                Outcome::Failed => {}
            }
            x.extend(point.iter().copied().chain([f64::from(*outcome != Outcome::Pending)]));
        }
        let kernel = self.fit.kernel().on(0..width)
            + Kernel::white() * Kernel::linear().on([width]).variance(self.fit.noise_variance());
        let objective = match acquisition.0 {
            Rule::Thompson => self.fit.clone(),
            _ => GaussianProcess::new(kernel).condition(rows(x, width + 1)?, y)?,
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
    pub fn scores(&self, points: &[f64], rng: &mut Rng) -> Result<Vec<f64>> {
        let x = rows(points.to_vec(), self.width)?;
        let mut scores = if self.can_be_climbed() {
            let prediction = self.objective.predict(rows(
                points.chunks(self.width).flat_map(|own| own.iter().copied().chain([0.0])).collect(),
                self.width + 1,
            )?)?;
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
