//! Turns a schedule into steps, and gives every number its place.

mod kernels;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::memory::{Aligned, LANES, Span, padded};
use super::schedule::{Role, SHORT, Schedule};
use super::tape::{Code, Tape};
use super::{Program, Step};
use crate::error::{Result, error};
use crate::graph::{Binary, Graph, Id, Op, Placement, Routine, View};

const UNPLACED: usize = usize::MAX;

struct Lowering<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule<'a>,
    program: Program,
    /// The offset of each scheduled node: in the pool for data longer than [`SHORT`], else in the scratch space.
    offsets: Vec<usize>,
    /// Packed matrices, by node and orientation.
    packed: FxHashMap<(Id, bool), usize>,
    workspaces: FxHashMap<Id, usize>,
    /// Blocks of scratch space that are free, by size.
    registers: FxHashMap<usize, Vec<usize>>,
}

/// A sum with a product absorbed into it: `±a * b ± c`.
struct MulAdd {
    args: [Id; 3],
    negate: [bool; 2],
}

pub(super) fn lower(
    graph: &Graph,
    schedule: &Schedule<'_>,
    inputs: &[Id],
    outputs: &[Id],
) -> Result<Program> {
    let program = Program {
        steps: Vec::new(),
        pool: Aligned::new(64),
        presets: Vec::new(),
        scratch_len: 0,
        input_len: 0,
        outputs: Vec::new(),
        output_runs: Vec::new(),
        customs: Vec::new(),
    };
    let offsets = vec![UNPLACED; schedule.order.len()];
    let (packed, workspaces, registers) = Default::default();
    let mut this = Lowering { graph, schedule, program, offsets, packed, workspaces, registers };
    this.place_inputs(inputs);
    this.place_concatenations();

    for (len, group) in
        schedule.turns(|plan| !matches!(plan.role, Role::Given | Role::Renamed) && !plan.absorbed)
    {
        match len {
            0 => group.iter().for_each(|&id| this.in_sequence(id)),
            _ => this.kernel(&group, len),
        }
    }
    outputs.iter().for_each(|&id| this.output(id));

    let mut program = this.program;
    // Room for a vector load that starts at the last number.
    program.scratch_len += LANES;
    if u32::try_from(program.scratch_len).is_err() {
        return Err(error!(
            TooLarge,
            "the model needs {} numbers of working memory, past the limit of 2^32", program.scratch_len
        ));
    }
    Ok(program)
}

impl Lowering<'_> {
    fn place_inputs(&mut self, inputs: &[Id]) {
        for &id in inputs {
            if self.graph.stored(id).is_none() && self.schedule.order.binary_search(&id).is_ok() {
                self.offsets[self.schedule.place(id)] = self.program.input_len;
            }
            self.program.input_len += self.graph.len(id);
        }
        self.program.scratch_len = self.program.input_len + LANES;
    }

    /// Has scalars computed straight into the arrays that join them.
    fn place_concatenations(&mut self) {
        let (graph, schedule) = (self.graph, self.schedule);
        for &id in schedule.order.iter().filter(|&&id| schedule.plan(id).role == Role::Whole) {
            let Op::Concat { axis } = graph.op(id) else { continue };
            let (start, parts) = (self.span(id).start, graph.args(id));
            for (place, &part) in
                Placement::of_parts(graph, parts, View::of(graph.shape(id), axis)).zip(parts)
            {
                let holder = schedule.plan(part).holder;
                let offset = &mut self.offsets[schedule.place(holder)];
                if *offset == UNPLACED
                    && schedule.plan(holder).role == Role::Scalars
                    && place.whole.outer == 1
                {
                    *offset = start + place.position(0);
                }
            }
        }
    }

    /// Longer arrays start on a cache line and have a spare vector after them, because a kernel that reads
    /// a slice of one reads whole vectors.
    fn allocate(&mut self, len: usize) -> usize {
        let end = &mut self.program.scratch_len;
        let (start, room) = if len <= SHORT { (*end, len) } else { (padded(*end), padded(len) + LANES) };
        *end = start + room;
        start
    }

    /// Where a node's elements lie, which is settled when first asked.
    fn span(&mut self, id: Id) -> Span {
        let id = self.schedule.plan(id).holder;
        let (place, len, data) = (self.schedule.place(id), self.graph.len(id), self.graph.stored(id));
        let pooled = data.is_some() && len > SHORT;
        if self.offsets[place] == UNPLACED {
            self.offsets[place] = match data {
                Some(numbers) if pooled => {
                    let pool = &mut self.program.pool;
                    let start = pool.len();
                    pool.extend_from_slice(numbers);
                    pool.resize(start + padded(len), 0.0);
                    start
                }
                _ => {
                    let start = self.allocate(len);
                    self.program.presets.extend((start..).zip(data.unwrap_or(&[]).iter().copied()));
                    start
                }
            };
        }
        Span { pooled, start: self.offsets[place], len }
    }

    fn output(&mut self, id: Id) {
        let span = self.span(id);
        self.program.outputs.push(span);
        match self.program.output_runs.last_mut() {
            Some(last) if last.pooled == span.pooled && last.range().end == span.start => {
                last.len += span.len
            }
            _ => self.program.output_runs.push(span),
        }
    }

    fn tape(&mut self) -> &mut Tape {
        let steps = &mut self.program.steps;
        if !matches!(steps.last(), Some(Step::Tape(_))) {
            steps.push(Step::Tape(Tape::default()));
        }
        match steps.last_mut() {
            Some(Step::Tape(tape)) => tape,
            _ => unreachable!("a tape was just added"),
        }
    }

    fn mul_add(&self, id: Id) -> Option<MulAdd> {
        let (Op::Binary(op), &[first, second]) = (self.graph.op(id), self.graph.args(id)) else {
            return None;
        };
        let [first, second] = [first, second].map(|arg| self.schedule.plan(arg).holder);
        let subtracts = op == Binary::Sub;
        let (product, addend, negate) = match [first, second].map(|arg| self.schedule.plan(arg).absorbed) {
            [true, _] => (first, second, [false, subtracts]),
            [_, true] => (second, first, [subtracts, false]),
            _ => return None,
        };
        Some(MulAdd { args: [self.graph.args(product)[0], self.graph.args(product)[1], addend], negate })
    }

    fn in_sequence(&mut self, id: Id) {
        let (graph, op) = (self.graph, self.graph.op(id));
        let args = graph.args(id);
        match op {
            _ if self.schedule.plan(id).role == Role::Scalars => self.scalars(id),
            Op::Concat { axis } => {
                let out = self.span(id);
                for (place, &part) in
                    Placement::of_parts(graph, args, View::of(graph.shape(id), axis)).zip(args)
                {
                    self.place_part(part, place, out);
                }
            }
            Op::Custom(index) => {
                let workspace = self.program.customs.len();
                self.workspaces.insert(id, workspace);
                self.program.customs.push(Arc::clone(graph.custom_at(index)));
                let step = Step::Custom { workspace, input: self.span(args[0]), out: self.span(id).range() };
                self.program.steps.push(step);
            }
            Op::CustomGradient(_) => {
                let (workspace, input, cotangent) =
                    (self.workspaces[&args[1]], self.span(args[0]), self.span(args[2]));
                let out = self.span(id).range();
                self.program.steps.push(Step::CustomGradient { workspace, input, cotangent, out });
            }
            _ => match Routine::plan(graph, op, args, graph.shape(id)) {
                Routine::Extract(place) if place.whole.outer == 1 && !self.span(args[0]).pooled => {
                    self.offsets[self.schedule.place(id)] = self.span(args[0]).start + place.position(0);
                }
                routine => {
                    let args =
                        std::array::from_fn(|i| args.get(i).map_or(Span::default(), |&arg| self.span(arg)));
                    let out = self.span(id).range();
                    self.program.steps.push(Step::Routine { routine, args, out });
                }
            },
        }
    }

    fn place_part(&mut self, part: Id, place: Placement, out: Span) {
        let target = |element: usize| out.start + place.position(element);
        let source = self.span(part);
        if !source.pooled && source.start == target(0) {
            return;
        }
        if source.len <= SHORT {
            (0..source.len).for_each(|i| self.tape().push(Code::Copy, target(i), &[source.start + i]));
        } else {
            let args = [source, Span::default(), Span::default()];
            self.program.steps.push(Step::Routine { routine: Routine::Place(place), args, out: out.range() });
        }
    }

    fn scalars(&mut self, id: Id) {
        let (op, out, fused) = (self.graph.op(id), self.span(id), self.mul_add(id));
        let args = fused.as_ref().map_or(self.graph.args(id), |fused| &fused.args);
        let spans: SmallVec<[Span; 3]> = args.iter().map(|&arg| self.span(arg)).collect();
        let tape = self.tape();
        let code = match (op, fused.map(|fused| fused.negate)) {
            (Op::Sum, _) => {
                let mut total = spans[0].start;
                for term in spans[0].range().skip(1) {
                    tape.push(Code::Add, out.start, &[total, term]);
                    total = out.start;
                }
                return;
            }
            (Op::Broadcast, _) => Code::Copy,
            (_, Some([true, _])) => Code::SubMul,
            (_, Some([_, true])) => Code::MulSub,
            (_, Some(_)) => Code::MulAdd,
            (_, None) => tape.code(op),
        };
        for i in 0..out.len {
            let args: SmallVec<[usize; 3]> =
                spans.iter().map(|span| span.start + i.min(span.len - 1)).collect();
            tape.push(code, out.start + i, &args);
        }
    }
}
