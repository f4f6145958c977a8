//! One step of an optimiser, as part of a graph.
//!
//! Each pass over the parameters counts, so bias correction, clipping and the choice to skip a step are all
//! worked out in scalars. For the same reason the moments are decayed sums, and not means.

use ppl_core::Value;
use ppl_core::internal::input;

use super::Optimizer;

/// What the host tells the optimiser at each step.
#[derive(Clone, Copy)]
pub(crate) struct Pace<T> {
    pub rate: T,
    /// The weight of this step's parameters in their running average.
    pub weight: T,
}

pub(crate) struct Update {
    /// 1 if the loss and the gradient were finite. If not it is 0, and nothing changes.
    pub taken: Value,
    pub parameters: Vec<Value>,
    /// The next value of each input that the optimiser made.
    pub memory: Vec<Value>,
}

impl Optimizer {
    /// The pace at `step`, counted from 0, of `horizon` steps.
    pub(crate) fn pace(&self, step: usize, horizon: usize) -> Pace<f64> {
        let first = self.averaged.map_or(horizon, |fraction| ((1.0 - fraction) * horizon as f64) as usize);
        Pace {
            rate: self.rate * self.schedule.fraction(step, horizon),
            weight: 1.0 / (step.saturating_sub(first) + 1) as f64,
        }
    }

    /// The first numbers of the inputs that [`descend`](Self::descend) makes.
    pub(crate) fn initial_memory(&self, parameters: &[f64]) -> Vec<f64> {
        let zeros = match self.adaptive {
            true => 2 + 2 * parameters.len(),
            false => usize::from(self.momentum > 0.0) * parameters.len(),
        };
        [&vec![0.0; zeros][..], if self.averaged.is_some() { parameters } else { &[] }].concat()
    }

    /// The result so far, from a `state` that starts with `len` parameters and ends with the memory.
    pub(crate) fn result<'s>(&self, state: &'s [f64], len: usize) -> &'s [f64] {
        if self.averaged.is_some() { &state[state.len() - len..] } else { &state[..len] }
    }

    /// Traces a step down the `gradient` of `loss`. It makes new inputs for its memory, which the caller carries.
    pub(crate) fn descend(
        &self,
        pace: Pace<Value>,
        loss: Value,
        parameters: &[Value],
        gradient: &[Value],
    ) -> Update {
        let squares: Value = gradient.iter().map(|slope| slope.square().sum()).sum();
        // The sum of squares that Adam keeps must stay finite too.
        let room = 2.0 / (1.0 - self.square_decay.unwrap_or(0.0));
        let taken = loss.is_finite().and((room * squares).is_finite());
        let clipped = self.clip_norm.map_or(1.0.into(), |norm| (norm / squares.sqrt()).min(1.0));
        let scale = taken.select(clipped, 0.0);
        let gradient: Vec<Value> = gradient.iter().map(|&slope| scale.times_or_zero(slope)).collect();

        let mut memory = Vec::new();
        let rate = taken * pace.rate;
        let moves = match self.square_decay.zip(self.epsilon) {
            Some((square_decay, epsilon)) => {
                let [first, second] = [self.momentum, square_decay].map(|decay| {
                    let count = decayed_sums(decay, taken, &[taken], &mut memory)[0];
                    taken.select(count, 1.0)
                });
                let squares: Vec<Value> = gradient.iter().map(|slope| slope.square()).collect();
                let sums = decayed_sums(self.momentum, taken, &gradient, &mut memory);
                let squares = decayed_sums(square_decay, taken, &squares, &mut memory);
                let (size, floor) = (rate * second.sqrt() / first, epsilon * second.sqrt());
                sums.iter()
                    .zip(squares)
                    .map(|(&sum, square)| size * (sum / (square.sqrt() + floor)))
                    .collect()
            }
            None if self.momentum > 0.0 => decayed_sums(self.momentum, taken, &gradient, &mut memory)
                .iter()
                .map(|&sum| rate * sum)
                .collect(),
            None => gradient.iter().map(|&slope| rate * slope).collect::<Vec<_>>(),
        };

        let kept = if self.weight_decay > 0.0 { 1.0 - rate * self.weight_decay } else { 1.0.into() };
        let parameters: Vec<Value> =
            parameters.iter().zip(moves).map(|(&old, step)| kept * old - step).collect();
        if self.averaged.is_some() {
            memory.extend(parameters.iter().map(|&new| {
                let mean = input(&new.shape());
                mean + taken * pace.weight * (new - mean)
            }));
        }
        Update { taken, parameters, memory }
    }
}

/// Adds each of `terms`, which are 0 unless the step is `taken`, to a carried sum that fades by `decay`.
/// A sum of ones is what corrects the bias of the others, and it levels off in any precision.
fn decayed_sums(decay: f64, taken: Value, terms: &[Value], memory: &mut Vec<Value>) -> Vec<Value> {
    let decay = taken.select(decay, 1.0);
    let sums: Vec<Value> = terms.iter().map(|&term| decay * input(&term.shape()) + term).collect();
    memory.extend(&sums);
    sums
}
