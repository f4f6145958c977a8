//! The standard normal's distribution function and its inverse.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, SQRT_2};

use super::{LN_SQRT_2PI, polynomial};

/// Below this, a short continued fraction is exact to rounding, and `erfc` is on its way to underflow.
const TAIL_START: f64 = -20.0;

fn cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

fn log_density(x: f64) -> f64 {
    -0.5 * x * x - LN_SQRT_2PI
}

/// The log of the standard normal's distribution function.
pub fn normal_log_cdf(x: f64) -> f64 {
    if x > 0.0 {
        (-cdf(-x)).ln_1p()
    } else if x < TAIL_START {
        log_density(x) - normal_log_cdf_slope(x).ln()
    } else {
        cdf(x).ln()
    }
}

/// The derivative of [`normal_log_cdf`]: the density over the distribution function.
pub fn normal_log_cdf_slope(x: f64) -> f64 {
    if x < TAIL_START {
        // Laplace's continued fraction for the reciprocal of Mills' ratio.
        (1..=9).rev().fold(-x, |rest, k| f64::from(k) / rest - x)
    } else {
        log_density(x).exp() / cdf(x)
    }
}

/// The point below which the standard normal has probability `p`.
pub fn normal_quantile(p: f64) -> f64 {
    let offset = p - 0.5;
    if offset.abs() <= CENTRE_HALF_WIDTH {
        central_quantile(offset)
    } else if offset < 0.0 {
        lower_quantile(p.ln())
    } else {
        -lower_quantile((1.0 - p).ln())
    }
}

/// The inverse of [`normal_log_cdf`].
pub fn normal_quantile_from_log(log_p: f64) -> f64 {
    const LN_2_REMAINDER: f64 = 2.319_046_813_846_299_6e-17;
    let offset = 0.5 * (log_p + LN_2 + LN_2_REMAINDER).exp_m1();
    if offset.abs() <= CENTRE_HALF_WIDTH {
        central_quantile(offset)
    } else if offset < 0.0 {
        lower_quantile(log_p)
    } else {
        -lower_quantile((-log_p.exp_m1()).ln())
    }
}

/// The quantile of `0.5 + offset`.
fn central_quantile(offset: f64) -> f64 {
    offset * CENTRE.at(CENTRE_HALF_WIDTH * CENTRE_HALF_WIDTH - offset * offset)
}

fn lower_quantile(log_p: f64) -> f64 {
    let depth = (-log_p).sqrt();
    if depth > 1e10 {
        // The later terms of the expansion are lost in rounding.
        -SQRT_2 * depth
    } else if depth > 27.0 {
        // Beyond the range of the fits: Newton's method from the first two terms of the expansion.
        let start = -SQRT_2 * (-log_p - (SQRT_2 * depth).ln() - LN_SQRT_2PI).sqrt();
        (0..2).fold(start, |x, _| x - (normal_log_cdf(x) - log_p) / normal_log_cdf_slope(x))
    } else if depth > 5.0 {
        -FAR_TAIL.at(depth - 5.0)
    } else {
        -NEAR_TAIL.at(depth - 1.6)
    }
}

struct Rational {
    numerator: [f64; 8],
    denominator: [f64; 8],
}

impl Rational {
    fn at(&self, x: f64) -> f64 {
        polynomial(&self.numerator, x) / polynomial(&self.denominator, x)
    }
}

// The fits of Wichura (1988), Applied Statistics algorithm 241.
const CENTRE_HALF_WIDTH: f64 = 0.425;
const CENTRE: Rational = Rational {
    numerator: [
        3.3871328727963665,
        133.14166789178438,
        1971.5909503065513,
        13731.69376550946,
        45921.95393154987,
        67265.7709270087,
        33430.57558358813,
        2509.0809287301227,
    ],
    denominator: [
        1.0,
        42.31333070160091,
        687.1870074920579,
        5394.196021424751,
        21213.794301586597,
        39307.89580009271,
        28729.085735721943,
        5226.495278852854,
    ],
};
const NEAR_TAIL: Rational = Rational {
    numerator: [
        1.4234371107496835,
        4.630337846156546,
        5.769497221460691,
        3.6478483247632045,
        1.2704582524523684,
        0.2417807251774506,
        0.022723844989269184,
        0.0007745450142783414,
    ],
    denominator: [
        1.0,
        2.053191626637759,
        1.6763848301838038,
        0.6897673349851,
        0.14810397642748008,
        0.015198666563616457,
        0.0005475938084995345,
        1.0507500716444169e-09,
    ],
};
const FAR_TAIL: Rational = Rational {
    numerator: [
        6.657904643501103,
        5.463784911164114,
        1.7848265399172913,
        0.29656057182850487,
        0.026532189526576124,
        0.0012426609473880784,
        2.7115555687434876e-05,
        2.0103343992922881e-07,
    ],
    denominator: [
        1.0,
        0.599832206555888,
        0.1369298809227358,
        0.014875361290850615,
        0.0007868691311456133,
        1.8463183175100548e-05,
        1.421511758316446e-07,
        2.0442631033899397e-15,
    ],
};
