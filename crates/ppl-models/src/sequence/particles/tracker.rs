//! A cloud of particles, moved one observation at a time.

use std::fmt;

use ppl_core::internal::key_from;
use ppl_core::{Array, Data, Error, Result};
use ppl_infer::internal::{effective_size, resample};
use rand::RngExt;

use super::SirFilter;
use super::model::Program;
use crate::errors::error;
use crate::logs::log_total;
use crate::matrix::Matrix;
use crate::mixtures::{Covariance, Moments};
use crate::passes::check_result;
use crate::random::{Rng, stream};
use crate::sequence::Series;
use crate::sequence::series::is_missing;

/// A [`SirFilter`], fed one observation at a time in constant memory.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_models::sequence::{ParticleModel, SirFilter};
/// let walk = ParticleModel::new(|| Normal::new(0.0, 1.0), |x, _| Normal::new(x, 1.0), |x, _| Normal::new(x, 1.0));
/// let mut tracker = SirFilter::new(&walk).seed(1).tracker()?;
/// tracker.update(2.0)?;
/// assert!((tracker.mean()[0] - 1.0).abs() < 0.15 && tracker.ess() > 300.0);
/// # Ok::<(), ppl::Error>(())
/// ```
pub struct ParticleTracker {
    settings: SirFilter,
    shape: Vec<usize>,
    /// Of an observation and of the inputs, once they are known.
    widths: [Option<usize>; 2],
    /// By whether it is the first step, and whether there is an observation.
    movers: [[Option<Program>; 2]; 2],
    move_density: Option<Program>,
    pub(super) rng: Rng,
    /// Empty before the first step.
    pub(super) particles: Vec<f64>,
    /// Their exponentials sum to 1.
    pub(super) log_weights: Vec<f64>,
    pub(super) resamplings: usize,
    steps: usize,
    log_likelihood: f64,
}

impl ParticleTracker {
    pub(super) fn new(settings: SirFilter, seed: u64) -> Result<Self> {
        let shape = settings.model.state_shape()?;
        crate::errors::check_count("the size of a state", shape.iter().product())
            .and(check_result(&[&[settings.particles], &shape[..]].concat()))?;
        let (particles, log_weights, movers) = Default::default();
        Ok(Self {
            settings,
            shape,
            widths: [None; 2],
            movers,
            move_density: None,
            rng: stream(seed, 0),
            particles,
            log_weights,
            resamplings: 0,
            steps: 0,
            log_likelihood: 0.0,
        })
    }

    /// Takes one observation, as a [`Series`] if it has inputs, and returns an estimate of its log density given those before.
    /// After an error, the particles are as they were.
    pub fn update(&mut self, observation: impl Into<Series>) -> Result<f64> {
        let series = observation.into().into_step();
        let step = series.steps(self.widths, 0, self.steps)?;
        self.advance(step.value(0), step.input(0))
    }

    /// Replaces the particles by these, with equal weights, as when a tracker is taken up again. The next update moves them on.
    pub fn set_particles(&mut self, particles: impl Data) -> Result<()> {
        let given = particles.to_array()?;
        match given.shape().split_first() {
            Some((&count @ 1.., own))
                if own == self.shape && given.to_f64().iter().all(|x| x.is_finite()) =>
            {
                (self.particles, self.log_weights) =
                    (given.to_f64().into_owned(), vec![-(count as f64).ln(); count]);
                Ok(())
            }
            _ => Err(error!(
                Shape,
                "the particles have shape {:?}, but must be finite states of shape {:?}",
                given.shape(),
                self.shape
            )),
        }
    }

    /// The states, with an axis for the particles first. There are none before the first update.
    pub fn particles(&self) -> Array {
        Array::new([&[self.log_weights.len()], &self.shape[..]].concat(), self.particles.clone())
            .expect("each particle has a state")
    }

    /// Their weights, which sum to 1.
    pub fn weights(&self) -> Vec<f64> {
        self.log_weights.iter().map(|log| log.exp()).collect()
    }

    /// The effective number of particles.
    pub fn ess(&self) -> f64 {
        if self.particles.is_empty() { 0.0 } else { effective_size(&self.weights()) }
    }

    /// Of the latest state. It is empty before the first update.
    pub fn mean(&self) -> Vec<f64> {
        self.moments()[0].data.to_vec()
    }

    /// Of the latest state, likewise.
    pub fn covariance(&self) -> Array {
        self.moments()[1].to_array()
    }

    /// An estimate, for all the observations so far.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    pub(super) fn width(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn moments(&self) -> [Matrix; 2] {
        if self.particles.is_empty() { Default::default() } else { moments(&self.particles, &self.weights()) }
    }

    pub(super) fn advance(&mut self, value: &[f64], inputs: &[f64]) -> Result<f64> {
        let (step, widths) = (self.steps, [value.len(), inputs.len()].map(Some));
        let value = if is_missing(value, step)? { &[] } else { value };
        let log_density = self
            .weigh(value, inputs)
            .map_err(|cause| Error::new(cause.kind(), format!("at step {step}, {cause}")))?;
        (self.widths, self.steps, self.log_likelihood) =
            (widths, step + 1, self.log_likelihood + log_density);
        Ok(log_density)
    }

    fn weigh(&mut self, value: &[f64], inputs: &[f64]) -> Result<f64> {
        let (width, is_first, weights) = (self.width(), self.particles.is_empty(), self.weights());
        let count = if is_first { self.settings.particles } else { weights.len() };
        let resamples = !is_first && effective_size(&weights) < self.settings.resample_below * count as f64;
        let parents = if resamples {
            resample(self.settings.resampling, &weights, &mut self.rng)
        } else {
            (0..count).collect()
        };
        let mut log_weights =
            if is_first || resamples { vec![-(count as f64).ln(); count] } else { self.log_weights.clone() };

        let (mut point, mut particles) =
            ([&vec![0.0; 1 + width], inputs, value].concat(), Vec::with_capacity(count * width));
        let mover = &mut self.movers[usize::from(is_first)][usize::from(value.is_empty())];
        for (parent, log_weight) in parents.into_iter().zip(&mut log_weights) {
            point[0] = key_from(self.rng.random());
            if !is_first {
                point[1..=width].copy_from_slice(&self.particles[parent * width..][..width]);
            }
            // One that has no weight may be anywhere, so it stays there.
            if *log_weight == f64::NEG_INFINITY {
                particles.extend(&point[1..=width]);
                continue;
            }
            let mover = match mover {
                Some(mover) => mover,
                None => mover.insert(self.settings.model.mover(
                    &self.shape,
                    is_first,
                    [inputs.len(), value.len()],
                    &point,
                )?),
            };
            let (state, gained) = mover.eval(&point)?.0.split_at(width);
            if !(gained[0] < f64::INFINITY && state.iter().all(|x| x.is_finite())) {
                let advice = "is a parameter of a distribution out of its range?";
                return Err(error!(
                    Numerical,
                    "a particle went from {:?} to {state:?}, with a log weight of {}; {advice}",
                    &point[1..=width],
                    gained[0]
                ));
            }
            particles.extend(state);
            *log_weight += gained[0];
        }
        let log_density = log_total(&log_weights);
        if log_density == f64::NEG_INFINITY {
            return Err(error!(
                Numerical,
                "every particle has zero weight; correct the model or the data, or use more particles"
            ));
        }
        log_weights.iter_mut().for_each(|log| *log -= log_density);
        (self.particles, self.log_weights, self.resamplings) =
            (particles, log_weights, self.resamplings + usize::from(resamples));
        Ok(if value.is_empty() { 0.0 } else { log_density })
    }

    /// Adds to each of the `logs` the log density of moving from that one of the `particles` to `next`.
    pub(super) fn add_log_moves(
        &mut self,
        particles: &[f64],
        next: &[f64],
        inputs: &[f64],
        logs: &mut [f64],
    ) -> Result<()> {
        let mut point = [next, next, inputs].concat();
        let program = match &mut self.move_density {
            Some(program) => program,
            empty => empty.insert(self.settings.model.move_density(&self.shape, inputs.len(), &point)?),
        };
        for (particle, log) in particles.chunks(next.len()).zip(logs).filter(|(_, log)| log.is_finite()) {
            point[..next.len()].copy_from_slice(particle);
            *log += program.eval(&point)?.0[0];
        }
        Ok(())
    }
}

/// The mean and the covariance of rows, whose `weights` sum to 1.
pub(super) fn moments(rows: &[f64], weights: &[f64]) -> [Matrix; 2] {
    let Moments { mean, scatter, .. } = Moments::new(Covariance::Full, rows, weights);
    [Matrix::vector(&mean), Matrix::new(mean.len(), mean.len(), &scatter)]
}

impl fmt::Debug for ParticleTracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParticleTracker")
            .field("steps", &self.steps)
            .field("ess", &self.ess())
            .finish_non_exhaustive()
    }
}
