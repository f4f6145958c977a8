//! A regression whose hyperparameters are drawn by NUTS.

use std::sync::Arc;

use ppl_core::internal::{Custom, EvalError, Workspace, apply_custom};
use ppl_core::prelude::*;
use ppl_core::{Data, Result};
use ppl_infer::{Draws, Init, Nuts};
use rand::RngExt;

use super::GpPrediction;
use super::problem::Problem;
use super::search::Free;
use crate::errors::error;
use crate::random::{check_drawn, stream};

/// Each draw that a prediction averages over costs a factorisation.
const AVERAGED: usize = 200;

/// The posterior of a [`GaussianProcess`](super::GaussianProcess) over its hyperparameters too. Predictions average over 200 of the
/// draws, evenly spaced.
///
/// ```
/// # use ppl_infer::Nuts;
/// # use ppl_models::gp::{GaussianProcess, Kernel};
/// let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0, 5.0], [0.1, 0.8, 1.0, 0.1, -0.7, -1.0]);
/// let fit = GaussianProcess::new(Kernel::rbf(1.0)).sample(x, y, &Nuts::new().draws(300).seed(1))?;
/// println!("{}", fit.draws().summary());
/// assert!((fit.predict([1.5])?.mean()[0] - 0.9).abs() < 0.3);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SampledGp {
    pub(super) problem: Arc<Problem>,
    /// That of each draw, end to end.
    pub(super) thetas: Vec<f64>,
    pub(super) draws: Draws,
}

/// The log evidence as an operation on `theta`, with the gradient that it last found.
#[derive(Clone)]
struct Evidence(Arc<Problem>, Vec<f64>);

impl Custom for Evidence {
    fn name(&self) -> &'static str {
        "the marginal likelihood of a Gaussian process"
    }

    fn workspace(&self) -> Box<dyn Workspace> {
        Box::new(self.clone())
    }
}

impl Workspace for Evidence {
    fn forward(&mut self, theta: &[f64], output: &mut [f64]) -> Result<(), EvalError> {
        output[0] = self.0.height(theta, &mut self.1);
        output[0]
            .is_finite()
            .then_some(())
            .ok_or(EvalError::Rejected("the kernel's matrix could not be factored"))
    }

    fn backward(&mut self, _: &[f64], cotangent: &[f64], gradient: &mut [f64]) -> Result<(), EvalError> {
        gradient.iter_mut().zip(&self.1).for_each(|(out, own)| *out = cotangent[0] * own);
        Ok(())
    }
}

#[model(crate = ppl_core)]
fn marginal(problem: &Arc<Problem>, free: &[Free], peak: &[f64]) {
    let mut theta: Vec<Value> = peak.iter().map(|&own| own.into()).collect();
    for free in free {
        let [lower, upper] = free.bounds.unwrap_or([0.0, f64::INFINITY]);
        let shape = &[free.place.len()][..usize::from(free.place.len() > 1)];
        let drawn = sample!(&*free.name, Flat::on(Support::interval(lower, upper)).expand(shape)).flatten();
        factor!(format!("{}.prior", free.name), free.log_prior(drawn));
        free.place.clone().enumerate().for_each(|(entry, at)| theta[at] = drawn.at(entry));
    }
    factor!("y", apply_custom(stack(theta), Evidence(Arc::clone(problem), peak.to_vec()), &[]));
}

impl SampledGp {
    pub(super) fn new(problem: &Arc<Problem>, free: &[Free], peak: &[f64], sampler: &Nuts) -> Result<Self> {
        if free.is_empty() {
            return Err(error!(
                InvalidArgument,
                "every hyperparameter is fixed, so there is nothing to sample; use `condition`"
            ));
        }
        let start = |init: Init, free: &Free| {
            // A peak may lie on a bound, where a sampler cannot start.
            let [lower, upper] = free.bounds.unwrap_or([0.0, f64::INFINITY]);
            let inside = |&own: &f64| {
                free.bounds.map_or(own, |_| {
                    own.clamp(lower * (upper / lower).powf(1e-3), upper * (lower / upper).powf(1e-3))
                })
            };
            match &peak[free.place.clone()] {
                [own] => init.value(&*free.name, inside(own)),
                own => init.value(&*free.name, own.iter().map(inside).collect::<Vec<_>>()),
            }
        };
        let draws =
            sampler.clone().init(free.iter().fold(Init::new(), start)).run(&marginal(problem, free, peak))?;
        if draws.is_empty() {
            return Err(error!(Cancelled, "the sampler was cancelled before it kept any draws"));
        }
        let mut thetas = peak.repeat(draws.len());
        for Free { name, place, .. } in free {
            let values = draws.site(&**name)?.values()?;
            for (theta, own) in
                thetas.chunks_exact_mut(peak.len()).zip(values.to_f64().chunks_exact(place.len()))
            {
                theta[place.clone()].copy_from_slice(own);
            }
        }
        Ok(Self { problem: Arc::clone(problem), thetas, draws })
    }

    /// The draws of each hyperparameter that is learned, by its [name](super::Kernel::named).
    pub fn draws(&self) -> &Draws {
        &self.draws
    }

    /// The mean and the variance at each row of `x`. The intervals are those of a normal that has them.
    pub fn predict(&self, x: impl Data) -> Result<GpPrediction> {
        let (x, thetas) = (self.problem.new_inputs(x)?, self.averaged());
        let [mut mean, mut spread, mut variance, mut noisy_variance] =
            [(); 4].map(|()| vec![0.0; x.len() / self.problem.covariance.width]);
        let share = 1.0 / thetas.len() as f64;
        for (index, theta) in thetas.iter().enumerate() {
            let own = self.problem.predict(&self.problem.solve(theta)?, &x)?;
            for row in 0..mean.len() {
                let gap = own.mean[row] - mean[row];
                mean[row] += gap / (index + 1) as f64;
                spread[row] += share * gap * (own.mean[row] - mean[row]);
                variance[row] += share * own.variance[row];
                noisy_variance[row] += share * own.noisy_variance[row];
            }
        }
        let widened = |own: Vec<f64>| own.iter().zip(&spread).map(|(own, spread)| own + spread).collect();
        Ok(GpPrediction { mean, variance: widened(variance), noisy_variance: widened(noisy_variance) })
    }

    /// Joint draws of the function at up to 10,000 rows of `x`, of shape `[count, row]`, each under hyperparameters of its own.
    pub fn draw(&self, x: impl Data, count: usize, seed: u64) -> Result<Array> {
        let (x, thetas, mut rng) = (self.problem.new_inputs(x)?, self.averaged(), stream(seed, 0));
        let rows = x.len() / self.problem.covariance.width;
        check_drawn(count, rows)?;
        let (mut owners, mut all) = (vec![Vec::new(); thetas.len()], vec![0.0; count * rows]);
        (0..count).for_each(|draw| owners[rng.random_range(0..thetas.len())].push(draw));
        for (theta, owned) in thetas.iter().zip(owners).filter(|(_, owned)| !owned.is_empty()) {
            let drawn = self.problem.draw(&self.problem.solve(theta)?, &x, owned.len(), &mut rng)?;
            owned
                .iter()
                .zip(drawn.chunks_exact(rows))
                .for_each(|(draw, own)| all[draw * rows..][..rows].copy_from_slice(own));
        }
        Array::new([count, rows], all)
    }

    fn averaged(&self) -> Vec<&[f64]> {
        let (len, draws) = (self.problem.covariance.len + 1, self.draws.len());
        let count = draws.min(AVERAGED);
        (0..count).map(|index| &self.thetas[index * draws / count * len..][..len]).collect()
    }
}
