//! Finding a network's last layer, and what it takes.

use ppl_core::{Result, Value, concat_in};

use super::plan::Step;
use super::posterior::Posterior;
use crate::errors::error;
use crate::passes::check_result;
use crate::rows::Rows;

/// How far a layer's output may be from the network's, as a share of the largest, on a device in f32.
const ROUNDING: f64 = 1e-3;

impl Posterior {
    /// The slot of the central network's last layer, and its input for each row. The order in which a module calls its layers
    /// cannot be seen, so each is tried.
    pub fn last_layer(&self, x: &Rows) -> Result<(usize, Vec<f64>)> {
        let plan = &self.plan;
        let can_be_last = |&slot: &usize| match plan.steps.last() {
            Some(step) => matches!(*step, Step::Dense(last) if last == slot),
            None => plan.slots[slot].shape[1] == plan.outputs(),
        };
        for slot in plan.dense_slots().rev().filter(can_be_last) {
            check_result(&[x.count(), plan.slots[slot].shape[0]])?;
            match self.inputs_if_last(slot, x) {
                Ok(Some(features)) => return Ok((slot, features)),
                Err(cause) if cause.kind() != ppl_core::ErrorKind::Shape => return Err(cause),
                _ => {}
            }
        }
        Err(error!(
            Unsupported,
            "the network's output is not that of a dense (`Linear`) layer, so it has no last layer; end it with one, and with no \
             activation or softmax after that"
        ))
    }

    /// `None` unless the layer at `slot` makes the network's output for every row.
    pub fn inputs_if_last(&self, slot: usize, x: &Rows) -> Result<Option<Vec<f64>>> {
        let body = |_, x: Value| {
            let layers = self.member(0).center();
            let ([features, own], output) = (layers.around(slot, x), layers.outputs(x));
            let [gap, size] = [own - output, output].map(|numbers| numbers.abs().largest_over(1).column());
            concat_in(1, [gap, size, features])
        };
        let (mut features, mut gap, mut size) = (Vec::new(), 0.0_f64, 0.0_f64);
        self.run(x, 0, 1, body, |_, _, row| {
            (gap, size) = (gap.max(row[0]), size.max(row[1]));
            features.extend(&row[2..]);
        })?;
        Ok((gap <= ROUNDING * size.max(1.0)).then_some(features))
    }
}
