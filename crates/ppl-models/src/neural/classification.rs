//! Predicting classes.

use ppl_core::{Array, Data, Result, Value};

use super::posterior::{Posterior, trained_network};
use crate::classes::checked_labels;
use crate::logs::first_largest;
use crate::passes::{check_result, log_add_exp};

/// A posterior over networks that predict classes.
///
/// ```
/// # use ppl_models::neural::{BayesByBackprop, Network};
/// let x: Vec<[f64; 2]> = (0..200).map(|i| [f64::from(i).sin(), f64::from(7 * i).cos()]).collect();
/// let labels: Vec<bool> = x.iter().map(|[a, b]| a * b > 0.0).collect();
///
/// let network = Network::new().dense(12).relu().dense(2);
/// let classifier = BayesByBackprop::new(network).epochs(500).seed(1).classify(&x, &labels)?;
/// assert!(classifier.predict(&x)?.accuracy(&labels)? > 0.9);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Classifier {
    posterior: Posterior,
}

impl Classifier {
    pub(super) fn new(posterior: Posterior) -> Self {
        Self { posterior }
    }

    /// The probability of each class at each row of `x`. Memory does not grow with the draws.
    pub fn predict(&self, x: impl Data) -> Result<ClassPrediction> {
        let (x, classes) = (self.posterior.inputs(x)?, self.posterior.plan.outputs());
        check_result(&[x.count(), classes])?;
        let log_share = -(self.posterior.passes()? as f64).ln();
        let mut logs = vec![f64::NEG_INFINITY; x.count() * classes];
        self.posterior.for_each_output(&x, Value::log_softmax, |_, row, output| {
            for (total, log) in logs[row * classes..].iter_mut().zip(output) {
                *total = log_add_exp(*total, log + log_share);
            }
        })?;
        Ok(ClassPrediction { logs, classes })
    }

    trained_network!("classifier", |posterior| Ok(Self::new(posterior)));
}

/// The probabilities of the classes, averaged over the networks drawn.
#[derive(Clone, Debug)]
pub struct ClassPrediction {
    /// Logarithms, so that a confident mistake still has a finite score.
    logs: Vec<f64>,
    classes: usize,
}

impl ClassPrediction {
    /// An array of shape `[row, class]`.
    pub fn probabilities(&self) -> Array {
        let probabilities = self.logs.iter().map(|log| log.exp()).collect();
        Array::new([self.rows().len(), self.classes], probabilities).expect("each row has every class")
    }

    /// The most probable class of each row, as `usize`.
    pub fn labels(&self) -> Array {
        self.rows().map(first_largest).collect::<Vec<_>>().into()
    }

    /// The share of rows whose most probable class is their label.
    pub fn accuracy(&self, labels: impl Data) -> Result<f64> {
        self.score(labels, |row, label| f64::from(first_largest(row) == label))
    }

    /// The log probability of each row's label, averaged over the rows.
    pub fn mean_log_likelihood(&self, labels: impl Data) -> Result<f64> {
        self.score(labels, |row, label| row[label])
    }

    fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.logs.chunks_exact(self.classes)
    }

    fn score(&self, labels: impl Data, term: impl Fn(&[f64], usize) -> f64) -> Result<f64> {
        let labels = checked_labels(labels, self.rows().len(), self.classes)?;
        Ok(self.rows().zip(&labels).map(|(row, &label)| term(row, label)).sum::<f64>() / labels.len() as f64)
    }
}
