//! Turns a function of one instance into one of many at once: particles, chains or posterior draws.
//! What differs between instances gains a leading axis, and the rest is still computed once.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::array::Dims;
use crate::error::Result;
use crate::graph::{Args, Binary, Graph, Id, Op, View};
use crate::value::check_size;

/// `roots` for `count` instances, each with a leading axis of that size. Each pair is a node, and the
/// array that holds its value for every instance.
pub(crate) fn batch(graph: &mut Graph, roots: &[Id], pairs: &[(Id, Id)], count: usize) -> Result<Vec<Id>> {
    let leaves: FxHashSet<Id> = pairs.iter().map(|&(single, _)| single).collect();
    let order = graph.needed(roots, &leaves);
    let mut this =
        Batcher { graph, count, stacked: pairs.iter().copied().collect(), each: FxHashMap::default() };
    for id in order.into_iter().filter(|id| !leaves.contains(id)) {
        if this.graph.args(id).iter().any(|arg| this.stacked.contains_key(arg)) {
            check_size(&this.leading(this.graph.shape(id)))?;
            let stacked = this.rule(id);
            this.stacked.insert(id, stacked);
        }
    }
    Ok(roots.iter().map(|&root| this.whole(root)).collect())
}

struct Batcher<'g> {
    graph: &'g mut Graph,
    count: usize,
    stacked: FxHashMap<Id, Id>,
    /// The instances of each custom operation, which its gradient refers to.
    each: FxHashMap<Id, Vec<Id>>,
}

impl Batcher<'_> {
    fn leading(&self, shape: &[usize]) -> Dims {
        [self.count].iter().chain(shape).copied().collect()
    }

    /// Every instance of a node, repeated if they are all the same.
    fn whole(&mut self, id: Id) -> Id {
        let shape = self.leading(self.graph.shape(id));
        self.stacked.get(&id).copied().unwrap_or_else(|| self.graph.broadcast(id, &shape))
    }

    /// The instances of a scalar, or of an array that broadcasts to `shape`, each spread to it.
    fn spread(&mut self, id: Id, shape: &[usize]) -> Id {
        let target = self.leading(shape);
        match self.stacked.get(&id) {
            None if self.graph.is_scalar(id) => id,
            None => self.graph.broadcast(id, &target),
            Some(&stacked) => {
                let padded = self.graph.reshape(stacked, &self.padded(self.graph.shape(id), shape.len()));
                self.graph.broadcast(padded, &target)
            }
        }
    }

    /// The stacked form of `shape`, with ones after it up to `rank`.
    fn padded(&self, shape: &[usize], rank: usize) -> Dims {
        let mut padded = self.leading(shape);
        padded.resize(rank + 1, 1);
        padded
    }

    fn rule(&mut self, id: Id) -> Id {
        let (op, args, own) = (self.graph.op(id), Args::from(self.graph.args(id)), self.graph.dims(id));
        let shape = self.leading(&own);
        let next_axis = match op {
            Op::Slice { axis, start } => Op::Slice { axis: axis + 1, start },
            Op::Concat { axis } => Op::Concat { axis: axis + 1 },
            Op::CumSum { axis, reverse } => Op::CumSum { axis: axis + 1, reverse },
            Op::Gather { axis } => Op::Gather { axis: axis + 1 },
            Op::ScatterAdd { axis } => Op::ScatterAdd { axis: axis + 1 },
            _ => op,
        };
        let result = match op {
            _ if op.is_elementwise() => {
                let args: Args = args.iter().map(|&arg| self.spread(arg, &own)).collect();
                let result = self.graph.elementwise(op, &args);
                self.graph.broadcast(result, &shape)
            }
            Op::Broadcast => self.spread(args[0], &own),
            Op::Sum | Op::Max => {
                let (terms, kept) = (self.whole(args[0]), self.padded(&own, self.graph.shape(args[0]).len()));
                let kept = if self.count == 1 && own.is_empty() { Dims::new() } else { kept };
                self.graph.apply(op, &[terms], &kept)
            }
            Op::Permute(order) => {
                let order = self.graph.order(order).iter().map(|axis| axis + 1);
                let order: Dims = [0].into_iter().chain(order).collect();
                self.graph.permute(self.stacked[&args[0]], &order)
            }
            Op::Gather { .. } | Op::ScatterAdd { .. } if !self.stacked.contains_key(&args[1]) => {
                self.graph.apply(next_axis, &[self.stacked[&args[0]], args[1]], &shape)
            }
            Op::Gather { axis } => self.gather(args[0], args[1], axis),
            Op::ScatterAdd { axis } => self.scatter(args[0], args[1], View::of(&own, axis)),
            Op::MatMul { transpose } if own.len() == 2 => self.matmul([args[0], args[1]], transpose),
            Op::Random { .. } => {
                let mut stacked = Args::from_elem(self.whole(args[0]), 1);
                stacked.extend(args[1..].iter().map(|&parameter| self.spread(parameter, &own)));
                self.graph.apply(op, &stacked, &shape)
            }
            Op::Custom(_) | Op::CustomGradient(_) => {
                let instance = |index| {
                    let args: Args = args.iter().map(|&arg| self.instance(arg, index)).collect();
                    self.graph.apply(op, &args, &own)
                };
                let instances: Vec<Id> = (0..shape[0]).map(instance).collect();
                let joined = self.graph.concat(&instances, 0, &shape);
                self.each.insert(id, instances);
                joined
            }
            _ => {
                let args: Args = args.iter().map(|&arg| self.whole(arg)).collect();
                self.graph.apply(next_axis, &args, &shape)
            }
        };
        self.graph.reshape(result, &shape)
    }

    fn instance(&mut self, id: Id, index: usize) -> Id {
        match (self.each.get(&id), self.stacked.get(&id)) {
            (Some(instances), _) => instances[index],
            (_, Some(&stacked)) => self.graph.slice(stacked, 0, index, &self.graph.dims(id)),
            _ => id,
        }
    }

    /// `x`, seen as `[first, second, rest]`, with those two axes swapped.
    fn swapped(&mut self, x: Id, first: usize, second: usize) -> Id {
        let grouped = self.graph.reshape(x, &[first, second, self.graph.len(x) / (first * second)]);
        self.graph.permute(grouped, &[1, 0, 2])
    }

    /// Each instance's indices into its own part of an axis that holds `size` entries for every instance.
    fn offset(&mut self, indices: Id, size: usize) -> Id {
        let shape = [self.count, self.graph.len(indices)];
        // Looking them up refuses an index that would reach into the next instance.
        let entries = self.graph.numbers(&[size], (0..size).map(|i| i as f64).collect());
        let checked = self.graph.apply(Op::Gather { axis: 0 }, &[entries, self.stacked[&indices]], &shape);
        let starts =
            self.graph.numbers(&[self.count, 1], (0..self.count).map(|i| (i * size) as f64).collect());
        let starts = self.graph.broadcast(starts, &shape);
        self.graph.binary(Binary::Add, checked, starts)
    }

    fn gather(&mut self, array: Id, indices: Id, axis: u8) -> Id {
        let View { outer, size, inner } = View::of(self.graph.shape(array), axis);
        let (table, picks) = match self.stacked.get(&array).copied() {
            Some(stacked) => (self.swapped(stacked, self.count, outer), self.offset(indices, size)),
            None => (array, self.stacked[&indices]),
        };
        let table = self.graph.reshape(table, &[outer, self.graph.len(table) / (outer * inner), inner]);
        let shape = [outer, self.graph.len(picks), inner];
        let gathered = self.graph.apply(Op::Gather { axis: 1 }, &[table, picks], &shape);
        self.swapped(gathered, outer, self.count)
    }

    fn scatter(&mut self, parts: Id, indices: Id, View { outer, size, inner }: View) -> Id {
        let (parts, places) = (self.whole(parts), self.offset(indices, size));
        let parts = self.swapped(parts, self.count, outer);
        let shape = [outer, self.count * size, inner];
        let scattered = self.graph.apply(Op::ScatterAdd { axis: 1 }, &[parts, places], &shape);
        self.swapped(scattered, outer, self.count)
    }

    /// Where the instances share one factor, theirs are laid one below another for a single product.
    fn matmul(&mut self, [a, b]: [Id; 2], [left, right]: [bool; 2]) -> Id {
        let mut against_shared = |stacked: Id, flip: bool, shared: Id, flip_shared: bool| {
            let stacked = if flip { self.graph.transpose(stacked) } else { stacked };
            let shape = self.graph.dims(stacked);
            let rows = self.graph.reshape(stacked, &[shape[0] * shape[1], shape[2]]);
            let product = self.graph.matmul(rows, shared, [false, flip_shared]);
            self.graph.reshape(product, &[shape[0], shape[1], self.graph.shape(product)[1]])
        };
        match [a, b].map(|factor| self.stacked.get(&factor).copied()) {
            [Some(a), None] => against_shared(a, left, b, right),
            [None, Some(b)] => {
                let transposed = against_shared(b, !right, a, !left);
                self.graph.transpose(transposed)
            }
            _ => {
                let [a, b] = [a, b].map(|factor| self.whole(factor));
                self.graph.matmul(a, b, [left, right])
            }
        }
    }
}
