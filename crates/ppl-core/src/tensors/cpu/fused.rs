//! Chains of elementwise work as one loop. burn would make a pass through memory for each operation.

use burn::tensor::TensorData;
use pulp::Arch;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::float::Float;
use super::lanes::{Formula, Home, Instruction, Loop, Operand, Part};
use super::{PART, numbers};
use crate::Precision;
use crate::engine::{Role, Schedule};
use crate::graph::{Binary, Graph, Id, Op};
use crate::tensors::operations::repeats;
use crate::tensors::slots::{Held, Slots};

/// Shorter arrays stay in the cache from one of burn's operations to the next.
pub const SHORTEST: usize = 2048;

pub fn role(graph: &Graph, id: Id, shortest: usize) -> Role {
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

pub struct Region {
    len: usize,
    sources: Vec<Id>,
    arrays: Vec<Id>,
    totals: Vec<Id>,
    code: Loop,
}

impl Region {
    pub fn new(graph: &Graph, schedule: &Schedule<'_>, nodes: &[Id], len: usize) -> Self {
        let (sources, arrays, totals, code) = Default::default();
        let region = Self { len, sources, arrays, totals, code };
        let (made, unread, free) = Default::default();
        let mut builder = Builder { graph, schedule, region, made, unread, free };
        nodes.iter().filter(|&&id| !schedule.plan(id).absorbed).for_each(|&id| builder.add(id));
        builder.region
    }

    pub fn reads(&self) -> impl Iterator<Item = Id> {
        self.sources.iter().copied()
    }

    /// The outputs take over the memory of the slots in `last_reads`.
    pub fn run(&self, slots: &mut Slots<'_>, last_reads: &[usize]) {
        self.reads().for_each(|id| slots.expose(id));
        match slots.plan.context.precision() {
            Precision::F32 => self.run_in::<f32>(slots, last_reads),
            Precision::F64 => self.run_in::<f64>(slots, last_reads),
        }
    }

    fn run_in<F: Float>(&self, slots: &mut Slots<'_>, last_reads: &[usize]) {
        let plan = slots.plan;
        let is_spent = |&id: &Id| plan.graph.len(id) == self.len && last_reads.contains(&plan.place(id));
        let spent: Vec<Id> = self.reads().filter(is_spent).take(self.arrays.len()).collect();
        let mut arrays: Vec<TensorData> = spent.iter().map(|&id| slots.take_memory(id)).collect();
        arrays.resize_with(self.arrays.len(), || slots.blank::<F>(self.len));

        let home = |id| match spent.iter().position(|&other| other == id) {
            Some(output) => Home::Output(output),
            None => Home::Shared(slots.memory::<F>(id)),
        };
        let sources: Vec<_> = self.reads().map(home).collect();
        let part = |start: usize| {
            let range = start..self.len.min(start + PART);
            Part { code: &self.code, sources: &sources, range, outputs: Vec::new() }
        };
        let mut parts: Vec<Part<'_, F>> = (0..self.len).step_by(PART).map(part).collect();
        for array in &mut arrays {
            let pieces = numbers(array).chunks_mut(PART);
            parts.iter_mut().zip(pieces).for_each(|(part, piece)| part.outputs.push(piece));
        }
        let sums: Vec<Vec<f64>> = parts.into_par_iter().map(|part| Arch::new().dispatch(part)).collect();

        for (&id, array) in self.arrays.iter().zip(arrays) {
            *slots.slot(id) = Held::Memory(array).into();
        }
        for (index, &id) in self.totals.iter().enumerate() {
            *slots.slot(id) = vec![sums.iter().map(|part| part[index]).sum()].into();
        }
    }
}

struct Builder<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule<'a>,
    region: Region,
    made: FxHashMap<Id, Operand>,
    /// How many reads each register that will be freed still awaits.
    unread: FxHashMap<usize, u32>,
    free: Vec<usize>,
}

impl Builder<'_> {
    fn add(&mut self, id: Id) {
        let graph = self.graph;
        let args: Vec<Id> = graph.args(id).iter().map(|&arg| self.schedule.plan(arg).holder).collect();
        let product = args.iter().position(|&arg| self.schedule.plan(arg).absorbed);
        let factors =
            |this: &mut Self, index: usize| [0, 1].map(|i| this.operand(graph.args(args[index])[i]));
        let (formula, operands) = match (graph.op(id), product) {
            (Op::Sum, _) => {
                let operands = match product {
                    Some(index) => factors(self, index),
                    None => [self.operand(args[0]), self.scalar(None)],
                };
                self.region.totals.push(id);
                self.region.code.instructions.push(Instruction::Dot(operands));
                return self.release(&operands);
            }
            (Op::Broadcast, _) => {
                let source = self.source(args[0]);
                let run =
                    if graph.len(args[0]) == 1 { graph.len(id) } else { run_length(graph, id).unwrap_or(1) };
                (Formula::Repeat { source, run }, vec![Operand::Source(source)])
            }
            (Op::Binary(Binary::Sub), Some(0)) => {
                let [a, b] = factors(self, 0);
                let product = self.map(Formula::Elementwise(Op::Binary(Binary::Mul)), &[a, b]);
                self.unread.insert(product, 1);
                (Formula::Elementwise(graph.op(id)), vec![Operand::Register(product), self.operand(args[1])])
            }
            (op, Some(index)) => {
                let formula =
                    if op == Op::Binary(Binary::Add) { Formula::MulAdd } else { Formula::MulSubtracted };
                (formula, [&factors(self, index)[..], &[self.operand(args[1 - index])]].concat())
            }
            (op, None) => (Formula::Elementwise(op), args.iter().map(|&arg| self.operand(arg)).collect()),
        };
        let (register, plan) = (self.map(formula, &operands), self.schedule.plan(id));
        self.made.insert(id, Operand::Register(register));
        if plan.stored {
            self.region.arrays.push(id);
            self.region.code.results.push(register);
        } else {
            self.unread.insert(register, plan.uses);
        }
    }

    fn map(&mut self, formula: Formula, operands: &[Operand]) -> usize {
        let register = self.free.pop().unwrap_or_else(|| self.new_register());
        let args = [0, 1, 2].map(|i| operands[i % operands.len()]);
        self.region.code.instructions.push(Instruction::Map { formula, args, register });
        self.release(operands);
        register
    }

    fn release(&mut self, operands: &[Operand]) {
        for operand in operands {
            if let Operand::Register(register) = operand
                && let Some(unread) = self.unread.get_mut(register)
            {
                *unread -= 1;
                if *unread == 0 {
                    self.unread.remove(register);
                    self.free.push(*register);
                }
            }
        }
    }

    fn operand(&mut self, id: Id) -> Operand {
        let holder = self.schedule.plan(id).holder;
        self.made.get(&holder).copied().unwrap_or_else(|| match self.source(holder) {
            source if self.graph.len(holder) == 1 => self.scalar(Some(source)),
            source => Operand::Source(source),
        })
    }

    fn source(&mut self, holder: Id) -> usize {
        let sources = &mut self.region.sources;
        sources.iter().position(|&known| known == holder).unwrap_or_else(|| {
            sources.push(holder);
            sources.len() - 1
        })
    }

    fn scalar(&mut self, source: Option<usize>) -> Operand {
        let known = self.region.code.scalars.iter().find(|(_, known)| *known == source).copied();
        Operand::Register(known.map_or_else(
            || {
                let register = self.new_register();
                self.region.code.scalars.push((register, source));
                register
            },
            |(register, _)| register,
        ))
    }

    fn new_register(&mut self) -> usize {
        self.region.code.registers += 1;
        self.region.code.registers - 1
    }
}
