//! Comparing models, by how well they predict and by their evidence.

mod bridge;
mod comparison;
mod dic;
mod elpd;
mod evidence;
mod pointwise;
mod weights;

pub use bridge::BridgeSampling;
pub use comparison::{Comparison, ComparisonRow, Weighting};
pub use dic::Dic;
pub use elpd::Elpd;
pub(crate) use elpd::leave_out;
pub use evidence::{BayesFactor, ModelEvidence};
pub use pointwise::LogLikelihood;
pub(crate) use pointwise::observed_data;

use crate::particles::log_mean;

fn log_sum(terms: &[f64]) -> f64 {
    log_mean(terms) + (terms.len() as f64).ln()
}

/// The standard error of the sum of `terms`, by their variance with the divisor n, as ArviZ has it.
fn error_of_sum(terms: &[f64]) -> f64 {
    let mean = terms.iter().sum::<f64>() / terms.len() as f64;
    terms.iter().map(|term| (term - mean).powi(2)).sum::<f64>().sqrt()
}

/// Each on a line of its own, after what has been written.
pub(crate) fn write_warnings(
    f: &mut std::fmt::Formatter<'_>,
    warnings: &[crate::Warning],
) -> std::fmt::Result {
    warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))
}
