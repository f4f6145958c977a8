//! What CPU backends do in our own loops, over the tensors' memory and on every core, where burn's way costs
//! several times as much.

mod float;
mod fused;
mod lanes;
mod masked;
mod panels;
mod product;
#[cfg(test)]
mod tests;

use burn::tensor::TensorData;
use rayon::prelude::*;

pub(super) use fused::{Region, SHORTEST, role};
pub(super) use masked::gates;
pub(super) use product::product;

use super::slots::Slots;
use crate::graph::Id;
use crate::{Array, Precision};
use float::Float;

/// The elements of one task. It is fixed, so sums do not depend on the number of threads.
const PART: usize = 1 << 13;

fn numbers<F: Float>(data: &mut TensorData) -> &mut [F] {
    data.as_mut_slice().expect("every array has the device's precision")
}

/// Asks for up to `len` numbers from `start` on, so that they arrive while other work goes on.
#[inline(always)]
fn prefetch<F>(numbers: &[F], start: usize, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        for index in (start..numbers.len().min(start + len)).step_by(64 / size_of::<F>()) {
            sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(numbers[index..].as_ptr().cast());
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (numbers, start, len);
}

/// The chosen rows of a table, which stays in its own type of element. `indices` have been checked.
pub(super) fn rows(table: &Array, indices: Id, slots: &mut Slots<'_>) -> TensorData {
    fn gather<F: Float>(table: &Array, indices: Id, slots: &mut Slots<'_>) -> TensorData {
        let columns = table.len() / table.shape()[0];
        let (mut out, together) =
            (slots.blank::<F>(slots.host(indices).len() * columns), PART.div_ceil(columns));
        let parts = numbers::<F>(&mut out).par_chunks_mut(together * columns);
        parts.zip(slots.host(indices).par_chunks(together)).for_each(|(out, indices)| {
            let (mut wide, bytes) = (vec![0.0; columns], table.as_slice::<u8>());
            if let Some(bytes) = bytes {
                indices.iter().for_each(|&index| prefetch(bytes, index as usize * columns, columns));
            }
            for (row, &index) in out.chunks_exact_mut(columns).zip(indices) {
                let start = index as usize * columns;
                if let Some(bytes) = bytes {
                    row.iter_mut().zip(&bytes[start..]).for_each(|(to, &from)| *to = from.into());
                } else {
                    table.widen_into(start, &mut wide);
                    row.iter_mut().zip(&wide).for_each(|(to, &from)| *to = F::narrow(from));
                }
            }
        });
        out
    }
    match slots.plan.context.precision() {
        Precision::F32 => gather::<f32>(table, indices, slots),
        Precision::F64 => gather::<f64>(table, indices, slots),
    }
}
