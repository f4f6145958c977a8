//! The one training loop of the neural families: SVI over minibatches, for some epochs.

use std::sync::Arc;

use ppl_core::{Device, Model, Result};
use ppl_infer::{CancelToken, Optimizer, Schedule, Svi, SviFit};

use crate::errors::check_count;
use crate::stored::Stored;

const DEFAULT_STEPS: usize = 10_000;

#[derive(Clone, Debug)]
pub(crate) struct Training {
    pub epochs: Option<usize>,
    pub batch: usize,
    pub optimizer: Optimizer,
    pub device: Device,
    pub seed: Option<u64>,
    pub progress: bool,
    pub cancel: CancelToken,
}

pub(crate) struct Trained {
    pub stored: Stored,
    pub history: History,
}

/// What happened in training. Files do not keep it.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    pub losses: Arc<[f64]>,
    pub skipped: usize,
}

impl Training {
    pub fn new(learning_rate: f64) -> Self {
        let (optimizer, device) = (Self::adam(learning_rate), Device::native());
        Self {
            epochs: None,
            batch: 128,
            optimizer,
            device,
            seed: None,
            progress: true,
            cancel: CancelToken::new(),
        }
    }

    /// With the usual second beta of 0.999, the huge gradients of the first steps would slow a short run.
    pub fn adam(learning_rate: f64) -> Optimizer {
        Optimizer::adam(learning_rate).betas(0.9, 0.99).schedule(Schedule::cosine())
    }

    /// The size of a batch out of so many `rows`.
    pub fn batch(&self, rows: usize) -> usize {
        self.batch.min(rows)
    }

    pub fn run(&self, rows: usize, seed: u64, guide: Model<'_>, model: &Model<'_>) -> Result<Trained> {
        check_count("batch", self.batch).and(check_count("epochs", self.epochs.unwrap_or(1)))?;
        let steps = match self.epochs {
            Some(epochs) => epochs.saturating_mul(rows).div_ceil(self.batch(rows)),
            None => DEFAULT_STEPS,
        };
        let fit = self.svi(seed, guide).steps(steps).run(model)?;
        Ok(Trained { stored: Stored(fit.params()), history: History::of(&fit) })
    }

    /// With every setting but the number of steps.
    pub fn svi<'g>(&self, seed: u64, guide: Model<'g>) -> Svi<'g> {
        let svi = Svi::new(guide).optimizer(self.optimizer.clone()).progress(self.progress);
        svi.device(self.device.clone()).cancel_with(&self.cancel).seed(seed)
    }
}

impl History {
    pub fn of(fit: &SviFit<'_>) -> Self {
        Self { losses: fit.losses().into(), skipped: fit.skipped() }
    }

    /// One after another.
    pub fn joined<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let losses = parts.clone().flat_map(|part| part.losses.iter().copied()).collect();
        Self { losses, skipped: parts.map(|part| part.skipped).sum() }
    }
}

/// The builder methods of a type that holds a `training`, whose default learning rate is `$rate`.
macro_rules! training_settings {
    ($rate:literal) => {
        /// How many times training goes through the data. The default is as many as take 10,000 steps.
        pub fn epochs(mut self, epochs: usize) -> Self {
            self.training.epochs = Some(epochs);
            self
        }

        /// The rows in each step. The default is 128, or all if there are fewer.
        pub fn batch(mut self, batch: usize) -> Self {
            self.training.batch = batch;
            self
        }

        #[doc = concat!("Trains with Adam from this rate, which falls to 0 along a cosine. The default is ", $rate, ".")]
        pub fn learning_rate(self, learning_rate: f64) -> Self {
            self.optimizer(Training::adam(learning_rate))
        }

        /// Any optimiser and schedule, in place of [`learning_rate`](Self::learning_rate).
        pub fn optimizer(mut self, optimizer: ppl_infer::Optimizer) -> Self {
            self.training.optimizer = optimizer;
            self
        }

        /// Where training runs, and the trained model after it. The default is the native engine.
        pub fn device(mut self, device: ppl_core::Device) -> Self {
            self.training.device = device;
            self
        }

        /// Makes the initial weights, the batches and all noise reproducible.
        pub fn seed(mut self, seed: u64) -> Self {
            self.training.seed = Some(seed);
            self
        }

        /// Stops training after the current step once `token` is cancelled. The model so far is returned.
        pub fn cancel_with(mut self, token: &ppl_infer::CancelToken) -> Self {
            self.training.cancel = token.clone();
            self
        }

        /// Whether to show a progress bar. It appears only if standard error is a terminal.
        pub fn progress(mut self, progress: bool) -> Self {
            self.training.progress = progress;
            self
        }
    };
}
pub(crate) use training_settings;
