//! On CPU backends, chains of elementwise work run as one of the native engine's kernels, over the tensors'
//! own memory and on every core. burn would make a pass through memory for each operation.

use std::sync::Arc;

use burn::tensor::{Element, TensorData};
use pulp::Arch;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::expand::narrowed;
use super::operations::repeats;
use super::slots::{Held, Slots};
use crate::Precision;
use crate::engine::{Machine, Program, Role, Schedule};
use crate::error::{EvalError, Result};
use crate::graph::{Args, Graph, Id, Op};

/// Shorter arrays stay in the cache from one of burn's operations to the next.
pub(super) const SHORTEST: usize = 2048;
/// The elements that one run of the kernel takes.
const CHUNK: usize = 512;
/// The elements of one task. It is fixed, so sums do not depend on the number of threads.
const PART: usize = 32 * CHUNK;

pub(super) fn role(graph: &Graph, id: Id, shortest: usize) -> Role {
    let (len, first) = (graph.len(id), graph.args(id)[0]);
    match graph.op(id) {
        Op::Sum if len == 1 && graph.len(first) >= shortest => Role::Total(graph.len(first)),
        Op::Broadcast if len >= shortest && run_length(graph, id).is_some() => Role::Lane(len),
        op if len >= shortest && op.is_elementwise() => Role::Lane(len),
        _ => Role::Whole,
    }
}

/// How often each element of its argument occurs in a row, if a broadcast cycles through them in order.
fn run_length(graph: &Graph, broadcast: Id) -> Option<usize> {
    let runs = repeats(graph.shape(graph.args(broadcast)[0]), graph.shape(broadcast));
    let at_an_end = runs.iter().all(|run| run.inner == 1 || run.outer == 1);
    at_an_end.then(|| runs.iter().filter(|run| run.inner == 1).map(|run| run.size).product())
}

/// An input of the kernel, whose element `i` is element `i / run` of the node, starting again at its end.
struct Source {
    id: Id,
    run: usize,
    /// Whether the kernel takes it as one number.
    scalar: bool,
}

pub(super) struct Region {
    len: usize,
    sources: Vec<Source>,
    arrays: Vec<Id>,
    totals: Vec<Id>,
    /// For a whole chunk and for the last one. Their outputs are the arrays and then the totals.
    programs: [Arc<Program>; 2],
}

impl Region {
    pub fn new(
        graph: &Graph,
        schedule: &Schedule<'_>,
        nodes: &[Id],
        len: usize,
        precision: Precision,
    ) -> Result<Self> {
        let kept = nodes.iter().filter(|&&id| schedule.plan(id).stored || graph.op(id) == Op::Sum);
        let (totals, arrays): (Vec<Id>, Vec<Id>) = kept.partition(|&&id| graph.op(id) == Op::Sum);
        let compile = |chunk: usize| {
            let mut copy = Copied { graph: Graph::default(), chunk, inputs: Vec::new(), sources: Vec::new() };
            let mut made: FxHashMap<Id, Id> = FxHashMap::default();
            for &id in nodes {
                let mut operand = |&arg: &Id| {
                    let holder = schedule.plan(arg).holder;
                    *made.entry(holder).or_insert_with(|| match graph.number(holder) {
                        Some(number) => copy.graph.scalar(narrowed(number, precision)),
                        None => copy.input(Source { id: holder, run: 1, scalar: graph.len(holder) == 1 }),
                    })
                };
                let new = match (graph.op(id), graph.args(id)) {
                    (Op::Broadcast, &[arg]) if !graph.is_scalar(arg) => {
                        copy.input(Source { id: arg, run: run_length(graph, id).unwrap_or(1), scalar: false })
                    }
                    (Op::Broadcast, [scalar]) => operand(scalar),
                    (Op::Sum, [terms]) => {
                        let terms = operand(terms);
                        let terms = copy.graph.broadcast(terms, &[chunk]);
                        copy.graph.sum_to(terms, &[])
                    }
                    (op, args) => {
                        let args: Args = args.iter().map(operand).collect();
                        copy.graph.elementwise(op, &args)
                    }
                };
                made.insert(id, new);
            }
            let mut outputs: Vec<Id> =
                arrays.iter().map(|id| copy.graph.broadcast(made[id], &[chunk])).collect();
            outputs.extend(totals.iter().map(|id| made[id]));
            Program::compile(&copy.graph, &copy.inputs, &outputs)
                .map(|program| (Arc::new(program), copy.sources))
        };
        let ((whole, sources), (last, _)) = (compile(CHUNK)?, compile((len - 1) % CHUNK + 1)?);
        Ok(Self { len, sources, arrays, totals, programs: [whole, last] })
    }

    pub fn reads(&self) -> impl Iterator<Item = Id> {
        self.sources.iter().map(|source| source.id)
    }

    pub fn run(&self, slots: &mut Slots<'_>) -> Result<(), EvalError> {
        self.reads().for_each(|id| slots.expose(id));
        match slots.plan.context.precision() {
            Precision::F32 => self.run_in::<f32>(slots),
            Precision::F64 => self.run_in::<f64>(slots),
        }
    }

    fn run_in<F: Float>(&self, slots: &mut Slots<'_>) -> Result<(), EvalError> {
        let typed = |id| slots.memory(id).as_slice::<F>().expect("every array has the device's precision");
        let sources: Vec<&[F]> = self.reads().map(typed).collect();
        let mut arrays: Vec<Vec<F>> = self.arrays.iter().map(|_| vec![F::default(); self.len]).collect();
        let mut parts: Vec<Vec<&mut [F]>> = (0..self.len.div_ceil(PART)).map(|_| Vec::new()).collect();
        for array in &mut arrays {
            parts.iter_mut().zip(array.chunks_mut(PART)).for_each(|(part, piece)| part.push(piece));
        }
        let sums: Vec<Vec<f64>> = (parts.into_par_iter().enumerate())
            .map(|(index, mut outputs)| self.run_part(index * PART, &sources, &mut outputs))
            .collect::<Result<_, _>>()?;
        for (&id, array) in self.arrays.iter().zip(arrays) {
            *slots.slot(id) = Held::Memory(TensorData::new(array, [self.len])).into();
        }
        for (index, &id) in self.totals.iter().enumerate() {
            *slots.slot(id) = vec![sums.iter().map(|part| part[index]).sum()].into();
        }
        Ok(())
    }

    fn run_part<F: Float>(
        &self,
        first: usize,
        sources: &[&[F]],
        outputs: &mut [&mut [F]],
    ) -> Result<Vec<f64>, EvalError> {
        let (arch, mut machines, mut sums) = (Arch::new(), [None, None], vec![0.0; self.totals.len()]);
        for start in (first..self.len.min(first + PART)).step_by(CHUNK) {
            let len = CHUNK.min(self.len - start);
            let which = usize::from(len < CHUNK);
            let machine =
                machines[which].get_or_insert_with(|| Machine::new(Arc::clone(&self.programs[which])));
            let mut inputs = machine.inputs();
            for (source, numbers) in self.sources.iter().zip(sources) {
                let input;
                (input, inputs) = inputs.split_at_mut(if source.scalar { 1 } else { len });
                arch.dispatch(
                    #[inline(always)]
                    || load(numbers, source.run, start, input),
                );
            }
            machine.compute()?;
            let mut results = machine.outputs();
            for (output, result) in outputs.iter_mut().zip(&mut results) {
                let output = &mut output[start - first..][..len];
                arch.dispatch(
                    #[inline(always)]
                    || output.iter_mut().zip(result).for_each(|(to, &from)| *to = F::narrow(from)),
                );
            }
            sums.iter_mut().zip(results).for_each(|(sum, result)| *sum += result[0]);
        }
        Ok(sums)
    }
}

/// The region's work for one chunk, as a graph of its own.
struct Copied {
    graph: Graph,
    chunk: usize,
    inputs: Vec<Id>,
    sources: Vec<Source>,
}

impl Copied {
    fn input(&mut self, source: Source) -> Id {
        let chunk = [self.chunk];
        let id = self.graph.argument(if source.scalar { &[] } else { &chunk });
        self.inputs.push(id);
        self.sources.push(source);
        id
    }
}

#[inline(always)]
fn load<F: Float>(numbers: &[F], run: usize, start: usize, mut out: &mut [f64]) {
    let (mut index, mut used) = (start / run % numbers.len(), start % run);
    while !out.is_empty() {
        let piece;
        let available = if run == 1 { numbers.len() - index } else { run - used };
        (piece, out) = out.split_at_mut(available.min(out.len()));
        if run == 1 {
            piece.iter_mut().zip(&numbers[index..]).for_each(|(to, &from)| *to = from.into());
        } else {
            piece.fill(numbers[index].into());
        }
        (index, used) = (if run == 1 || index + 1 == numbers.len() { 0 } else { index + 1 }, 0);
    }
}

trait Float: Element + Into<f64> {
    fn narrow(number: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn narrow(number: f64) -> Self {
        number as f32
    }
}

impl Float for f64 {
    #[inline(always)]
    fn narrow(number: f64) -> Self {
        number
    }
}
