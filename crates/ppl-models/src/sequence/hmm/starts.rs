//! First guesses at which state emitted what.

use ppl_core::Result;
use rand::RngExt;

use super::Hmm;
use super::batch::Batch;
use crate::mixtures::k_means;
use crate::sequence::{Emission, Random};

/// How much of the data that is not its own a state starts with, next to its own, so that it rules nothing out.
const STRAY: f64 = 0.01;

/// Fits the emissions to a guess. A chain that only runs forward cuts each sequence into a piece for each state. For others, even
/// restarts use k-means, and odd ones give each state a short stretch, which finds states that differ in other ways than the mean.
pub(super) fn start<E: Emission>(
    hmm: &mut Hmm<E>,
    batch: &Batch,
    restart: usize,
    random: &mut Random,
) -> Result<()> {
    let (states, count) = (hmm.states(), batch.observations.len());
    let owners = if hmm.dynamics.runs_forward() {
        let mut shares: Vec<f64> =
            (0..states).map(|_| if restart == 0 { 1.0 } else { 0.5 + random.uniform() }).collect();
        (1..states).for_each(|state| shares[state] += shares[state - 1]);
        let piece = |place: usize, len: usize| {
            shares.partition_point(|end| end / shares[states - 1] < (place as f64 + 0.5) / len as f64)
        };
        let pieces: Vec<usize> = batch
            .sequences
            .iter()
            .flat_map(|own| (0..own.len()).map(|place| piece(place, own.len())))
            .collect();
        Some(batch.present.iter().map(|&step| pieces[step]).collect())
    } else {
        restart.is_multiple_of(2).then(|| {
            k_means(&batch.observations.standardized(), hmm.emission.width(), states, &mut random.0).0
        })
    };
    for state in 0..states {
        let len = (count / (4 * states)).clamp(count.min(5), 20 * hmm.emission.width() + 5);
        let first = random.0.random_range(0..=count - len);
        let is_own = |row: usize| {
            owners
                .as_ref()
                .map_or((first..first + len).contains(&row), |owners: &Vec<usize>| owners[row] == state)
        };
        let stray = STRAY * (0..count).filter(|&row| is_own(row)).count().max(1) as f64 / count as f64;
        let weights: Vec<f64> = (0..count).map(|row| stray + f64::from(is_own(row))).collect();
        hmm.emission.start(state, &batch.observations, &weights, random)?;
    }
    Ok(())
}
