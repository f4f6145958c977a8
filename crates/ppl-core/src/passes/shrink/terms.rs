//! Splits the sum of an array into weighted sums of the arrays that it is linear in.

use std::collections::BTreeMap;

use super::offset::Offset;
use crate::graph::{Binary, Graph, Id, Op, Placement, Unary, View, evaluate};

/// The weight of a row that is no part of the sum, so that even a NaN there does not count.
const ABSENT: f64 = f64::NAN;
/// A sum that takes more steps to split is left whole, which keeps the pass linear in the size of the graph.
const MOST_STEPS: usize = 256;
/// A concatenation of more parts is a list of scalars.
const MOST_PARTS: usize = 32;
/// The exponential of a smaller offset is far from overflow, even in f32.
const LARGEST_OFFSET: f64 = 30.0;

pub(super) fn is_present(weight: f64) -> bool {
    !weight.is_nan()
}

/// The numbers of a constant that is finite in every row that is present.
pub(super) fn finite_data<'g>(graph: &'g Graph, id: Id, weights: &[f64]) -> Option<&'g [f64]> {
    graph.stored(id).filter(|all| {
        weights.iter().zip(all.iter().cycle()).all(|(&weight, x)| x.is_finite() || !is_present(weight))
    })
}

/// The scalar `factor` times the sum of the elements of `node`, each times its weight.
pub(super) struct Term {
    pub factor: Id,
    pub weights: Vec<f64>,
    pub node: Id,
}

fn add_weight(total: &mut f64, weight: f64) {
    if is_present(weight) {
        *total = if is_present(*total) { *total + weight } else { weight };
    }
}

/// For each element of an array that only copies those of a source no longer than itself, its place there.
pub(super) fn origins(graph: &Graph, id: Id) -> Option<Vec<f64>> {
    let (op, args) = (graph.op(id), graph.args(id));
    let copies = match op {
        Op::Broadcast | Op::Permute(_) => true,
        Op::Gather { .. } => graph.stored(args[1]).is_some(),
        _ => false,
    };
    if !copies || graph.len(args[0]) > graph.len(id) {
        return None;
    }
    let places: Vec<f64> = (0..graph.len(args[0])).map(|place| place as f64).collect();
    let get = |arg: Id| if arg == args[0] { &places[..] } else { graph.stored(arg).unwrap_or(&[]) };
    evaluate(graph, op, args, graph.shape(id), get).ok()
}

/// The terms still to be split, by node and factor. Users come after their arguments, so they are taken first.
#[derive(Default)]
struct Pending(BTreeMap<(Id, Id), Vec<f64>>);

impl Pending {
    fn add(&mut self, graph: &Graph, node: Id, factor: Id, weights: impl Iterator<Item = (usize, f64)>) {
        let node = graph.unrepeated(node);
        let totals = self.0.entry((node, factor)).or_insert_with(|| vec![ABSENT; graph.len(node)]);
        let last = totals.len() - 1;
        weights.for_each(|(row, weight)| add_weight(&mut totals[row.min(last)], weight));
    }

    /// Hands the term's weights on to the node's arguments, if it is linear in them.
    fn pass_on(&mut self, graph: &mut Graph, &Term { factor, ref weights, node }: &Term) -> Option<()> {
        let rows = || weights.iter().copied().enumerate();
        let times = |number: f64| rows().map(move |(row, weight)| (row, number * weight));
        let fixed = |id: Id| finite_data(graph, id, weights);
        let at = |all: &[f64], row: usize| all[row.min(all.len() - 1)];
        match (graph.op(node), graph.args(node)) {
            (Op::Reshape, &[x]) => self.add(graph, x, factor, rows()),
            (Op::Unary(Unary::Neg), &[x]) => self.add(graph, x, factor, times(-1.0)),
            (Op::Binary(op @ (Binary::Add | Binary::Sub)), &[a, b]) => {
                self.add(graph, a, factor, rows());
                self.add(graph, b, factor, times(if op == Binary::Sub { -1.0 } else { 1.0 }));
            }
            (Op::Binary(Binary::Mul), &[a, b]) if a == b => {
                let (places, source) = (origins(graph, a)?, graph.args(a)[0]);
                let square = graph.mul(source, source);
                self.add(graph, square, factor, rows().map(|(row, weight)| (places[row] as usize, weight)));
            }
            (Op::Binary(Binary::Mul), &[a, b]) => {
                let orders = [[a, b], [b, a]];
                if let Some(&[scalar, x]) = orders.iter().find(|[scalar, _]| graph.is_scalar(*scalar)) {
                    let factor = graph.mul(factor, scalar);
                    self.add(graph, x, factor, rows());
                } else {
                    let (numbers, x) = orders.iter().find_map(|&[data, x]| Some((fixed(data)?, x)))?;
                    self.add(graph, x, factor, rows().map(|(row, weight)| (row, weight * numbers[row])));
                }
            }
            // The offset of a count model becomes a weight, and no longer tells rows apart.
            (Op::Unary(Unary::Exp), &[x]) => {
                let Offset { data, parts } = Offset::of(graph, x)?;
                (data.iter().all(|offset| offset.abs() < LARGEST_OFFSET)
                    && data.iter().any(|&offset| offset != data[0]))
                .then_some(())?;
                let rest =
                    parts.iter().fold(graph.scalar(0.0), |sum, &(op, part)| graph.binary(op, sum, part));
                let rate = graph.unary(Unary::Exp, rest);
                self.add(graph, rate, factor, rows().map(|(row, weight)| (row, weight * data[row].exp())));
            }
            (Op::Binary(Binary::Gate), &[gate, x]) => {
                let gate = fixed(gate)?;
                let open = rows().filter(|&(row, _)| at(gate, row) != 0.0);
                self.add(graph, x, factor, open.map(|(row, weight)| (row, weight * at(gate, row))));
            }
            (Op::Select, &[condition, yes, no]) => {
                let condition = graph.stored(condition)?;
                self.add(graph, yes, factor, rows().filter(|&(row, _)| at(condition, row) != 0.0));
                self.add(graph, no, factor, rows().filter(|&(row, _)| at(condition, row) == 0.0));
            }
            (Op::Concat { axis }, parts) if parts.len() <= MOST_PARTS => {
                for (place, &part) in
                    Placement::of_parts(graph, parts, View::of(graph.shape(node), axis)).zip(parts)
                {
                    self.add(
                        graph,
                        part,
                        factor,
                        (0..graph.len(part)).map(|row| (row, weights[place.position(row)])),
                    );
                }
            }
            (_, args) => {
                let places = origins(graph, node)?;
                self.add(graph, args[0], factor, rows().map(|(row, weight)| (places[row] as usize, weight)));
            }
        }
        Some(())
    }
}

/// A scalar and terms that add up to the sum of `array`.
pub(super) fn split(graph: &mut Graph, array: Id) -> Option<(Id, Vec<Term>)> {
    let (mut pending, mut terms, mut rest, one) =
        (Pending::default(), Vec::new(), graph.scalar(0.0), graph.scalar(1.0));
    pending.add(graph, array, one, (0..graph.len(array)).map(|row| (row, 1.0)));
    for _ in 0..MOST_STEPS {
        let Some(((node, factor), weights)) = pending.0.pop_last() else { return Some((rest, terms)) };
        if !weights.iter().any(|&weight| is_present(weight)) {
            continue;
        }
        let total = if let Some(numbers) = graph.stored(node) {
            let present = weights.iter().zip(numbers).filter(|(weight, _)| is_present(**weight));
            graph.scalar(present.map(|(weight, number)| weight * number).sum())
        } else if let [weight] = weights[..] {
            let scalar = graph.reshape(node, &[]);
            graph.scaled(scalar, weight)
        } else {
            let term = Term { factor, weights, node };
            if pending.pass_on(graph, &term).is_none() {
                terms.push(term);
            }
            continue;
        };
        let part = graph.mul(factor, total);
        rest = graph.binary(Binary::Add, rest, part);
    }
    None
}
