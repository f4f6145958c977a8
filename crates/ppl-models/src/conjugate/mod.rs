//! Conjugate families, whose posterior, predictions and evidence have closed forms.
//!
//! Each is a prior, and `update` gives the posterior in the same form, so data may come all at once or in any pieces. The
//! distributions that they hand out are the library's own. Those of vectors hold arrays, so make them inside a model or `ppl::eval`.

mod counts;
mod data;
mod file;
mod normal;
mod regression;
mod wishart;

pub use counts::{ConjugateBeta, ConjugateDirichlet, ConjugateGamma};
pub(crate) use file::Packed;
pub use normal::{ConjugateNormal, NormalInverseGamma};
pub use regression::{BayesianRegression, LinearPrediction, NoiseVariance};
pub use wishart::NormalInverseWishart;
