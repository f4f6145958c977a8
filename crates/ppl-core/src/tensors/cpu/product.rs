//! Matrix products in f32 that skip the zeros of one side, and that share small products among threads.
//!
//! About half of what a ReLU gives is 0, and so is half of its gradient, and most products in a network have
//! one of those on one side. Whether to skip depends on the numbers alone, and each element adds its terms
//! in the same order on any number of threads.

use burn::tensor::TensorData;
use pulp::Arch;
use rayon::prelude::*;

use super::masked::MaskedRows;
use super::numbers;
use super::panels::{GROUP, Matrix, Rows, transpose_block};
use crate::Precision;
use crate::graph::{Id, Op};
use crate::tensors::slots::Slots;

/// The largest share of entries that are not 0 at which skipping pays.
const DENSEST: f64 = 0.7;
/// What transposing the result costs, as such a share.
const TRANSPOSING: f64 = 0.12;
const SAMPLES: usize = 509;
/// With fewer rows or columns, copying the two sides costs more than burn's product.
const NARROWEST: usize = 16;
/// With fewer columns, a row's sums do not fill the registers, so skipping does not pay.
const NARROWEST_TO_SKIP: usize = 64;
/// The multiplications in the dense products that are ours. burn's larger blocks suit those above.
const DENSE: std::ops::Range<usize> = 1 << 19..1 << 28;
/// A task has so few rows that their sums stay in the second-level cache.
const MOST_ROWS: usize = 66 * GROUP;

/// The product `id`, unless burn's way to it is the quicker.
pub fn product(id: Id, slots: &mut Slots<'_>) -> Option<TensorData> {
    let graph = &slots.plan.graph;
    let (Op::MatMul { transpose }, &[.., rows, columns]) = (graph.op(id), graph.shape(id)) else {
        return None;
    };
    let (args, len) = (graph.args(id), graph.len(id));
    let work = graph.len(args[0]) * columns;
    let is_single = slots.plan.context.precision() == Precision::F32 && rows * columns == len;
    if !is_single || rows.min(columns) < NARROWEST || work < DENSE.start {
        return None;
    }
    args.iter().for_each(|&arg| slots.expose(arg));
    if let Some(product) = masked(id, slots) {
        return Some(product);
    }
    let [a, b] = sides(args, transpose, slots);
    let [left, right] = [(a, columns), (b, rows)].map(|(side, across)| {
        if across < NARROWEST_TO_SKIP { 1.0 } else { share(side.numbers, |x| x != 0.0) }
    });
    let (flips, skips) = (right + TRANSPOSING < left.min(DENSEST), left.min(right + TRANSPOSING) < DENSEST);
    if !skips && !DENSE.contains(&work) {
        return None;
    }
    let mut out = slots.blank::<f32>(len);
    let [a, b] = sides(args, transpose, slots);
    let [a, b] = if flips { [b.transpose(), a.transpose()] } else { [a, b] };
    // Zero times infinity must stay NaN.
    if !multiply(a, b, skips, numbers(&mut out)) {
        multiply(a, b, false, numbers(&mut out));
    }
    if flips {
        let mut flipped = std::mem::replace(&mut out, slots.blank::<f32>(len));
        transpose_into(numbers(&mut flipped), rows, numbers(&mut out));
        slots.recycle(flipped);
    }
    Some(out)
}

/// The product, but only where its gate is positive, if that is known already and seldom enough.
fn masked(id: Id, slots: &mut Slots<'_>) -> Option<TensorData> {
    let (graph, &gate) = (&slots.plan.graph, slots.plan.gates.get(&id)?);
    let args = graph.args(id);
    let is_known = slots.slot(gate).held.is_some() || slots.slot(gate).host.is_some();
    if !is_known || graph.shape(args[0]).last() < Some(&NARROWEST_TO_SKIP) {
        return None;
    }
    slots.expose(gate);
    if share(slots.memory(gate), |level| level > 0.0) > DENSEST {
        return None;
    }
    let mut out = slots.blank::<f32>(graph.len(id));
    let ([a, b], gate) = (sides(args, [false; 2], slots), slots.memory(gate));
    let together = rows_in_a_task(a.rows, 1);
    let task = |(index, out)| Arch::new().dispatch(MaskedRows { a, b, gate, first: index * together, out });
    numbers(&mut out).par_chunks_mut(together * b.rows).enumerate().for_each(task);
    Some(out)
}

fn sides<'a>(args: &[Id], transpose: [bool; 2], slots: &'a Slots<'_>) -> [Matrix<'a>; 2] {
    [0, 1].map(|side| {
        let (numbers, shape) = (slots.memory(args[side]), slots.plan.graph.shape(args[side]));
        let columns = shape[shape.len() - 1];
        let stored = Matrix { numbers, rows: numbers.len() / columns, columns, transposed: false };
        if transpose[side] { stored.transpose() } else { stored }
    })
}

/// An estimate of the share that pass `test`. Steps of the golden ratio favour no row or column.
fn share(numbers: &[f32], test: impl Fn(f32) -> bool) -> f64 {
    let place = |i: u64| (u128::from(i.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * numbers.len() as u128) >> 64;
    (0..SAMPLES as u64).filter(|&i| test(numbers[place(i) as usize])).count() as f64 / SAMPLES as f64
}

/// Whether the result holds, which it does not if it `skips` and `b` is not finite.
fn multiply(a: Matrix<'_>, b: Matrix<'_>, skips: bool, out: &mut [f32]) -> bool {
    let together = rows_in_a_task(a.rows, if skips { 1 } else { GROUP });
    let task = |(index, out)| Arch::new().dispatch(Rows { a, b, skips, first: index * together, out });
    out.par_chunks_mut(together * b.columns).enumerate().all(task)
}

fn rows_in_a_task(rows: usize, unit: usize) -> usize {
    let tasks = rows.div_ceil(MOST_ROWS).next_multiple_of(rayon::current_num_threads());
    rows.div_ceil(tasks).max(GROUP).next_multiple_of(unit)
}

/// `from` has `width` columns.
fn transpose_into(from: &[f32], width: usize, out: &mut [f32]) {
    const TILE: usize = 64;
    let height = from.len() / width;
    out.par_chunks_mut(TILE * height).enumerate().for_each(|(tile, out)| {
        transpose_block(&from[tile * TILE..], width, [height, out.len() / height], out, height);
    });
}
