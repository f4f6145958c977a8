//! The entries of a product that a ReLU lets back through. The others would only be set to 0.

// Sums stay in registers only if the loops over them have constant bounds and no closures.
#![allow(clippy::needless_range_loop)]

use pulp::bytemuck::cast_slice_mut;
use pulp::{Simd, WithSimd};
use rustc_hash::FxHashMap;

use super::panels::{Matrix, PANEL, mask_of};
use crate::engine::Schedule;
use crate::graph::{Binary, Graph, Id, Op};

/// The vectors of a row of the left side that stay in registers.
const WIDTH: usize = 10;
/// The columns of the result that a mask covers.
const COLUMNS: usize = u64::BITS as usize;

/// For each product that is read only where an array is positive, that array.
pub fn gates(graph: &Graph, schedule: &Schedule<'_>) -> FxHashMap<Id, Id> {
    let holder = |id: Id| schedule.plan(id).holder;
    let gate = |&id: &Id| {
        let (Op::Select, &[condition, yes, no]) = (graph.op(id), graph.args(id)) else { return None };
        let (condition, product) = (holder(condition), holder(yes));
        let (Op::Binary(Binary::Less), &[zero, gate]) = (graph.op(condition), graph.args(condition)) else {
            return None;
        };
        let fits = graph.op(product) == Op::MatMul { transpose: [false, true] }
            && graph.number(zero) == Some(0.0)
            && graph.len(gate) == graph.len(product)
            && product != holder(no);
        (fits && schedule.plan(product).uses == 1).then_some((product, gate))
    };
    schedule.order.iter().filter_map(gate).collect()
}

/// The rows of `a * bᵀ` from `first` on, where `gate` is positive. The rest of `out` is left as it is.
pub(super) struct MaskedRows<'a> {
    pub a: Matrix<'a>,
    pub b: Matrix<'a>,
    pub gate: &'a [f32],
    pub first: usize,
    pub out: &'a mut [f32],
}

#[repr(align(64))]
struct Panel<S: Simd>([[S::f32s; WIDTH]; COLUMNS]);

impl WithSimd for MaskedRows<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { a, b, gate, first, out } = self;
        let (zero, width, columns) = (simd.splat_f32s(0.0), WIDTH * S::F32_LANES, b.rows);
        let together = columns.div_ceil(columns.div_ceil((PANEL / width).min(COLUMNS)));
        let (mut panel, mut masks, mut sums) = (Panel::<S>([[zero; WIDTH]; COLUMNS]), Vec::new(), Vec::new());
        for left in (0..columns).step_by(together) {
            let used = together.min(columns - left);
            masks.clear();
            for row in first..first + out.len() / columns {
                let mut levels = [0.0; COLUMNS];
                levels[..used].copy_from_slice(&gate[row * columns + left..][..used]);
                masks.push(mask_of(&levels, |level| level > 0.0));
            }
            // A vector for each entry, whose lanes are added up only at the end.
            sums.clear();
            sums.resize(masks.iter().map(|mask| mask.count_ones() as usize).sum(), zero);
            for start in (0..a.columns).step_by(width) {
                for (j, row) in (left..left + used).zip(&mut panel.0) {
                    *row = segment(simd, &b.numbers[j * b.columns..][start..b.columns]);
                }
                let mut sums = sums.iter_mut();
                for (row, &(mut mask)) in (first..).zip(&masks) {
                    let factors = segment(simd, &a.numbers[row * a.columns..][start..a.columns]);
                    for sum in sums.by_ref().take(mask.count_ones() as usize) {
                        let other = &panel.0[mask.trailing_zeros() as usize % COLUMNS];
                        mask &= mask - 1;
                        let mut halves = [*sum, simd.mul_f32s(factors[0], other[0])];
                        for k in 1..WIDTH {
                            halves[k % 2] = simd.mul_add_e_f32s(factors[k], other[k], halves[k % 2]);
                        }
                        *sum = simd.add_f32s(halves[0], halves[1]);
                    }
                }
            }
            let mut sums = sums.iter();
            for (out, &(mut mask)) in out.chunks_exact_mut(columns).zip(&masks) {
                for &sum in sums.by_ref().take(mask.count_ones() as usize) {
                    out[left + mask.trailing_zeros() as usize] = simd.reduce_sum_f32s(sum);
                    mask &= mask - 1;
                }
            }
        }
    }
}

/// The first numbers, with zeros after them if there are too few.
#[inline(always)]
fn segment<S: Simd>(simd: S, numbers: &[f32]) -> [S::f32s; WIDTH] {
    if let Some(&vectors) = S::as_simd_f32s(numbers).0.first_chunk() {
        return vectors;
    }
    let mut padded = [simd.splat_f32s(0.0); WIDTH];
    cast_slice_mut(&mut padded)[..numbers.len()].copy_from_slice(numbers);
    padded
}
