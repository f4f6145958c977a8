//! Scalings of few parameters, fitted by their likelihood.

use std::path::Path;

use ppl_core::internal::linalg::dot;
use ppl_core::{Array, Data, Result};
use ppl_infer::internal::Climb;

use super::{apply_each, fit_each};
use crate::classes::Classes;
use crate::errors::{check_count, check_positive, error};
use crate::logs::{first_largest, log_sigmoid, normalize};
use crate::stored::Stored;

const MAX_STEPS: usize = 200;

/// Of a function that has one peak.
fn peak<const N: usize>(function: impl FnMut(&[f64], &mut [f64]) -> f64) -> Result<[f64; N]> {
    let mut climb = Climb::new(function, vec![0.0; N], Vec::new())?;
    for _ in 0..MAX_STEPS {
        if !climb.step()? {
            break;
        }
    }
    Ok(std::array::from_fn(|coordinate| climb.position()[coordinate]))
}

/// Divides logits by one temperature (Guo et al., 2017), which changes no prediction. Fit it to rows that the model was not trained on.
/// For a model that gives probabilities, use their logarithms.
///
/// ```
/// # use ppl_models::calibration::TemperatureScaling;
/// // It claims 98%, and is right three times in four.
/// let scaling = TemperatureScaling::fit([[4.0, 0.0]; 4], [0, 0, 0, 1])?;
/// assert!((scaling.apply([[4.0, 0.0]])?.to_f64()[0] - 0.75).abs() < 1e-6);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TemperatureScaling {
    temperature: f64,
}

impl TemperatureScaling {
    const KIND: &str = "temperature scaling";

    /// With a given temperature. At 1 it is the softmax.
    pub fn new(temperature: f64) -> Result<Self> {
        check_positive("temperature", temperature).map(|()| Self { temperature })
    }

    /// Finds the temperature of least log loss. There is none if every row is right, or if the logits are no better than chance.
    pub fn fit(logits: impl Data, labels: impl Data) -> Result<Self> {
        let mut logits = Classes::logits("logits", logits)?;
        let labels = logits.labels(labels)?;
        for (row, &label) in logits.numbers.chunks_exact_mut(logits.count).zip(&labels) {
            let own = row[label];
            row.iter_mut().for_each(|logit| *logit -= own);
        }
        if logits.numbers.iter().sum::<f64>() >= 0.0 {
            return Err(error!(
                InvalidArgument,
                "the logits of the labels are no higher than the others on average, so no temperature fits"
            ));
        }
        let worst = logits.numbers[first_largest(&logits.numbers)];
        if worst <= 0.0 {
            return Err(error!(
                InvalidArgument,
                "every row is predicted rightly, so the temperature would be 0; use more rows, and none from training"
            ));
        }
        let mut shares = vec![0.0; logits.count];
        let [log_sharpness] = peak(|at, gradient| {
            let (sharpness, mut totals) = (at[0].exp() / worst, [0.0; 2]);
            for row in logits.rows() {
                shares.iter_mut().zip(row).for_each(|(share, logit)| *share = sharpness * logit);
                totals = [totals[0] - normalize(&mut shares), totals[1] - sharpness * dot(&shares, row)];
            }
            gradient[0] = totals[1] / labels.len() as f64;
            totals[0] / labels.len() as f64
        })?;
        Self::new(worst * (-log_sharpness).exp())
    }

    /// Above 1, the model was overconfident.
    pub fn temperature(&self) -> f64 {
        self.temperature
    }

    /// The probabilities.
    pub fn apply(&self, logits: impl Data) -> Result<Array> {
        let mut logits = Classes::logits("logits", logits)?;
        for row in logits.numbers.chunks_exact_mut(logits.count) {
            let top = row[first_largest(row)];
            row.iter_mut().for_each(|logit| *logit = (*logit - top) / self.temperature);
            normalize(row);
        }
        logits.into_array()
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Stored::default().save(path.as_ref(), Self::KIND, &self.temperature)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), Self::KIND, |temperature, _| Self::new(temperature))
    }
}

/// A logistic curve from any score to a probability, for each class against the rest (Platt, 1999). Its targets are drawn in from
/// 0 and 1, as by one more row of each kind, so it has a fit even where the scores separate the classes.
#[derive(Clone, Debug, PartialEq)]
pub struct PlattScaling {
    /// The centre of the scores, the slope, and the logit at the centre.
    curves: Vec<[f64; 3]>,
}

impl PlattScaling {
    const KIND: &str = "Platt scaling";

    /// Fits rows that the model was not trained on, among which is every class.
    pub fn fit(scores: impl Data, labels: impl Data) -> Result<Self> {
        let curve = |pairs: Vec<(f64, bool)>| {
            let (count, positives) = (pairs.len() as f64, pairs.iter().filter(|pair| pair.1).count() as f64);
            let centre = pairs.iter().map(|pair| pair.0).sum::<f64>() / count;
            let spread = (pairs.iter().map(|pair| (pair.0 - centre).powi(2)).sum::<f64>() / count)
                .sqrt()
                .max(1e-9 * centre.abs())
                .max(1e-100);
            let targets = [1.0 / (count - positives + 2.0), (positives + 1.0) / (positives + 2.0)];
            let [slope, level] = peak(|at, gradient| {
                gradient.fill(0.0);
                let term = |&(score, is_positive): &(f64, bool)| {
                    let (x, target) = ((score - centre) / spread, targets[usize::from(is_positive)]);
                    let logit = at[0] * x + at[1];
                    let residual = (target - log_sigmoid(logit).exp()) / count;
                    (gradient[0], gradient[1]) = (gradient[0] + residual * x, gradient[1] + residual);
                    (target * logit + log_sigmoid(-logit)) / count
                };
                pairs.iter().map(term).sum()
            })?;
            Ok([centre, slope / spread, level])
        };
        Ok(Self { curves: fit_each(scores, labels, curve)? })
    }

    /// The probabilities.
    pub fn apply(&self, scores: impl Data) -> Result<Array> {
        apply_each(&self.curves, scores, |[centre, slope, level], score| {
            log_sigmoid(level + slope * (score - centre)).exp()
        })
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Stored::default().save(path.as_ref(), Self::KIND, &self.curves)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), Self::KIND, |curves: Vec<[f64; 3]>, _| {
            check_count("curves", curves.len()).map(|()| Self { curves })
        })
    }
}
