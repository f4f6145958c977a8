//! Rewrites sums over the rows of the data as sums over fewer rows, exactly.
//!
//! A sum is split into weighted [`terms`]. Rows that [`repeats`] finds alike are then computed once, and
//! [`squares`] of residuals that are [`affine`] in a few numbers are replaced by their [`least_squares`] factor.

mod affine;
mod least_squares;
mod offset;
mod repeats;
mod squares;
mod terms;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use super::{elements, needed, rewrite};
use crate::graph::{Binary, Graph, Id, Op};
use repeats::Groups;
use terms::{Term, is_present};

/// A shorter sum takes about as long as anything that could replace it.
const FEWEST_ROWS: usize = 16;
/// The largest share of its rows that a rewritten sum may keep.
const MOST_KEPT: f64 = 0.7;

/// Where many sums share their arrays, the pass stops once it has gone over the graph this many times.
const MOST_VISITS: usize = 8;
/// A sum of more arrays is left whole.
const MOST_ARRAYS: usize = 2048;
/// An operation on a scalar takes as long as one on this many elements of an array.
const SCALAR_WORK: usize = 4;
/// Starting an operation on an array takes as long as this many of its elements.
const LOOP_WORK: usize = 48;

/// A scalar that equals a sum, and the rows of the longest array behind it.
struct Shrunk {
    total: Id,
    rows: usize,
}

/// What was done, in words.
type Notes = Vec<String>;

pub(super) fn shrink_sums(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    let (order, mut notes) = (needed(graph, roots), Notes::new());
    let before = work(graph, &order);
    let mut budget = before.saturating_mul(MOST_VISITS);
    let shrunk = rewrite(graph, &order, roots, |graph, old, renewed| {
        let is_long = graph.op(old) == Op::Sum && graph.len(graph.args(old)[0]) >= FEWEST_ROWS;
        let array = (is_long && graph.is_scalar(old)).then(|| renewed.args(graph, old)[0])?;
        budget -= work_behind(graph, array, budget)?;
        shrink(graph, array, &mut notes)
    });
    // Something else may still need the long arrays.
    if shrunk == roots || work(graph, &needed(graph, &shrunk)) >= before {
        return roots.to_vec();
    }
    notes.into_iter().for_each(|note| graph.note(note));
    shrunk
}

/// About how many operations on single numbers the nodes take.
fn work(graph: &Graph, nodes: &[Id]) -> usize {
    let own = |&id: &Id| match (graph.op(id), graph.shape(id)) {
        (Op::MatMul { .. }, &[.., columns]) => graph.len(graph.args(id)[0]).saturating_mul(columns),
        (Op::Reshape, _) => 0,
        (_, []) => SCALAR_WORK,
        _ => graph.len(id) + LOOP_WORK,
    };
    nodes.iter().filter(|&&id| graph.varies(id)).map(own).fold(0, usize::saturating_add)
}

/// The work of the arrays that `array` is made from, unless it is over `most`.
fn work_behind(graph: &Graph, array: Id, most: usize) -> Option<usize> {
    let (mut found, mut waiting, mut total) = (FxHashSet::default(), vec![array], 0_usize);
    while let Some(id) = waiting.pop() {
        if !graph.is_scalar(id) && graph.varies(id) && found.insert(id) {
            total = total.saturating_add(work(graph, &[id]));
            (total <= most && found.len() <= MOST_ARRAYS).then_some(())?;
            waiting.extend(graph.args(id));
        }
    }
    Some(total)
}

fn shrink(graph: &mut Graph, array: Id, notes: &mut Notes) -> Option<Id> {
    let (most, mut own_notes) = ((MOST_KEPT * graph.len(array) as f64) as usize, Notes::new());
    let (mut total, terms) = terms::split(graph, array)?;
    for Term { factor, weights, node } in terms {
        let shrunk = squares::shrink(graph, node, &weights, &mut own_notes)
            .or_else(|| without_repeats(graph, node, &weights, &mut own_notes))
            .or_else(|| (weights.len() <= most).then(|| as_it_is(graph, node, &weights)))
            .filter(|shrunk| shrunk.rows <= most)?;
        let part = graph.mul(factor, shrunk.total);
        total = graph.binary(Binary::Add, total, part);
    }
    notes.append(&mut own_notes);
    Some(total)
}

fn without_repeats(graph: &mut Graph, node: Id, weights: &[f64], notes: &mut Notes) -> Option<Shrunk> {
    let groups = Groups::of(graph, &[node], weights)?;
    notes.push(groups.note());
    let kept = groups.restrict(graph, &[node])[0];
    Some(Shrunk { total: weighted_sum(graph, kept, groups.totals(|row| weights[row])), rows: groups.len() })
}

fn as_it_is(graph: &mut Graph, node: Id, weights: &[f64]) -> Shrunk {
    let rows: Vec<usize> = (0..weights.len()).filter(|&row| is_present(weights[row])).collect();
    let kept = elements(graph, node, rows.clone());
    Shrunk {
        total: weighted_sum(graph, kept, rows.iter().map(|&row| weights[row]).collect()),
        rows: weights.len(),
    }
}

/// `vector` may be a scalar that stands for all its elements.
fn weighted_sum(graph: &mut Graph, vector: Id, weights: Vec<f64>) -> Id {
    let shape = [weights.len()];
    let vector = graph.broadcast(vector, &shape);
    if weights.iter().all(|&weight| weight == weights[0]) {
        let total = graph.sum_to(vector, &[]);
        return graph.scaled(total, weights[0]);
    }
    let weights = graph.numbers(&shape, weights);
    let weighted = graph.mul(weights, vector);
    graph.sum_to(weighted, &[])
}
