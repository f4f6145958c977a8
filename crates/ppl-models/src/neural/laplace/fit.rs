//! The likelihood of the training targets, as a function of the network's outputs, at the trained ones.

use ppl_core::Result;

use crate::logs::normalize;
use crate::matrix::Matrix;
use crate::neural::noise::{NoiseForm, log_sd_slope, residual_sds, sd_of};
use crate::neural::posterior::Posterior;
use crate::neural::regression_prediction::normal_log_density;
use crate::neural::task::{Real, Task};
use crate::passes::check_result;

pub(super) struct Fit {
    /// For each row and output: a class's probability, or else the root of the Fisher information.
    numbers: Matrix,
    is_softmax: bool,
    /// In the units of the data.
    pub log_likelihood: f64,
    /// The sds of a constant noise that is to be learned, which start as those of the residuals.
    noise: Option<Vec<f64>>,
    /// The sum of the squared residuals, each over its noise.
    pub squares: f64,
}

impl Fit {
    pub fn new(task: &Task, point: &Posterior) -> Result<Self> {
        check_result(&[task.x.count(), task.plan.outputs()])?;
        let (mut numbers, targets) =
            (Matrix::owning(task.x.count(), point.central_outputs(&task.x)?), task.targets.to_f64());
        if let Some(real) = &task.real {
            return Ok(Self::normal(real, numbers, &targets));
        }
        let rows = numbers.data.chunks_exact_mut(numbers.columns).zip(&*targets);
        let log_likelihood = rows.map(|(logits, &label)| logits[label as usize] - normalize(logits)).sum();
        Ok(Self { numbers, is_softmax: true, log_likelihood, noise: None, squares: 0.0 })
    }

    fn normal(real: &Real, mut numbers: Matrix, targets: &[f64]) -> Self {
        let (units, width) = (real.scaling.spread(), real.sds.len());
        let constant: Vec<f64> = match real.noise {
            NoiseForm::Constant => residual_sds(&numbers.data, targets, width),
            NoiseForm::Fixed(sd) => units.iter().map(|unit| sd / unit).collect(),
            NoiseForm::InputDependent => Vec::new(),
        };
        let (mut log_likelihood, mut squares) = (0.0, 0.0);
        for (outputs, y) in numbers.data.chunks_exact_mut(numbers.columns).zip(targets.chunks_exact(width)) {
            for target in 0..width {
                let sd =
                    constant.get(target).copied().unwrap_or_else(|| sd_of(outputs[width + target]).item());
                let residual = y[target] - outputs[target];
                log_likelihood += normal_log_density(residual, sd) - units[target].ln();
                squares += (residual / sd).powi(2);
                outputs[target] = sd.recip();
                if let Some(own) = outputs.get_mut(width + target) {
                    *own = 2_f64.sqrt() * log_sd_slope(*own);
                }
            }
        }
        let noise = (real.noise == NoiseForm::Constant).then_some(constant);
        Self { numbers, is_softmax: false, log_likelihood, noise, squares }
    }

    /// The rows and the outputs of each.
    pub fn shape(&self) -> [usize; 2] {
        [self.numbers.rows, self.numbers.columns]
    }

    /// Multiplies `vector` by a root of the row's Fisher information, so that one of unit covariance gets that as its own.
    pub fn color(&self, row: usize, vector: &mut [f64]) {
        let own = self.numbers.row(row);
        if !self.is_softmax {
            return vector.iter_mut().zip(own).for_each(|(x, root)| *x *= root);
        }
        vector.iter_mut().zip(own).for_each(|(x, probability)| *x *= probability.sqrt());
        let total: f64 = vector.iter().sum();
        vector.iter_mut().zip(own).for_each(|(x, probability)| *x -= probability * total);
    }

    /// One entry of the row's Fisher information.
    pub fn information(&self, row: usize, [first, second]: [usize; 2]) -> f64 {
        let (own, same) = (self.numbers.row(row), f64::from(first == second));
        if self.is_softmax { own[first] * (same - own[second]) } else { same * own[first] * own[first] }
    }

    /// The number of targets, if their noise is to be learned.
    pub fn free_targets(&self) -> Option<f64> {
        self.noise.as_ref().map(|_| self.numbers.data.len() as f64)
    }

    /// That noise, with its precision times `sharpness`.
    pub fn learned_noise(&self, sharpness: f64) -> Option<Vec<f64>> {
        self.noise.as_ref().map(|sds| sds.iter().map(|sd| sd / sharpness.sqrt()).collect())
    }
}
