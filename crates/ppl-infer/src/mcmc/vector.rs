//! Vectors padded to whole SIMD registers, so that loops over them need no tail.

use aligned_vec::{AVec, ConstAlign};

/// Entries in the widest register.
const LANES: usize = 8;

/// Padded rows, each starting on a cache line. The padding stays zero.
pub(super) type Buffer = AVec<f64, ConstAlign<64>>;

pub(super) fn padded(dim: usize) -> usize {
    dim.next_multiple_of(LANES)
}

pub(super) fn zeros(len: usize) -> Buffer {
    AVec::from_iter(64, std::iter::repeat_n(0.0, len))
}

/// Copies rows of `dim` entries into padded ones.
pub(super) fn pad_rows(rows: &[f64], dim: usize) -> Buffer {
    let mut buffer = zeros(rows.len() / dim * padded(dim));
    for (to, from) in buffer.chunks_exact_mut(padded(dim)).zip(rows.chunks_exact(dim)) {
        to[..dim].copy_from_slice(from);
    }
    buffer
}

/// Defines a function whose body is compiled for each instruction set and chosen at run time.
macro_rules! vectorized {
    (
        $(#[$meta:meta])*
        fn $name:ident<$life:lifetime, $S:ident>($simd:ident, $($arg:ident: $type:ty),* $(,)?) -> $output:ty
        $body:block
    ) => {
        $(#[$meta])*
        #[inline]
        fn $name<$life>($($arg: $type),*) -> $output {
            struct Call<$life> { $($arg: $type),* }
            impl pulp::WithSimd for Call<'_> {
                type Output = $output;

                #[inline(always)]
                fn with_simd<$S: pulp::Simd>(self, $simd: $S) -> $output {
                    let Self { $($arg),* } = self;
                    $body
                }
            }
            pulp::Arch::new().dispatch(Call { $($arg),* })
        }
    };
}
pub(super) use vectorized;

#[inline(always)]
pub(super) fn registers<S: pulp::Simd>(values: &[f64]) -> &[S::f64s] {
    S::as_simd_f64s(values).0
}

#[inline(always)]
pub(super) fn registers_mut<S: pulp::Simd>(values: &mut [f64]) -> &mut [S::f64s] {
    S::as_mut_simd_f64s(values).0
}

#[inline(always)]
pub(super) fn dot<S: pulp::Simd>(simd: S, a: &[S::f64s], b: &[S::f64s]) -> f64 {
    let mut sums = [simd.splat_f64s(0.0); 2];
    for i in 0..a.len() {
        // Two sums take turns, so that one addition need not wait for the last.
        sums = [sums[1], simd.mul_add_e_f64s(a[i], b[i], sums[0])];
    }
    simd.reduce_sum_f64s(simd.add_f64s(sums[0], sums[1]))
}

/// `y += factor * x`.
#[inline(always)]
pub(super) fn add_scaled<S: pulp::Simd>(simd: S, y: &mut [S::f64s], factor: f64, x: &[S::f64s]) {
    let factor = simd.splat_f64s(factor);
    for i in 0..y.len() {
        y[i] = simd.mul_add_e_f64s(factor, x[i], y[i]);
    }
}
