//! Rewrites a graph in the operations that burn has, with constants that the precision can hold.

use super::formulas::{self, Formulas};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, Op, Unary};
use crate::run::{self, Run};
use crate::value::Tensor;
use crate::{Precision, Value, passes};

fn formula(op: Op) -> Option<fn(Formulas, Value, Value) -> Value> {
    Some(match op {
        Op::Unary(Unary::Ln1p) => |f, x, _| f.ln_1p(x),
        Op::Unary(Unary::ExpM1) => |f, x, _| f.exp_m1(x),
        Op::Unary(Unary::Sigmoid) => |_, x, _| formulas::sigmoid(x),
        Op::Unary(Unary::Softplus) => |f, x, _| f.softplus(x),
        Op::Unary(Unary::LnGamma) => |f, x, _| f.ln_gamma(x),
        Op::Unary(Unary::Polygamma(0)) => |f, x, _| f.digamma(x),
        Op::Unary(Unary::Polygamma(1)) => |f, x, _| f.trigamma(x),
        Op::Unary(Unary::Erf) => |f, x, _| f.erf(x),
        Op::Unary(Unary::Erfc) => |f, x, _| f.erfc(x),
        Op::Unary(Unary::NormalLogCdf) => |f, x, _| f.normal_log_cdf(x),
        Op::Unary(Unary::NormalLogCdfSlope) => |f, x, _| f.normal_log_cdf_slope(x),
        Op::Binary(Binary::Max) => |_, a, b| formulas::max(a, b),
        Op::Binary(Binary::Min) => |_, a, b| formulas::min(a, b),
        Op::Binary(Binary::Gate) => |_, a, b| formulas::gate(a, b),
        Op::Binary(Binary::LogAddExp) => Formulas::log_add_exp,
        Op::Binary(Binary::LnBeta) => Formulas::ln_beta,
        _ => return None,
    })
}

/// Replaces each function that has a formula, unless a fused loop of `fused_from` elements or more has it.
pub(super) fn expand(
    graph: &mut Graph,
    roots: &[Id],
    precision: Precision,
    fused_from: usize,
) -> Result<Vec<Id>> {
    let mut failure = None;
    let roots = passes::rewrite(graph, &passes::needed(graph, roots), roots, |graph, old, renewed| {
        failure.is_none().then_some(())?;
        let in_loops = matches!(
            graph.op(old),
            Op::Binary(Binary::Max | Binary::Min | Binary::Gate)
                | Op::Unary(Unary::Sigmoid | Unary::Softplus)
        );
        let formula = formula(graph.op(old)).filter(|_| !in_loops || graph.len(old) < fused_from)?;
        let (args, shape) = (renewed.args(graph, old), graph.dims(old));
        let made =
            with_values(graph, [args[0], args[args.len() - 1]], |a, b| formula(Formulas(precision), a, b));
        made.map(|id| graph.broadcast(id, &shape)).map_err(|error| failure = Some(error)).ok()
    });
    failure.map_or(Ok(roots), Err)
}

/// Lends the graph to a run, so that nodes can be added by arithmetic on values.
fn with_values(graph: &mut Graph, args: [Id; 2], make: impl FnOnce(Value, Value) -> Value) -> Result<Id> {
    let mut run = Run::at(&[]);
    std::mem::swap(graph, &mut run.graph);
    let [a, b] = args.map(|id| run.value(&Tensor::unnamed(id)));
    let (id, _) = run.enter(|| {
        let made = a.and_then(|a| Ok(make(a, b?)));
        let id = made.and_then(|made| run::checked(|run| Ok(run.tensor(made)?.id)));
        run::with(|run| std::mem::swap(graph, &mut run.graph));
        id
    })?;
    Ok(id)
}

/// The constant in this precision. Formulas use the extreme f64s to keep clear of 0, 1 and infinity, so
/// rounding must not reach those.
pub(super) fn narrowed(number: f64, precision: Precision) -> f64 {
    let rounded = number as f32;
    if precision == Precision::F64 || f64::from(rounded) == number || number.is_nan() {
        return number;
    }
    match rounded.abs() {
        1.0 if number.abs() < 1.0 => f64::from(1.0_f32.next_down()).copysign(number),
        size => f64::from(size.clamp(f32::MIN_POSITIVE, f32::MAX)).copysign(number),
    }
}
