//! The logs of the regularised incomplete gamma functions.

use super::dual::Dual;
use super::gamma::{ASYMPTOTIC_START, polygamma};
use super::stirling::{deviance, log_gamma, log_gamma_peak, log_rising};
use super::tail::{NEARLY_NORMAL_SHAPE, Tail, continued_fraction, density_at_zero, log_power_series};

/// `ln P(a, x)`: the log of the probability that a gamma variable of shape `a` and rate 1 is below `x`.
pub fn log_gamma_p(a: f64, x: f64) -> f64 {
    edge(a, x).map_or_else(|| tail::<0>(a, x).lower().value, |edge| edge.p.ln())
}

/// `ln Q(a, x)`, where `Q = 1 − P`.
pub fn log_gamma_q(a: f64, x: f64) -> f64 {
    edge(a, x).map_or_else(|| tail::<0>(a, x).mirrored().lower().value, |edge| (1.0 - edge.p).ln())
}

/// The derivatives of [`log_gamma_p`] in `a` and `x`. Where `P` is exactly 0 or 1, the first is 0.
pub fn log_gamma_p_gradient(a: f64, x: f64) -> [f64; 2] {
    edge(a, x).map_or_else(|| tail(a, x).lower().gradient, |edge| edge.gradient(edge.log_p_slope))
}

/// The derivatives of [`log_gamma_q`] in `a` and `x`. Where `Q` is exactly 0 or 1, the first is 0.
pub fn log_gamma_q_gradient(a: f64, x: f64) -> [f64; 2] {
    edge(a, x).map_or_else(|| tail(a, x).mirrored().lower().gradient, |edge| edge.gradient(edge.log_q_slope))
}

/// The derivative in `a` of the log of a quantile of the unit-rate gamma distribution, given that log.
/// It is the implicit gradient of a draw: the way it must move for `P(a, x)` to stay as it is.
pub fn log_gamma_quantile_slope(a: f64, log_x: f64) -> f64 {
    // Below this, `P` is `xᵃ / Γ(a + 1)` to rounding, and `x` itself may underflow.
    const POWER_LAW_END: f64 = -40.0;
    let x = log_x.exp();
    if !(a > 0.0 && a.is_finite() && x.is_finite()) {
        return f64::NAN;
    }
    if log_x < POWER_LAW_END {
        return (polygamma(0, a + 1.0) - log_x) / a;
    }
    let (Tail::Lower(side) | Tail::Upper(side)) = tail::<2>(a, x);
    -side.gradient[0] / (side.gradient[1] * x)
}

/// The limits on the boundary of the domain, or NaN beyond it. Slopes are in `x`.
struct Edge {
    p: f64,
    log_p_slope: f64,
    log_q_slope: f64,
}

impl Edge {
    fn gradient(&self, slope: f64) -> [f64; 2] {
        if self.p.is_nan() { [f64::NAN; 2] } else { [0.0, slope] }
    }
}

fn edge(a: f64, x: f64) -> Option<Edge> {
    let (p, log_p_slope, log_q_slope) = match (a, x) {
        _ if !(a >= 0.0 && x >= 0.0) => (f64::NAN, f64::NAN, f64::NAN),
        (_, 0.0) => (0.0, f64::INFINITY, -density_at_zero(a, 1.0)),
        (_, f64::INFINITY) => (1.0, 0.0, -1.0),
        (0.0, _) => (1.0, 0.0, 0.0),
        (f64::INFINITY, _) => (0.0, 0.0, 0.0),
        _ => return None,
    };
    Some(Edge { p, log_p_slope, log_q_slope })
}

fn tail<const N: usize>(a: f64, x: f64) -> Tail<N> {
    let (a, x) = (Dual::variable(a, 0), Dual::variable(x, 1));
    if a.value < 1.0 && x.value < 2.0 {
        // Every term is proportional to a tiny shape, so the upper tail survives being taken from one.
        let series = log_power_series(a, |n| -x / n);
        return Tail::Lower(a * x.ln() - log_rising(Dual::constant(1.0), a) + series);
    }
    let excess = x - a;
    if a.value >= NEARLY_NORMAL_SHAPE && excess.value.abs() < a.value.sqrt() {
        return Tail::nearly_normal(excess / a.sqrt(), 2.0 / a.sqrt(), 6.0 / a);
    }
    // ln (xᵃ e⁻ˣ / Γ(a))
    let front = if a.value < ASYMPTOTIC_START {
        a * x.ln() - x - log_gamma(a)
    } else {
        log_gamma_peak(a) - deviance(a, excess, x.ln())
    };
    if excess.value < 0.0 {
        Tail::Lower(front - continued_fraction(-excess, |n| (n * x, n - excess)).ln())
    } else {
        Tail::Upper(
            front - continued_fraction(excess + 1.0, |n| (n * (a - n), excess + (2.0 * n + 1.0))).ln(),
        )
    }
}
