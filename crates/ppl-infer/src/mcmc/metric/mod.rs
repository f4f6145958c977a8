//! The metric of the dynamics, and its estimation from draws and their gradients.
//!
//! Every estimate minimises the Fisher divergence between the whitened posterior and a standard
//! normal. For a Gaussian posterior that is exact as soon as the draws span the space.

mod correlation;
mod estimator;
mod inverse_mass;
mod scales;

pub(super) use estimator::Estimator;
pub(super) use inverse_mass::InverseMass;

/// What warm-up learns about the shape of the posterior, to make it easier to cross.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// Chosen by the number of parameters: every correlation for up to 64, then
    /// [`LowRank`](Self::LowRank), and [`Diagonal`](Self::Diagonal) for more than 20,000.
    #[default]
    Auto,
    /// The scale of each parameter.
    Diagonal,
    /// The scale of each parameter, and up to 16 directions in which those scales are most wrong.
    /// Takes at most 20,000 parameters.
    LowRank,
    /// Nothing: every parameter is taken to have scale 1.
    Identity,
}
