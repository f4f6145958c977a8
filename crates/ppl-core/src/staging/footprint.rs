//! How much memory an instance of a function takes, so that batches of them can be sized.

use rustc_hash::FxHashSet;

use crate::error::Result;
use crate::graph::{Id, Op};
use crate::{Value, run};

/// How many numbers are computed for each instance on the way to `values`. They need not all be held at once.
pub fn footprint(values: &[Value]) -> Result<usize> {
    run::checked(|run| {
        let (roots, graph) = (run.ids(values)?, &run.graph);
        let own = |id: Id| {
            // These repeat an argument that the instances share.
            let repeats = match graph.op(id) {
                Op::SolveLower { .. } => true,
                Op::MatMul { .. } => graph.shape(id).len() > 2,
                _ => false,
            };
            let repeated = graph.args(id).iter().filter(|&&arg| repeats && !graph.varies(arg));
            graph.len(id) + repeated.map(|&arg| graph.len(arg)).sum::<usize>()
        };
        let nodes = graph.needed(&roots, &FxHashSet::default()).into_iter().filter(|&id| graph.varies(id));
        Ok(nodes.map(own).chain(roots.iter().map(|&id| graph.len(id))).fold(0, usize::saturating_add))
    })
}
