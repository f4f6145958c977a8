//! Adding operations to the graph. Shapes are already known to fit; identities are applied on the way in.

use super::{Args, Binary, Graph, Id, Op, Unary, View};
use crate::array::Dims;

impl Graph {
    /// Adds any operation, with the simplifications of its own method.
    pub fn apply(&mut self, op: Op, args: &[Id], shape: &[usize]) -> Id {
        match op {
            _ if op.is_elementwise() => self.elementwise(op, args),
            Op::Reshape => self.reshape(args[0], shape),
            Op::Broadcast => self.broadcast(args[0], shape),
            Op::Sum => self.sum_to(args[0], shape),
            Op::Slice { axis, start } => self.slice(args[0], axis, start as usize, shape),
            Op::Concat { axis } => self.concat(args, axis, shape),
            _ => self.add(op, args, shape),
        }
    }

    pub fn unary(&mut self, op: Unary, x: Id) -> Id {
        self.elementwise(Op::Unary(op), &[x])
    }

    pub fn binary(&mut self, op: Binary, a: Id, b: Id) -> Id {
        self.elementwise(Op::Binary(op), &[a, b])
    }

    pub fn mul(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Mul, a, b)
    }

    pub fn scaled(&mut self, x: Id, factor: f64) -> Id {
        let factor = self.scalar(factor);
        self.mul(x, factor)
    }

    /// `number op x`.
    pub fn number_op(&mut self, number: f64, op: Binary, x: Id) -> Id {
        let number = self.scalar(number);
        self.binary(op, number, x)
    }

    /// Repeated scalars take part as scalars, so what is the same everywhere is computed once.
    pub fn elementwise(&mut self, op: Op, args: &[Id]) -> Id {
        let shape_of = |graph: &Self, args: &[Id]| {
            args.iter().find(|&&arg| !graph.is_scalar(arg)).map_or(Dims::new(), |&arg| graph.dims(arg))
        };
        let shape = shape_of(self, args);
        let mut args: Args = args.iter().map(|&arg| self.unrepeated(arg)).collect();
        let simplified = match (op, &args[..]) {
            (Op::Unary(op), &[x]) => self.simplify_unary(op, x),
            (Op::Binary(op), &[a, b]) => self.simplify_binary(op, a, b),
            (Op::Select, &[condition, yes, no])
                if yes == no || self.all_constant(condition, |x| x != 0.0) =>
            {
                Some(yes)
            }
            (Op::Select, &[condition, _, no]) if self.all_constant(condition, |x| x == 0.0) => Some(no),
            _ => None,
        };
        let result = simplified.unwrap_or_else(|| {
            if matches!(op, Op::Binary(op) if op.commutes()) {
                args.sort_unstable();
            }
            self.add(op, &args, &shape_of(self, &args))
        });
        if shape.is_empty() { result } else { self.broadcast(result, &shape) }
    }

    /// The argument of `id`, if it applies `op`.
    pub fn inside(&self, op: Unary, id: Id) -> Option<Id> {
        (self.op(id) == Op::Unary(op)).then(|| self.args(id)[0])
    }

    fn log_sigmoid(&mut self, x: Id) -> Id {
        let negated = self.unary(Unary::Neg, x);
        let softplus = self.unary(Unary::Softplus, negated);
        self.unary(Unary::Neg, softplus)
    }

    /// The logarithm rules keep densities finite where `exp` or `sigmoid` would round to 0 or 1.
    fn simplify_unary(&mut self, op: Unary, x: Id) -> Option<Id> {
        match op {
            Unary::Neg => self.inside(Unary::Neg, x),
            Unary::Ln => self
                .inside(Unary::Exp, x)
                .or_else(|| self.inside(Unary::Sigmoid, x).map(|x| self.log_sigmoid(x))),
            Unary::Ln1p => {
                let logit = self.inside(Unary::Sigmoid, self.inside(Unary::Neg, x)?)?;
                let negated = self.unary(Unary::Neg, logit);
                Some(self.log_sigmoid(negated))
            }
            _ => None,
        }
    }

    fn simplify_binary(&mut self, op: Binary, a: Id, b: Id) -> Option<Id> {
        use Binary::{Add, Div, Gate, Mul, Pow, Sub};
        let negated = [a, b].map(|x| self.inside(Unary::Neg, x));
        Some(match (op, self.number(a), self.number(b), negated) {
            (Add | Sub, _, Some(0.0), _)
            | (Mul | Div | Pow | Gate, _, Some(1.0), _)
            | (Gate, Some(0.0), ..) => a,
            (Add, Some(0.0), ..) | (Mul, Some(1.0), ..) => b,
            (Mul | Div, _, Some(-1.0), _) => self.unary(Unary::Neg, a),
            (Mul, Some(-1.0), ..) => self.unary(Unary::Neg, b),
            (Add, .., [_, Some(b)]) => self.binary(Sub, a, b),
            (Add, .., [Some(a), _]) => self.binary(Sub, b, a),
            (Sub, .., [_, Some(b)]) => self.binary(Add, a, b),
            (Pow, _, Some(2.0), _) => self.mul(a, a),
            (Gate, ..) if self.all_constant(a, |x| x != 0.0) || self.all_constant(b, f64::is_finite) => {
                self.mul(a, b)
            }
            _ => return None,
        })
    }

    pub fn reshape(&mut self, x: Id, shape: &[usize]) -> Id {
        let x = if self.op(x) == Op::Reshape { self.args(x)[0] } else { x };
        if self.shape(x) == shape {
            return x;
        }
        match (self.op(x), self.unrepeated(x)) {
            (_, scalar) if self.is_scalar(scalar) => self.broadcast(scalar, shape),
            (Op::Data(index), _) if !shape.is_empty() => self.insert(Op::Data(index), &[], shape),
            _ => self.add(Op::Reshape, &[x], shape),
        }
    }

    /// By NumPy's rule: `x` may lack leading axes.
    pub fn broadcast(&mut self, x: Id, shape: &[usize]) -> Id {
        if self.shape(x) == shape {
            return x;
        }
        let x = self.unrepeated(x);
        let source = if self.len(x) == 1 {
            self.reshape(x, &[])
        } else if self.len(x) == shape.iter().product::<usize>() {
            return self.reshape(x, shape);
        } else {
            let mut padded = Dims::from_elem(1, shape.len() - self.shape(x).len());
            padded.extend_from_slice(self.shape(x));
            self.reshape(x, &padded)
        };
        if shape.is_empty() { source } else { self.add(Op::Broadcast, &[source], shape) }
    }

    /// `shape` is empty, or has the rank of `x` with 1 for each axis summed over.
    pub fn sum_to(&mut self, x: Id, shape: &[usize]) -> Id {
        let (len, kept) = (self.len(x), shape.iter().product::<usize>());
        if len == kept {
            self.reshape(x, shape)
        } else if self.unrepeated(x) != x {
            let total = self.scaled(self.unrepeated(x), (len / kept) as f64);
            self.broadcast(total, shape)
        } else if kept == 1 {
            let total = self.add(Op::Sum, &[x], &[]);
            self.reshape(total, shape)
        } else {
            self.add(Op::Sum, &[x], shape)
        }
    }

    pub fn permute(&mut self, x: Id, order: &[usize]) -> Id {
        let source = self.dims(x);
        let shape: Dims = order.iter().map(|&axis| source[axis]).collect();
        if order.iter().filter(|&&axis| source[axis] != 1).is_sorted() || self.unrepeated(x) != x {
            return self.reshape(x, &shape);
        }
        let order = self.lists.intern(order);
        self.add(Op::Permute(order), &[x], &shape)
    }

    /// Swaps the last two axes.
    pub fn transpose(&mut self, x: Id) -> Id {
        let rank = self.shape(x).len();
        let mut order: Dims = (0..rank).collect();
        order.swap(rank - 2, rank - 1);
        self.permute(x, &order)
    }

    pub fn slice(&mut self, x: Id, axis: u8, start: usize, shape: &[usize]) -> Id {
        let len: usize = shape.iter().product();
        if len == self.len(x) {
            self.reshape(x, shape)
        } else if self.unrepeated(x) != x {
            self.broadcast(self.unrepeated(x), shape)
        } else if let Some(part) = self.whole_part(x, axis, start, len) {
            self.reshape(part, shape)
        } else {
            self.add(Op::Slice { axis, start: start as u32 }, &[x], shape)
        }
    }

    /// An element of a vector, read from the vector even if that is a list that holds it as a scalar.
    pub fn opaque_element(&mut self, vector: Id, position: usize) -> Id {
        self.add(Op::Slice { axis: 0, start: position as u32 }, &[vector], &[])
    }

    /// The argument of a concatenation that a slice takes out again.
    fn whole_part(&self, x: Id, axis: u8, start: usize, len: usize) -> Option<Id> {
        // A longer search, once for each slice, would make tracing quadratic.
        const SEARCHED: usize = 32;
        if self.op(x) != (Op::Concat { axis }) || len == 0 {
            return None;
        }
        let (parts, whole) = (self.args(x), View::of(self.shape(x), axis));
        let index = match parts.len() == whole.size {
            true => start,
            false => super::Placement::of_parts(self, parts, whole)
                .take(SEARCHED)
                .position(|p| p.start == start)?,
        };
        (self.len(parts[index]) == len).then_some(parts[index])
    }

    pub fn concat(&mut self, parts: &[Id], axis: u8, shape: &[usize]) -> Id {
        let parts: Vec<Id> = parts.iter().copied().filter(|&part| self.len(part) > 0).collect();
        match parts[..] {
            [only] => self.reshape(only, shape),
            [first, ..] if self.is_scalar(first) && parts.iter().all(|&part| part == first) => {
                self.broadcast(first, shape)
            }
            _ => self.add(Op::Concat { axis }, &parts, shape),
        }
    }

    /// Joins the elements of `parts` into one vector.
    pub fn flatten(&mut self, parts: &[Id]) -> Id {
        let len = parts.iter().map(|&part| self.len(part)).sum();
        self.concat(parts, 0, &[len])
    }

    pub fn matmul(&mut self, a: Id, b: Id, transpose: [bool; 2]) -> Id {
        let (mut shape, right) = (self.dims(a), self.shape(b));
        let rank = shape.len();
        shape[rank - 2] = shape[rank - 2 + usize::from(transpose[0])];
        shape[rank - 1] = right[rank - 1 - usize::from(transpose[1])];
        self.add(Op::MatMul { transpose }, &[a, b], &shape)
    }

    pub fn solve_lower(&mut self, lower: Id, b: Id, transpose: bool) -> Id {
        self.add(Op::SolveLower { transpose }, &[lower, b], &self.dims(b))
    }

    /// Square matrices of `shape` with the given entries below and on the diagonal, and zeros above it.
    pub fn triangle(&mut self, shape: &[usize], below: f64, diagonal: f64) -> Id {
        let n = shape[shape.len() - 1];
        let entry = |i: usize| match (i / n).cmp(&(i % n)) {
            std::cmp::Ordering::Greater => below,
            std::cmp::Ordering::Equal => diagonal,
            std::cmp::Ordering::Less => 0.0,
        };
        let matrix = self.numbers(&[n, n], (0..n * n).map(entry).collect());
        self.broadcast(matrix, shape)
    }
}
