//! The settings of a run, and their limits.

use ppl_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::hmc::{Hmc, PathLength};
use super::kernel::Kernel;
use super::microcanonical::Microcanonical;
use super::nuts::Nuts;
use super::{CancelToken, Metric};
use crate::draws::{Notes, notes};

pub(super) const MAX_DEPTH: u32 = 30;
const MAX_CHAINS: usize = 100_000;
const MAX_ITERATIONS: usize = 1_000_000_000;
const DEFAULT_WARMUP: usize = 300;

/// Which sampler to run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Algorithm {
    Nuts { max_depth: u32 },
    Hmc(PathLength),
    Microcanonical(PathLength),
}

impl Algorithm {
    pub(super) fn kernel(self, dim: usize) -> Box<dyn Kernel> {
        match self {
            Self::Nuts { max_depth } => Box::new(Nuts::new(dim, max_depth)),
            Self::Hmc(length) => Box::new(Hmc::new(dim, length)),
            Self::Microcanonical(length) => Box::new(Microcanonical::new(dim, length)),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub algorithm: Algorithm,
    pub chains: usize,
    /// The index of the one chain to run, in place of all.
    pub alone: Option<usize>,
    /// Iterations of each chain that tune the sampler and are not kept.
    pub warmup: usize,
    /// Kept iterations of each chain.
    pub draws: usize,
    /// The iterations for each that is kept.
    pub thin: usize,
    /// The iteration, warm-up included, before which each chain stops.
    pub stop_after: Option<usize>,
    pub seed: u64,
    pub target_accept: f64,
    /// A step size to use throughout, instead of a tuned one.
    pub step_size: Option<f64>,
    pub metric: Metric,
    /// `None` uses every core.
    pub threads: Option<usize>,
    /// Whether to show progress when standard error is a terminal.
    pub progress: bool,
    pub cancel: Option<CancelToken>,
    /// Of each thread that is started.
    pub stack_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::Nuts { max_depth: 10 },
            chains: 4,
            warmup: DEFAULT_WARMUP,
            draws: 1000,
            alone: None,
            thin: 1,
            stop_after: None,
            seed: 0,
            target_accept: 0.8,
            step_size: None,
            metric: Metric::default(),
            threads: None,
            progress: true,
            cancel: None,
            stack_bytes: super::driver::STACK_BYTES,
        }
    }
}

impl Settings {
    pub fn threads(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }

    /// Of the chains to run.
    pub fn indices(&self) -> std::ops::Range<usize> {
        self.alone.map_or(0..self.chains, |index| index..index + 1)
    }

    pub fn iterations(&self) -> usize {
        self.warmup + self.draws * self.thin
    }

    /// Of how a Hamiltonian sampler moves.
    pub fn dynamics(&self) -> Notes {
        let mut notes = notes!(target_accept = self.target_accept, metric = self.metric);
        notes.extend(match self.algorithm {
            Algorithm::Nuts { max_depth } => notes!(max_depth = max_depth),
            Algorithm::Hmc(length) | Algorithm::Microcanonical(length) => notes!(length = length),
        });
        notes.extend(self.step_size.into_iter().flat_map(|step_size| notes!(step_size = step_size)));
        notes
    }

    pub fn validate(&self) -> Result<()> {
        check_count("chains", self.chains, 1, MAX_CHAINS)?;
        check_count("warmup", self.warmup, 0, MAX_ITERATIONS)?;
        check_iterations("draws", self.draws)?;
        check_iterations("thin", self.thin)?;
        check_count("chain", self.alone.unwrap_or(0), 0, MAX_CHAINS)?;
        if self.threads == Some(0) {
            return Err(invalid("threads", 0, "at least 1"));
        }
        if !(self.target_accept > 0.0 && self.target_accept < 1.0) {
            return Err(invalid("target_accept", self.target_accept, "strictly between 0 and 1"));
        }
        self.step_size.map_or(Ok(()), |step_size| check_positive("step_size", step_size))?;
        match self.algorithm {
            Algorithm::Nuts { max_depth: 1..=MAX_DEPTH } => Ok(()),
            Algorithm::Nuts { max_depth } => {
                Err(invalid("max_depth", max_depth, &format!("from 1 to {MAX_DEPTH}")))
            }
            Algorithm::Hmc(length) | Algorithm::Microcanonical(length) => match length {
                PathLength::Steps(steps) => check_iterations("steps", steps as usize),
                PathLength::Time(time) => check_positive("trajectory_length", time),
            },
        }
    }
}

/// Fails unless a setting is from `least` to `most`.
pub fn check_count(name: &str, value: usize, least: usize, most: usize) -> Result<()> {
    if value > most {
        return Err(Error::new(
            ErrorKind::TooLarge,
            format!("`{name}` is {value}, but must be at most {most}"),
        ));
    }
    if value < least { Err(invalid(name, value, &format!("at least {least}"))) } else { Ok(()) }
}

pub(crate) fn check_iterations(name: &str, value: usize) -> Result<()> {
    check_count(name, value, 1, MAX_ITERATIONS)
}

/// Fails unless a setting is positive and finite.
pub fn check_positive(name: &str, value: f64) -> Result<()> {
    if value > 0.0 && value.is_finite() { Ok(()) } else { Err(invalid(name, value, "positive and finite")) }
}

pub(crate) fn invalid(name: &str, value: impl std::fmt::Display, rule: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("`{name}` is {value}, but must be {rule}"))
}
