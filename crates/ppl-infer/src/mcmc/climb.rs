//! Getting off a start that is absurdly far from the posterior.
//!
//! Where the log density is like -1e80, as in a recurrence started outside its stable region, a
//! Hamiltonian trajectory shrinks it only by a small factor. A line search crosses that ground in
//! a few gradients. It stops long before the mode, so chains stay apart and out of funnels.

use ppl_core::Result;

use super::LogDensity;
use super::integrator::State;

/// A move is made only if it raises the log density by this much, and by `GAIN_PER_DIM` more for
/// each coordinate.
const LEAST_GAIN: f64 = 1e4;
const GAIN_PER_DIM: f64 = 100.0;
const MAX_MOVES: usize = 100;
/// The distances tried along each coordinate, in increasing order.
const DISTANCES: [f64; 6] = [0.001, 0.01, 0.05, 0.2, 0.5, 1.0];

/// Moves `state` uphill while that gains enormously, and returns the number of gradients taken.
pub(super) fn climb(target: &mut dyn LogDensity, state: &mut State) -> Result<u64> {
    let least_gain = LEAST_GAIN + GAIN_PER_DIM * target.dim() as f64;
    let mut gradients = 0;
    for _ in 0..MAX_MOVES {
        let mut best: Option<State> = None;
        for distance in DISTANCES {
            let slopes = state.position().iter().zip(state.gradient());
            let position: Vec<f64> = slopes.map(|(x, slope)| x + distance * slope.clamp(-1.0, 1.0)).collect();
            let trial = State::at(target, &position)?;
            gradients += 1;
            if !trial.is_finite() || trial.lp <= best.as_ref().unwrap_or(state).lp {
                break;
            }
            best = Some(trial);
        }
        match best {
            Some(best) if best.lp - state.lp > least_gain => *state = best,
            _ => break,
        }
    }
    Ok(gradients)
}
