//! Sums over all paths through a chain of discrete states, their gradients, and single paths.
//!
//! [`Recursion`] works on plain slices. It runs in probabilities, which needs no `exp` or `ln` in the loop,
//! and starts again in logarithms if a state becomes too improbable for that to be exact.

mod likelihood;
mod links;
mod logarithmic;
mod path;
mod scaled;
#[cfg(test)]
mod tests;

pub use likelihood::hmm_log_likelihood;
pub(crate) use likelihood::{Validity, count_states, log_likelihood};
pub use links::{Links, Pattern};
pub use logarithmic::predict;
pub use path::choose;
pub(crate) use path::draw_path;

use crate::Value;
use crate::engine::exponentiate;

/// `part`, whose last axes are `own`, as a matrix with a row for each sequence of `batch`.
fn rows(part: Value, batch: &[usize], own: &[usize]) -> Value {
    part.broadcast_to([batch, own].concat()).reshape([batch.iter().product(), own.iter().product()])
}

/// The weights of a chain. Emissions have a row for each state that emits, so that loops over them run along time.
///
/// The states after those are silent: a path passes through them between two steps, or before the first, in ascending order.
#[derive(Clone, Copy)]
pub struct Chain<'a> {
    /// `[states]`: not empty, not negative, and with a sum of no more than 1.
    pub initial: &'a [f64],
    /// Between the states.
    pub links: Links<'a>,
    /// How many states emit.
    pub emitting: usize,
    /// How many steps there are.
    pub steps: usize,
    /// How far apart the rows of emissions are, so that a chain can be part of a longer series.
    pub stride: usize,
    /// `[emitting, steps]`.
    pub log_emissions: &'a [f64],
    /// `[emitting, steps]`: the emissions, each divided by the largest of its step.
    pub relative_emissions: &'a [f64],
    /// The sum of the logarithms of those divisors.
    pub log_divisor: f64,
}

impl Chain<'_> {
    fn states(&self) -> usize {
        self.initial.len()
    }

    fn log_emission(&self, state: usize, step: usize) -> f64 {
        self.log_emissions[state * self.stride + step]
    }
}

/// Fills in the `relative` emissions of a [`Chain`] from their `logs`, and the log of each step's divisor.
pub fn relate(logs: &[f64], relative: &mut [f64], log_divisors: &mut [f64]) {
    const BLOCK: usize = 1024;
    let steps = log_divisors.len();
    for (block, tops) in log_divisors.chunks_mut(BLOCK).enumerate() {
        tops.fill(f64::MIN);
        for row in logs.chunks(steps) {
            tops.iter_mut()
                .zip(&row[block * BLOCK..])
                .for_each(|(top, &log)| *top = if log > *top { log } else { *top });
        }
        for (row, out) in logs.chunks(steps).zip(relative.chunks_mut(steps)) {
            let out = &mut out[block * BLOCK..][..tops.len()];
            out.iter_mut()
                .zip(&row[block * BLOCK..])
                .zip(&*tops)
                .for_each(|((out, log), top)| *out = log - top);
            exponentiate(out);
        }
    }
}

/// Where the gradient of the log of the total weight goes, in the layouts of [`Chain`].
pub struct Gradient<'a> {
    /// It is added to.
    pub initial: &'a mut [f64],
    /// It is added to.
    pub links: &'a mut [f64],
    /// How far apart the gradients of successive steps' links are: 0 to sum them.
    pub stride: usize,
    /// Whether those two are in the logs of the weights, which makes them expected counts.
    pub in_logs: bool,
    /// Also the posterior probability of each state at each step. It is overwritten.
    pub log_emissions: &'a mut [f64],
}

/// The forward and backward recursions, and what the first leaves for the second.
#[derive(Default)]
pub struct Recursion {
    scaled: scaled::Scaled,
    logarithmic: logarithmic::Logarithmic,
    in_logs: bool,
}

impl Recursion {
    /// The log of the total weight of all paths; NaN if a log emission is NaN or plus infinity.
    pub fn forward(&mut self, chain: Chain) -> f64 {
        if chain.steps == 0 {
            return 0.0;
        }
        let scaled = if chain.emitting == chain.states() { self.scaled.forward(chain) } else { None };
        self.in_logs = false;
        scaled.unwrap_or_else(|| self.forward_in_logs(chain))
    }

    /// The same, more slowly, so that the probability of every state is right relative to its own size.
    pub fn forward_in_logs(&mut self, chain: Chain) -> f64 {
        self.in_logs = true;
        self.logarithmic.forward::<false>(chain)
    }

    /// The log weight of the best path.
    pub fn maximize(&mut self, chain: Chain) -> f64 {
        self.in_logs = true;
        self.logarithmic.forward::<true>(chain)
    }

    /// After a result of minus infinity, the first step that no path gets through.
    pub fn dead_end(&self) -> usize {
        self.logarithmic.steps_done()
    }

    /// After a finite result, the log weight of a state given the emissions up to and at `step`, up to a constant for the step.
    pub fn log_filtered(&self, chain: Chain, step: usize, state: usize) -> f64 {
        self.log_predicted(chain, step, state) + chain.log_emission(state, step)
    }

    fn log_predicted(&self, chain: Chain, step: usize, state: usize) -> f64 {
        let place = step * chain.states() + state;
        if self.in_logs { self.logarithmic.predicted[place] } else { self.scaled.predicted[place].ln() }
    }

    /// After a sum on the same chain. The gradient is 0 where the result was not finite.
    pub fn backward(&mut self, chain: Chain, gradient: &mut Gradient) {
        if self.in_logs || chain.steps == 0 {
            self.logarithmic.backward(chain, gradient, f64::exp);
        } else {
            self.scaled.backward(chain, gradient);
        }
    }

    /// The same after [`forward_in_logs`](Self::forward_in_logs), with the logs of the states' posterior probabilities.
    pub fn backward_in_logs(&mut self, chain: Chain, gradient: &mut Gradient) {
        self.logarithmic.backward(chain, gradient, |log| log);
    }

    /// After a finite result, a path with its silent states, made from the end. `choose` gets the log weights of the ways to
    /// have come: drawing one gives a posterior draw, and the largest after [`maximize`](Self::maximize) gives the best path.
    pub fn path(&self, chain: Chain, mut choose: impl FnMut(&mut [f64]) -> usize) -> Vec<usize> {
        let Some(mut step) = chain.steps.checked_sub(1) else { return Vec::new() };
        let mut logs: Vec<f64> =
            (0..chain.emitting).map(|state| self.log_filtered(chain, step, state)).collect();
        let mut path = vec![choose(&mut logs)];
        loop {
            let (state, first) = (path[path.len() - 1], step * chain.links.stride);
            let way = |(from, entry): (usize, usize)| {
                let link = chain
                    .links
                    .logs
                    .map_or_else(|| chain.links.weights[first + entry].ln(), |logs| logs[first + entry]);
                link + match (from < chain.emitting, step) {
                    (false, _) => self.log_predicted(chain, step, from),
                    (true, 0) => f64::NEG_INFINITY,
                    (true, _) if self.in_logs => {
                        self.log_filtered(chain, step - 1, from) - self.logarithmic.evidence[step - 1]
                    }
                    (true, _) => self.log_filtered(chain, step - 1, from),
                }
            };
            logs.clear();
            logs.extend(
                chain.links.arriving(state).map(way).chain((step == 0).then(|| chain.initial[state].ln())),
            );
            let Some((from, _)) = chain.links.arriving(state).nth(choose(&mut logs)) else { break };
            path.push(from);
            step -= usize::from(from < chain.emitting);
        }
        path.reverse();
        path
    }
}
