//! Rolls like scalar computations back into vector ones, so that a loop of scalar sites runs as one loop.
//!
//! It starts from each long list of scalars, such as the terms of the log density, and works back through
//! their arguments for as long as the same operation makes many of them. A recurrence stays scalar, but what
//! its steps take in is rolled too.

mod chains;
mod patterns;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Renewed, elements, needed, rewrite};
use crate::graph::{Args, Binary, Graph, Id, Op};
use patterns::{dot_with_data, element, multiples};

/// Fewer scalars than this are not worth a loop.
const FEWEST: usize = 8;
/// A scalar this few operations from the arrays and inputs is no step of a long recurrence.
const SHALLOW: u8 = 24;
/// How many operations back from a list the rolling goes.
const DEPTH: usize = 64;

/// Simple arithmetic is repeated, and not gathered, unless its results recur more often than this.
const MOST_REPEATS: usize = 2;

/// The entries of lists that a node exists for, such as a site's density and the check on its scale.
#[derive(Clone, Copy, PartialEq)]
enum Owners {
    None,
    One(Id),
    Two(Id, Id),
    Many,
}

impl Owners {
    fn with(self, entry: Id) -> Self {
        match self {
            Self::None => Self::One(entry),
            Self::One(first) if first != entry => Self::Two(first, entry),
            Self::Two(first, second) if first != entry && second != entry => Self::Many,
            _ => self,
        }
    }

    fn joined(self, others: Self) -> Self {
        match others {
            Self::None => self,
            Self::One(first) => self.with(first),
            Self::Two(first, second) => self.with(first).with(second),
            Self::Many => Self::Many,
        }
    }
}

/// What scalars must have in common to be made together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Constant,
    ElementOf(Id),
    /// The dot product of this array and some data.
    DotWith(Id),
    Computed(Op),
    Other,
}

struct Roller {
    rollable: Vec<bool>,
    rolled: FxHashMap<Vec<Id>, Id>,
    /// Scalars that may still be rolled. It bounds the work where shared scalars turn up in many lists.
    budget: usize,
}

pub(super) fn roll_scalars(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    let listed = chains::list_running_totals(graph, roots);
    let fed = roll_feeds(graph, &listed);
    roll_lists(graph, &fed)
}

/// Puts the like scalars that feed the steps of a recurrence in a list, and has the steps read them from it.
fn roll_feeds(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    let order = needed(graph, roots);
    let heights = heights(graph, &order);
    // Scalars of one form differ only in their constants.
    let mut forms: FxHashMap<Id, u64> = FxHashMap::default();
    let mut feeds: BTreeMap<u64, BTreeSet<Id>> = BTreeMap::new();
    for &id in order.iter().filter(|id| heights[id.index()] > 0) {
        let args = graph.args(id).iter();
        if heights[id.index()] <= SHALLOW {
            let leaf = |arg: Id| if graph.number(arg).is_some() { 0 } else { 1 + arg.index() as u64 };
            let mut parts: SmallVec<[u64; 3]> =
                args.map(|&arg| forms.get(&arg).copied().unwrap_or(leaf(arg))).collect();
            parts.sort_unstable();
            forms.insert(id, FxBuildHasher.hash_one((graph.op(id), parts)));
        } else {
            args.filter_map(|arg| forms.get_key_value(arg))
                .for_each(|(&arg, &form)| _ = feeds.entry(form).or_default().insert(arg));
        }
    }
    let mut elements: FxHashMap<Id, Id> = FxHashMap::default();
    for members in feeds.into_values().filter(|members| members.len() >= FEWEST) {
        let members: Vec<Id> = members.into_iter().collect();
        let list = graph.flatten(&members);
        graph.note(format!("took {} like scalars out of a recurrence", members.len()));
        elements.extend(
            members.iter().enumerate().map(|(position, &id)| (id, graph.opaque_element(list, position))),
        );
    }
    if elements.is_empty() {
        return roots.to_vec();
    }
    rewrite(graph, &order, roots, |_, old, _| elements.get(&old).copied())
}

fn roll_lists(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    let order = needed(graph, roots);
    if !order.iter().any(|&id| is_list(graph, id)) {
        return roots.to_vec();
    }
    let budget = 4 * order.iter().map(|&id| graph.args(id).len()).sum::<usize>();
    let mut roller =
        Roller { rollable: rollable(graph, &order, roots), rolled: FxHashMap::default(), budget };
    let summed_only = summed_only(graph, &order, roots);
    rewrite(graph, &order, roots, |graph, old, renewed| match (graph.op(old), graph.args(old)) {
        (Op::Sum, &[list]) if graph.is_scalar(old) && is_list(graph, list) => {
            let scalars = graph.args(list).to_vec();
            Some(roller.sum(graph, &scalars, renewed))
        }
        _ if is_list(graph, old) && !summed_only[old.index()] => {
            let scalars = graph.args(old).to_vec();
            let vector = roller.vector(graph, &scalars, renewed, DEPTH);
            Some(graph.broadcast(vector, &graph.dims(old)))
        }
        _ => None,
    })
}

fn is_list(graph: &Graph, id: Id) -> bool {
    let parts = graph.args(id);
    matches!(graph.op(id), Op::Concat { .. })
        && graph.shape(id).len() == 1
        && parts.len() >= FEWEST
        && parts.iter().all(|&part| graph.is_scalar(part))
}

/// Whether nothing but full sums uses each node.
fn summed_only(graph: &Graph, order: &[Id], roots: &[Id]) -> Vec<bool> {
    let mut summed = vec![true; graph.size()];
    let others = order.iter().filter(|&&id| !(graph.op(id) == Op::Sum && graph.is_scalar(id)));
    others.flat_map(|&id| graph.args(id)).chain(roots).for_each(|id| summed[id.index()] = false);
    summed
}

/// Whether each node is a scalar operation that is shallow, or serves an entry or two of lists and nothing else.
fn rollable(graph: &Graph, order: &[Id], roots: &[Id]) -> Vec<bool> {
    let mut owners = vec![Owners::None; graph.size()];
    roots.iter().for_each(|root| owners[root.index()] = Owners::Many);
    for &id in order.iter().rev() {
        let own = if is_scalar_op(graph, id) { owners[id.index()] } else { Owners::Many };
        let lists = is_list(graph, id);
        for &arg in graph.args(id) {
            owners[arg.index()] = owners[arg.index()].joined(if lists { Owners::One(arg) } else { own });
        }
    }
    let rolls = |(height, owners): (u8, Owners)| height > 0 && (height <= SHALLOW || owners != Owners::Many);
    heights(graph, order).into_iter().zip(owners).map(rolls).collect()
}

fn is_scalar_op(graph: &Graph, id: Id) -> bool {
    graph.is_scalar(id) && graph.op(id).is_elementwise()
}

/// The longest chain of scalar operations that ends in each node.
fn heights(graph: &Graph, order: &[Id]) -> Vec<u8> {
    let mut heights = vec![0_u8; graph.size()];
    for &id in order.iter().filter(|&&id| is_scalar_op(graph, id)) {
        heights[id.index()] =
            graph.args(id).iter().map(|arg| heights[arg.index()]).max().unwrap_or(0).saturating_add(1);
    }
    heights
}

impl Roller {
    fn kind(&self, graph: &Graph, id: Id) -> Kind {
        match graph.op(id) {
            Op::Number(_) => Kind::Constant,
            op if self.rollable[id.index()] => Kind::Computed(op),
            _ => element(graph, id)
                .map(|(array, _)| Kind::ElementOf(array))
                .or_else(|| dot_with_data(graph, id).map(|(array, _)| Kind::DotWith(array)))
                .unwrap_or(Kind::Other),
        }
    }

    /// The positions in `scalars` of each kind, with the kinds too rare to roll counted as `Other`.
    fn groups(&self, graph: &Graph, scalars: &[Id], depth: usize) -> Vec<(Kind, Vec<usize>)> {
        let mut counts: FxHashMap<Kind, usize> = FxHashMap::default();
        let kinds: Vec<Kind> = scalars.iter().map(|&id| self.kind(graph, id)).collect();
        kinds.iter().for_each(|&kind| *counts.entry(kind).or_default() += 1);
        let exhausted = depth == 0 || self.budget < scalars.len();
        // The first steps of a recurrence are shallow, but have to be computed as scalars anyway.
        let fewest =
            FEWEST.max(counts.get(&Kind::Other).map_or(0, |left| left / 2).min(4 * usize::from(SHALLOW)));
        let mut groups: Vec<(Kind, Vec<usize>)> = Vec::new();
        let mut places: FxHashMap<Kind, usize> = FxHashMap::default();
        for (position, kind) in kinds.into_iter().enumerate() {
            let dropped = counts[&kind] < if matches!(kind, Kind::Computed(_)) { fewest } else { FEWEST }
                || (exhausted && matches!(kind, Kind::Computed(_)));
            let kind = if dropped { Kind::Other } else { kind };
            let place = *places.entry(kind).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), || (kind, Vec::new()));
            groups[place].1.push(position);
        }
        groups
    }

    fn sum(&mut self, graph: &mut Graph, scalars: &[Id], renewed: &Renewed) -> Id {
        let mut total = graph.scalar(0.0);
        for (kind, positions) in self.groups(graph, scalars, DEPTH) {
            let members: Vec<Id> = positions.iter().map(|&position| scalars[position]).collect();
            let vector = self.uniform(graph, kind, &members, renewed, DEPTH);
            if matches!(kind, Kind::Computed(_)) {
                graph.note(format!("rolled {} like scalar terms into a loop", members.len()));
            }
            let sum = graph.sum_to(vector, &[]);
            total = graph.binary(Binary::Add, total, sum);
        }
        total
    }

    /// The scalars as a vector, or as one scalar if they are all the same.
    fn vector(&mut self, graph: &mut Graph, scalars: &[Id], renewed: &Renewed, depth: usize) -> Id {
        if scalars.iter().all(|&id| id == scalars[0]) {
            return renewed.get(scalars[0]);
        }
        if let Some(&vector) = self.rolled.get(scalars) {
            return vector;
        }
        if let Some((common, factors)) = multiples(graph, scalars) {
            let factors = graph.numbers(&[scalars.len()], factors);
            return graph.mul(renewed.get(common), factors);
        }
        let mut distinct = scalars.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let vector = match self.groups(graph, &distinct, depth)[..] {
            // Computing a few twice costs less than putting them in order.
            [(kind @ Kind::Computed(Op::Binary(Binary::Add | Binary::Sub | Binary::Mul)), _)]
                if scalars.len() <= MOST_REPEATS * distinct.len() =>
            {
                self.uniform(graph, kind, scalars, renewed, depth)
            }
            _ => self.once_each(graph, scalars, &distinct, renewed, depth),
        };
        self.rolled.insert(scalars.to_vec(), vector);
        vector
    }

    /// Computes the `distinct` scalars kind by kind, and then puts them in the order of `scalars`.
    fn once_each(
        &mut self,
        graph: &mut Graph,
        scalars: &[Id],
        distinct: &[Id],
        renewed: &Renewed,
        depth: usize,
    ) -> Id {
        if scalars.iter().all(|&id| graph.number(id).is_some()) {
            return graph.flatten(scalars);
        }
        let (mut places, mut parts, mut filled) = (FxHashMap::<Id, usize>::default(), Vec::new(), 0);
        for (kind, positions) in self.groups(graph, distinct, depth) {
            let members: Vec<Id> = positions.iter().map(|&position| distinct[position]).collect();
            places.extend(members.iter().copied().zip(filled..));
            filled += members.len();
            parts.push(self.uniform(graph, kind, &members, renewed, depth));
        }
        let joined = graph.flatten(&parts);
        elements(graph, joined, scalars.iter().map(|id| places[id]).collect())
    }

    /// Scalars of one kind as a vector.
    fn uniform(
        &mut self,
        graph: &mut Graph,
        kind: Kind,
        scalars: &[Id],
        renewed: &Renewed,
        depth: usize,
    ) -> Id {
        let vector = match kind {
            Kind::Constant | Kind::Other => {
                graph.flatten(&scalars.iter().map(|&id| renewed.get(id)).collect::<Vec<_>>())
            }
            Kind::ElementOf(source) => {
                let positions = scalars.iter().filter_map(|&id| Some(element(graph, id)?.1)).collect();
                elements(graph, renewed.get(source), positions)
            }
            Kind::DotWith(source) => {
                let rows = scalars
                    .iter()
                    .filter_map(|&id| Some(dot_with_data(graph, id)?.1))
                    .collect::<Vec<_>>()
                    .concat();
                let (rows, column) = (
                    graph.numbers(&[scalars.len(), graph.len(source)], rows),
                    graph.reshape(renewed.get(source), &[graph.len(source), 1]),
                );
                let product = graph.matmul(rows, column, [false; 2]);
                graph.reshape(product, &[scalars.len()])
            }
            Kind::Computed(op) => {
                self.budget = self.budget.saturating_sub(scalars.len());
                let columns = self.argument_columns(graph, op, scalars);
                let args: Args =
                    columns.iter().map(|column| self.vector(graph, column, renewed, depth - 1)).collect();
                graph.elementwise(op, &args)
            }
        };
        graph.broadcast(vector, &[scalars.len()])
    }

    /// The first arguments of all the scalars, then the second, and so on. The graph keeps the arguments of
    /// a commutative operation in no useful order, so each pair is turned to match the one before it.
    fn argument_columns(&self, graph: &Graph, op: Op, scalars: &[Id]) -> Vec<Vec<Id>> {
        let mut columns = vec![Vec::with_capacity(scalars.len()); graph.args(scalars[0]).len()];
        let likeness =
            |a: Id, b: Id| 2 * usize::from(self.kind(graph, a) == self.kind(graph, b)) + usize::from(a == b);
        for &id in scalars {
            let mut args = Args::from(graph.args(id));
            if let (Op::Binary(op), &[a, b], [first, second]) = (op, &args[..], &columns[..])
                && let (true, Some(&p), Some(&q)) = (op.commutes(), first.last(), second.last())
                && likeness(a, q) + likeness(b, p) > likeness(a, p) + likeness(b, q)
            {
                args.swap(0, 1);
            }
            columns.iter_mut().zip(args).for_each(|(column, arg)| column.push(arg));
        }
        columns
    }
}
