//! What an iterative method carries from step to step.

use crate::error::Result;

/// The inputs that [`carry`](super::carry) marked, end to end, and the outputs of the steps taken.
///
/// On a device both stay there until they are asked for, so steps need not wait for each other. One state
/// can pass between functions that carry the same shapes.
#[derive(Clone)]
pub struct State {
    numbers: Vec<f64>,
    outputs: Vec<f64>,
}

impl State {
    /// A state that starts as `numbers`.
    pub fn new(numbers: Vec<f64>) -> Self {
        Self { numbers, outputs: Vec::new() }
    }

    /// The current numbers. On a device this waits for it, and copies them all.
    pub fn numbers(&mut self) -> Result<&[f64]> {
        Ok(&self.numbers)
    }

    /// The outputs of every step since the last call, end to end. On a device this waits for it.
    pub fn take_outputs(&mut self) -> Result<Vec<f64>> {
        Ok(std::mem::take(&mut self.outputs))
    }

    /// Takes in a step's outputs, which end with the next numbers.
    pub(super) fn advance(&mut self, outputs: &[f64]) {
        let (outputs, next) = outputs.split_at(outputs.len() - self.numbers.len());
        self.outputs.extend_from_slice(outputs);
        self.numbers.copy_from_slice(next);
    }
}
