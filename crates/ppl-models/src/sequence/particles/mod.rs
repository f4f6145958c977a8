//! Particle filters for state-space models of any distributions.

mod model;
mod tracker;

use ppl_core::internal::fresh_seed;
use ppl_core::{Array, Result};
use ppl_infer::Resampling;

pub use self::model::ParticleModel;
pub use self::tracker::ParticleTracker;
use super::{Estimates, Series};
use crate::errors::{check_count, error};
use crate::logs::normalize;
use crate::passes::check_result;
use crate::random::choose;

/// Sequential importance resampling. With no [proposal](ParticleModel::proposal) it is the bootstrap filter, and with a
/// [`resample_below`](Self::resample_below) of 0 it is sequential importance sampling.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_models::sequence::{ParticleModel, SirFilter};
/// // Counts whose log rate wanders.
/// let model = ParticleModel::new(|| Normal::new(1.0, 1.0), |x, _| Normal::new(x, 0.1), |x, _| Poisson::new(x.exp()));
/// let filtered = SirFilter::new(&model).seed(1).filter([7, 8, 6, 9, 7, 7])?;
/// assert!((filtered.estimates.mean(5)[0] - 2.0).abs() < 0.1);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SirFilter {
    model: ParticleModel,
    particles: usize,
    resample_below: f64,
    resampling: Resampling,
    seed: Option<u64>,
}

/// What a [`SirFilter`] made of a series.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ParticleEstimates {
    /// Of each state, given the observations up to its own. The exponential of their log likelihood is unbiased.
    pub estimates: Estimates,
    /// The effective number of particles at each step. Where it is small, the estimates are poor.
    pub ess: Vec<f64>,
    /// How many times the particles were resampled.
    pub resamplings: usize,
}

impl SirFilter {
    /// The default settings.
    pub fn new(model: &ParticleModel) -> Self {
        Self {
            model: model.clone(),
            particles: 1000,
            resample_below: 0.5,
            resampling: Resampling::default(),
            seed: None,
        }
    }

    /// How many there are. The default is 1,000.
    pub fn particles(self, particles: usize) -> Self {
        Self { particles, ..self }
    }

    /// It resamples when the effective number of particles falls below this share of them. The default is a half.
    pub fn resample_below(self, share: f64) -> Self {
        Self { resample_below: share, ..self }
    }

    /// How it resamples. The default is systematically.
    pub fn resampling(self, resampling: Resampling) -> Self {
        Self { resampling, ..self }
    }

    /// Makes the result the same each time.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The filter before it has seen anything, to be fed one observation at a time.
    pub fn tracker(&self) -> Result<ParticleTracker> {
        check_count("particles", self.particles)?;
        if !(0.0..=1.0).contains(&self.resample_below) {
            return Err(error!(
                InvalidArgument,
                "`resample_below` is {}, but must be from 0 to 1", self.resample_below
            ));
        }
        ParticleTracker::new(self.clone(), self.seed.unwrap_or_else(fresh_seed))
    }

    /// An estimate of the log density of a series.
    pub fn log_likelihood(&self, series: impl Into<Series>) -> Result<f64> {
        let (series, mut tracker) = (series.into(), self.tracker()?);
        let steps = series.steps([None; 2], 0, 0)?;
        (0..steps.len).map(|step| tracker.advance(steps.value(step), steps.input(step))).sum()
    }

    /// Each state, given the observations up to its own.
    pub fn filter(&self, series: impl Into<Series>) -> Result<ParticleEstimates> {
        let (series, mut tracker) = (series.into(), self.tracker()?);
        let steps = series.steps([None; 2], 0, 0)?;
        let (mut estimates, mut ess) = (Estimates::zeros(steps.len, tracker.width())?, Vec::new());
        for step in 0..steps.len {
            estimates.log_likelihood += tracker.advance(steps.value(step), steps.input(step))?;
            let [mean, covariance] = tracker.moments();
            estimates.set(step, &mean, &covariance);
            ess.push(tracker.ess());
        }
        Ok(ParticleEstimates { estimates, ess, resamplings: tracker.resamplings })
    }

    /// So many paths given the whole series, of shape `[path, step, entry]`. Each is drawn backwards through all the particles, so
    /// it costs about as much as the filter, and early steps stay as varied as late ones.
    pub fn draw_paths(&self, series: impl Into<Series>, count: usize) -> Result<Array> {
        let (series, mut tracker) = (series.into(), self.tracker()?);
        let (steps, width) = (series.steps([None; 2], 0, 0)?, tracker.width());
        check_result(&[steps.len, self.particles.max(count), width + 1])?;
        let mut history = Vec::new();
        for step in 0..steps.len {
            tracker.advance(steps.value(step), steps.input(step))?;
            history.push((tracker.particles.clone(), tracker.log_weights.clone()));
        }
        let mut paths = vec![0.0; count * steps.len * width];
        for path in paths.chunks_mut(steps.len * width) {
            for (step, (particles, log_weights)) in history.iter().enumerate().rev() {
                let mut logs = log_weights.clone();
                if step + 1 < steps.len {
                    tracker.add_log_moves(
                        particles,
                        &path[(step + 1) * width..][..width],
                        steps.input(step + 1),
                        &mut logs,
                    )?;
                }
                if !normalize(&mut logs).is_finite() {
                    return Err(error!(
                        Numerical,
                        "no particle of step {step} can lead to the next; smoothing needs a transition with a density"
                    ));
                }
                path[step * width..][..width]
                    .copy_from_slice(&particles[choose(&logs, &mut tracker.rng) * width..][..width]);
            }
        }
        Array::new([count, steps.len, width], paths)
    }

    /// Each state given the whole series, from so many of those `paths`. The log likelihood is of another run of the filter.
    pub fn smooth(&self, series: impl Into<Series>, paths: usize) -> Result<Estimates> {
        check_count("paths", paths)?;
        let series = series.into();
        let drawn = self.draw_paths(&series, paths)?;
        let (steps, width, numbers) = (drawn.shape()[1], drawn.shape()[2], drawn.to_f64());
        let mut estimates = Estimates::zeros(steps, width)?;
        for step in 0..steps {
            let states: Vec<f64> =
                numbers.chunks(width).skip(step).step_by(steps).flatten().copied().collect();
            let [mean, covariance] = tracker::moments(&states, &vec![1.0 / paths as f64; paths]);
            estimates.set(step, &mean, &covariance);
        }
        estimates.log_likelihood = self.log_likelihood(series)?;
        Ok(estimates)
    }
}
