//! Moves scalar factors and terms out of products and sums over arrays, so that they cost one operation
//! and not one for each element. A normal likelihood becomes a sum of squared residuals, and its gradient
//! a dot product.

use super::{needed, rewrite};
use crate::graph::Binary::{Add, Div, Less, LessEqual, Mul, Sub};
use crate::graph::{Graph, Id, Op, Unary};

/// How many additions deep a sum looks for terms to take out.
const DEPTH: usize = 8;

pub(super) fn hoist_scalars(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    rewrite(graph, &needed(graph, roots), roots, |graph, old, renewed| {
        let op = graph.op(old);
        if graph.is_scalar(old) && op != Op::Sum {
            return None;
        }
        let (args, shape) = (renewed.args(graph, old), graph.dims(old));
        match (op, &args[..]) {
            (Op::Unary(Unary::Neg), &[x]) => {
                let minus_one = graph.scalar(-1.0);
                Some(product(graph, x, minus_one))
            }
            (Op::Binary(Mul), &[a, b]) => Some(product(graph, a, b)),
            (Op::Unary(Unary::Ln), &[x]) => {
                let logs = times_positive_data(graph, x)?.map(|factor| graph.unary(Unary::Ln, factor));
                Some(graph.binary(Add, logs[0], logs[1]))
            }
            (Op::Binary(op @ (Less | LessEqual)), &[zero, x]) if graph.number(zero) == Some(0.0) => {
                let [rest, _] = times_positive_data(graph, x)?;
                let holds = graph.binary(op, zero, rest);
                Some(graph.broadcast(holds, &shape))
            }
            (Op::Binary(Div), &[a, b]) => Some(quotient(graph, a, b)),
            (Op::Binary(op @ (Add | Sub)), &[a, b]) => {
                let ((left, a), (right, b)) = (factored(graph, a), factored(graph, b));
                let [x, y, common] = if a == b { [left, right, a] } else { [a, b, left] };
                let shares = a == b || (left == right && graph.number(left) != Some(1.0));
                shares.then(|| {
                    let combined = graph.binary(op, x, y);
                    graph.mul(combined, common)
                })
            }
            (Op::Sum, &[x]) if shape.is_empty() => Some(total(graph, x, DEPTH)),
            // As a sum, a dot product joins the loop that makes its sides.
            (Op::MatMul { .. }, &[a, b]) if graph.len(old) == 1 && graph.varies(a) && graph.varies(b) => {
                let [a, b] =
                    [a, b].map(|side| if graph.op(side) == Op::Reshape { graph.args(side)[0] } else { side });
                let b = graph.reshape(b, &graph.dims(a));
                let terms = product(graph, a, b);
                let sum = total(graph, terms, DEPTH);
                Some(graph.reshape(sum, &shape))
            }
            (Op::Sum | Op::ScatterAdd { .. } | Op::Reshape | Op::MatMul { .. }, _) => {
                // Only worth it on the way to something no larger.
                let position =
                    args.iter().position(|&arg| graph.varies(arg) && graph.len(arg) >= graph.len(old))?;
                let (factor, rest) = factored(graph, args[position]);
                let linear = position == 0 || matches!(op, Op::MatMul { .. });
                (linear && rest != args[position]).then(|| {
                    let mut args = args.clone();
                    args[position] = rest;
                    let result = graph.apply(op, &args, &shape);
                    graph.mul(result, factor)
                })
            }
            _ => None,
        }
    })
}

/// A scalar and an array whose product is `x`. For a scalar, the array is 1.
fn factored(graph: &mut Graph, x: Id) -> (Id, Id) {
    match (graph.op(x), graph.args(x)) {
        _ if graph.is_scalar(x) => (x, graph.scalar(1.0)),
        (Op::Binary(Mul), &[a, b]) if graph.is_scalar(a) => (a, b),
        (Op::Binary(Mul), &[a, b]) if graph.is_scalar(b) => (b, a),
        (Op::Unary(Unary::Neg), &[a]) => (graph.scalar(-1.0), a),
        _ => (graph.scalar(1.0), x),
    }
}

/// The other factor and the data, if `x` is a product with data that is positive and far from overflow.
fn times_positive_data(graph: &Graph, x: Id) -> Option<[Id; 2]> {
    let (Op::Binary(Mul), &[a, b]) = (graph.op(x), graph.args(x)) else { return None };
    let is_positive = |id| !graph.is_scalar(id) && graph.all_constant(id, |x| (1e-30..1e30).contains(&x));
    [[a, b], [b, a]].into_iter().find(|&[_, data]| is_positive(data))
}

fn product(graph: &mut Graph, a: Id, b: Id) -> Id {
    let ((left, a), (right, b)) = (factored(graph, a), factored(graph, b));
    let (scalars, arrays) = (graph.mul(left, right), graph.mul(a, b));
    graph.mul(scalars, arrays)
}

fn quotient(graph: &mut Graph, a: Id, b: Id) -> Id {
    if graph.is_scalar(b) || graph.all_constant(b, f64::is_normal) {
        let reciprocal = graph.number_op(1.0, Div, b);
        return product(graph, a, reciprocal);
    }
    if let (factor, data) = factored(graph, b)
        && data != b
        && !graph.varies(data)
    {
        let ratio = quotient(graph, a, data);
        return quotient(graph, ratio, factor);
    }
    if graph.is_scalar(a) {
        return graph.binary(Div, a, b);
    }
    let (factor, a) = factored(graph, a);
    let ratio = graph.binary(Div, a, b);
    graph.mul(ratio, factor)
}

/// The condition, the weights and the branches, if `x` is data times a choice that one scalar makes.
fn choice(graph: &mut Graph, x: Id) -> Option<(Id, Id, [Id; 2])> {
    let (weights, chosen) = match (graph.op(x), graph.args(x)) {
        (Op::Binary(Mul), &[a, b]) if !graph.varies(a) => (a, b),
        (Op::Binary(Mul), &[a, b]) if !graph.varies(b) => (b, a),
        _ => (graph.scalar(1.0), x),
    };
    match (graph.op(chosen), graph.args(chosen)) {
        (Op::Select, &[condition, yes, no]) if graph.is_scalar(condition) => {
            Some((condition, weights, [yes, no]))
        }
        _ => None,
    }
}

/// The sum of all elements of `x`.
fn total(graph: &mut Graph, x: Id, depth: usize) -> Id {
    if depth == 0 || graph.is_scalar(x) {
        return graph.sum_to(x, &[]);
    }
    let (factor, rest) = factored(graph, x);
    if rest != x {
        let sum = total(graph, rest, depth - 1);
        return graph.mul(sum, factor);
    }
    if let Some((condition, weights, branches)) = choice(graph, x) {
        let [yes, no] = branches.map(|branch| {
            let weighted = product(graph, weights, branch);
            let spread = graph.broadcast(weighted, &graph.dims(x));
            total(graph, spread, depth - 1)
        });
        return graph.elementwise(Op::Select, &[condition, yes, no]);
    }
    let fixed = |id: Id| graph.is_scalar(id) || !graph.varies(id);
    match (graph.op(x), graph.args(x)) {
        (Op::Reshape | Op::Sum, &[inner]) => total(graph, inner, depth - 1),
        (Op::Binary(op @ (Add | Sub)), &[a, b]) if fixed(a) || fixed(b) => {
            let [a, b] = [a, b].map(|term| {
                let spread = graph.broadcast(term, &graph.dims(x));
                total(graph, spread, depth - 1)
            });
            graph.binary(op, a, b)
        }
        _ => graph.sum_to(x, &[]),
    }
}
