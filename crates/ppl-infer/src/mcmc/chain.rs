//! One chain, from its starting point to its last draw.

use ppl_core::{Error, ErrorKind, Result};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::integrator::State;
use super::kernel::Tuning;
use super::progress::ChainBar;
use super::warmup::Warmup;
use super::{ChainRng, LogDensity, Settings};
use crate::transition::Transition;

/// What one chain samples from and records into. It stays on the thread that made it.
pub(crate) trait ChainTarget: LogDensity {
    type Output: Send;

    /// Finds a point with a finite log density and gradient. Called once, before anything else.
    fn start(&mut self, rng: &mut ChainRng) -> Result<Vec<f64>>;

    /// Records a draw made after warm-up. `x` need not be the point last evaluated.
    fn keep(&mut self, x: &[f64], transition: &Transition) -> Result<()>;

    /// Called when the chain ends, even if it was interrupted before any draw.
    fn finish(self) -> Result<Self::Output>;
}

/// How a chain went, apart from its draws.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ChainReport {
    pub step_size: f64,
    /// Gradients taken in warm-up, not counting those of [`ChainTarget::start`].
    pub warmup_gradients: u64,
    pub warmup_iterations: usize,
    pub interrupted: bool,
}

/// Everything that the rest of a chain depends on.
#[derive(Clone, Debug)]
struct ChainState {
    rng: ChainRng,
    state: State,
    tuning: Tuning,
    warmup: Warmup,
    kept: usize,
}

impl ChainState {
    fn new(target: &mut impl ChainTarget, settings: &Settings, index: usize) -> Result<Self> {
        let mut rng = chain_rng(settings.seed, index);
        let position = target.start(&mut rng)?;
        if target.dim() == 0 {
            let message = "there is nothing to sample: no latent site is continuous";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if position.len() != target.dim() {
            let message = format!("the starting point has {} values, not {}", position.len(), target.dim());
            return Err(Error::new(ErrorKind::Shape, message));
        }
        let mut state = State::at(target, &position)?;
        if !state.is_finite() {
            let message = "the log density or its gradient is not finite at the starting point; give another";
            return Err(Error::new(ErrorKind::Initialization, message));
        }
        let (warmup, tuning) = Warmup::begin(settings, target, &mut state, &mut rng)?;
        Ok(Self { rng, state, tuning, warmup, kept: 0 })
    }
}

/// Runs chain `index` until it has its draws or `stop` says so.
pub(super) fn run_chain(
    target: &mut impl ChainTarget,
    settings: &Settings,
    index: usize,
    bar: &mut ChainBar,
    stop: impl Fn() -> bool,
) -> Result<ChainReport> {
    let ChainState { mut rng, mut state, mut tuning, mut warmup, mut kept } =
        ChainState::new(target, settings, index)?;
    let mut kernel = settings.algorithm.kernel(target.dim());
    while kept < settings.draws && !stop() {
        let transition = kernel.step(target, &tuning, &mut state, &mut rng)?;
        if warmup.iterations < settings.warmup {
            warmup.adapt(&transition, target, &mut tuning, &mut state, &mut rng)?;
        } else {
            target.keep(state.position(), &transition)?;
            kept += 1;
        }
        bar.advance(kept > 0, transition.diverging);
    }
    Ok(ChainReport {
        step_size: tuning.step_size,
        warmup_gradients: warmup.gradients,
        warmup_iterations: warmup.iterations,
        interrupted: kept < settings.draws,
    })
}

/// The first word of the state determines the seed, and with it the second determines the chain,
/// so no two pairs start alike.
fn chain_rng(seed: u64, chain: usize) -> ChainRng {
    let key: u64 = SplitMix64::seed_from_u64(seed).random();
    let mut words = SplitMix64::seed_from_u64(key ^ chain as u64);
    let mut bytes = [0; 32];
    bytes[..8].copy_from_slice(&key.to_le_bytes());
    words.fill(&mut bytes[8..]);
    ChainRng::from_seed(bytes)
}
