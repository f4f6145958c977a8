//! What an iterative method carries from step to step.

use crate::engine::Machine;
use crate::error::{EvalError, Result};
#[cfg(feature = "burn-0-22")]
use crate::tensors::{Resident, Runner};

/// The inputs that [`carry`](super::carry) marked, end to end, and the outputs of the steps taken.
///
/// On a device both stay there until they are asked for, so steps need not wait for each other. One state
/// can pass between functions that carry the same shapes.
#[derive(Clone, Default)]
pub struct State {
    numbers: Vec<f64>,
    outputs: Vec<f64>,
    /// If there is one, it is newer than the two above.
    #[cfg(feature = "burn-0-22")]
    resident: Option<Resident>,
}

impl State {
    /// A state that starts as `numbers`.
    pub fn new(numbers: Vec<f64>) -> Self {
        Self { numbers, ..Self::default() }
    }

    /// The current numbers. On a device this waits for it, and copies them all.
    pub fn numbers(&mut self) -> Result<&[f64]> {
        #[cfg(feature = "burn-0-22")]
        if let Some(resident) = &self.resident {
            self.numbers = resident.numbers()?;
        }
        Ok(&self.numbers)
    }

    /// The outputs of every step since the last call, end to end. On a device this waits for it.
    pub fn take_outputs(&mut self) -> Result<Vec<f64>> {
        #[cfg(feature = "burn-0-22")]
        if let Some(resident) = &mut self.resident {
            self.outputs.extend(resident.take_outputs()?);
        }
        Ok(std::mem::take(&mut self.outputs))
    }

    pub(super) fn step_natively(&mut self, fed: &[f64], machine: &mut Machine) -> Result<(), EvalError> {
        #[cfg(feature = "burn-0-22")]
        self.come_home()?;
        let (first, rest) = machine.inputs().split_at_mut(fed.len());
        first.copy_from_slice(fed);
        rest.copy_from_slice(&self.numbers);
        let outputs = machine.run_again()?;
        let (outputs, next) = outputs.split_at(outputs.len() - self.numbers.len());
        self.outputs.extend_from_slice(outputs);
        self.numbers.copy_from_slice(next);
        Ok(())
    }
}

#[cfg(feature = "burn-0-22")]
impl State {
    pub(super) fn step_on_device(&mut self, fed: &[f64], runner: &mut Runner) -> Result<(), EvalError> {
        if !self.resident.as_ref().is_some_and(|resident| runner.accepts(resident)) {
            self.come_home()?;
        }
        runner.step(fed, self.resident.get_or_insert_with(|| runner.receive(&self.numbers)))
    }

    fn come_home(&mut self) -> Result<()> {
        if self.resident.is_some() {
            self.numbers()?;
            self.outputs = self.take_outputs()?;
            self.resident = None;
        }
        Ok(())
    }
}
