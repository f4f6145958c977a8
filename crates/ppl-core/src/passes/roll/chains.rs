//! Turns a running total into the sum of a list, which can then be rolled.

use super::FEWEST;
use crate::graph::{Binary, Graph, Id, Op, Unary};
use crate::passes::{needed, rewrite, use_counts};

fn addition(graph: &Graph, id: Id) -> Option<(Binary, [Id; 2])> {
    match (graph.op(id), graph.args(id)) {
        (Op::Binary(op @ (Binary::Add | Binary::Sub)), &[a, b]) if graph.is_scalar(id) => Some((op, [a, b])),
        _ => None,
    }
}

pub(super) fn list_running_totals(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    let order = needed(graph, roots);
    let uses = use_counts(graph, &order, roots);
    // For each addition, the side that is a total so far which nothing else reads, and the length of that chain.
    let (mut earlier, mut lengths) = (vec![None; graph.size()], vec![0; graph.size()]);
    let mut goes_on = vec![false; graph.size()];
    for &id in &order {
        let Some((op, sides)) = addition(graph, id) else { continue };
        let sides = &sides[..if op == Binary::Add { 2 } else { 1 }];
        let longest =
            sides.iter().filter(|side| uses[side.index()] == 1).max_by_key(|side| lengths[side.index()]);
        earlier[id.index()] = longest.copied().filter(|side| lengths[side.index()] > 0);
        lengths[id.index()] = 1 + earlier[id.index()].map_or(0, |side| lengths[side.index()]);
        earlier[id.index()].inspect(|side| goes_on[side.index()] = true);
    }
    // A linear predictor is a short chain, and is better rolled across its rows.
    let is_total = |id: Id| lengths[id.index()] >= 8 * FEWEST && !goes_on[id.index()];
    let totals = order.iter().filter(|&&id| is_total(id)).count();
    if totals == 0 || totals >= FEWEST {
        return roots.to_vec();
    }
    rewrite(graph, &order, roots, |graph, old, renewed| {
        let (mut terms, mut link) = (Vec::new(), Some(old).filter(|&id| is_total(id)));
        while let Some(id) = link {
            let (op, [a, b]) = addition(graph, id)?;
            link = earlier[id.index()];
            if link != Some(b) {
                terms.push(if op == Binary::Sub {
                    graph.unary(Unary::Neg, renewed.get(b))
                } else {
                    renewed.get(b)
                });
            }
            terms.extend((link != Some(a)).then(|| renewed.get(a)));
        }
        terms.reverse();
        let list = (!terms.is_empty()).then(|| graph.flatten(&terms))?;
        Some(graph.sum_to(list, &[]))
    })
}
