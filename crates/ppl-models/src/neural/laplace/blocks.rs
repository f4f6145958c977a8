//! Which weights an approximation covers, and the blocks of its precision.

use std::ops::Range;

use ppl_core::Result;

use super::Curvature;
use crate::errors::error;
use crate::matrix::Matrix;
use crate::neural::Plan;
use crate::neural::posterior::Posterior;
use crate::neural::slot::Role;

/// The widest matrix whose eigenvectors are found. It takes 512 MiB.
const MAX_SIDE: usize = 1 << 13;

/// The covered weights, end to end in one vector.
pub(super) struct Layout {
    pub last: Option<usize>,
    pub curvature: Curvature,
    pub slots: Vec<usize>,
    pub len: usize,
    /// None for a diagonal.
    pub blocks: Vec<Block>,
}

/// Weights that form a matrix, and whose precision is the Kronecker product of a factor for its rows and one for its columns.
/// A full precision is a block of one row.
#[derive(Clone, Copy)]
pub(super) struct Block {
    start: usize,
    pub sides: [usize; 2],
}

impl Block {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.sides[0] * self.sides[1]
    }

    /// Its part of each of `vectors`, one matrix under another.
    pub fn stacked(&self, vectors: &Matrix) -> Matrix {
        let parts = (0..vectors.rows).flat_map(|vector| &vectors.row(vector)[self.range()]);
        Matrix::owning(vectors.rows * self.sides[0], parts.copied().collect())
    }

    /// The matrices that `stacked` is made of.
    pub fn unstacked<'a>(&self, stacked: &'a Matrix) -> impl Iterator<Item = Matrix> + 'a {
        let [rows, columns] = self.sides;
        stacked.data.chunks_exact(rows * columns).map(move |part| Matrix::new(rows, columns, part))
    }
}

impl Layout {
    pub fn new(plan: &Plan, last: Option<usize>, curvature: Curvature) -> Result<Self> {
        let slots: Vec<usize> = match last {
            Some(last) if plan.dense_slots().all(|slot| slot != last) => {
                return Err(error!(Io, "its last layer is not dense"));
            }
            Some(last) if !plan.slots[last].is_free() => {
                let name = &plan.slots[last].name;
                return Err(error!(
                    Unsupported,
                    "the last layer, `{name}`, is frozen; unfreeze it, or set `all_weights(true)`"
                ));
            }
            Some(last) => [last].into_iter().chain(plan.bias(last)).collect(),
            None => (0..plan.slots.len()).collect(),
        };
        let slots: Vec<usize> = slots.into_iter().filter(|&slot| plan.slots[slot].is_free()).collect();
        let len = slots.iter().map(|&slot| plan.slots[slot].size()).sum();
        let blocks = match curvature {
            Curvature::Diagonal => Vec::new(),
            Curvature::Kronecker => layer_blocks(plan, &slots)?,
            Curvature::Full if len <= MAX_SIDE => vec![Block { start: 0, sides: [1, len] }],
            Curvature::Full => {
                let gibibytes = 8.0 * (len as f64).powi(2) / f64::from(1 << 30);
                let fewer = if last.is_some() { "" } else { ", or the last layer alone, or `adapters`" };
                return Err(error!(
                    TooLarge,
                    "a full covariance of {len} weights would take {gibibytes:.1} GiB, and the limit is {MAX_SIDE} weights; use \
                     `Curvature::Kronecker` or `Curvature::Diagonal`{fewer}"
                ));
            }
        };
        Ok(Self { last, curvature, slots, len, blocks })
    }

    /// The weights of the one network of `point`.
    pub fn center(&self, point: &Posterior) -> Result<Vec<f64>> {
        let arrays =
            self.slots.iter().map(|&slot| Ok(point.stored.get(&point.plan.slots[slot].name)?.to_f64()));
        Ok(arrays.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// A bias is one more row of its layer's block.
fn layer_blocks(plan: &Plan, slots: &[usize]) -> Result<Vec<Block>> {
    let mut blocks: Vec<Block> = Vec::new();
    for &position in slots {
        let slot = &plan.slots[position];
        let (size, start) = (slot.size(), blocks.last().map_or(0, |block| block.range().end));
        match (slot.role, &slot.shape[..], blocks.last_mut()) {
            (Role::Bias, _, Some(block)) if plan.slots[position - 1].is_free() => block.sides[0] += 1,
            (Role::Other, &[rows, _, ..], _) => blocks.push(Block { start, sides: [rows, size / rows] }),
            (_, shape, _) => {
                let columns = shape.last().copied().unwrap_or(1);
                blocks.push(Block { start, sides: [size / columns, columns] });
            }
        }
        if blocks.last().is_some_and(|block| block.sides.iter().any(|&side| side > MAX_SIDE + 1)) {
            return Err(error!(
                TooLarge,
                "`{}` has shape {:?}, and a Kronecker factor may be at most {MAX_SIDE} wide; use `Curvature::Diagonal`, or freeze it",
                slot.name,
                slot.shape
            ));
        }
    }
    Ok(blocks)
}
