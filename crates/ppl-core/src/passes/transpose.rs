//! Makes an array in the order of axes that is wanted, where it would be made in another and then transposed.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{needed, rewrite, use_counts};
use crate::array::Dims;
use crate::graph::{Args, Graph, Id, Op};

pub(super) fn sink_transposes(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    let order = needed(graph, roots);
    if !order.iter().any(|&id| matches!(graph.op(id), Op::Permute(_))) {
        return roots.to_vec();
    }
    let uses = use_counts(graph, &order, roots);
    rewrite(graph, &order, roots, |graph, old, renewed| {
        let Op::Permute(axes) = graph.op(old) else { return None };
        let (axes, shape, array) = (Dims::from(graph.order(axes)), graph.dims(old), graph.args(old)[0]);
        let mut turned: FxHashMap<Id, Id> = FxHashMap::default();
        for id in made_for(graph, array, &uses)?.into_iter().rev() {
            let mut args = renewed.args(graph, id);
            let new = match graph.op(id) {
                Op::Data(_) => graph.permute(id, &axes),
                Op::Broadcast => {
                    let small =
                        if graph.is_scalar(args[0]) { args[0] } else { graph.permute(args[0], &axes) };
                    graph.broadcast(small, &shape)
                }
                op => {
                    let olds = Args::from(graph.args(id));
                    args.iter_mut()
                        .zip(olds)
                        .for_each(|(arg, old)| *arg = turned.get(&old).copied().unwrap_or(*arg));
                    graph.elementwise(op, &args)
                }
            };
            turned.insert(id, new);
        }
        Some(graph.broadcast(turned[&array], &shape))
    })
}

/// The arrays behind `array`, users first, if it is made element by element from data and broadcasts, by
/// operations that nothing else needs.
fn made_for(graph: &Graph, array: Id, uses: &[usize]) -> Option<Vec<Id>> {
    let (mut found, mut waiting) = (Vec::new(), BTreeMap::from([(array, 1)]));
    while let Some((id, own_uses)) = waiting.pop_last() {
        if !matches!(graph.op(id), Op::Data(_) | Op::Broadcast) {
            (graph.op(id).is_elementwise() && own_uses == uses[id.index()]).then_some(())?;
            graph
                .args(id)
                .iter()
                .filter(|&&arg| !graph.is_scalar(arg))
                .for_each(|&arg| *waiting.entry(arg).or_default() += 1);
        }
        found.push(id);
    }
    Some(found)
}
