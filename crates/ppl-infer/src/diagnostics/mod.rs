//! Statistics and convergence diagnostics of one scalar's draws.
//!
//! R-hat and the effective sample sizes are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021),
//! with ArviZ's conventions.

mod ess;
mod intervals;
mod moments;
mod pareto;
mod series;
mod split;
#[cfg(test)]
mod tests;

use std::fmt;

pub use self::intervals::check_mass;
pub(crate) use self::moments::Moments;
pub(crate) use self::pareto::{pareto_k, pareto_limit, pareto_smooth};
pub(crate) use self::series::{Dependence, Series};

/// Why a diagnostic has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Undefined {
    /// All draws are equal.
    Constant,
    /// A draw is NaN or infinite.
    NotFinite,
    /// No Markov chain has four draws, or there are not two independent ones.
    TooFewDraws,
    /// R-hat compares chains, and only one has enough draws.
    OneChain,
    /// R-hat does not apply to independent or weighted draws.
    Independent,
}

impl fmt::Display for Undefined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Constant => "constant draws",
            Self::NotFinite => "non-finite draws",
            Self::TooFewDraws => "too few draws",
            Self::OneChain => "one chain",
            Self::Independent => "independent draws",
        })
    }
}

/// The mean squared change of energy between draws, over the variance of the energy.
pub(crate) fn bfmi(energies: &[f64]) -> Option<f64> {
    let changes: f64 = energies.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    let mean = moments::mean(energies);
    let spread: f64 = energies.iter().map(|energy| (energy - mean).powi(2)).sum();
    Some(changes / spread).filter(|ratio| changes > 0.0 && ratio.is_finite())
}
