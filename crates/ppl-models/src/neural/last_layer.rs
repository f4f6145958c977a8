//! Finding a network's last layer, and what it takes.

use ppl_core::{ErrorKind, Result};

use super::plan::Step;
use super::posterior::Posterior;
use crate::errors::error;
use crate::matrix::Matrix;
use crate::passes::check_result;
use crate::rows::Rows;

/// How far a layer's output may be from the network's, as a share of its largest terms. It allows for 16-bit floats.
const ROUNDING: f64 = 0.02;
/// About the most numbers in the matrix that picks a module's features.
const MAX_PICKS: usize = 1 << 22;

impl Posterior {
    /// The slot of the central network's last layer, and its input for each row. The order in which a module calls its layers
    /// cannot be seen, so each is tried.
    pub fn last_layer(&self, x: &Rows) -> Result<(usize, Matrix)> {
        let plan = &self.plan;
        let can_be_last = |&slot: &usize| match plan.steps.last() {
            Some(step) => matches!(*step, Step::Dense(last) if last == slot),
            None => plan.slots[slot].shape[1] == plan.outputs(),
        };
        for slot in plan.dense_slots().rev().filter(can_be_last) {
            let features = self.features(slot, x)?;
            if plan.module.is_none() || self.makes_the_output(slot, x, &features)? {
                return Ok((slot, features));
            }
        }
        Err(error!(
            Unsupported,
            "the network's output is not that of a dense (`Linear`) layer, so it has no last layer; end it with one, and with no \
             activation or softmax after that"
        ))
    }

    /// The input of the last layer, at `slot`, for each row.
    pub fn features(&self, slot: usize, x: &Rows) -> Result<Matrix> {
        let inputs = self.plan.slots[slot].shape[0];
        check_result(&[x.count(), inputs])?;
        let at_once = if self.plan.module.is_some() { (MAX_PICKS / inputs).clamp(1, inputs) } else { inputs };
        match self.features_by(at_once, slot, x) {
            // A module that reshapes its output takes only a layer of the same width.
            Err(cause) if cause.kind() == ErrorKind::Shape => self.features_by(self.plan.outputs(), slot, x),
            other => other,
        }
    }

    /// Each pass through the network reads `width` of them.
    fn features_by(&self, width: usize, slot: usize, x: &Rows) -> Result<Matrix> {
        let inputs = self.plan.slots[slot].shape[0];
        let mut features = Matrix::zeros(x.count(), inputs);
        for first in (0..inputs).step_by(width) {
            let body = |_, x: ppl_core::Value| {
                self.member(0).center().features(slot, x, first..first + width).reshape([x.shape()[0], width])
            };
            let len = width.min(inputs - first);
            self.run(x, 0, 1, body, |_, row, own| {
                features.data[row * inputs + first..][..len].copy_from_slice(&own[..len])
            })?;
        }
        Ok(features)
    }

    fn makes_the_output(&self, slot: usize, x: &Rows, features: &Matrix) -> Result<bool> {
        let (weights, outputs) = (self.central_weights()?, self.plan.outputs());
        let weight = Matrix::new(features.columns, outputs, &weights[slot].to_f64());
        let bias = self.plan.bias(slot).map_or(vec![0.0; outputs], |bias| weights[bias].to_f64().into());
        let (products, terms) = (features * &weight, &features.squared() * &weight.squared());
        let (mut gap, mut size) = (0.0_f64, 0.0_f64);
        for (place, output) in self.central_outputs(x)?.into_iter().enumerate() {
            gap = gap.max((products.data[place] + bias[place % outputs] - output).abs());
            size = size.max(terms.data[place].sqrt()).max(output.abs());
        }
        Ok(gap <= ROUNDING * size)
    }
}
