//! The two kinds of float. The functions of f32 have no branches or calls, so loops over them vectorise.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};
use std::ops::{Add, Div, Mul, Neg, Sub};

use burn::tensor::Element;

pub(super) trait Float:
    Element
    + PartialOrd
    + From<u8>
    + Into<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    const LEAST_NORMAL: Self;

    fn narrow(number: f64) -> Self;
    fn magnitude(self) -> Self;
    fn root(self) -> Self;
    fn is_number(self) -> bool;
    fn exponential(self) -> Self;
    fn logarithm(self) -> Self;
    fn hyperbolic_tangent(self) -> Self;
    /// `e^-|x|`.
    fn decay(self) -> Self;
    /// `ln(1 + x)`, for `x` from 0 to 1.
    fn small_ln_1p(self) -> Self;

    #[inline(always)]
    fn sigmoid(self) -> Self {
        let decay = self.decay();
        (if self < Self::ZERO { decay } else { Self::ONE }) / (Self::ONE + decay)
    }

    #[inline(always)]
    fn softplus(self) -> Self {
        (if self < Self::ZERO { Self::ZERO } else { self }) + self.decay().small_ln_1p()
    }
}

macro_rules! float {
    ($type:ident, $exp:path, $ln:path, $tanh:path, $decay:expr, $ln_1p:path) => {
        impl Float for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const LEAST_NORMAL: Self = Self::MIN_POSITIVE;

            #[inline(always)]
            fn narrow(number: f64) -> Self {
                number as Self
            }
            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }
            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }
            #[inline(always)]
            fn is_number(self) -> bool {
                !self.is_nan()
            }
            #[inline(always)]
            fn exponential(self) -> Self {
                $exp(self)
            }
            #[inline(always)]
            fn logarithm(self) -> Self {
                $ln(self)
            }
            #[inline(always)]
            fn hyperbolic_tangent(self) -> Self {
                $tanh(self)
            }
            #[inline(always)]
            fn decay(self) -> Self {
                $decay(self)
            }
            #[inline(always)]
            fn small_ln_1p(self) -> Self {
                $ln_1p(self)
            }
        }
    };
}

float!(f32, exp, ln, tanh, decay, small_ln_1p);
float!(f64, f64::exp, f64::ln, f64::tanh, |x: f64| (-x.abs()).exp(), f64::ln_1p);

/// `ln 2` in two parts. The first has so few bits that its product with an exponent is exact.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
const MANTISSA_BITS: u32 = 23;

/// With the lowest degree first.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f32; N], x: f32) -> f32 {
    let mut sum = coefficients[N - 1];
    for degree in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[degree]);
    }
    sum
}

/// `e^x - 1`, for `|x|` up to 0.35.
#[inline(always)]
fn small_exp_m1(x: f32) -> f32 {
    (x * x)
        .mul_add(polynomial([1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0], x), x)
}

/// `e^x` as a number near 1 and a power of 2.
#[inline(always)]
fn exp_in_parts(x: f32) -> (f32, i32) {
    // Adding this rounds to a whole number, and leaves it in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let (k, whole) = (rounded - ROUNDER, rounded.to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed());
    (1.0 + small_exp_m1(k.mul_add(-LN_2[1], k.mul_add(-LN_2[0], x))), whole)
}

/// It is 0 at -127.
#[inline(always)]
fn power_of_two(k: i32) -> f32 {
    f32::from_bits(k.wrapping_add(127).cast_unsigned() << MANTISSA_BITS)
}

#[inline(always)]
fn exp(x: f32) -> f32 {
    let (near_one, k) = exp_in_parts(x.clamp(-105.0, 89.0));
    // Two factors reach past both ends of the exponent's range.
    near_one * power_of_two(k >> 1) * power_of_two(k - (k >> 1))
}

/// Subnormal results are 0.
#[inline(always)]
fn decay(x: f32) -> f32 {
    let (near_one, k) = exp_in_parts(if x.abs() > 88.0 { -88.0 } else { -x.abs() });
    near_one * power_of_two(k)
}

#[inline(always)]
fn small_ln_1p(x: f32) -> f32 {
    let ratio = x / (2.0 + x);
    ratio
        * polynomial([2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0, 2.0 / 13.0], ratio * ratio)
}

#[inline(always)]
fn ln(x: f32) -> f32 {
    const LOW_END: u32 = FRAC_1_SQRT_2.to_bits();
    let (normal, lift) = if x < f32::MIN_POSITIVE { (x * 16_777_216.0, 24.0) } else { (x, 0.0) };
    let above = normal.to_bits().wrapping_sub(LOW_END);
    let k = (above.cast_signed() >> MANTISSA_BITS) as f32 - lift;
    let near_one = f32::from_bits((above & ((1 << MANTISSA_BITS) - 1)) + LOW_END);
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let series = ratio * polynomial([2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0], ratio * ratio);
    let positive = if x < f32::INFINITY { k * LN_2[0] + (k * LN_2[1] + series) } else { x };
    let other = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    if x > 0.0 { positive } else { other }
}

#[inline(always)]
fn tanh(x: f32) -> f32 {
    let fall = -2.0 * x.abs();
    let (near, far) = (small_exp_m1(fall), decay(fall) - 1.0);
    let less_one = if fall > -0.35 { near } else { far };
    (less_one / (2.0 + less_one)).copysign(x)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_of_f32_are_within_a_few_ulps_everywhere() {
        let edges = [0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::NAN];
        for x in (0..=u32::MAX).step_by(9973).map(f32::from_bits).chain(edges) {
            let wide = f64::from(x);
            for (found, exact) in [
                (exp(x), wide.exp()),
                (ln(x), wide.ln()),
                (tanh(x), wide.tanh()),
                (x.sigmoid(), 1.0 / (1.0 + (-wide).exp())),
                (x.softplus(), wide.max(0.0) + (-wide.abs()).exp().ln_1p()),
            ] {
                let exact = exact as f32;
                let near = (found - exact).abs() <= 4e-7 * exact.abs() + f32::MIN_POSITIVE;
                assert!(
                    near || found == exact || (found.is_nan() && exact.is_nan()),
                    "{found} for {exact} at {x}"
                );
            }
        }
    }
}
