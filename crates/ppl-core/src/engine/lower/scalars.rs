//! Turns operations on scalars and short arrays into instructions of the tape.

use smallvec::SmallVec;

use super::Lowering;
use crate::engine::Step;
use crate::engine::memory::Span;
use crate::engine::tape::{Code, Tape};
use crate::graph::{Id, Op, evaluate};

impl Lowering<'_> {
    pub(super) fn tape(&mut self) -> &mut Tape {
        let steps = &mut self.program.steps;
        if !matches!(steps.last(), Some(Step::Tape(..))) {
            steps.push(Step::Tape(self.tapes, Tape::default()));
            self.tapes += 1;
        }
        match steps.last_mut() {
            Some(Step::Tape(_, tape)) => tape,
            _ => unreachable!("a tape was just added"),
        }
    }

    pub(super) fn scalars(&mut self, id: Id) {
        match self.graph.op(id) {
            Op::MatMul { transpose } => self.product(id, transpose),
            op if op.is_elementwise() => self.each_element(id, op),
            _ => self.sums(id),
        }
    }

    /// Where the tape can read a node, which for longer data is a copy in the scratch space.
    fn in_scratch(&mut self, id: Id) -> Span {
        let (span, holder) = (self.span(id), self.schedule.plan(id).holder);
        if !span.pooled {
            return span;
        }
        let start = self
            .copies
            .get(&holder)
            .copied()
            .unwrap_or_else(|| self.preset(self.graph.stored(holder).unwrap_or(&[])));
        self.copies.insert(holder, start);
        Span::scratch(start, span.len)
    }

    fn each_element(&mut self, id: Id, op: Op) {
        let (out, fused) = (self.span(id), self.mul_add(id));
        let args = fused.as_ref().map_or(self.graph.args(id), |fused| &fused.args);
        let spans: SmallVec<[Span; 3]> = args.iter().map(|&arg| self.span(arg)).collect();
        let tape = self.tape();
        let code = match fused.map(|fused| fused.negate) {
            Some([true, _]) => Code::SubMul,
            Some([_, true]) => Code::MulSub,
            Some(_) => Code::MulAdd,
            None => tape.code(op),
        };
        for i in 0..out.len {
            let args: SmallVec<[usize; 3]> =
                spans.iter().map(|span| span.start + i.min(span.len - 1)).collect();
            tape.push(code, out.start + i, &args);
        }
    }

    /// An operation that copies elements or adds them up. What it does to a single 1 shows which.
    fn sums(&mut self, id: Id) {
        let (graph, out) = (self.graph, self.span(id));
        let (op, args) = (graph.op(id), graph.args(id));
        let source = self.in_scratch(args[0]);
        let mut terms = vec![SmallVec::<[usize; 4]>::new(); out.len];
        let mut unit = vec![0.0; source.len];
        for element in 0..source.len {
            if source.len == 1 && op == Op::Broadcast || out.len == 1 && op == Op::Sum {
                terms.iter_mut().for_each(|terms| terms.push(source.start + element));
                continue;
            }
            unit[element] = 1.0;
            let get = |arg: Id| if arg == args[0] { &unit[..] } else { graph.stored(arg).unwrap_or(&[]) };
            let reached =
                evaluate(graph, op, args, graph.shape(id), get).expect("the schedule checked the indices");
            for (terms, _) in terms.iter_mut().zip(reached).filter(|&(_, count)| count != 0.0) {
                terms.push(source.start + element);
            }
            unit[element] = 0.0;
        }
        for (place, terms) in out.range().zip(terms) {
            let first = terms.first().copied().unwrap_or_else(|| self.preset(&[0.0]));
            let tape = self.tape();
            if terms.len() < 2 {
                tape.push(Code::Copy, place, &[first]);
            }
            for (position, &term) in terms.iter().enumerate().skip(1) {
                tape.push(Code::Add, place, &[if position == 1 { first } else { place }, term]);
            }
        }
    }

    fn product(&mut self, id: Id, transpose: [bool; 2]) {
        let (args, out) = (self.graph.args(id), self.span(id));
        let (a, b, columns) = (self.in_scratch(args[0]), self.in_scratch(args[1]), self.graph.shape(id)[1]);
        let (rows, shared, tape) = (out.len / columns, b.len / columns, self.tape());
        for k in 0..shared {
            for (element, place) in out.range().enumerate() {
                let (i, j) = (element / columns, element % columns);
                let left = a.start + if transpose[0] { k * rows + i } else { i * shared + k };
                let right = b.start + if transpose[1] { j * shared + k } else { k * columns + j };
                match k {
                    0 => tape.push(Code::Mul, place, &[left, right]),
                    _ => tape.push(Code::MulAdd, place, &[left, right, place]),
                }
            }
        }
    }
}
