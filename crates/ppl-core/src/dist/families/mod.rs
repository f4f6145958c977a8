//! The built-in families. Everything public here is in the prelude.

mod beta;
mod binomial;
mod categorical;
mod cauchy;
mod dirichlet;
mod exponential;
mod flat;
mod gamma;
mod half_normal;
mod hidden_markov;
mod laplace;
mod log_normal;
mod mixture;
mod multivariate_normal;
mod normal;
mod poisson;
mod student_t;
mod uniform;

pub use beta::Beta;
pub use binomial::{Bernoulli, Binomial};
pub use categorical::Categorical;
pub use cauchy::{Cauchy, HalfCauchy};
pub use dirichlet::Dirichlet;
pub use exponential::Exponential;
pub use flat::Flat;
pub use gamma::{Gamma, InverseGamma};
pub use half_normal::HalfNormal;
pub use hidden_markov::HiddenMarkov;
pub use laplace::Laplace;
pub use log_normal::LogNormal;
pub use mixture::Mixture;
pub use multivariate_normal::MultivariateNormal;
pub use normal::Normal;
pub use poisson::Poisson;
pub use student_t::StudentT;
pub use uniform::Uniform;
