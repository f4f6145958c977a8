//! Drawing the states of a Markov chain.

use std::sync::Arc;

use crate::dist::Noise;
use crate::error::EvalError;
use crate::graph::{Custom, Workspace};
use crate::{Value, concat_in};

/// A state for each element of `noise`, whose last axis is time.
pub(crate) fn draw_path(initial: Value, transitions: Value, states: usize, noise: &mut Noise) -> Value {
    let shape = noise.shape().to_vec();
    let Some((&steps, batch)) = shape.split_last() else { return Value::INVALID };
    let rows = |part: Value, own: &[usize]| super::rows(part.detach(), batch, own);
    let parts =
        [rows(initial, &[states]), rows(transitions, &[states, states]), rows(noise.uniform(), &[steps])];
    concat_in(1, parts).custom(Arc::new(Walk { states, steps }), &shape)
}

/// The input has a row for each sequence: initial probabilities, transitions, and a uniform draw for each step.
#[derive(Clone)]
struct Walk {
    states: usize,
    steps: usize,
}

impl Custom for Walk {
    fn name(&self) -> &'static str {
        "a draw of hidden states"
    }

    fn workspace(&self) -> Box<dyn Workspace> {
        Box::new(self.clone())
    }
}

impl Workspace for Walk {
    fn forward(&mut self, input: &[f64], output: &mut [f64]) -> Result<(), EvalError> {
        let Self { states, steps } = *self;
        let rows = input.chunks_exact(states * (1 + states) + steps);
        for (row, path) in rows.zip(output.chunks_exact_mut(steps)) {
            let (mut probabilities, rest) = row.split_at(states);
            let (transitions, uniforms) = rest.split_at(states * states);
            for (visited, &uniform) in path.iter_mut().zip(uniforms) {
                let state = choose(probabilities, uniform);
                *visited = state as f64;
                probabilities = &transitions[state * states..][..states];
            }
        }
        Ok(())
    }

    fn backward(&mut self, _: &[f64], _: &[f64], gradient: &mut [f64]) -> Result<(), EvalError> {
        gradient.fill(0.0);
        Ok(())
    }
}

/// The position at which the running sum passes `uniform`. What rounding leaves over goes to the last that is possible.
pub fn choose(probabilities: &[f64], mut uniform: f64) -> usize {
    let passes = |probability: &f64| {
        uniform -= probability;
        uniform < 0.0
    };
    let chosen = probabilities.iter().position(passes);
    chosen.or_else(|| probabilities.iter().rposition(|&probability| probability > 0.0)).unwrap_or(0)
}
