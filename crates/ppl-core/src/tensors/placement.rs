//! Which nodes the host computes, in f64, in place of the device.

use crate::ElementType;
use crate::error::{Result, error};
use crate::graph::{Binary, Graph, Id, Op, Unary};

/// Up to here f32 holds every whole number.
const WHOLE_IN_F32: usize = 1 << 24;

/// Whether the operation is the host's wherever it occurs. Draws are, so that a seed gives the same ones on
/// every device; the others iterate until they converge, or are ordinary Rust.
fn is_host_only(graph: &Graph, op: Op) -> bool {
    match op {
        Op::Custom(index) | Op::CustomGradient(index) => graph.custom_at(index).on_tensors().is_none(),
        Op::Random { .. } | Op::Special(..) => true,
        Op::Unary(function) => matches!(function, Unary::NormalQuantileFromLog | Unary::Polygamma(2..)),
        _ => false,
    }
}

/// Whether indices are commonly made with this operation, at little cost.
fn is_bookkeeping(op: Op) -> bool {
    use Op::{Broadcast, Concat, Data, Gather, Input, Number, Permute, Reshape, Rows, Slice};
    matches!(op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) | Op::Unary(Unary::Detach))
        || matches!(op, Number(_) | Data(_) | Input(_) | Reshape | Broadcast | Permute(_) | Rows(_))
        || matches!(op, Slice { .. } | Concat { .. } | Gather { .. })
}

/// The indices that a node takes, and the size of the axis that they count along.
pub(super) fn indices(graph: &Graph, id: Id) -> Option<(Id, usize)> {
    match (graph.op(id), graph.args(id)) {
        (Op::Gather { axis }, &[array, indices]) => Some((indices, graph.shape(array)[usize::from(axis)])),
        (Op::ScatterAdd { axis }, &[_, indices]) => Some((indices, graph.shape(id)[usize::from(axis)])),
        (Op::Rows(table), &[indices]) => Some((indices, graph.table(table).shape()[0])),
        _ => None,
    }
}

/// For each node of the graph, whether it is the host's. Besides the operations that always are, that is
/// whatever makes random keys and indices from the inputs that the host feeds, since f32 would round those.
pub(super) fn on_host(graph: &Graph, order: &[Id], carried: &[Id]) -> Vec<bool> {
    let (mut fed, mut light) = (vec![true; graph.size()], vec![true; graph.size()]);
    carried.iter().for_each(|id| fed[id.index()] = false);
    for &id in order {
        let all = |flags: &[bool]| graph.args(id).iter().all(|arg| flags[arg.index()]);
        fed[id.index()] &= all(&fed);
        light[id.index()] = fed[id.index()] && is_bookkeeping(graph.op(id)) && all(&light);
    }
    let (mut host, mut exact) = (vec![false; graph.size()], vec![false; graph.size()]);
    for &id in order.iter().rev() {
        let (op, args) = (graph.op(id), graph.args(id));
        host[id.index()] = exact[id.index()] || is_host_only(graph, op);
        if exact[id.index()] {
            args.iter().for_each(|arg| exact[arg.index()] = true);
        } else if let Some((indices, _)) = indices(graph, id) {
            exact[indices.index()] |= light[indices.index()];
        } else if matches!(op, Op::Random { .. }) {
            exact[args[0].index()] |= fed[args[0].index()];
        }
    }
    host
}

fn is_rounded(number: f64) -> bool {
    f64::from(number as f32) != number
}

/// One of `numbers` that f32 would round, if they could all have come from an integer type.
fn rounded_whole_number(numbers: &[f64]) -> Option<f64> {
    let whole = numbers.iter().all(|&x| x as i64 as f64 == x);
    numbers.iter().copied().find(|&x| whole && is_rounded(x))
}

/// Refuses a node of the device's whose indices or whole-number data f32 would round.
pub(super) fn check_exact_in_f32(graph: &Graph, id: Id, host: &[bool]) -> Result<()> {
    let advice = "use `Precision::F64`, or the native engine";
    let indexed = indices(graph, id);
    if let Some((_, size)) = indexed.filter(|&(indices, size)| size > WHOLE_IN_F32 && !host[indices.index()])
    {
        return Err(error!(Unsupported, "f32 cannot hold computed indices into an axis of {size}; {advice}"));
    }
    let operands = graph.args(id).iter().filter(|&&arg| Some(arg) != indexed.map(|(indices, _)| indices));
    let compares = graph.op(id) == Op::Binary(Binary::Equal);
    let rounded = match graph.op(id) {
        Op::Rows(table) => match graph.table(table).element_type() {
            ElementType::I32 | ElementType::I64 | ElementType::Usize => {
                graph.table(table).to_f64().iter().copied().find(|&x| is_rounded(x))
            }
            _ => None,
        },
        _ => operands
            .filter(|&&arg| compares || !graph.is_scalar(arg))
            .find_map(|&arg| graph.stored(arg).and_then(rounded_whole_number)),
    };
    rounded.map_or(Ok(()), |number| {
        Err(error!(
            Unsupported,
            "the data holds whole numbers such as {number}, which f32 would round; rescale them, or {advice}"
        ))
    })
}
