//! Predicting classes.

use std::f64::consts::PI;

use ppl_core::{Array, Data, Result};

use super::class_prediction::Tally;
use super::posterior::Posterior;
use super::trained::trained_network;
use super::{ClassPrediction, LaplacePredictive};
use crate::errors::{check_mass, error};
use crate::logs::normalize;
use crate::passes::check_result;
use crate::scaling::Scaling;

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
    pub(super) fn new(posterior: Posterior) -> Result<Self> {
        match posterior.plan.outputs() {
            2.. => Ok(Self { posterior }),
            _ => Err(error!(Shape, "the network has 1 output, but needs one for each of 2 or more classes")),
        }
    }

    /// The probability of each class at each row of `x`. Only for a Laplace approximation does memory grow with the draws.
    pub fn predict(&self, x: impl Data) -> Result<ClassPrediction> {
        let (x, classes) = (self.posterior.inputs(x)?, self.posterior.plan.outputs());
        check_result(&[x.count(), classes])?;
        let mut tally = Tally::new(x.count(), classes, self.posterior.passes()?);
        let moments = self.posterior.for_each_output(&x, |_, row, logits| tally.add(row, logits))?;
        let prediction = tally.finish();
        let is_probit =
            self.posterior.expansion().is_some_and(|own| own.predictive == LaplacePredictive::Probit);
        Ok(match moments {
            Some(moments) if is_probit => {
                let pairs = moments.means.iter().zip(&moments.variances);
                let shrunk =
                    pairs.map(|(mean, variance)| mean / (1.0 + PI / 8.0 * variance).sqrt()).collect();
                prediction.with_softmax_of(shrunk).with_logits(moments.means)
            }
            Some(moments) => prediction.with_logits(moments.means),
            None => prediction,
        })
    }

    /// The ends of the central interval that holds each class's probability under a share `mass` of the networks, each of shape
    /// `[row, class]`. Draws times rows times classes may come to 2³⁰.
    pub fn interval(&self, x: impl Data, mass: f64) -> Result<(Array, Array)> {
        check_mass(mass)?;
        let (x, classes, draws) =
            (self.posterior.inputs(x)?, self.posterior.plan.outputs(), self.posterior.passes()?);
        check_result(&[draws, x.count(), classes])?;
        let mut all = vec![0.0; x.count() * classes * draws];
        self.posterior.for_each_output(&x, |pass, row, logits| {
            let mut probabilities = logits.to_vec();
            normalize(&mut probabilities);
            all[row * classes * draws + pass..]
                .iter_mut()
                .step_by(draws)
                .zip(probabilities)
                .for_each(|(own, p)| *own = p);
        })?;
        all.chunks_exact_mut(draws).for_each(|own| own.sort_unstable_by(f64::total_cmp));
        let outside = (0.5 * (1.0 - mass) * draws as f64) as usize;
        let end = |place: usize| {
            Array::new([x.count(), classes], all[place..].iter().step_by(draws).copied().collect())
        };
        Ok((end(outside)?, end(draws - 1 - outside)?))
    }

    fn scaling_to_keep(&self) -> Option<Scaling> {
        None
    }

    trained_network!("classifier");
}
