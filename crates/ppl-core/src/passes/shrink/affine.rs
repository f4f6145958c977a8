//! An array as a fixed matrix times a few numbers that vary, plus a fixed offset.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::graph::{Args, Binary, Graph, Id, Op, Unary, evaluate};

/// An array that is linear in more nodes is left whole.
const MOST_NODES: usize = 2048;
/// The most scalars that are moved in one array. In a recurrence, each would copy all the steps before it.
const MOST_MOVES: usize = 16;

/// The arguments that an array is linear in, if all the others are data.
fn linear_arguments(graph: &Graph, id: Id) -> Option<Range<usize>> {
    let args = graph.args(id);
    let linear = match graph.op(id) {
        _ if graph.is_scalar(id) || !graph.varies(id) => return None,
        Op::Binary(Binary::Add | Binary::Sub) | Op::Concat { .. } => 0..args.len(),
        Op::Select => 1..3,
        Op::Binary(Binary::Mul) | Op::MatMul { .. } if graph.varies(args[1]) => 1..2,
        Op::Binary(Binary::Gate) | Op::SolveLower { .. } => 1..2,
        Op::Unary(Unary::Neg) | Op::Binary(Binary::Mul | Binary::Div) | Op::MatMul { .. } => 0..1,
        Op::Reshape | Op::Broadcast | Op::Permute(_) | Op::Slice { .. } | Op::Sum | Op::CumSum { .. } => 0..1,
        Op::Gather { .. } | Op::ScatterAdd { .. } => 0..1,
        _ => return None,
    };
    let is_data = |(position, &arg): (usize, &Id)| linear.contains(&position) || graph.stored(arg).is_some();
    args.iter().enumerate().all(is_data).then_some(linear)
}

/// The arguments of a linear operation that vary.
fn varying(graph: &Graph, id: Id) -> impl Iterator<Item = Id> {
    let linear = linear_arguments(graph, id).unwrap_or_default();
    graph.args(id)[linear].iter().copied().filter(|&arg| graph.varies(arg))
}

/// The array, with each scalar that multiplies a linear array moved on to what that is linear in. A product of
/// two scalars is then one more number that varies.
pub(super) fn distribute_scalars(graph: &mut Graph, array: Id) -> Id {
    let scaled = |graph: &Graph, id: Id| match (graph.op(id), graph.args(id)) {
        (Op::Binary(Binary::Mul), &[a, b]) if graph.varies(a) && graph.varies(b) => {
            [[a, b], [b, a]].into_iter().find(|&[scalar, x]| graph.is_scalar(scalar) && !graph.is_scalar(x))
        }
        _ => None,
    };
    let (mut found, mut waiting) = (BTreeSet::new(), vec![array]);
    while let Some(id) = waiting.pop() {
        if !graph.is_scalar(id) && found.insert(id) {
            waiting.extend(varying(graph, id).chain(scaled(graph, id).map(|[_, x]| x)));
        }
    }
    let (mut renewed, mut moves) = (FxHashMap::<Id, Id>::default(), 0..MOST_MOVES);
    for id in found {
        let args: Args = graph.args(id).iter().map(|arg| *renewed.get(arg).unwrap_or(arg)).collect();
        let new =
            if args[..] == *graph.args(id) { id } else { graph.apply(graph.op(id), &args, &graph.dims(id)) };
        let moved = scaled(graph, new).and_then(|[scalar, x]| {
            moves.next().and_then(|_| Affine::of(graph, x)).map(|affine| affine.times(graph, scalar))
        });
        renewed.insert(id, moved.unwrap_or(new));
    }
    renewed.get(&array).copied().unwrap_or(array)
}

pub(super) struct Affine {
    /// The nodes whose elements, end to end, are the numbers that vary.
    pub unknowns: Vec<Id>,
    /// The linear operations on the way from those, arguments first. The last is the array.
    pub steps: Vec<Id>,
}

impl Affine {
    /// Follows linear operations back for as long as that leaves fewer numbers.
    pub fn of(graph: &Graph, array: Id) -> Option<Self> {
        let behind = |goes_on: &dyn Fn(Id) -> bool| {
            let (mut found, mut waiting) = (BTreeSet::new(), vec![array]);
            while let Some(id) = waiting.pop() {
                if found.insert(id) && goes_on(id) {
                    waiting.extend(varying(graph, id));
                }
                (found.len() <= MOST_NODES).then_some(())?;
            }
            Some(found)
        };
        // The nodes that each is linear in, where they have fewer numbers than it has.
        let mut sources: BTreeMap<Id, BTreeSet<Id>> = BTreeMap::new();
        for id in behind(&|_| true)? {
            let mut own = BTreeSet::new();
            for arg in varying(graph, id) {
                sources
                    .get(&arg)
                    .map_or(&BTreeSet::from([arg]), |all| all)
                    .iter()
                    .for_each(|&source| _ = own.insert(source));
            }
            if !own.is_empty() && own.iter().map(|&source| graph.len(source)).sum::<usize>() < graph.len(id) {
                sources.insert(id, own);
            }
        }
        let (steps, unknowns) =
            behind(&|id| sources.contains_key(&id))?.into_iter().partition(|id| sources.contains_key(id));
        sources.contains_key(&array).then_some(Self { unknowns, steps })
    }

    /// The same steps on the unknowns and the added data, each times `scalar`.
    fn times(&self, graph: &mut Graph, scalar: Id) -> Id {
        let (mut made, mut last) = (FxHashMap::default(), scalar);
        for &id in &self.steps {
            let mut args = Args::from(graph.args(id));
            for arg in &mut args[linear_arguments(graph, id).unwrap_or_default()] {
                *arg = made.get(arg).copied().unwrap_or_else(|| graph.mul(scalar, *arg));
            }
            last = graph.apply(graph.op(id), &args, &graph.dims(id));
            made.insert(id, last);
        }
        last
    }

    /// The array when the unknowns are 0.
    pub fn offset(&self, graph: &Graph) -> Option<Vec<f64>> {
        self.evaluate(graph, None)
    }

    /// What each number that varies is multiplied by.
    pub fn columns(&self, graph: &Graph) -> impl Iterator<Item = Option<Vec<f64>>> {
        let elements =
            self.unknowns.iter().flat_map(|&id| (0..graph.len(id)).map(move |element| (id, element)));
        elements.map(|unit| self.evaluate(graph, Some(unit)))
    }

    /// With one element of an unknown set to 1 and the data that is added left out, or else the other way round.
    /// An array of zeros is never stored or computed with.
    fn evaluate(&self, graph: &Graph, unit: Option<(Id, usize)>) -> Option<Vec<f64>> {
        let mut known: FxHashMap<Id, Rc<Vec<f64>>> = FxHashMap::default();
        known.extend(
            unit.map(|(id, one)| (id, Rc::new((0..graph.len(id)).map(|i| f64::from(i == one)).collect()))),
        );
        for &id in &self.steps {
            let (op, args) = (graph.op(id), graph.args(id));
            let linear = &args[linear_arguments(graph, id)?];
            for &data in linear.iter().filter(|&&arg| unit.is_none() && !graph.varies(arg)) {
                let numbers = graph.stored(graph.unrepeated(data))?;
                known.insert(data, Rc::new(numbers.iter().copied().cycle().take(graph.len(data)).collect()));
            }
            let live: Vec<Id> = linear.iter().copied().filter(|arg| known.contains_key(arg)).collect();
            let numbers = match (op, &live[..]) {
                (_, []) => continue,
                (Op::Reshape | Op::Binary(Binary::Add), &[only]) if graph.len(only) == graph.len(id) => {
                    Rc::clone(&known[&only])
                }
                _ => {
                    let unknown = linear.iter().filter(|arg| !known.contains_key(arg));
                    let zeros = vec![0.0; unknown.map(|&arg| graph.len(arg)).max().unwrap_or(0)];
                    let get = |arg: Id| match linear.contains(&arg) {
                        true => {
                            known.get(&arg).map_or_else(|| &zeros[..graph.len(arg)], |numbers| &numbers[..])
                        }
                        false => graph.stored(arg).unwrap_or(&[]),
                    };
                    Rc::new(evaluate(graph, op, args, graph.shape(id), get).ok()?)
                }
            };
            known.insert(id, numbers);
        }
        let array = self.steps.last()?;
        let numbers = known.remove(array);
        drop(known);
        Some(numbers.map_or_else(|| vec![0.0; graph.len(*array)], Rc::unwrap_or_clone))
    }
}
