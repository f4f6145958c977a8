//! Turns the nodes that share a time and a length into one kernel.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Lowering;
use crate::engine::Step;
use crate::engine::kernel::{BLOCK, Formula, Instruction, Kernel, Operand, Total};
use crate::engine::memory::{Span, padded};
use crate::engine::pool::Layout;
use crate::engine::schedule::{MatrixVector, Role};
use crate::engine::shares::Shares;
use crate::graph::{Id, Op, Unary};

/// The most copies of its result that a scatter spreads over.
const SCATTER_COPIES: usize = 8;

/// A block of numbers within a kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Node(Id),
    /// `e^-|x|` of a node, which its softplus and sigmoid share.
    Decay(Id),
}

enum Work {
    Map(Formula),
    Reduce(Total, Span),
}

struct Task {
    work: Work,
    args: SmallVec<[Item; 3]>,
    result: Item,
}

impl Lowering<'_> {
    pub(super) fn kernel(&mut self, nodes: &[Id], len: usize) {
        let mut tasks: Vec<Task> = Vec::new();
        let mut last_use: FxHashMap<Item, usize> = FxHashMap::default();
        for &id in nodes {
            let task = self.task(id);
            if let [x, decay @ Item::Decay(_)] = task.args[..]
                && !last_use.contains_key(&decay)
            {
                tasks.push(Task { work: Work::Map(Formula::Decay), args: [x][..].into(), result: decay });
            }
            last_use.extend(task.args.iter().map(|&arg| (arg, tasks.len())));
            tasks.push(task);
        }

        let size = padded(len.min(BLOCK));
        let mut held: FxHashMap<Item, usize> = FxHashMap::default();
        let mut instructions = Vec::new();
        for (position, Task { work, args: items, result }) in tasks.into_iter().enumerate() {
            let args = std::array::from_fn(|i| {
                items.get(i).map_or(Operand::Scalar(0), |&item| self.operand(item, &held))
            });
            instructions.push(match work {
                Work::Reduce(total, out) => Instruction::Reduce { total, args: [args[0], args[1]], out },
                Work::Map(formula) => {
                    if !matches!(result, Item::Node(id) if self.schedule.plan(id).stored) {
                        let free = self.registers.entry(size).or_default().pop();
                        held.insert(result, free.unwrap_or_else(|| self.allocate(size)));
                    }
                    Instruction::Map { formula, args, out: self.operand(result, &held) }
                }
            });
            // Freed only now, as an instruction may not write what it reads.
            let finished = items.iter().filter(|item| last_use[item] == position);
            self.registers.entry(size).or_default().extend(finished.filter_map(|item| held.remove(item)));
        }
        let shares = Shares::of(Kernel { len, instructions }, self.graph.options.threads > 1);
        self.program.steps.push(shares.map_or_else(Step::Kernel, |shares| Step::Shares(Box::new(shares))));
    }

    fn operand(&mut self, item: Item, held: &FxHashMap<Item, usize>) -> Operand {
        match (item, held.get(&item)) {
            (Item::Node(id), None) => match self.span(id) {
                Span { len: 1, start, .. } => Operand::Scalar(start),
                Span { pooled: true, start, .. } => Operand::Pool(start),
                Span { start, .. } => Operand::Scratch(start),
            },
            _ => Operand::Register(held[&item]),
        }
    }

    fn task(&mut self, id: Id) -> Task {
        let (graph, schedule) = (self.graph, self.schedule);
        let (args, holder) = (graph.args(id), |arg: Id| schedule.plan(arg).holder);
        let task = |work, args: &[Id]| Task {
            work,
            args: args.iter().map(|&arg| Item::Node(holder(arg))).collect(),
            result: Item::Node(id),
        };
        let indices = || graph.stored(args[1]).unwrap_or(&[]).iter().map(|&index| index as usize);
        if let Some(fused) = self.mul_add(id) {
            return task(Work::Map(Formula::MulAdd { negate: fused.negate }), &fused.args);
        }
        if let Some(product) = MatrixVector::of(graph, id) {
            let (matrix, vector) = (self.packed(product), args[product.vector]);
            return match schedule.plan(id).role {
                Role::Lane(_) => {
                    task(Work::Map(Formula::Combine { matrix, weights: self.span(vector) }), &[])
                }
                _ => task(Work::Reduce(Total::Project { matrix }, self.span(id)), &[vector]),
            };
        }
        match graph.op(id) {
            Op::Sum if schedule.plan(holder(args[0])).absorbed => {
                task(Work::Reduce(Total::Dot, self.span(id)), graph.args(holder(args[0])))
            }
            Op::Sum => task(Work::Reduce(Total::Sum, self.span(id)), args),
            Op::Broadcast => task(Work::Map(Formula::Copy), args),
            Op::Gather { .. } => {
                let indices = indices().map(|index| index as u32).collect();
                task(Work::Map(Formula::Gather { table: self.span(args[0]), indices }), &[])
            }
            Op::ScatterAdd { .. } => {
                let len = graph.len(id);
                let copies = (graph.len(args[1]) / (4 * len)).clamp(1, SCATTER_COPIES);
                let indices =
                    indices().enumerate().map(|(i, index)| (i % copies * len + index) as u32).collect();
                let out = Span::scratch(self.allocate(copies * len), copies * len);
                self.offsets[schedule.place(id)] = out.start;
                task(Work::Reduce(Total::Scatter { indices, len }, out), &args[..1])
            }
            Op::Unary(op @ (Unary::Softplus | Unary::Sigmoid)) => {
                let mut task = task(
                    Work::Map(if op == Unary::Softplus { Formula::Softplus } else { Formula::Sigmoid }),
                    args,
                );
                task.args.push(Item::Decay(holder(args[0])));
                task
            }
            op => task(Work::Map(Formula::Elementwise(op)), args),
        }
    }

    /// The offset in the pool of the product's matrix, which a product and its gradient share.
    fn packed(&mut self, MatrixVector { matrix, along_rows, .. }: MatrixVector) -> usize {
        let (array, width) =
            (self.graph.data(matrix).expect("a matrix is no scalar"), self.graph.shape(matrix)[1]);
        let layout = if along_rows { Layout::Rows(width) } else { Layout::Columns(width) };
        *self.packed.entry((matrix, along_rows)).or_insert_with(|| self.pool.add(array, layout))
    }
}
