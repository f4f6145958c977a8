//! The special functions that `libm` lacks.
//!
//! Each is good to about twelve digits, far tails included, gives NaN outside its domain, and takes its
//! limit at the ends of it.

mod bessel;
pub(crate) mod counts;
mod dual;
mod gamma;
mod incomplete_beta;
mod incomplete_gamma;
mod mills;
mod normal;
mod quadrature;
mod real;
mod stirling;
mod tail;
#[cfg(test)]
mod tests;
mod von_mises;

pub(crate) use bessel::{
    BESSEL_SWITCH, bessel_expansion, bessel_series, log_rice_tail, log_rice_tail_gradient,
};
pub(crate) use gamma::{ASYMPTOTIC_START, DIGAMMA_SERIES};
#[cfg(feature = "burn-0-22")]
pub(crate) use gamma::{BERNOULLI, STIRLING_SERIES};
pub use gamma::{digamma, polygamma};
pub use incomplete_beta::{log_beta_i, log_beta_i_gradient};
pub use incomplete_gamma::{
    log_gamma_p, log_gamma_p_gradient, log_gamma_q, log_gamma_q_gradient, log_gamma_quantile_slope,
};
pub(crate) use mills::{log_skewed_share, log_skewed_share_gradient, mills_fall, mills_fall_gradient};
pub use normal::{normal_log_cdf, normal_log_cdf_slope, normal_quantile, normal_quantile_from_log};
pub(crate) use real::Real;
pub(crate) use stirling::factorial_rest;
pub use stirling::log_beta;
pub(crate) use von_mises::{log_von_mises_arc, log_von_mises_arc_gradient, von_mises_quantile_slope};

/// `ln sqrt(2 pi)`.
pub const LN_SQRT_2PI: f64 = 0.918_938_533_204_672_8;

/// Coefficients run from the constant term upwards.
fn polynomial(coefficients: &[f64], x: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * x + coefficient)
}

/// The log of the sum of the exponentials. Terms too small to count are skipped, so sparse ones cost little.
#[inline]
pub fn log_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    const NEGLIGIBLE: f64 = -50.0;
    let top = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    top + terms.map(|term| term - top).filter(|&log| log > NEGLIGIBLE).map(f64::exp).sum::<f64>().ln()
}
