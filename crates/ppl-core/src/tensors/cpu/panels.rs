//! One thread's rows of a matrix product. The right side is copied a panel at a time, which stays in the
//! first-level cache while every row passes over it.

// Sums stay in registers only if the loops over them have constant bounds and no closures.
#![allow(clippy::needless_range_loop)]

use pulp::bytemuck::{Pod, cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use super::prefetch;

/// The vectors in a row of a panel.
const WIDTH: usize = 10;
/// The most rows in a panel: one for each bit of a mask.
const DEPTH: usize = u64::BITS as usize;
/// The most numbers in a panel.
pub(super) const PANEL: usize = 6400;
/// The rows of a dense product that share each load from the panel.
pub(super) const GROUP: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    pub numbers: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    /// Whether it is stored column by column.
    pub transposed: bool,
}

impl Matrix<'_> {
    pub fn transpose(self) -> Self {
        Self { rows: self.columns, columns: self.rows, transposed: !self.transposed, ..self }
    }

    /// Copies the first `len` numbers of each row of `to`, and perhaps more, from the block that starts at
    /// `[top, left]`. `probe` turns to NaN if any is not finite.
    #[inline(always)]
    fn copy_block<S: Simd, T: Pod>(
        &self,
        simd: S,
        [top, left]: [usize; 2],
        len: usize,
        to: &mut [T],
        probe: &mut S::f32s,
    ) {
        let (width, zero) = (size_of::<T>() / size_of::<f32>(), simd.splat_f32s(0.0));
        if self.transposed {
            let start = left * self.rows + top;
            transpose_block(&self.numbers[start..], self.rows, [len, to.len()], cast_slice_mut(to), width);
        }
        for (row, i) in to.iter_mut().zip(top..) {
            let (row, mut sum) = (cast_slice_mut::<T, f32>(std::slice::from_mut(row)), zero);
            let from = if self.transposed { &[] } else { &self.numbers[i * self.columns + left..] };
            if let Some(from) = from.get(..width) {
                for (to, &from) in S::as_mut_simd_f32s(row).0.iter_mut().zip(S::as_simd_f32s(from).0) {
                    (*to, sum) = (from, simd.add_f32s(sum, from));
                }
            } else {
                row[..from.len()].copy_from_slice(from);
                for &vector in S::as_simd_f32s(row).0 {
                    sum = simd.add_f32s(sum, vector);
                }
            }
            *probe = simd.mul_add_e_f32s(zero, sum, *probe);
        }
    }
}

/// Copies a block of `[rows, columns]` so that its rows become columns. A stride is the length of a whole row.
#[inline(always)]
pub(super) fn transpose_block(
    from: &[f32],
    from_stride: usize,
    [rows, columns]: [usize; 2],
    to: &mut [f32],
    to_stride: usize,
) {
    const SIDE: usize = 8;
    let whole_rows = rows - rows % SIDE;
    for top in (0..whole_rows).step_by(SIDE) {
        let mut lines = [&from[..0]; SIDE];
        for i in 0..SIDE {
            lines[i] = &from[(top + i) * from_stride..][..columns];
        }
        for j in 0..columns {
            let to = &mut to[j * to_stride + top..][..SIDE];
            for i in 0..SIDE {
                to[i] = lines[i][j];
            }
        }
    }
    for i in whole_rows..rows {
        for (j, &x) in from[i * from_stride..][..columns].iter().enumerate() {
            to[j * to_stride + i] = x;
        }
    }
}

#[repr(align(64))]
struct Panel<S: Simd>([[S::f32s; WIDTH]; DEPTH]);

/// The rows of `a * b` from `first` on.
pub(super) struct Rows<'a> {
    pub a: Matrix<'a>,
    pub b: Matrix<'a>,
    /// Whether to leave out the terms in which `a` is 0.
    pub skips: bool,
    pub first: usize,
    pub out: &'a mut [f32],
}

impl WithSimd for Rows<'_> {
    /// Whether nothing but zeros was left out, which takes a finite `b`.
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        let Self { a, b, skips, first, out } = self;
        let (zero, width, rows) = (simd.splat_f32s(0.0), WIDTH * S::F32_LANES, out.len() / b.columns);
        let depth = a.columns.div_ceil(a.columns.div_ceil((PANEL / width).min(DEPTH)));
        let (mut panel, mut probe) = (Panel::<S>([[zero; WIDTH]; DEPTH]), zero);
        let (mut factors, mut masks) = (vec![[0.0; DEPTH]; rows.next_multiple_of(GROUP)], vec![0; rows]);
        for top in (0..a.columns).step_by(depth) {
            let (depth, sink) = (depth.min(a.columns - top), Sink { simd, adds: top > 0 });
            a.copy_block(simd, [first, top], depth, &mut factors[..rows], &mut { zero });
            if skips {
                for (mask, factors) in masks.iter_mut().zip(&factors) {
                    *mask = mask_of(factors, |factor| factor != 0.0) & (u64::MAX >> (DEPTH - depth));
                }
            }
            for left in (0..b.columns).step_by(width) {
                let columns = left..b.columns.min(left + width);
                b.copy_block(simd, [top, left], columns.len(), &mut panel.0[..depth], &mut probe);
                if !skips {
                    for (factors, out) in factors.as_chunks().0.iter().zip(out.chunks_mut(GROUP * b.columns))
                    {
                        add_all(sink, factors, &panel.0[..depth], out, b.columns, columns.clone());
                    }
                    continue;
                }
                let [next_top, next_left] =
                    if columns.end < b.columns { [top, columns.end] } else { [top + depth, 0] };
                let mut coming = (next_top..next_top + depth).filter(|_| !b.transposed);
                for ((out, &mask), factors) in out.chunks_exact_mut(b.columns).zip(&masks).zip(&factors) {
                    if let Some(row) = coming.next() {
                        prefetch(b.numbers, row * b.columns + next_left, width);
                    }
                    match columns.len() <= WIDTH / 2 * S::F32_LANES {
                        true => add_some::<S, { WIDTH / 2 }>(
                            sink,
                            mask,
                            factors,
                            &panel,
                            &mut out[columns.clone()],
                        ),
                        false => add_some::<S, WIDTH>(sink, mask, factors, &panel, &mut out[columns.clone()]),
                    }
                }
            }
        }
        !skips || simd.reduce_sum_f32s(probe) == 0.0
    }
}

#[inline(always)]
pub(super) fn mask_of(numbers: &[f32; DEPTH], test: impl Fn(f32) -> bool) -> u64 {
    // In halves, since a vector's lanes have 32 bits.
    let mut halves = [0_u32; 2];
    for half in 0..2 {
        for bit in 0..32 {
            halves[half] |= u32::from(test(numbers[32 * half + bit])) << bit;
        }
    }
    u64::from(halves[0]) | u64::from(halves[1]) << 32
}

/// Adds the rows of the panel that `mask` picks, each times its factor.
#[inline(always)]
fn add_some<S: Simd, const N: usize>(
    sink: Sink<S>,
    mut mask: u64,
    factors: &[f32; DEPTH],
    panel: &Panel<S>,
    out: &mut [f32],
) {
    let simd = sink.simd;
    let mut sums = [simd.splat_f32s(0.0); N];
    while mask != 0 {
        let k = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        let factor = simd.splat_f32s(factors[k]);
        for j in 0..N {
            sums[j] = simd.mul_add_e_f32s(factor, panel.0[k][j], sums[j]);
        }
    }
    sink.put(sums, out);
}

/// Adds every row of the panel to some `columns` of a group of rows, which are `stride` long.
#[inline(always)]
fn add_all<S: Simd>(
    sink: Sink<S>,
    factors: &[[f32; DEPTH]; GROUP],
    panel: &[[S::f32s; WIDTH]],
    out: &mut [f32],
    stride: usize,
    columns: std::ops::Range<usize>,
) {
    let simd = sink.simd;
    for (pair, left) in (0..WIDTH / 2).zip(columns.clone().step_by(2 * S::F32_LANES)) {
        let mut sums = [[simd.splat_f32s(0.0); 2]; GROUP];
        for k in 0..panel.len().min(DEPTH) {
            for i in 0..GROUP {
                let factor = simd.splat_f32s(factors[i][k]);
                for j in 0..2 {
                    sums[i][j] = simd.mul_add_e_f32s(factor, panel[k][2 * pair + j], sums[i][j]);
                }
            }
        }
        for i in 0..GROUP {
            if let Some(out) = out.get_mut(i * stride + left..i * stride + columns.end) {
                sink.put(sums[i], out);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Sink<S> {
    simd: S,
    /// Whether the output holds the sums of earlier panels.
    adds: bool,
}

impl<S: Simd> Sink<S> {
    /// Takes as many of the sums as `out` has room for.
    #[inline(always)]
    fn put<const N: usize>(self, sums: [S::f32s; N], out: &mut [f32]) {
        if let Some(out) = out.get_mut(..N * S::F32_LANES) {
            let out = S::as_mut_simd_f32s(out).0;
            for j in 0..N {
                out[j] = if self.adds { self.simd.add_f32s(out[j], sums[j]) } else { sums[j] };
            }
        } else {
            // A copy, so that the sums themselves need no address.
            let spilled = sums;
            for (out, &sum) in out.iter_mut().zip(cast_slice::<_, f32>(&spilled)) {
                *out = if self.adds { *out + sum } else { sum };
            }
        }
    }
}
