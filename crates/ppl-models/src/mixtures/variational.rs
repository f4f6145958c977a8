//! The conjugate prior of a mixture, and its update.

use std::f64::consts::{LN_2, PI};

use libm::lgamma;
use ppl_core::Result;
use ppl_core::internal::special::digamma;

use super::component::{Component, Covariance, Moments};
use crate::errors::check_prior;

/// The prior of a [variational](super::GaussianMixture::variational) mixture: a symmetric Dirichlet on the weights, and a
/// normal-Wishart on each component. It is centred and scaled by each column's mean and variance.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct MixturePrior {
    concentration: Option<f64>,
    mean_precision: f64,
    variance_share: f64,
}

impl Default for MixturePrior {
    fn default() -> Self {
        Self { concentration: None, mean_precision: 1.0, variance_share: 1.0 }
    }
}

/// The posterior of the parameters, given how the rows are shared out.
pub(super) struct Update {
    /// With the mean weights and means, and the inverses of the mean precisions.
    pub components: Vec<Component>,
    /// For each, the log weight under which it shares out the rows as the whole posterior does.
    pub effective: Vec<f64>,
    /// The evidence lower bound, less the entropy of the shares.
    pub bound: f64,
}

impl MixturePrior {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The Dirichlet's parameter. The lower, the more readily a component is emptied. The default is 1 over the components.
    pub fn concentration(self, concentration: f64) -> Self {
        Self { concentration: Some(concentration), ..self }
    }

    /// How many rows the prior on each mean is worth. The default is 1.
    pub fn mean_precision(self, mean_precision: f64) -> Self {
        Self { mean_precision, ..self }
    }

    /// The sum of squares that the prior adds to each component, over the column's variance. The default is 1: lower it, and the
    /// `mean_precision`, for small, tight clusters. The degrees of freedom are the number of columns, or 1 if diagonal.
    pub fn variance_share(self, variance_share: f64) -> Self {
        Self { variance_share, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        check_prior("concentration", self.concentration.unwrap_or(1.0))?;
        check_prior("mean_precision", self.mean_precision)
            .and(check_prior("variance_share", self.variance_share))
    }

    /// For standardised rows. `None` if a covariance breaks down.
    pub(super) fn update(&self, form: Covariance, moments: Vec<Moments>) -> Option<Update> {
        let (width, rows) = (moments[0].mean.len(), moments.iter().map(|own| own.count).sum::<f64>());
        let (block, columns) = (form.block(width), width as f64);
        let concentration = self.concentration.unwrap_or(1.0 / moments.len() as f64);
        let total = concentration * moments.len() as f64;
        // A sum over the columns, for the Wishart of each block.
        let halves = |freedom: f64, term: fn(f64) -> f64| {
            (0..width).map(|i| term(0.5 * (freedom - (i % block) as f64))).sum::<f64>()
        };
        let mut update = Update {
            components: Vec::new(),
            effective: Vec::new(),
            bound: lgamma(total) - lgamma(total + rows),
        };
        for Moments { count, mean, mut scatter } in moments {
            let (precision, freedom, weight) =
                (self.mean_precision + count, block as f64 + count, concentration + count);
            for (entry, own) in scatter.iter_mut().enumerate() {
                let (row, column) = (entry / block, entry / block / block * block + entry % block);
                let pull = self.mean_precision * count / precision * mean[row] * mean[column];
                *own = (*own + pull + if row == column { self.variance_share } else { 0.0 }) / freedom;
            }
            let mean = mean.into_iter().map(|own| own * count / precision).collect();
            let component = Component::new(form, (weight / (total + rows)).ln(), mean, scatter)?;
            let log_scale = component.log_determinant() + columns * freedom.ln();
            update.bound += lgamma(weight) - lgamma(concentration) + halves(freedom, lgamma)
                - halves(block as f64, lgamma);
            update.bound += 0.5 * columns * ((self.mean_precision / precision).ln() - count * PI.ln());
            update.bound += 0.5 * (block as f64 * columns * self.variance_share.ln() - freedom * log_scale);
            let uncertainty = halves(freedom, digamma) + columns * (LN_2 - freedom.ln() - 1.0 / precision);
            update.effective.push(digamma(weight) + 0.5 * uncertainty);
            update.components.push(component);
        }
        Some(update)
    }
}
