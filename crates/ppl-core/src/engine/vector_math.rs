//! Exponentials and logarithms on vector registers, without branches and within a few units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, SQRT_2};

use pulp::bytemuck::cast_slice_mut;
use pulp::{Arch, Simd, WithSimd};

/// `ln 2` in two parts. The first has few enough bits to multiply exactly by any exponent.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xFFFF_FFFF);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
/// Adding this rounds to a whole number, which then sits in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

/// `1 / k!`, highest power first. The first term left out is below 2e-16 for `|r| <= ln 2 / 2`.
const EXP_SERIES: [f64; 13] = {
    let (mut terms, mut k, mut factorial) = ([1.0; 13], 1, 1.0);
    while k < 13 {
        factorial *= k as f64;
        terms[12 - k] = 1.0 / factorial;
        k += 1;
    }
    terms
};

/// `2 / (2k + 1)`, highest power first: `ln((1 + s) / (1 - s)) / s` in powers of `s²`.
const LOG_SERIES: [f64; 10] = {
    let (mut terms, mut k) = ([0.0; 10], 0);
    while k < 10 {
        terms[9 - k] = 2.0 / (2 * k + 1) as f64;
        k += 1;
    }
    terms
};

/// Horner's rule on the even and the odd powers side by side, which halves the wait for each step.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, coefficients: [f64; N], x: S::f64s) -> S::f64s {
    let square = simd.mul_f64s(x, x);
    let mut totals = [simd.splat_f64s(coefficients[0]), simd.splat_f64s(coefficients[1])];
    // The constant term comes last, so that the small terms are not rounded against it.
    for i in 2..N - 1 {
        totals[i % 2] = simd.mul_add_e_f64s(totals[i % 2], square, simd.splat_f64s(coefficients[i]));
    }
    let rest = simd.mul_add_e_f64s(totals[(N - 1) % 2], x, totals[N % 2]);
    simd.mul_add_e_f64s(rest, x, simd.splat_f64s(coefficients[N - 1]))
}

/// Applies integer arithmetic to the bits of each lane. The compiler turns it into vector instructions.
#[inline(always)]
fn map_bits<S: Simd>(x: S::f64s, map: impl Fn(u64) -> u64) -> S::f64s {
    let mut register = [x];
    for bits in cast_slice_mut::<S::f64s, u64>(&mut register) {
        *bits = map(*bits);
    }
    register[0]
}

/// `if a < b { yes } else { no }`
#[inline(always)]
pub(super) fn if_less<S: Simd>(simd: S, a: S::f64s, b: S::f64s, yes: S::f64s, no: S::f64s) -> S::f64s {
    simd.select_f64s(simd.less_than_f64s(a, b), yes, no)
}

/// `if a == b { yes } else { no }`
#[inline(always)]
pub(super) fn if_equal<S: Simd>(simd: S, a: S::f64s, b: S::f64s, yes: S::f64s, no: S::f64s) -> S::f64s {
    simd.select_f64s(simd.equal_f64s(a, b), yes, no)
}

#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    let (lowest, highest) = (simd.splat_f64s(-746.0), simd.splat_f64s(710.0));
    let x = if_less(simd, x, lowest, lowest, if_less(simd, highest, x, highest, x));
    let rounder = simd.splat_f64s(ROUNDER);
    let rounded = simd.mul_add_e_f64s(x, simd.splat_f64s(LOG2_E), rounder);
    let k = simd.sub_f64s(rounded, rounder);
    let r = simd.mul_add_e_f64s(k, simd.splat_f64s(-LN_2_HIGH), x);
    let r = simd.mul_add_e_f64s(k, simd.splat_f64s(-LN_2_LOW), r);
    // 2^k in two factors, each a normal number, so that overflow and underflow round as they should.
    let first = map_bits::<S>(rounded, |bits| (bits >> 1).wrapping_add(1023) << 52);
    let second = map_bits::<S>(rounded, |bits| (bits - (bits >> 1)).wrapping_add(1023) << 52);
    simd.mul_f64s(simd.mul_f64s(polynomial(simd, EXP_SERIES, r), first), second)
}

/// Replaces each number by its exponential.
pub fn exponentiate(numbers: &mut [f64]) {
    struct Exponentiate<'a>(&'a mut [f64]);

    impl WithSimd for Exponentiate<'_> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let (registers, rest) = S::as_mut_simd_f64s(self.0);
            for register in registers {
                *register = exp(simd, *register);
            }
            simd.partial_store_f64s(rest, exp(simd, simd.partial_load_f64s(rest)));
        }
    }

    Arch::new().dispatch(Exponentiate(numbers));
}

/// `ln((1 + s) / (1 - s)) + offset`, for `|s| <= 0.172`.
#[inline(always)]
fn log_of_ratio<S: Simd>(simd: S, s: S::f64s, offset: S::f64s) -> S::f64s {
    simd.mul_add_e_f64s(s, polynomial(simd, LOG_SERIES, simd.mul_f64s(s, s)), offset)
}

#[inline(always)]
pub(super) fn ln<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    const LOW_END: u64 = FRAC_1_SQRT_2.to_bits();
    const CARRY: u64 = 1.0_f64.to_bits() - LOW_END;
    const MANTISSA: u64 = (1 << 52) - 1;
    const LIFT: f64 = (1_u64 << 54) as f64;
    let (zero, one, least) = (simd.splat_f64s(0.0), simd.splat_f64s(1.0), simd.splat_f64s(f64::MIN_POSITIVE));
    let normal = if_less(simd, x, least, simd.mul_f64s(x, simd.splat_f64s(LIFT)), x);
    let bias = if_less(simd, x, least, simd.splat_f64s(ROUNDER + 1077.0), simd.splat_f64s(ROUNDER + 1023.0));

    // x = 2^k m, with m from 1/√2 to √2.
    let m = map_bits::<S>(normal, |bits| (bits.wrapping_add(CARRY) & MANTISSA) + LOW_END);
    let k =
        simd.sub_f64s(map_bits::<S>(normal, |bits| bits.wrapping_add(CARRY) >> 52 | ROUNDER.to_bits()), bias);
    let s = simd.div_f64s(simd.sub_f64s(m, one), simd.add_f64s(m, one));
    let low = log_of_ratio(simd, s, simd.mul_f64s(k, simd.splat_f64s(LN_2_LOW)));
    let log = simd.mul_add_e_f64s(k, simd.splat_f64s(LN_2_HIGH), low);

    let infinity = simd.splat_f64s(f64::INFINITY);
    let at_most_zero = if_equal(simd, x, zero, simd.neg_f64s(infinity), simd.splat_f64s(f64::NAN));
    if_less(simd, zero, x, if_less(simd, x, infinity, log, x), at_most_zero)
}

#[inline(always)]
pub(super) fn ln_1p<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    let one = simd.splat_f64s(1.0);
    let sum = simd.add_f64s(one, x);
    // What rounding the sum lost, to first order. It is NaN only where the logarithm is not finite.
    let lost = simd.div_f64s(simd.sub_f64s(x, simd.sub_f64s(sum, one)), sum);
    simd.add_f64s(ln(simd, sum), if_equal(simd, lost, lost, lost, simd.splat_f64s(0.0)))
}

/// `e^-|x|`, which softplus and the sigmoid share.
#[inline(always)]
pub(super) fn decay<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    exp(simd, simd.neg_f64s(simd.abs_f64s(x)))
}

/// `top + ln(1 + small)`, for `small` from 0 to 1.
#[inline(always)]
fn plus_ln_1p<S: Simd>(simd: S, top: S::f64s, small: S::f64s) -> S::f64s {
    // 1 where the sum has to be halved to come within the series' range.
    let halved =
        if_less(simd, small, simd.splat_f64s(SQRT_2 - 1.0), simd.splat_f64s(0.0), simd.splat_f64s(1.0));
    let s = simd.div_f64s(
        simd.sub_f64s(small, halved),
        simd.add_f64s(simd.add_f64s(small, halved), simd.splat_f64s(2.0)),
    );
    log_of_ratio(simd, s, simd.mul_add_e_f64s(halved, simd.splat_f64s(LN_2), top))
}

#[inline(always)]
pub(super) fn softplus<S: Simd>(simd: S, x: S::f64s, decay: S::f64s) -> S::f64s {
    let zero = simd.splat_f64s(0.0);
    plus_ln_1p(simd, if_less(simd, x, zero, zero, x), decay)
}

#[inline(always)]
pub(super) fn sigmoid<S: Simd>(simd: S, x: S::f64s, decay: S::f64s) -> S::f64s {
    let one = simd.splat_f64s(1.0);
    simd.div_f64s(if_less(simd, x, simd.splat_f64s(0.0), decay, one), simd.add_f64s(one, decay))
}

#[inline(always)]
pub(super) fn log_add_exp<S: Simd>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s {
    let gap = if_equal(simd, a, b, simd.splat_f64s(0.0), simd.sub_f64s(a, b));
    plus_ln_1p(simd, if_less(simd, a, b, b, a), decay(simd, gap))
}
