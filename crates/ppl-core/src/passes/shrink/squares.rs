//! Sums of squared residuals. Rows that differ only in their data enter through its mean and its spread.

use super::offset::{Offset, is_difference};
use super::repeats::Groups;
use super::terms::{finite_data, is_present};
use super::{Notes, Shrunk, least_squares, weighted_sum};
use crate::graph::{Binary, Graph, Id, Op, Unary};

/// How many products and quotients are looked through, outside the square and again inside it.
const DEPTH: usize = 3;

/// Looks through products and quotients for a factor that `is_wanted`. It returns that, and the rest.
fn factor(graph: &mut Graph, id: Id, depth: usize, is_wanted: fn(&Graph, Id) -> bool) -> Option<[Id; 2]> {
    if is_wanted(graph, id) {
        return Some([id, graph.scalar(1.0)]);
    }
    let (Op::Binary(op @ (Binary::Mul | Binary::Div)), &[a, b]) = (graph.op(id), graph.args(id)) else {
        return None;
    };
    [[a, b], [b, a]][..if op == Binary::Mul { 2 } else { 1 }].iter().find_map(|&[inner, other]| {
        let [found, rest] = factor(graph, inner, depth.checked_sub(1)?, is_wanted)?;
        Some([found, graph.binary(op, rest, other)])
    })
}

fn is_square(graph: &Graph, id: Id) -> bool {
    matches!((graph.op(id), graph.args(id)), (Op::Binary(Binary::Mul), [a, b]) if a == b)
        && !graph.is_scalar(id)
}

/// The weighted sum of `node`, if that is a square times anything else.
pub(super) fn shrink(graph: &mut Graph, node: Id, weights: &[f64], notes: &mut Notes) -> Option<Shrunk> {
    let [square, outer] = factor(graph, node, DEPTH, is_square)?;
    let root = graph.args(square)[0];
    let [residual, inner] = factor(graph, root, DEPTH, is_difference).unwrap_or([root, graph.scalar(1.0)]);
    let inner = graph.mul(inner, inner);
    let mut precision = graph.mul(inner, outer);

    let mut weights = weights.to_vec();
    if let Some(numbers) = finite_data(graph, precision, &weights) {
        weights.iter_mut().zip(numbers.iter().cycle()).for_each(|(weight, number)| *weight *= number);
        precision = graph.scalar(1.0);
    }
    if weights.iter().all(|&weight| weight <= 0.0 || !is_present(weight)) {
        weights.iter_mut().for_each(|weight| *weight = -*weight);
        precision = graph.unary(Unary::Neg, precision);
    }
    if weights.iter().any(|&weight| weight < 0.0 || weight.is_infinite()) {
        return None;
    }
    merged(graph, residual, precision, &weights, notes).or_else(|| {
        let shrunk =
            graph.is_scalar(precision).then(|| least_squares::shrink(graph, residual, &weights, notes))??;
        Some(Shrunk { total: graph.mul(precision, shrunk.total), ..shrunk })
    })
}

/// Within a group, the weighted squares add up to those of the mean residual plus those of the data about its mean.
fn merged(
    graph: &mut Graph,
    residual: Id,
    precision: Id,
    weights: &[f64],
    notes: &mut Notes,
) -> Option<Shrunk> {
    let Offset { data, parts } = Offset::of(graph, residual)?;
    let arrays: Vec<Id> = parts.iter().map(|&(_, part)| part).chain([precision]).collect();
    let groups = Groups::of(graph, &arrays, weights)?;
    // Measured from one of the group's own, the data loses no digits to its size.
    let base = |group: usize| data[groups.first(group)];
    let offset = |row: usize| data[row] - base(groups.group(row));
    let totals = groups.totals(|row| weights[row]);
    let mut shifts = groups.totals(|row| weights[row] * offset(row));
    shifts
        .iter_mut()
        .zip(&totals)
        .filter(|(_, total)| **total > 0.0)
        .for_each(|(shift, total)| *shift /= total);
    let spreads = groups.totals(|row| weights[row] * (offset(row) - shifts[groups.group(row)]).powi(2));
    spreads.iter().all(|spread| spread.is_finite()).then_some(())?;
    notes.push(groups.note());

    let (shape, mut short) = ([groups.len()], groups.restrict(graph, &arrays));
    let precision = short.pop()?;
    let means =
        graph.numbers(&shape, shifts.iter().enumerate().map(|(group, shift)| base(group) + shift).collect());
    let residual = parts.iter().zip(short).fold(means, |sum, (&(op, _), part)| graph.binary(op, sum, part));
    let square = graph.mul(residual, residual);
    if !graph.is_scalar(precision) {
        let (totals, spreads) = (graph.numbers(&shape, totals), graph.numbers(&shape, spreads));
        let weighted = graph.mul(totals, square);
        let squares = graph.binary(Binary::Add, weighted, spreads);
        let terms = graph.mul(precision, squares);
        return Some(Shrunk { total: graph.sum_to(terms, &[]), rows: groups.len() });
    }
    let between = least_squares::shrink(graph, residual, &totals, notes)
        .unwrap_or_else(|| Shrunk { total: weighted_sum(graph, square, totals), rows: groups.len() });
    let squares = graph.number_op(spreads.iter().sum(), Binary::Add, between.total);
    Some(Shrunk { total: graph.mul(precision, squares), ..between })
}
