//! Finds the rows in which arrays agree whatever the inputs are, and computes one of each kind.

use std::borrow::Cow;
use std::collections::BTreeSet;

use hashbrown::HashTable;
use rustc_hash::FxHashMap;

use super::MOST_KEPT;
use super::terms::{is_present, origins};
use crate::graph::{Args, Graph, Id, Op};
use crate::passes::elements;

const NO_GROUP: u32 = u32::MAX;

/// What tells the rows of an array apart, if it is not made row by row from others.
struct Key<'g> {
    numbers: Cow<'g, [f64]>,
    width: usize,
}

impl<'g> Key<'g> {
    fn of(graph: &'g Graph, id: Id) -> Option<Self> {
        let numbers = match predictors(graph, id) {
            Some(side) => graph.stored(graph.args(id)[side])?.into(),
            None => graph.stored(id).map(Cow::from).or_else(|| origins(graph, id).map(Cow::from))?,
        };
        Some(Self { width: numbers.len() / graph.len(id), numbers })
    }

    fn row(&self, row: usize) -> impl Iterator<Item = u64> {
        self.numbers[row * self.width..][..self.width].iter().map(|number| number.to_bits())
    }
}

/// The side of a product that is data, with a row for each element of the result.
fn predictors(graph: &Graph, id: Id) -> Option<usize> {
    let side = match (graph.op(id), graph.shape(id)) {
        (Op::MatMul { transpose: [false, _] }, [_, 1]) => 0,
        (Op::MatMul { transpose: [_, true] }, [1, _]) => 1,
        _ => return None,
    };
    graph.stored(graph.args(id)[side]).map(|_| side)
}

fn is_row_by_row(graph: &Graph, id: Id) -> bool {
    graph.op(id).is_elementwise() || graph.op(id) == Op::Reshape
}

/// The arrays that `roots` are made from row by row, and the arrays that start those, arguments first.
fn arrays_behind(graph: &Graph, roots: &[Id]) -> BTreeSet<Id> {
    let (mut found, mut waiting) = (BTreeSet::new(), roots.to_vec());
    while let Some(id) = waiting.pop() {
        if !graph.is_scalar(graph.unrepeated(id)) && found.insert(id) && is_row_by_row(graph, id) {
            waiting.extend(graph.args(id));
        }
    }
    found
}

/// The rows that are present, grouped so that some arrays are the same throughout each group.
pub(super) struct Groups {
    /// The first row of each group.
    firsts: Vec<usize>,
    /// The group of each row.
    of_row: Vec<u32>,
}

impl Groups {
    /// `None` unless that leaves few enough rows.
    pub fn of(graph: &Graph, arrays: &[Id], weights: &[f64]) -> Option<Self> {
        let starts = arrays_behind(graph, arrays).into_iter().filter(|&id| !is_row_by_row(graph, id));
        let keys: Vec<Key<'_>> = starts.map(|id| Key::of(graph, id)).collect::<Option<_>>()?;
        let mut hashes = vec![0_u64; weights.len()];
        for key in &keys {
            let mix = |hash: u64, bits: u64| {
                (hash ^ bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(27)
            };
            hashes.iter_mut().enumerate().for_each(|(row, hash)| *hash = key.row(row).fold(*hash, mix));
        }
        let mut groups = Self { firsts: Vec::new(), of_row: vec![NO_GROUP; weights.len()] };
        let mut known: HashTable<u32> = HashTable::new();
        for row in (0..weights.len()).filter(|&row| is_present(weights[row])) {
            let Self { firsts, of_row } = &mut groups;
            let is_like = |&group: &u32| {
                let first = firsts[group as usize];
                hashes[first] == hashes[row] && keys.iter().all(|key| key.row(first).eq(key.row(row)))
            };
            let entry = known.entry(hashes[row], is_like, |&group| hashes[firsts[group as usize]]);
            of_row[row] = *entry.or_insert(firsts.len() as u32).get();
            if of_row[row] as usize == firsts.len() {
                firsts.push(row);
                (firsts.len() as f64 <= MOST_KEPT * weights.len() as f64).then_some(())?;
            }
        }
        Some(groups)
    }

    pub fn len(&self) -> usize {
        self.firsts.len()
    }

    pub fn note(&self) -> String {
        format!("merged repeated rows: {} into {}", self.of_row.len(), self.len())
    }

    /// The group of a row that is present.
    pub fn group(&self, row: usize) -> usize {
        self.of_row[row] as usize
    }

    pub fn first(&self, group: usize) -> usize {
        self.firsts[group]
    }

    /// For each group, the sum of `term` over its rows.
    pub fn totals(&self, term: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut totals = vec![0.0; self.len()];
        let present = self.of_row.iter().enumerate().filter(|(_, group)| **group != NO_GROUP);
        present.for_each(|(row, &group)| totals[group as usize] += term(row));
        totals
    }

    /// The arrays that the groups were made for, as vectors with an element for each group, or as scalars.
    pub fn restrict(&self, graph: &mut Graph, arrays: &[Id]) -> Vec<Id> {
        let mut short: FxHashMap<Id, Id> = FxHashMap::default();
        let shortened = |graph: &Graph, short: &FxHashMap<Id, Id>, id: Id| {
            short.get(&id).copied().unwrap_or(graph.unrepeated(id))
        };
        for id in arrays_behind(graph, arrays) {
            let args: Args = graph.args(id).iter().map(|&arg| shortened(graph, &short, arg)).collect();
            let made = match graph.op(id) {
                Op::Reshape => args[0],
                op if op.is_elementwise() => graph.elementwise(op, &args),
                _ => self.restrict_start(graph, id),
            };
            short.insert(id, made);
        }
        arrays.iter().map(|&id| shortened(graph, &short, id)).collect()
    }

    fn restrict_start(&self, graph: &mut Graph, id: Id) -> Id {
        let key = Key::of(graph, id).expect("the groups were made from the keys");
        let kept: Vec<f64> = self.firsts.iter().flat_map(|&row| key.row(row).map(f64::from_bits)).collect();
        let (width, args) = (key.width, Args::from(graph.args(id)));
        match predictors(graph, id) {
            Some(side) => {
                let (rows, slopes) =
                    (graph.numbers(&[self.len(), width], kept), graph.reshape(args[1 - side], &[width, 1]));
                let product = graph.matmul(rows, slopes, [false; 2]);
                graph.reshape(product, &[self.len()])
            }
            None if args.is_empty() => graph.numbers(&[self.len()], kept),
            None => elements(graph, args[0], kept.into_iter().map(|place| place as usize).collect()),
        }
    }
}
