//! Sums over all paths through a chain of discrete states, and their gradients.
//!
//! [`Recursion`] works on plain slices. It runs in probabilities, which needs no `exp` or `ln` in the loop,
//! and starts again in logarithms if a state becomes too improbable for that to be exact.

mod likelihood;
mod logarithmic;
mod path;
mod scaled;
#[cfg(test)]
mod tests;

pub use likelihood::hmm_log_likelihood;
pub(crate) use likelihood::{Validity, count_states, log_likelihood};
pub(crate) use path::draw_path;

use crate::Value;

/// `part`, whose last axes are `own`, as a matrix with a row for each sequence of `batch`.
fn rows(part: Value, batch: &[usize], own: &[usize]) -> Value {
    part.broadcast_to([batch, own].concat()).reshape([batch.iter().product(), own.iter().product()])
}

/// The weights of a chain. None is negative, and neither `initial` nor a row of `transitions` sums to
/// more than 1. Emissions have a row for each state, so that loops over them run along time.
#[derive(Clone, Copy)]
pub(crate) struct Chain<'a> {
    /// `[states]`, not empty.
    pub initial: &'a [f64],
    /// `[from, to]`.
    pub transitions: &'a [f64],
    /// `[states, steps]`.
    pub log_emissions: &'a [f64],
    /// `[states, steps]`: the emissions, each divided by the largest of its step.
    pub relative_emissions: &'a [f64],
    /// The sum of the logarithms of those divisors.
    pub log_divisor: f64,
}

impl Chain<'_> {
    fn states(&self) -> usize {
        self.initial.len()
    }

    fn steps(&self) -> usize {
        self.log_emissions.len() / self.states()
    }
}

/// Where the gradient of the log of the total weight goes, in the layouts of [`Chain`].
pub(crate) struct Gradient<'a> {
    pub initial: &'a mut [f64],
    /// Times the transition's weight, this is its expected count.
    pub transitions: &'a mut [f64],
    /// Also the posterior probability of each state at each step.
    pub log_emissions: &'a mut [f64],
}

/// The forward and backward recursions, and what the first leaves for the second.
#[derive(Default)]
pub(crate) struct Recursion {
    scaled: scaled::Scaled,
    logarithmic: logarithmic::Logarithmic,
    underflowed: bool,
}

impl Recursion {
    /// The log of the total weight of all paths; NaN if a log emission is NaN or plus infinity.
    pub fn forward(&mut self, chain: Chain) -> f64 {
        if chain.steps() == 0 {
            return 0.0;
        }
        let scaled = self.scaled.forward(chain);
        self.underflowed = scaled.is_none();
        scaled.unwrap_or_else(|| self.logarithmic.forward(chain))
    }

    /// Overwrites `gradient`, after `forward` on the same chain. It is 0 where the result was not finite.
    pub fn backward(&mut self, chain: Chain, gradient: &mut Gradient) {
        if chain.steps() == 0 {
            gradient.initial.fill(0.0);
            gradient.transitions.fill(0.0);
        } else if self.underflowed {
            self.logarithmic.backward(chain, gradient);
        } else {
            self.scaled.backward(chain, gradient);
        }
    }
}
