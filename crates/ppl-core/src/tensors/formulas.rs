//! The functions that burn lacks, or has with too few digits, from arithmetic, `exp`, `ln` and `select`.
//!
//! Both sides of every choice are computed, so series are only as long as the precision needs.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, PI, SQRT_2};

use crate::special::{BERNOULLI, DIGAMMA_SERIES, LN_SQRT_2PI, STIRLING_SERIES, normal_log_cdf_slope};
use crate::{Precision, Value};

#[derive(Clone, Copy)]
pub(super) struct Formulas(pub Precision);

/// With the lowest degree first.
fn polynomial(coefficients: impl DoubleEndedIterator<Item = f64>, x: Value) -> Value {
    coefficients.rev().map(Value::from).reduce(|rest, coefficient| rest * x + coefficient).unwrap_or(x)
}

fn factorial(n: usize) -> f64 {
    (1..=n).map(|k| k as f64).product()
}

/// NaN if either is.
pub(super) fn max(a: Value, b: Value) -> Value {
    extreme(a, b, Value::le)
}

/// NaN if either is.
pub(super) fn min(a: Value, b: Value) -> Value {
    extreme(a, b, Value::ge)
}

fn extreme(a: Value, b: Value, loses: fn(Value, Value) -> Value) -> Value {
    // The test for NaN then folds away.
    let (a, b) = if a.constant().is_some() { (b, a) } else { (a, b) };
    loses(a, b).select(b, b.equals(b).select(a, b))
}

pub(super) fn gate(a: Value, b: Value) -> Value {
    a.select(a * b, 0.0)
}

pub(super) fn sigmoid(x: Value) -> Value {
    let decay = (-x.abs()).exp();
    x.lt(0.0).select(decay, 1.0) / (1.0 + decay)
}

/// The angle, within a quarter turn of 0, whose tangent is that of `pi x`.
fn reduced_angle(x: Value) -> Value {
    PI * (x - (x + 0.5).floor())
}

impl Formulas {
    fn terms(self, single: usize, double: usize) -> usize {
        if self.0 == Precision::F32 { single } else { double }
    }

    pub fn ln_1p(self, x: Value) -> Value {
        let ratio = x / (2.0 + x);
        let odd = (0..self.terms(3, 7)).map(|k| 2.0 / (2 * k + 1) as f64);
        x.abs().lt(0.125).select(ratio * polynomial(odd, ratio.square()), (1.0 + x).ln())
    }

    pub fn exp_m1(self, x: Value) -> Value {
        let taylor = (0..self.terms(6, 12)).map(|k| factorial(k + 1).recip());
        x.abs().lt(0.25).select(x * polynomial(taylor, x), x.exp() - 1.0)
    }

    pub fn softplus(self, x: Value) -> Value {
        x.lt(0.0).select(0.0, x) + self.ln_1p((-x.abs()).exp())
    }

    pub fn log_add_exp(self, a: Value, b: Value) -> Value {
        a.equals(b).select(a + LN_2, a.lt(b).select(b, a) + self.ln_1p((-(a - b).abs()).exp()))
    }

    /// Mills' ratio, the normal's upper tail over its density, for `y` from 0 up. It is a Chebyshev series in
    /// a variable that brings infinity to 1, interpolated from the native function.
    fn mills(self, y: Value) -> Value {
        const MIDDLE: f64 = 5.0;
        let count = self.terms(12, 26);
        let coefficient = |degree: usize| {
            let term = |node: usize| {
                let angle = PI * (node as f64 + 0.5) / count as f64;
                let y = MIDDLE / (0.5 * angle).tan().powi(2);
                (1.0 + y) / normal_log_cdf_slope(-y) * (degree as f64 * angle).cos()
            };
            2.0 * (0..count).map(term).sum::<f64>() / count as f64
        };
        let twice = 2.0 - 4.0 * MIDDLE / (y + MIDDLE);
        let clenshaw =
            |(last, before): (Value, Value), degree| (twice * last - before + coefficient(degree), last);
        let (last, before) = (1..count).rev().fold((0.0.into(), 0.0.into()), clenshaw);
        (0.5 * twice * last - before + 0.5 * coefficient(0)) / (1.0 + y)
    }

    fn density(x: Value) -> Value {
        (-0.5 * x.square() - LN_SQRT_2PI).exp()
    }

    pub fn normal_log_cdf(self, x: Value) -> Value {
        let ratio = self.mills(x.abs());
        x.lt(0.0).select(ratio.ln() - 0.5 * x.square() - LN_SQRT_2PI, self.ln_1p(-Self::density(x) * ratio))
    }

    pub fn normal_log_cdf_slope(self, x: Value) -> Value {
        let (ratio, density) = (self.mills(x.abs()), Self::density(x));
        x.lt(0.0).select(1.0 / ratio, density / (1.0 - density * ratio))
    }

    /// Of the absolute value.
    fn erfc_tail(self, x: Value) -> Value {
        (2.0 / PI).sqrt() * (-x.square()).exp() * self.mills(SQRT_2 * x.abs())
    }

    pub fn erfc(self, x: Value) -> Value {
        x.lt(0.0).select(2.0 - self.erfc_tail(x), self.erfc_tail(x))
    }

    pub fn erf(self, x: Value) -> Value {
        let taylor = (0..self.terms(6, 12)).map(|k| FRAC_2_SQRT_PI / (factorial(k) * (2 * k + 1) as f64));
        x.abs().lt(0.5).select(x * polynomial(taylor, -x.square()), x.sign() * (1.0 - self.erfc_tail(x)))
    }

    /// A point from which the asymptotic series of the gamma function hold, and `skipped` of the points that
    /// lie between the positive `x` and there.
    fn shifted(
        self,
        x: Value,
        skipped: impl FnOnce(&mut dyn Iterator<Item = Value>) -> Value,
    ) -> (Value, Value) {
        let shift = self.terms(4, 8);
        let small = x.lt(shift);
        (small.select(x + shift, x), small.select(skipped(&mut (0..shift).map(|k| x + k)), 0.0))
    }

    fn asymptotic(self, series: [f64; 8], x: Value) -> Value {
        polynomial(series.into_iter().take(self.terms(4, 8)), (1.0 / x).square())
    }

    fn stirling_remainder(self, x: Value) -> Value {
        self.asymptotic(STIRLING_SERIES, x) / x
    }

    fn positive_ln_gamma(self, x: Value) -> Value {
        let (far, skipped) = self.shifted(x, |points| points.product::<Value>().ln());
        (far - 0.5) * (far.ln() - 1.0) + (LN_SQRT_2PI - 0.5) + self.stirling_remainder(far) - skipped
    }

    pub fn ln_gamma(self, x: Value) -> Value {
        let negative = x.lt(0.0);
        let direct = self.positive_ln_gamma(negative.select(1.0 - x, x));
        negative.select(PI.ln() - reduced_angle(x).sin().abs().ln() - direct, direct)
    }

    pub fn digamma(self, x: Value) -> Value {
        let (negative, angle) = (x.lt(0.0), reduced_angle(x));
        let (far, skipped) =
            self.shifted(negative.select(1.0 - x, x), |points| points.map(Value::recip).sum());
        let direct = far.ln() - (0.5 + self.asymptotic(DIGAMMA_SERIES, far) / far) / far - skipped;
        negative.select(direct - PI * angle.cos() / angle.sin(), direct)
    }

    pub fn trigamma(self, x: Value) -> Value {
        let negative = x.lt(0.0);
        let (far, skipped) = self
            .shifted(negative.select(1.0 - x, x), |points| points.map(|point| point.recip().square()).sum());
        let direct = (1.0 + (0.5 + self.asymptotic(BERNOULLI, far) / far) / far) / far + skipped;
        negative.select((PI / reduced_angle(x).sin()).square() - direct, direct)
    }

    /// The two large log gammas are taken as one difference, or they would cancel.
    pub fn ln_beta(self, a: Value, b: Value) -> Value {
        let (small, large) = (min(a, b), max(a, b));
        let (far, skipped) =
            self.shifted(large, |points| points.map(|point| 1.0 + small / point).product::<Value>().ln());
        let rise = (far - 0.5) * self.ln_1p(small / far)
            + small * ((far + small).ln() - 1.0)
            + (self.stirling_remainder(far + small) - self.stirling_remainder(far));
        small.lt(0.0).select(f64::NAN, self.positive_ln_gamma(small) - rise + skipped)
    }
}
