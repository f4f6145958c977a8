//! The prior precision and the noise of greatest evidence, at fixed weights.

use ppl_core::Result;
use ppl_core::internal::linalg::dot;

use super::fit::Fit;
use crate::errors::error;

const MAX_ROUNDS: usize = 2000;
const TOLERANCE: f64 = 1e-10;
/// Where the evidence has no peak, as with weights that are all 0, the precision stops at one of these.
const PRECISIONS: [f64; 2] = [1e-12, 1e12];

pub(super) struct Best {
    pub prior_precision: f64,
    /// What multiplies the precision of the noise, and with it the curvature.
    pub sharpness: f64,
    pub log_evidence: f64,
}

/// By MacKay's fixed point. The evidence is concave in the logarithms of both, so it has one peak.
pub(super) fn best(fit: &Fit, eigenvalues: &[f64], weights: &[f64], fixed: Option<f64>) -> Result<Best> {
    let (length, targets) = (dot(weights, weights), fit.free_targets());
    let (mut precision, mut sharpness) = (fixed.unwrap_or(1.0), 1.0);
    for _ in 0..MAX_ROUNDS {
        let determined: f64 = eigenvalues.iter().map(|value| value / (value + precision / sharpness)).sum();
        let before = (precision, sharpness);
        precision =
            fixed.unwrap_or((determined / length.max(f64::MIN_POSITIVE)).clamp(PRECISIONS[0], PRECISIONS[1]));
        // This form stays positive though a diagonal can determine more weights than there are targets.
        sharpness = targets.map_or(1.0, |count| (count / (fit.squares + determined / sharpness)).min(1.0));
        if (precision / before.0).ln().abs() + (sharpness / before.1).ln().abs() < TOLERANCE {
            break;
        }
    }
    let log_likelihood = fit.log_likelihood
        + 0.5 * (targets.unwrap_or(0.0) * sharpness.ln() + (1.0 - sharpness) * fit.squares);
    let volume: f64 = eigenvalues.iter().map(|value| (value * sharpness / precision).ln_1p()).sum();
    match log_likelihood - 0.5 * (precision * length + volume) {
        log_evidence if log_evidence.is_finite() => {
            Ok(Best { prior_precision: precision, sharpness, log_evidence })
        }
        other => Err(error!(
            Numerical,
            "the log evidence is {other}; is the network trained, and on data of this scale?"
        )),
    }
}
