//! The derivatives of the log gamma function.

use super::polynomial;

/// From here upwards, the asymptotic series are exact to rounding.
pub(crate) const ASYMPTOTIC_START: f64 = 10.0;

/// The Bernoulli numbers B₂, B₄, …
pub(crate) const BERNOULLI: [f64; 8] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
];

/// B₂ₖ / 2k.
pub(crate) const DIGAMMA_SERIES: [f64; 8] = divide_by_degree(BERNOULLI, 0);

/// B₂ₖ / (2k (2k − 1)).
pub(crate) const STIRLING_SERIES: [f64; 8] = divide_by_degree(DIGAMMA_SERIES, 1);

const fn divide_by_degree(mut series: [f64; 8], less: usize) -> [f64; 8] {
    let mut k = 0;
    while k < series.len() {
        series[k] /= (2 * k + 2 - less) as f64;
        k += 1;
    }
    series
}

/// Derivative number `order + 1` of `ln |Γ(x)|`: order 0 is the digamma function and order 1 the trigamma.
///
/// At zero it is the limit from above, and at the negative integers NaN.
pub fn polygamma(order: u8, x: f64) -> f64 {
    if x < 0.0 {
        return reflected_polygamma(order, x);
    }
    let x = x.abs(); // turns -0 into 0
    match order {
        0 => digamma(x),
        1 => trigamma(x),
        _ => higher_polygamma(order, x),
    }
}

/// Sums the poles to the right of `x` and those to its left apart, which needs no derivatives of the cotangent.
fn reflected_polygamma(order: u8, x: f64) -> f64 {
    if x == x.floor() {
        return f64::NAN;
    }
    let sign = if order.is_multiple_of(2) { 1.0 } else { -1.0 };
    let (left, right) = (polygamma(order, x - x.floor()), -sign * polygamma(order, x.ceil() - x));
    let nearest = if x.round() < x { left } else { right };
    if nearest.is_infinite() { nearest } else { left + right + sign * polygamma(order, 1.0 - x) }
}

/// The digamma function, for `x` from 0 up.
pub fn digamma(mut x: f64) -> f64 {
    const ROOT: f64 = 1.461_632_144_968_362_2;
    const ROOT_REMAINDER: f64 = 9.549_995_429_965_697e-17;
    if (x - ROOT).abs() < 0.005 {
        // The recurrence cancels near the root, and the Taylor series about it does not.
        let step = x - ROOT - ROOT_REMAINDER;
        return (1..=6)
            .rev()
            .fold(0.0, |rest, order| (rest + polygamma(order, ROOT)) * step / f64::from(order));
    }
    let mut skipped = 0.0;
    while x < ASYMPTOTIC_START {
        skipped += x.recip();
        x += 1.0;
    }
    let inverse = x.recip();
    let square = inverse * inverse;
    x.ln() - 0.5 * inverse - square * polynomial(&DIGAMMA_SERIES, square) - skipped
}

fn trigamma(mut x: f64) -> f64 {
    let mut skipped = 0.0;
    while x < ASYMPTOTIC_START {
        skipped += (x * x).recip();
        x += 1.0;
    }
    let inverse = x.recip();
    let square = inverse * inverse;
    skipped + inverse * (1.0 + 0.5 * inverse + square * polynomial(&BERNOULLI, square))
}

/// ± n! Σ (x + k)⁻ⁿ⁻¹ by the Euler–Maclaurin formula, scaled by (n − 1)! / xⁿ to stay in range.
fn higher_polygamma(order: u8, x: f64) -> f64 {
    let n = f64::from(order);
    let sign = if order.is_multiple_of(2) { -1.0 } else { 1.0 };
    let scale = (1..order).fold(sign / x, |product, k| product * (f64::from(k) / x));
    if scale == 0.0 || !scale.is_finite() {
        return scale;
    }
    let decay = |y: f64| (x / y).powi(order.into());
    let (mut y, mut skipped) = (x, 0.0);
    while y < ASYMPTOTIC_START + 2.0 * n {
        skipped += decay(y) * n / y;
        y += 1.0;
    }
    let (mut rest, mut weight, mut degree) = (1.0 + 0.5 * n / y, 1.0, 0.0);
    for bernoulli in BERNOULLI {
        weight *= (n + degree) * (n + degree + 1.0) / ((degree + 1.0) * (degree + 2.0) * y * y);
        rest += bernoulli * weight;
        degree += 2.0;
    }
    scale * (skipped + decay(y) * rest)
}
