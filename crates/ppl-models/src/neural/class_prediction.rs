//! The predictive distribution of classes.

use ppl_core::{Array, Data, Result};

use crate::classes::checked_labels;
use crate::logs::{first_largest, log_total};
use crate::passes::log_add_exp;

/// The probabilities of the classes, averaged over the networks drawn.
#[derive(Clone, Debug)]
pub struct ClassPrediction {
    /// Logarithms, so that a confident mistake still has a finite score.
    logs: Vec<f64>,
    logits: Vec<f64>,
    /// For each row.
    bald: Vec<f64>,
    variances: Vec<f64>,
    classes: usize,
}

impl ClassPrediction {
    /// An array of shape `[row, class]`.
    pub fn probabilities(&self) -> Array {
        self.table(self.logs.iter().map(|log| log.exp()).collect())
    }

    /// Their logarithms, which never underflow. Give these to [`TemperatureScaling`](crate::calibration::TemperatureScaling).
    pub fn log_probabilities(&self) -> Array {
        self.table(self.logs.clone())
    }

    /// The mean of the networks' logits. Give these to [`energy`](crate::outliers::energy).
    pub fn logits(&self) -> Array {
        self.table(self.logits.clone())
    }

    /// The predictive entropy of each row, in nats: all its uncertainty.
    pub fn entropy(&self) -> Vec<f64> {
        self.entropies().collect()
    }

    /// The epistemic part of the [`entropy`](Self::entropy), from the networks disagreeing: the mutual information of the label
    /// and the weights.
    pub fn bald(&self) -> Vec<f64> {
        self.entropies().zip(&self.bald).map(|(all, bald)| bald.min(all)).collect()
    }

    /// The rest of the [`entropy`](Self::entropy), which each network has on its own.
    pub fn aleatoric_entropy(&self) -> Vec<f64> {
        self.entropies().zip(&self.bald).map(|(all, bald)| (all - bald).max(0.0)).collect()
    }

    /// The variance of the networks' probabilities at each row, summed over the classes.
    pub fn epistemic_variance(&self) -> Vec<f64> {
        self.variances.clone()
    }

    /// The most probable class of each row.
    pub fn indices(&self) -> Vec<usize> {
        self.rows().map(first_largest).collect()
    }

    /// The share of rows whose most probable class is their label.
    pub fn accuracy(&self, labels: impl Data) -> Result<f64> {
        self.score(labels, |row, label| f64::from(first_largest(row) == label))
    }

    /// The log probability of each row's label, averaged over the rows.
    pub fn mean_log_likelihood(&self, labels: impl Data) -> Result<f64> {
        self.score(labels, |row, label| row[label])
    }

    pub(super) fn with_softmax_of(self, mut logs: Vec<f64>) -> Self {
        logs.chunks_exact_mut(self.classes).for_each(log_softmax);
        Self { logs, ..self }
    }

    pub(super) fn with_logits(self, logits: Vec<f64>) -> Self {
        Self { logits, ..self }
    }

    fn table(&self, numbers: Vec<f64>) -> Array {
        Array::new([self.rows().len(), self.classes], numbers).expect("each row has every class")
    }

    fn entropies(&self) -> impl Iterator<Item = f64> {
        self.rows().map(entropy_of_logs)
    }

    fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.logs.chunks_exact(self.classes)
    }

    fn score(&self, labels: impl Data, term: impl Fn(&[f64], usize) -> f64) -> Result<f64> {
        let labels = checked_labels(labels, self.rows().len(), self.classes)?;
        Ok(self.rows().zip(&labels).map(|(row, &label)| term(row, label)).sum::<f64>() / labels.len() as f64)
    }
}

/// Running means over the networks.
pub(super) struct Tally {
    /// Its `bald` holds the mean entropy, and its `variances` the sums of squares about the mean.
    sums: ClassPrediction,
    /// Those of the networks so far.
    means: Vec<f64>,
    counts: Vec<f64>,
    draws: f64,
    logs: Vec<f64>,
}

impl Tally {
    pub fn new(rows: usize, classes: usize, draws: usize) -> Self {
        let [logits, means, bald, variances, counts] =
            [rows * classes, rows * classes, rows, rows, rows].map(|len| vec![0.0; len]);
        let sums = ClassPrediction {
            logs: vec![f64::NEG_INFINITY; rows * classes],
            logits,
            bald,
            variances,
            classes,
        };
        Self { sums, means, counts, draws: draws as f64, logs: vec![0.0; classes] }
    }

    pub fn add(&mut self, row: usize, logits: &[f64]) {
        let Self { sums, means, counts, draws, logs } = self;
        logs.copy_from_slice(logits);
        log_softmax(logs);
        counts[row] += 1.0;
        sums.bald[row] += entropy_of_logs(logs) / *draws;
        for (place, (log, logit)) in (row * logits.len()..).zip(logs.iter().zip(logits)) {
            sums.logs[place] = log_add_exp(sums.logs[place], log - draws.ln()).min(0.0);
            sums.logits[place] += logit / *draws;
            let step = log.exp() - means[place];
            means[place] += step / counts[row];
            sums.variances[row] += step * step * (1.0 - counts[row].recip());
        }
    }

    pub fn finish(self) -> ClassPrediction {
        let bald =
            self.sums.entropies().zip(&self.sums.bald).map(|(all, within)| (all - within).max(0.0)).collect();
        ClassPrediction {
            bald,
            variances: self.sums.variances.iter().map(|sum| sum / self.draws).collect(),
            ..self.sums
        }
    }
}

fn log_softmax(logits: &mut [f64]) {
    let total = log_total(logits);
    logits.iter_mut().for_each(|logit| *logit -= total);
}

fn entropy_of_logs(logs: &[f64]) -> f64 {
    logs.iter().map(|log| -log.exp() * log).sum::<f64>().max(0.0)
}
