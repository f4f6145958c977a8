//! Predicting real numbers.

use ppl_core::{Array, Data, Result};

use super::RegressionPrediction;
use super::laplace::Moments;
use super::noise::{NoiseForm, sd_of};
use super::posterior::{Posterior, TARGET};
use super::regression_prediction::Mixture;
use super::slot::product;
use super::trained::trained_network;
use crate::errors::{check_positive, error};
use crate::passes::check_result;
use crate::scaling::Scaling;

/// A posterior over networks that predict real numbers, with normal noise.
#[derive(Clone, Debug)]
pub struct Regressor {
    posterior: Posterior,
    scaling: Scaling,
    /// The shape of one target.
    target: Vec<usize>,
}

impl Regressor {
    pub(super) fn new(posterior: Posterior) -> Result<Self> {
        let (outputs, noise) = (posterior.plan.outputs(), posterior.header.noise);
        let fits = |shape: &Vec<usize>| product(shape).saturating_mul(noise.outputs_per_target()) == outputs;
        let Some(target) = posterior.header.target.clone().filter(fits) else {
            return Err(error!(Shape, "its targets do not fit the network's {outputs} outputs"));
        };
        match noise {
            NoiseForm::Constant => drop(posterior.constant_noise(product(&target))?),
            NoiseForm::Fixed(sd) => check_positive("sd", sd)?,
            NoiseForm::InputDependent => {}
        }
        Ok(Self {
            scaling: Scaling::restore(TARGET, product(&target), &posterior.stored)?,
            target,
            posterior,
        })
    }

    /// The predictive distribution at each row of `x`. Draws times targets may come to 2³⁰ numbers.
    pub fn predict(&self, x: impl Data) -> Result<RegressionPrediction> {
        let (x, width) = (self.posterior.inputs(x)?, product(&self.target));
        let shape = [&[self.posterior.passes()?, x.count()], &self.target[..]].concat();
        check_result(&shape)?;
        let rest = self.posterior.plan.outputs() - width;
        let [mut curves, mut noises] = [width, rest].map(|each| vec![0.0; shape[0] * x.count() * each]);
        let moments = self.posterior.for_each_output(&x, |pass, row, output| {
            let place = pass * x.count() + row;
            curves[place * width..][..width].copy_from_slice(&output[..width]);
            noises[place * rest..][..rest].copy_from_slice(&output[width..]);
        })?;
        self.scaling.undo(&mut curves);
        let curves = Array::new(shape, curves)?;
        let mixture = match moments {
            Some(moments) => self.normal(&moments)?,
            None => self.mixture(curves.clone(), noises, Vec::new())?,
        };
        Ok(RegressionPrediction::new(curves, mixture))
    }

    /// The one part of a linearised network's prediction.
    fn normal(&self, moments: &Moments) -> Result<Mixture> {
        let (outputs, width) = (self.posterior.plan.outputs(), product(&self.target));
        let columns = |all: &[f64], range: std::ops::Range<usize>| -> Vec<f64> {
            all.chunks_exact(outputs).flat_map(|row| &row[range.clone()]).copied().collect()
        };
        let mut means = columns(&moments.means, 0..width);
        self.scaling.undo(&mut means);
        let sds = self.in_units(columns(&moments.variances, 0..width).into_iter().map(f64::sqrt));
        let means = Array::new([1, means.len() / width, width], means)?;
        self.mixture(means, columns(&moments.means, width..outputs), sds)
    }

    /// `outputs` are those that give the noise, if any do.
    fn mixture(&self, means: Array, outputs: Vec<f64>, spreads: Vec<f64>) -> Result<Mixture> {
        let (parts, width) = (means.shape()[0], product(&self.target));
        let noise = match self.posterior.header.noise {
            NoiseForm::Constant => {
                self.in_units(self.posterior.constant_noise(width)?.into_iter().take(parts * width))
            }
            NoiseForm::Fixed(sd) => vec![sd; parts],
            NoiseForm::InputDependent => {
                self.in_units(outputs.into_iter().map(|output| sd_of(output).item()))
            }
        };
        Ok(Mixture { means, noise, spreads })
    }

    fn in_units(&self, sds: impl Iterator<Item = f64>) -> Vec<f64> {
        sds.zip(self.scaling.spread().iter().cycle()).map(|(sd, spread)| sd * spread).collect()
    }

    /// A centre and a spread for each target, which is predicted as `centre + spread × output`.
    pub fn target_scaling(&self) -> (&[f64], &[f64]) {
        self.scaling.parts()
    }

    fn scaling_to_keep(&self) -> Option<Scaling> {
        Some(self.scaling.clone())
    }

    trained_network!("regressor");
}
