//! The recursions in probabilities, rescaled now and then.
//!
//! The future depends only on the predicted weights: those of the states before a step's emission. While
//! all of them stay far above the smallest `f64`, whatever underflows on the way to them is below their
//! rounding error. So one comparison a step both times the rescaling and shows that the result is exact.

use std::mem::take;

use super::{Chain, Gradient};

/// The predicted weights are rescaled when one falls below this.
const SMALL: f64 = 1e-100;
/// A predicted weight below this may have lost digits.
const UNRELIABLE: f64 = 1e-270;

#[derive(Default)]
pub(super) struct Scaled {
    /// `[steps, states]`, as rescaled.
    predicted: Vec<f64>,
    /// The steps whose predicted weights were rescaled, and by what factor.
    rescalings: Vec<(usize, f64)>,
    /// The weight of all paths, as rescaled.
    total: f64,
    /// Scratch space for more states than fit in registers.
    rows: Vec<f64>,
}

impl Scaled {
    /// The log of the total weight, unless underflow or a NaN has spoilt it. There must be a step.
    pub fn forward(&mut self, chain: Chain) -> Option<f64> {
        match chain.states() {
            2 => self.forward_few::<2>(chain),
            3 => self.forward_few::<3>(chain),
            4 => self.forward_few::<4>(chain),
            _ => self.with_rows(chain, |this, rows| this.forward_in(chain, rows)),
        }
    }

    pub fn backward(&mut self, chain: Chain, gradient: &mut Gradient) {
        match chain.states() {
            2 => self.backward_few::<2>(chain, gradient),
            3 => self.backward_few::<3>(chain, gradient),
            4 => self.backward_few::<4>(chain, gradient),
            _ => self.with_rows(chain, |this, rows| this.backward_in(chain, rows, gradient)),
        }
    }

    // With rows of a known length the loops over states unroll, and the rows stay in registers.
    fn forward_few<const K: usize>(&mut self, chain: Chain) -> Option<f64> {
        self.forward_in(chain, [&mut [0.0; K], &mut [0.0; K]])
    }

    fn backward_few<const K: usize>(&self, chain: Chain, gradient: &mut Gradient) {
        let mut sums = [[0.0; K]; K];
        let mut local = Gradient {
            initial: gradient.initial,
            transitions: sums.as_flattened_mut(),
            log_emissions: gradient.log_emissions,
        };
        self.backward_in(chain, [&mut [0.0; K], &mut [0.0; K]], &mut local);
        gradient.transitions.copy_from_slice(sums.as_flattened());
    }

    fn with_rows<T>(&mut self, chain: Chain, work: impl FnOnce(&mut Self, [&mut [f64]; 2]) -> T) -> T {
        let mut rows = take(&mut self.rows);
        rows.resize(2 * chain.states(), 0.0);
        let result = work(self, rows.split_at_mut(chain.states()).into());
        self.rows = rows;
        result
    }

    #[inline(always)]
    fn forward_in(&mut self, chain: Chain, [weights, next]: [&mut [f64]; 2]) -> Option<f64> {
        let (states, steps) = (weights.len(), chain.steps());
        let transitions = &chain.transitions[..states * states];
        self.predicted.resize(steps * states, 0.0);
        self.rescalings.clear();
        let mut log_divisor = chain.log_divisor;
        weights.copy_from_slice(chain.initial);
        for (step, kept) in self.predicted.chunks_exact_mut(states).enumerate() {
            if !weights.iter().all(|&weight| weight >= SMALL) {
                if !weights.iter().all(|&weight| weight >= UNRELIABLE) {
                    return None;
                }
                let factor = weights.iter().sum::<f64>().recip();
                weights.iter_mut().for_each(|weight| *weight *= factor);
                log_divisor -= factor.ln();
                self.rescalings.push((step, factor));
            }
            kept.copy_from_slice(weights);
            // Adding to minus zero is free. The emission meets the transition first, as neither waits
            // for the step before.
            next.fill(-0.0);
            for from in 0..states {
                let emission = chain.relative_emissions[from * steps + step];
                for (sum, transition) in next.iter_mut().zip(&transitions[from * states..][..states]) {
                    *sum += weights[from] * (emission * transition);
                }
            }
            weights.copy_from_slice(next);
        }
        let last = self.predicted[(steps - 1) * states..].iter().enumerate();
        self.total = last.map(|(state, weight)| weight * last_emission(chain, state)).sum();
        Some(self.total.ln() + log_divisor).filter(|log_total| log_total.is_finite())
    }

    /// `later` holds the gradient in the next step's predicted weights, and `current` that in this step's.
    #[inline(always)]
    fn backward_in(&self, chain: Chain, [later, current]: [&mut [f64]; 2], gradient: &mut Gradient) {
        let (states, steps) = (later.len(), chain.steps());
        let transitions = &chain.transitions[..states * states];
        let mut rescalings = self.rescalings.iter().rev().peekable();
        gradient.transitions.fill(0.0);
        for (step, predicted) in self.predicted.chunks_exact(states).enumerate().rev() {
            for from in 0..states {
                let emission = chain.relative_emissions[from * steps + step];
                if step + 1 == steps {
                    current[from] = emission / self.total;
                } else {
                    let (filtered, mut sum) = (predicted[from] * emission, -0.0);
                    let row = &transitions[from * states..][..states];
                    let slopes = &mut gradient.transitions[from * states..][..states];
                    for to in 0..states {
                        sum += (emission * row[to]) * later[to];
                        slopes[to] += filtered * later[to];
                    }
                    current[from] = sum;
                }
                gradient.log_emissions[from * steps + step] = predicted[from] * current[from];
            }
            later.copy_from_slice(current);
            if let Some((_, factor)) = rescalings.next_if(|rescaling| rescaling.0 == step) {
                later.iter_mut().for_each(|slope| *slope *= factor);
            }
        }
        gradient.initial.copy_from_slice(later);
    }
}

fn last_emission(chain: Chain, state: usize) -> f64 {
    chain.relative_emissions[(state + 1) * chain.steps() - 1]
}
