//! What the incomplete gamma and beta functions share.

use std::f64::consts::LN_2;

use super::dual::Dual;
use super::normal::{normal_log_cdf, normal_log_cdf_slope};

/// Near the mean, a continued fraction takes up to 15 ∛shape terms. From this shape upwards, [`Tail::nearly_normal`]
/// is as accurate.
pub(super) const NEARLY_NORMAL_SHAPE: f64 = 1e9;

/// Twice what the slowest sum needs.
const MAX_TERMS: u32 = 40_000;

/// The log of the probability on one side of a point: whichever side gives both accurately.
pub(super) enum Tail<const N: usize> {
    Lower(Dual<N>),
    Upper(Dual<N>),
}

impl<const N: usize> Tail<N> {
    /// The Cornish–Fisher expansion to second order, for a point `z` standard deviations from the mean.
    pub(super) fn nearly_normal(z: Dual<N>, skewness: Dual<N>, excess_kurtosis: Dual<N>) -> Self {
        let square = z * z;
        let normal = z - skewness * (square - 1.0) / 6.0 - excess_kurtosis * z * (square - 3.0) / 24.0
            + skewness * skewness * z * (4.0 * square - 7.0) / 36.0;
        Self::Lower(normal.apply(normal_log_cdf(normal.value), normal_log_cdf_slope))
    }

    pub(super) fn mirrored(self) -> Self {
        match self {
            Self::Lower(log_p) => Self::Upper(log_p),
            Self::Upper(log_p) => Self::Lower(log_p),
        }
    }

    pub(super) fn lower(self) -> Dual<N> {
        match self {
            Self::Lower(log_p) => log_p,
            Self::Upper(log_q) => {
                let x = log_q.value;
                let log_p = if x < -LN_2 { (-x.exp()).ln_1p() } else { (-x.exp_m1()).ln() };
                log_q.apply(log_p, |x| x.exp() / x.exp_m1())
            }
        }
    }
}

/// The limit at zero of a density that behaves there as `scale · x^(shape − 1)`.
pub(super) fn density_at_zero(shape: f64, scale: f64) -> f64 {
    if shape == 1.0 { scale } else { 0.0_f64.powf(shape - 1.0) }
}

/// `ln (1 + shape Σ cₙ / (shape + n))` over n from 1, where `c₀ = 1` and `cₙ = cₙ₋₁ ratio(n)`.
pub(super) fn log_power_series<const N: usize>(shape: Dual<N>, ratio: impl Fn(f64) -> Dual<N>) -> Dual<N> {
    let (mut coefficient, mut sum) = (Dual::constant(1.0), Dual::constant(0.0));
    for n in (1..MAX_TERMS).map(f64::from) {
        coefficient = coefficient * ratio(n);
        let term = coefficient / (shape + n);
        sum = sum + term;
        if term.is_negligible_in(sum) {
            break;
        }
    }
    (shape * sum).ln_1p()
}

/// `first + a₁ / (b₁ + a₂ / (b₂ + …))`, where `term(n)` is `(aₙ, bₙ)`.
///
/// A forward pass finds how many terms count. Its own sum cancels for large shapes, so a backward pass gives the value.
pub(super) fn continued_fraction<const N: usize>(
    first: Dual<N>,
    term: impl Fn(f64) -> (Dual<N>, Dual<N>),
) -> Dual<N> {
    let (numerator, mut denominator) = term(1.0);
    let mut step = numerator / denominator;
    let mut sum = first + step;
    let mut count = 1;
    while count < MAX_TERMS && !step.is_negligible_in(sum) {
        count += 1;
        let (a, b) = term(count.into());
        let carried = a / denominator;
        denominator = b + carried;
        step = -step * (carried / denominator);
        sum = sum + step;
    }
    first
        + (1..=count).rev().fold(Dual::constant(0.0), |rest, n| {
            let (a, b) = term(n.into());
            a / (b + rest)
        })
}
