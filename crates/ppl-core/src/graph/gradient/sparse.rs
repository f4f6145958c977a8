//! Gradients that reach only part of an array. Padding each to full size would make a loop over the
//! array's elements quadratic, so they are collected and put together at once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::graph::{Graph, Id, Op, View};

pub(super) enum Piece {
    Slice { axis: u8, start: usize, cotangent: Id },
    Gather { axis: u8, indices: Id, cotangent: Id },
}

/// Up to this many gathers from one array are scattered back separately, which lets each fuse with its loop.
const SEPARATE_GATHERS: usize = 8;

impl Graph {
    /// Arrays of `shape` that add up to the pieces.
    pub(super) fn assemble(&mut self, pieces: Vec<Piece>, shape: &[usize]) -> Vec<Id> {
        let mut slices: BTreeMap<u8, Vec<(usize, Id)>> = BTreeMap::new();
        let mut gathers: BTreeMap<u8, Vec<[Id; 2]>> = BTreeMap::new();
        for piece in pieces {
            match piece {
                Piece::Slice { axis, start, cotangent } => {
                    slices.entry(axis).or_default().push((start, cotangent))
                }
                Piece::Gather { axis, indices, cotangent } => {
                    gathers.entry(axis).or_default().push([cotangent, indices])
                }
            }
        }
        let mut wholes = Vec::new();
        for (axis, slices) in slices {
            wholes.extend(self.tile(slices, axis, shape));
        }
        for (axis, mut gathers) in gathers {
            if gathers.len() > SEPARATE_GATHERS {
                let (cotangents, indices): (Vec<Id>, Vec<Id>) = gathers.iter().map(|&[c, i]| (c, i)).unzip();
                let (indices, view) = (self.flatten(&indices), View::of(shape, axis));
                gathers = vec![[
                    self.concat(&cotangents, 1, &[view.outer, self.len(indices), view.inner]),
                    indices,
                ]];
            }
            wholes.extend(gathers.iter().map(|args| self.apply(Op::ScatterAdd { axis }, args, shape)));
        }
        wholes
    }

    /// Lays slices side by side, with zeros in the gaps, in as few layers as their overlaps allow.
    fn tile(&mut self, mut slices: Vec<(usize, Id)>, axis: u8, shape: &[usize]) -> Vec<Id> {
        let view = View::of(shape, axis);
        let zeros = |graph: &mut Self, count: usize| graph.filled(0.0, &[view.outer * count * view.inner]);
        let mut layers: Vec<Vec<Id>> = Vec::new();
        let mut ends: BinaryHeap<Reverse<(usize, usize)>> = BinaryHeap::new();
        slices.sort_unstable();
        for (start, cotangent) in slices {
            let free = ends.peek().is_some_and(|first| first.0.0 <= start).then(|| ends.pop()).flatten();
            let (end, layer) = free.map_or((0, layers.len()), |free| free.0);
            layers.resize_with(layers.len().max(layer + 1), Vec::new);
            if end < start {
                layers[layer].push(zeros(self, start - end));
            }
            layers[layer].push(cotangent);
            ends.push(Reverse((start + view.size_for(self.len(cotangent)), layer)));
        }
        for Reverse((end, layer)) in ends {
            layers[layer].push(zeros(self, view.size - end));
        }
        layers.iter().map(|parts| self.concat(parts, axis, shape)).collect()
    }
}
