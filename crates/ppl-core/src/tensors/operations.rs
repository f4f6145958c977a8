//! The graph's operations on tensors. Our ranks are known only when running and burn's when compiling, so
//! every array is kept flat and takes a fixed rank for one operation at a time.

use burn::tensor::{IndexingUpdateOp, Int, Tensor};

use super::expand::narrowed;
use super::matrices;
use super::slots::{Held, Slots};
use crate::array::Dims;
use crate::graph::{Binary, Id, Op, Unary, View};

fn flat<const D: usize>(tensor: Tensor<D>) -> Tensor<1> {
    let len = tensor.shape().num_elements();
    tensor.reshape([len])
}

fn viewed(tensor: Tensor<1>, view: View) -> Tensor<3> {
    let size = view.size_for(tensor.dims()[0]);
    tensor.reshape([view.outer, size, view.inner])
}

fn summed(tensor: Tensor<3>) -> Tensor<1> {
    match tensor.dims() {
        // Backends are quick along a last axis, but do not see that this is one.
        [outer, size, 1] => flat(tensor.reshape([outer, size]).sum_dim(1)),
        _ => flat(tensor.sum_dim(1)),
    }
}

/// Each run of axes along which `small` repeats to fill `large`, as a view of the array in which the runs
/// before it are full and those after it are not.
pub(super) fn repeats(small: &[usize], large: &[usize]) -> Vec<View> {
    let mut runs: Vec<View> = Vec::new();
    for (axis, &size) in large.iter().enumerate() {
        let (outer, inner) = (large[..axis].iter().product(), small.iter().skip(axis + 1).product());
        match runs.last_mut() {
            _ if size == small.get(axis).copied().unwrap_or(1) => {}
            Some(last) if last.inner == inner => last.size *= size,
            _ => runs.push(View { outer, size, inner }),
        }
    }
    runs
}

/// Brings one axis at a time forward to its place.
fn permute(mut tensor: Tensor<1>, shape: &[usize], order: &[usize]) -> Tensor<1> {
    let mut now: Dims = (0..shape.len()).collect();
    for (place, axis) in order.iter().enumerate() {
        let from = place + now[place..].iter().position(|other| other == axis).unwrap_or(0);
        let size = |axes: &[usize]| axes.iter().map(|&axis| shape[axis]).product::<usize>();
        let sizes = [size(&now[..place]), size(&now[place..from]), shape[*axis], size(&now[from + 1..])];
        if sizes[1] > 1 && sizes[2] > 1 {
            tensor = flat(tensor.reshape(sizes).swap_dims(1, 2));
        }
        now[place..=from].rotate_right(1);
    }
    tensor
}

pub(super) fn join<const D: usize>(mut parts: Vec<Tensor<D>>, axis: usize) -> Tensor<D> {
    match parts.len() {
        1 => parts.remove(0),
        _ => Tensor::cat(parts, axis),
    }
}

impl Slots<'_> {
    /// Computes a node from its arguments. `indices` are those it takes, already checked. The slots in
    /// `last_reads` are emptied first, which lets burn work in place.
    pub fn operate(&mut self, id: Id, indices: Option<Tensor<1, Int>>, last_reads: &[usize]) -> Held {
        let (graph, context) = (&self.plan.graph, &self.plan.context);
        let (op, args, shape) = (graph.op(id), graph.args(id), graph.shape(id));
        let first = graph.shape(args[0]);
        if op.is_elementwise() {
            return self.elementwise(op, args, graph.len(id), last_reads);
        }
        let x = self.tensor(args[0]);
        let indices = || indices.expect("the operation takes indices");
        Held::Tensor(match op {
            Op::Broadcast => repeats(first, shape).iter().fold(x, |x, &View { outer, size, inner }| {
                flat(x.reshape([outer, 1, inner]).expand([outer, size, inner]))
            }),
            Op::Sum if shape.is_empty() => x.sum(),
            Op::Sum => repeats(shape, first).iter().rfold(x, |x, &view| summed(viewed(x, view))),
            Op::Max => repeats(shape, first).iter().rfold(x, |x, &view| flat(viewed(x, view).max_dim(1))),
            Op::Permute(order) => permute(x, first, graph.order(order)),
            Op::Slice { axis, start } => {
                let view = View::of(first, axis);
                flat(viewed(x, view).narrow(1, start as usize, view.size_for(graph.len(id))))
            }
            Op::Concat { axis } => flat(join(
                args.iter().map(|&arg| viewed(self.tensor(arg), View::of(shape, axis))).collect(),
                1,
            )),
            Op::Gather { axis } => flat(viewed(x, View::of(first, axis)).select(1, indices())),
            Op::ScatterAdd { axis } => {
                let view = View::of(shape, axis);
                let zeros = context.zeros([view.outer, view.size, view.inner]);
                flat(zeros.select_assign(1, indices(), viewed(x, view), IndexingUpdateOp::Add))
            }
            Op::CumSum { axis, reverse: false } => flat(viewed(x, View::of(shape, axis)).cumsum(1)),
            Op::CumSum { axis, .. } => flat(viewed(x, View::of(shape, axis)).flip([1]).cumsum(1).flip([1])),
            Op::MatMul { transpose } => {
                let other = matrices::stacked(self.tensor(args[1]), graph.shape(args[1]));
                flat(matrices::product([matrices::stacked(x, first), other], transpose))
            }
            Op::Cholesky => flat(matrices::cholesky(matrices::stacked(x, first), context)),
            Op::SolveLower { transpose } => {
                let right = matrices::stacked(self.tensor(args[1]), shape);
                flat(matrices::solve_lower(matrices::stacked(x, first), right, transpose))
            }
            _ => unreachable!("{op:?} is not an operation on tensors"),
        })
    }

    fn elementwise(&mut self, op: Op, args: &[Id], len: usize, last_reads: &[usize]) -> Held {
        let (graph, precision) = (&self.plan.graph, self.plan.context.precision());
        let number = |id: Id| graph.number(id).map(|x| narrowed(x, precision)).filter(|x| x.is_finite());
        let mut tensors = |ids: &[Id]| {
            let tensors: Vec<Tensor<1>> = ids.iter().map(|&id| self.tensor(id)).collect();
            if op != Op::Select {
                last_reads.iter().for_each(|&place| self.all[place] = Default::default());
            }
            tensors.into_iter()
        };
        let spread = |x: Tensor<1>| if x.dims() == [len] { x } else { x.expand([len]) };
        let next = |all: &mut std::vec::IntoIter<Tensor<1>>| all.next().expect("one for each argument");
        match (op, args) {
            (Op::Unary(op), _) => Held::Tensor(unary(op, next(&mut tensors(args)))),
            (Op::Binary(op), &[a, b]) => match (number(a), number(b)) {
                (_, Some(b)) if op != Binary::Pow => with_number(op, next(&mut tensors(&[a])), b),
                (Some(a), _) if op.commutes() => with_number(op, next(&mut tensors(&[b])), a),
                _ => {
                    let mut both = tensors(args);
                    binary(op, spread(next(&mut both)), spread(next(&mut both)))
                }
            },
            (_, &[condition, yes, no]) => {
                let (mask, holds) = self.mask(condition);
                let [masked, other] = if holds { [yes, no] } else { [no, yes] };
                let (mask, other) = (mask.expand([len]), spread(self.tensor(other)));
                Held::Tensor(match number(masked) {
                    Some(number) => other.mask_fill(mask, number),
                    None => other.mask_where(mask, spread(self.tensor(masked))),
                })
            }
            _ => unreachable!("{op:?} is not an operation on tensors"),
        }
    }
}

fn unary(op: Unary, x: Tensor<1>) -> Tensor<1> {
    match op {
        Unary::Neg => x.neg(),
        Unary::Abs => x.abs(),
        Unary::Sign => x.sign(),
        Unary::Floor => x.floor(),
        Unary::Sqrt => x.sqrt(),
        Unary::Exp => x.exp(),
        Unary::Ln => x.log(),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::Atan => x.atan(),
        Unary::Tanh => x.tanh(),
        _ => unreachable!("{op:?} has a formula, or is the host's"),
    }
}

fn binary(op: Binary, a: Tensor<1>, b: Tensor<1>) -> Held {
    Held::Tensor(match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Pow => a.powf(b),
        Binary::Less => return Held::Mask(a.lower(b)),
        Binary::LessEqual => return Held::Mask(a.lower_equal(b)),
        Binary::Equal => return Held::Mask(a.equal(b)),
        _ => unreachable!("{op:?} has a formula"),
    })
}

fn with_number(op: Binary, a: Tensor<1>, b: f64) -> Held {
    Held::Tensor(match op {
        Binary::Add => a.add_scalar(b),
        Binary::Sub => a.sub_scalar(b),
        Binary::Mul => a.mul_scalar(b),
        Binary::Div => a.div_scalar(b),
        Binary::Less => return Held::Mask(a.lower_elem(b)),
        Binary::LessEqual => return Held::Mask(a.lower_equal_elem(b)),
        Binary::Equal => return Held::Mask(a.equal_elem(b)),
        _ => unreachable!("{op:?} has a formula"),
    })
}
