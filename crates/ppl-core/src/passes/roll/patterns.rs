//! Scalars that come from arrays or data in ways that have one vector form.

use crate::graph::{Binary, Graph, Id, Op, Unary, View};

/// The array and the flat position that a scalar is sliced out of, through any rows on the way.
pub(super) fn element(graph: &Graph, scalar: Id) -> Option<(Id, usize)> {
    let (mut array, mut position) = (scalar, 0);
    while let (Op::Slice { axis, start }, &[whole]) = (graph.op(array), graph.args(array))
        && let View { outer: 1, inner, .. } = View::of(graph.shape(whole), axis)
    {
        (array, position) = (whole, position + start as usize * inner);
    }
    (array != scalar).then_some((array, position))
}

/// The array and the data whose dot product a scalar is.
pub(super) fn dot_with_data(graph: &Graph, scalar: Id) -> Option<(Id, &[f64])> {
    let &product = graph.args(scalar).first()?;
    let is_dot = matches!(
        (graph.op(scalar), graph.op(product)),
        (Op::Sum, Op::Binary(Binary::Mul)) | (Op::Reshape, Op::MatMul { .. })
    );
    let (true, &[a, b]) = (is_dot, graph.args(product)) else { return None };
    let (array, data) = graph.stored(b).map(|data| (a, data)).or(graph.stored(a).map(|data| (b, data)))?;
    (graph.len(array) == data.len()).then_some((array, data))
}

/// The scalar and the numbers, if each of `scalars` is that one times a number. The graph has no products with 1
/// or -1, so a slope times a column of data need not be of one kind.
pub(super) fn multiples(graph: &Graph, scalars: &[Id]) -> Option<(Id, Vec<f64>)> {
    let split = |id: Id| match (graph.op(id), graph.args(id)) {
        (Op::Binary(Binary::Mul), &[a, b]) => {
            graph.number(a).map(|number| (b, number)).or(graph.number(b).map(|number| (a, number)))
        }
        (Op::Unary(Unary::Neg), &[x]) => Some((x, -1.0)),
        _ => None,
    };
    let common = scalars.iter().find_map(|&id| split(id))?.0;
    let factor = |&id: &Id| {
        if id == common {
            Some(1.0)
        } else {
            split(id).filter(|split| split.0 == common).map(|split| split.1)
        }
    };
    Some((common, scalars.iter().map(factor).collect::<Option<_>>()?))
}
