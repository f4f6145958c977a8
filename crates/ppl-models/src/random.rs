//! Random numbers for the families that draw outside a model.

use ppl_core::Result;
use ppl_core::internal::{chain, mix};
use rand::{RngExt, SeedableRng};

use crate::errors::error;

pub(crate) type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// The most numbers in a simulation.
const MAX_DRAWN: usize = 1 << 30;

/// The generator of one chain or restart.
pub(crate) fn stream(seed: u64, index: usize) -> Rng {
    Rng::seed_from_u64(mix(seed, index as u64))
}

/// A position, with a chance in proportion to its weight. One weight must be positive.
pub(crate) fn choose(weights: &[f64], rng: &mut Rng) -> usize {
    chain::choose(weights, rng.random::<f64>() * weights.iter().sum::<f64>())
}

pub(crate) fn check_drawn(rows: usize, width: usize) -> Result<()> {
    match rows.saturating_mul(width) <= MAX_DRAWN {
        true => Ok(()),
        false => Err(error!(
            TooLarge,
            "{rows} draws of {width} numbers are past the limit of {MAX_DRAWN} numbers; ask for fewer"
        )),
    }
}

pub(crate) fn normals(count: usize, rng: &mut Rng) -> Vec<f64> {
    rng.sample_iter(rand_distr::StandardNormal).take(count).collect()
}
