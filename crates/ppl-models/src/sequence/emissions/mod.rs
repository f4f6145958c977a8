//! What the states of a hidden Markov model emit.

mod categorical;
mod gaussian;
mod mixture;
mod normals;
mod poisson;
mod regression;

use std::sync::OnceLock;

use ppl_core::Result;
use rand::RngExt;

pub use self::categorical::CategoricalEmission;
pub use self::gaussian::GaussianEmission;
pub use self::mixture::MixtureEmission;
pub use self::poisson::PoissonEmission;
pub use self::regression::RegressionEmission;
use crate::errors::error;
use crate::mixtures::{Covariance, Moments};
use crate::random::{Rng, choose};

/// The distribution of an observation in each state of an [`Hmm`](super::Hmm). Two methods are enough to filter and decode, and
/// [`fit`](Self::fit) to learn. With serde's traits too, the model saves and loads.
///
/// ```
/// # use ppl_core::Result;
/// # use ppl_models::sequence::{BaumWelch, Emission, Hmm, Observations};
/// /// Exponential waiting times, with a rate for each state.
/// #[derive(Clone)]
/// struct Waiting(Vec<f64>);
///
/// impl Emission for Waiting {
///     fn states(&self) -> usize {
///         self.0.len()
///     }
///
///     fn log_densities(&self, state: usize, observations: &Observations, out: &mut [f64]) {
///         let rate = self.0[state];
///         out.iter_mut().zip(observations.values()).for_each(|(out, wait)| *out = rate.ln() - rate * wait);
///     }
///
///     fn fit(&mut self, state: usize, observations: &Observations, weights: &[f64]) -> Result<()> {
///         let waited: f64 = weights.iter().zip(observations.values()).map(|(weight, wait)| weight * wait).sum();
///         self.0[state] = weights.iter().sum::<f64>() / waited;
///         Ok(())
///     }
/// }
///
/// let waits = [0.1, 0.2, 0.1, 0.1, 30.0, 50.0, 40.0];
/// let fit = BaumWelch::new().refit(&Hmm::ergodic(Waiting(vec![1.0, 0.1]))?, [waits])?;
/// assert_eq!(fit.hmm().viterbi(waits)?.states, [0, 0, 0, 0, 1, 1, 1]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
pub trait Emission: Clone + Send + Sync {
    /// How many states there are.
    fn states(&self) -> usize;

    /// Writes the log density of each observation in one state. It may be minus infinity.
    fn log_densities(&self, state: usize, observations: &Observations, out: &mut [f64]);

    /// The numbers in one observation.
    fn width(&self) -> usize {
        1
    }

    /// How many earlier observations it depends on. A step that lacks any of them counts as missing.
    fn lags(&self) -> usize {
        0
    }

    /// How many inputs it depends on.
    fn inputs(&self) -> usize {
        0
    }

    /// Fails if its parameters make no sense, as after a damaged file.
    fn check_parameters(&self) -> Result<()> {
        Ok(())
    }

    /// Fails if no state could emit this. The caller adds the position.
    fn check_observation(&self, _value: &[f64]) -> Result<()> {
        Ok(())
    }

    /// Raises the weighted log likelihood of one state, plus the [prior](Self::log_prior). The weights have a positive sum.
    /// By default nothing is learned.
    fn fit(&mut self, _state: usize, _observations: &Observations, _weights: &[f64]) -> Result<()> {
        Ok(())
    }

    /// The first fit of a state, if that must not rest on its parameters so far.
    fn start(
        &mut self,
        state: usize,
        observations: &Observations,
        weights: &[f64],
        _random: &mut Random,
    ) -> Result<()> {
        self.fit(state, observations, weights)
    }

    /// What [`fit`](Self::fit) adds to the log likelihood, over all states.
    fn log_prior(&self) -> f64 {
        0.0
    }

    /// Whether the last fit held a variance of this state at its floor.
    fn is_collapsed(&self, _state: usize) -> bool {
        false
    }

    /// Draws an observation, given its [predictors](Observations::predictors).
    fn draw(&self, _state: usize, _predictors: &[f64], _random: &mut Random) -> Result<Vec<f64>> {
        Err(error!(Unsupported, "this emission cannot be simulated; give it a `draw`"))
    }
}

/// The steps of some sequences that are not missing, as an [`Emission`] sees them.
#[derive(Debug, Default)]
pub struct Observations {
    pub(super) values: Vec<f64>,
    pub(super) predictors: Vec<f64>,
    pub(super) len: usize,
    spread: OnceLock<[Vec<f64>; 2]>,
}

impl Observations {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Their numbers, a row for each.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// A row for each: the earlier observations that it depends on, the latest first, and then its inputs.
    pub fn predictors(&self) -> &[f64] {
        &self.predictors
    }

    /// The mean and the variance of each column. That of a constant column counts as 1.
    pub(super) fn spread(&self) -> &[Vec<f64>; 2] {
        self.spread.get_or_init(|| {
            Moments::new(Covariance::Diagonal, &self.values, &vec![1.0; self.len]).into_spread()
        })
    }

    /// With each column in its own standard units.
    pub(super) fn standardized(&self) -> Vec<f64> {
        let [means, variances] = self.spread();
        self.values
            .iter()
            .zip(means.iter().zip(variances).cycle())
            .map(|(x, (mean, variance))| (x - mean) / variance.sqrt())
            .collect()
    }
}

/// Random numbers for an [`Emission`], which follow from the seed that was given.
#[derive(Debug)]
pub struct Random(pub(super) Rng);

impl Random {
    /// From 0 up to 1.
    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    /// Standard normal.
    pub fn normal(&mut self) -> f64 {
        self.0.sample(rand_distr::StandardNormal)
    }

    /// A position, with a chance in proportion to its weight.
    pub fn choice(&mut self, weights: &[f64]) -> usize {
        choose(weights, &mut self.0)
    }
}

/// Makes each row of `width` probabilities sum to 1, unless it is further off than rounding explains.
pub(super) fn rescale_rows(what: &str, numbers: &mut [f64], width: usize) -> Result<()> {
    let is_one_row = numbers.len() == width;
    numbers.chunks_mut(width.max(1)).enumerate().try_for_each(|(index, row)| {
        crate::logs::rescale(row).map_err(|fault| {
            let row = if is_one_row { String::new() } else { format!("row {index} of ") };
            error!(InvalidParameter, "{row}{what} {fault}")
        })
    })
}

/// Of an emission that is yet to be fitted.
fn check_sizes(sizes: &[(&str, usize)]) -> Result<()> {
    sizes.iter().try_for_each(|&(name, size)| crate::errors::check_count(name, size))?;
    crate::passes::check_result(&sizes.iter().map(|own| own.1).collect::<Vec<_>>())
}
