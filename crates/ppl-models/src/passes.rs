//! Forward passes over any number of rows: traced once, and run a chunk at a time in bounded memory.

use ppl_core::internal::{Staged, input, key_from, mix, seeded, widen_into};
use ppl_core::{Device, Model, Result, Value};

use crate::errors::error;
use crate::rows::Rows;
use crate::scaling::Scaling;

/// The most numbers in one array of a chunk, unless a single row needs more.
const CHUNK: usize = 1 << 21;
/// The most numbers in a result.
const MAX_RESULT: usize = 1 << 30;

/// Refuses a result of this shape if it is past the limit.
pub(crate) fn check_result(shape: &[usize]) -> Result<()> {
    match shape.iter().fold(1_usize, |count, &size| count.saturating_mul(size)) {
        ..=MAX_RESULT => Ok(()),
        _ => Err(error!(
            TooLarge,
            "a result of shape {shape:?} is past the limit of 2^30 numbers; ask for fewer rows or draws at a time"
        )),
    }
}

pub(crate) fn overflow(row: usize) -> ppl_core::Error {
    error!(Numerical, "the network overflows on row {row}; is that on the scale of the training data?")
}

pub(crate) struct Passes<'a> {
    pub device: &'a Device,
    pub seed: u64,
    /// How often each row goes through.
    pub count: usize,
    /// The most numbers that one row takes in any array on the way.
    pub width: usize,
    /// Whether all chunks draw the same noise in a pass, as they must if it makes the weights.
    pub shared_noise: bool,
}

impl Passes<'_> {
    /// `body` maps the number of a pass and some scaled rows to a row of output for each. `take` gets the
    /// number of the pass, that of the row, and its output.
    pub fn run(
        &self,
        rows: &Rows,
        scaling: &Scaling,
        body: impl Fn(Value, Value) -> Value + Send + Sync,
        mut take: impl FnMut(usize, usize, &[f64]),
    ) -> Result<()> {
        let chunks = rows.count().div_ceil((CHUNK / self.width).max(1));
        let size = rows.count().div_ceil(chunks);
        let staged = Staged::on(self.device, false, &[], || {
            let (key, pass, x) = (input(&[]), input(&[]), input(&[&[size], rows.shape()].concat()));
            Ok((vec![seeded(&Model::new(|| body(pass, x)), key).call()], ()))
        })?;
        let (mut evaluator, mut inputs) = (staged.evaluator(), vec![0.0; staged.input_len()]);
        for first in (0..rows.count()).step_by(size) {
            // A short last chunk is filled up by what the one before it left.
            let own = size.min(rows.count() - first);
            let numbers = &mut inputs[2..2 + own * rows.width()];
            widen_into(rows.array(), first * rows.width(), numbers);
            scaling.apply(numbers);
            let seed = mix(self.seed, if self.shared_noise { 0 } else { first as u64 });
            for pass in 0..self.count {
                (inputs[0], inputs[1]) = (key_from(mix(seed, pass as u64)), pass as f64);
                let (outputs, ()) = evaluator.eval(&inputs)?;
                for (row, output) in (first..first + own).zip(outputs.chunks_exact(outputs.len() / size)) {
                    if !output.iter().all(|x| x.is_finite()) {
                        return Err(overflow(row));
                    }
                    take(pass, row, output);
                }
            }
        }
        Ok(())
    }
}

/// `ln(e^a + e^b)`, where at most `a` is minus infinity.
pub(crate) fn log_add_exp(a: f64, b: f64) -> f64 {
    Value::from(a).log_add_exp(b).item()
}
