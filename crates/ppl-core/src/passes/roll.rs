//! Rolls like scalar computations back into vector ones, so that a loop of scalar sites runs as one loop.
//!
//! It starts from each long list of scalars, such as the terms of the log density, and works back through
//! their arguments for as long as the same operation makes many of them. A recurrence stays scalar, but what
//! its steps take in is rolled too.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Renewed, needed, rewrite};
use crate::graph::{Args, Binary, Graph, Id, Op};

/// Fewer scalars than this are not worth a loop.
const FEWEST: usize = 8;
/// A scalar this few operations from the arrays and inputs is no step of a long recurrence.
const SHALLOW: u8 = 24;
/// How many operations back from a list the rolling goes.
const DEPTH: usize = 64;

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
    let fed = roll_feeds(graph, roots);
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
            Op::Slice { .. } if graph.shape(graph.args(id)[0]).len() == 1 => {
                Kind::ElementOf(graph.args(id)[0])
            }
            op if self.rollable[id.index()] => Kind::Computed(op),
            _ => Kind::Other,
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
        let mut places: FxHashMap<Id, usize> = FxHashMap::default();
        let constant = scalars.iter().all(|&id| graph.number(id).is_some());
        let distinct: Vec<Id> = match constant {
            true => scalars.to_vec(),
            false => scalars.iter().copied().filter(|&id| places.insert(id, 0).is_none()).collect(),
        };
        // Each is computed once, kind by kind, and then put back in order.
        let mut parts = Vec::new();
        let mut filled = 0;
        for (kind, positions) in self.groups(graph, &distinct, depth) {
            let members: Vec<Id> = positions.iter().map(|&position| distinct[position]).collect();
            places.extend(members.iter().copied().zip(filled..));
            filled += members.len();
            parts.push(self.uniform(graph, kind, &members, renewed, depth));
        }
        let joined = graph.flatten(&parts);
        let vector = if constant {
            joined
        } else {
            elements(graph, joined, scalars.iter().map(|id| places[id]).collect())
        };
        self.rolled.insert(scalars.to_vec(), vector);
        vector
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
                let start =
                    |&id: &Id| if let Op::Slice { start, .. } = graph.op(id) { start as usize } else { 0 };
                let positions = scalars.iter().map(start).collect();
                elements(graph, renewed.get(source), positions)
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

/// The elements of `vector` at `positions`.
fn elements(graph: &mut Graph, vector: Id, positions: Vec<usize>) -> Id {
    let shape = [positions.len()];
    if positions.iter().copied().eq(positions[0]..positions[0] + positions.len()) {
        return graph.slice(vector, 0, positions[0], &shape);
    }
    let indices = graph.numbers(&shape, positions.into_iter().map(|position| position as f64).collect());
    graph.apply(Op::Gather { axis: 0 }, &[vector, indices], &shape)
}
