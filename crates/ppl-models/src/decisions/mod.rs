//! Decisions under uncertainty: A/B tests, bandits, and Bayesian optimisation.

mod ab_test;
mod arm;
mod bandits;
mod marginal;
mod optimization;
mod quadrature;

pub use ab_test::{AbTest, Effect};
pub use arm::Arm;
pub use bandits::{Bandit, ContextualBandit, LinearBandit};
pub use optimization::{Acquisition, BayesianOptimization, Dimension, Outcome, Trial};
