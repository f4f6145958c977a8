//! What trained generative models share: standardised examples, and their settings.

use ppl_core::{Array, Data, Result};

use crate::errors::{check_count, error};
use crate::passes::check_result;
use crate::rows::Rows;
use crate::scaling::Scaling;
use crate::stored::Stored;

const INPUT: &str = "input";

/// The shape of an example, and how its numbers are standardised.
#[derive(Clone, Debug)]
pub(super) struct Examples {
    pub shape: Vec<usize>,
    pub scaling: Scaling,
}

impl Examples {
    pub fn of(x: &Rows) -> Result<Self> {
        Ok(Self {
            shape: x.shape().to_vec(),
            scaling: Scaling::standardizing(x, Scaling::columns_of_input(x.shape()))?,
        })
    }

    pub fn store(&self, stored: &mut Stored) {
        self.scaling.store(INPUT, stored);
    }

    pub fn restore(shape: &[usize], stored: &Stored) -> Result<Self> {
        if shape.is_empty() || shape.contains(&0) {
            return Err(error!(Io, "its examples have shape {shape:?}"));
        }
        check_result(shape)?;
        Ok(Self {
            shape: shape.to_vec(),
            scaling: Scaling::restore(INPUT, Scaling::columns_of_input(shape), stored)?,
        })
    }

    /// The numbers in one.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn checked(&self, x: impl Data) -> Result<Rows> {
        Rows::new("x", x)?.shaped(&self.shape)
    }

    /// What a log density of standardised numbers gains in the units of the data.
    pub fn log_jacobian(&self) -> f64 {
        -self.scaling.spread().iter().cycle().take(self.len()).map(|own| own.ln()).sum::<f64>()
    }

    /// So many new ones, from what `draw` gives on the standard scale.
    pub fn generated(&self, count: usize, draw: impl FnOnce() -> Result<Vec<f64>>) -> Result<Array> {
        let shape = [&[count], &self.shape[..]].concat();
        check_count("count", count).and(check_result(&shape))?;
        let mut numbers = draw()?;
        self.scaling.undo(&mut numbers);
        Array::new(shape, numbers)
    }
}

/// The methods of a type that has a `device`, a `history`, and, if it estimates from draws, their seed at `$seed`.
macro_rules! trained_settings {
    ($($seed:ident).+) => {
        trained_settings!();

        /// Chooses the draws behind estimates such as [`elbo`](Self::elbo), which are the same in every call. The default is the
        /// seed of training. [`generate`](Self::generate) takes its own.
        #[must_use]
        pub fn seed(mut self, seed: u64) -> Self {
            self.$($seed).+ = seed;
            self
        }
    };
    () => {
        /// Where it computes. The default is where training did, or after loading the native engine.
        #[must_use]
        pub fn device(self, device: ppl_core::Device) -> Self {
            Self { device, ..self }
        }

        /// The loss at each step of training, for all examples together. It is empty after loading.
        pub fn losses(&self) -> &[f64] {
            &self.history.losses
        }

        /// How many steps of training changed nothing because the loss or its gradient was not finite. If it is more
        /// than a few, lower the learning rate. It is 0 after loading.
        pub fn skipped(&self) -> usize {
            self.history.skipped
        }
    };
}
pub(super) use trained_settings;
