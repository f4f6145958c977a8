//! Choosing among random starts, so that a chain does not settle on a peak of no importance.
//!
//! A short warm-up rarely leaves a local peak, however far below the main one. So a chain first climbs from
//! several starts by BFGS. If they end at very different heights, it begins near the highest. Otherwise it
//! begins at its first start, as it also does if a second climb of the highest ends elsewhere, as in a funnel.
//! Peaks of like height stay equally likely, so R-hat still finds several modes.

use ppl_core::Result;
use ppl_core::internal::linalg::matmul;

use super::LogDensity;
use super::integrator::State;

/// With more coordinates, climbs take long and a peak says little about where the mass is.
const MAX_DIM: usize = 64;
/// The fewest climbs, and the most.
const CLIMBS: [usize; 2] = [6, 20];
/// Beyond the fewest, climbs go on until they have taken this many gradients: a tenth of an easy chain's.
const BUDGET: u64 = 400;
/// A peak matters unless it is this much lower than the highest, and one more for each coordinate.
const NEGLIGIBLE: f64 = 10.0;
/// Two climbs have found the same height if they end this close.
const SAME_HEIGHT: f64 = 0.1;
/// A climb has arrived when it expects to gain less than this.
const ARRIVED: f64 = 1e-3;
/// The farthest that one step moves any coordinate, as a share of its size or of 1.
const LONGEST_STEP: f64 = 1.0;

struct Climb {
    /// The log density and position after each step.
    path: Vec<(f64, Vec<f64>)>,
    arrived: bool,
}

impl Climb {
    fn height(&self) -> f64 {
        self.path[self.path.len() - 1].0
    }
}

/// Returns where to start, and the gradients spent. `start` gives a new random start each time.
pub(crate) fn scout<D: LogDensity>(
    target: &mut D,
    mut start: impl FnMut(&mut D) -> Result<Vec<f64>>,
) -> Result<(Vec<f64>, u64)> {
    let (first, dim, mut gradients) = (start(target)?, target.dim(), 0);
    if dim > MAX_DIM {
        return Ok((first, gradients));
    }
    let mut climbs = vec![climb(target, &first, &mut gradients)?];
    while climbs.len() < CLIMBS[0] || (climbs.len() < CLIMBS[1] && gradients < BUDGET) {
        // Where good starts are so rare, those found will have to do.
        let Ok(next) = start(target) else { break };
        climbs.push(climb(target, &next, &mut gradients)?);
    }
    let arrivals = climbs.iter().filter(|climb| climb.arrived);
    let top = arrivals.clone().map(Climb::height).fold(f64::NEG_INFINITY, f64::max);
    let matters = |climb: &&Climb| climb.height() > top - NEGLIGIBLE - dim as f64;
    let Some(best) = arrivals.clone().find(matters).filter(|_| !climbs.iter().all(|climb| matters(&climb)))
    else {
        return Ok((first, gradients));
    };
    // Typical draws lie about dim / 2 below a peak.
    let near =
        best.path.iter().find(|(lp, _)| *lp >= best.height() - dim as f64).map_or(&first, |step| &step.1);
    let again = climb(target, near, &mut gradients)?;
    let is_peak = again.arrived && (again.height() - best.height()).abs() < SAME_HEIGHT;
    Ok((if is_peak { near.clone() } else { first }, gradients))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// BFGS with a backtracking line search, for a bounded number of gradients.
fn climb(target: &mut dyn LogDensity, start: &[f64], gradients: &mut u64) -> Result<Climb> {
    let dim = start.len();
    let limit = *gradients + 100 + 5 * dim as u64;
    let mut state = State::at(target, start)?;
    *gradients += 1;
    let mut path = vec![(state.lp, start.to_vec())];
    let (mut covariance, mut direction, mut bent) = (vec![0.0; dim * dim], vec![0.0; dim], vec![0.0; dim]);
    covariance.iter_mut().step_by(dim + 1).for_each(|entry| *entry = 1.0);
    loop {
        matmul(&mut direction, &covariance, state.gradient(), [dim, dim, 1], [false; 2]);
        let slope = dot(&direction, state.gradient());
        if slope < 2.0 * ARRIVED || !slope.is_finite() {
            return Ok(Climb { path, arrived: (0.0..1.0).contains(&slope) });
        }
        let room = |(x, along): (&f64, &f64)| LONGEST_STEP * x.abs().max(1.0) / along.abs();
        let mut length = state.position().iter().zip(&direction).map(room).fold(1.0, f64::min);
        let (next, position) = loop {
            if *gradients >= limit {
                return Ok(Climb { path, arrived: false });
            }
            let position: Vec<f64> =
                state.position().iter().zip(&direction).map(|(x, along)| x + length * along).collect();
            let trial = State::at(target, &position)?;
            *gradients += 1;
            if trial.is_finite() && trial.lp >= state.lp + 1e-4 * length * slope {
                break (trial, position);
            }
            length *= 0.3;
        };

        let fall: Vec<f64> =
            state.gradient().iter().zip(next.gradient()).map(|(old, new)| old - new).collect();
        direction.iter_mut().for_each(|along| *along *= length);
        let (step, curvature) = (&direction, dot(&direction, &fall));
        if curvature > 0.0 {
            matmul(&mut bent, &covariance, &fall, [dim, dim, 1], [false; 2]);
            let weight = 1.0 + dot(&fall, &bent) / curvature;
            for (i, row) in covariance.chunks_exact_mut(dim).enumerate() {
                for (j, entry) in row.iter_mut().enumerate() {
                    *entry +=
                        (weight * step[i] * step[j] - bent[i] * step[j] - step[i] * bent[j]) / curvature;
                }
            }
        } else {
            // The slope grew, so the step was timid.
            covariance.iter_mut().for_each(|entry| *entry *= 2.0);
        }
        path.push((next.lp, position));
        state = next;
    }
}
