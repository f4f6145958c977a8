//! Separates the data that is added to an array from the rest of it.

use crate::graph::{Binary, Graph, Id, Op, Unary};

/// An array that adds up more arrays is not taken apart.
const MOST_PARTS: usize = 256;

pub(super) fn is_difference(graph: &Graph, id: Id) -> bool {
    matches!(graph.op(id), Op::Binary(Binary::Add | Binary::Sub)) && !graph.is_scalar(id)
}

/// An array as data plus other arrays, each added or subtracted.
pub(super) struct Offset {
    pub data: Vec<f64>,
    pub parts: Vec<(Binary, Id)>,
}

impl Offset {
    pub fn of(graph: &Graph, array: Id) -> Option<Self> {
        let mut this = Self { data: vec![0.0; graph.len(array)], parts: Vec::new() };
        let mut waiting = vec![(1.0, array)];
        for _ in 0..2 * MOST_PARTS {
            let Some((sign, id)) = waiting.pop() else { return Some(this) };
            match (graph.op(id), graph.args(id), graph.stored(id)) {
                (.., Some(numbers)) => this
                    .data
                    .iter_mut()
                    .zip(numbers.iter().cycle())
                    .for_each(|(total, number)| *total += sign * number),
                (Op::Unary(Unary::Neg), &[x], _) => waiting.push((-sign, x)),
                (Op::Binary(op), &[a, b], _) if is_difference(graph, id) => {
                    waiting.extend([(if op == Binary::Sub { -sign } else { sign }, b), (sign, a)])
                }
                _ => this.parts.push((if sign < 0.0 { Binary::Sub } else { Binary::Add }, id)),
            }
        }
        None
    }
}
