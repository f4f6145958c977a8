//! Matrix products, factorisations and solves.

use super::{Frame, Operand, Tensor, Value, check_size};
use crate::array::Dims;
use crate::error::{Error, Result, error};
use crate::graph::{Id, Op};
use crate::run::Run;

/// One side of a product or solve, as a stack of matrices; a vector has one row.
struct Side {
    id: Id,
    batch: Dims,
    rows: usize,
    columns: usize,
    is_vector: bool,
}

impl Side {
    fn is_single(&self) -> bool {
        self.batch.iter().all(|&size| size == 1)
    }

    /// One matrix for each entry of `frame`.
    fn spread(&self, run: &mut Run, frame: &Frame) -> Id {
        let matrix = [self.rows, self.columns];
        let stacked = run.graph.reshape(self.id, &[&self.batch[..], &matrix].concat());
        run.graph.broadcast(stacked, &[&frame.shape[..], &matrix].concat())
    }

    /// All rows of all matrices as one matrix.
    fn merged(&self, run: &mut Run) -> Id {
        run.graph.reshape(self.id, &[self.batch.iter().product::<usize>() * self.rows, self.columns])
    }
}

impl Run {
    /// Lines up two operands whose last axes, apart from those of open plates, are a vector or a matrix.
    fn sides(&mut self, tensors: [&Tensor; 2]) -> Result<([Side; 2], Frame)> {
        let plates = self.plates.clone();
        let mut operands = tensors.map(|tensor| {
            let in_plates = tensor.names.iter().filter(|axis| plates.contains(axis)).count();
            Operand::new(tensor.clone(), (self.graph.shape(tensor.id).len() - in_plates).clamp(1, 2))
        });
        let frame = self.align(&mut operands, &Frame::default(), &plates)?;
        let sides = operands.map(|Operand { tensor, own, .. }| {
            let shape = self.graph.shape(tensor.id);
            let (batch, core) = shape.split_at(shape.len() - own);
            let rows = if own == 1 { 1 } else { core[0] };
            Side { id: tensor.id, batch: batch.into(), rows, columns: core[own - 1], is_vector: own == 1 }
        });
        Ok((sides, frame))
    }

    fn misfit(&self, method: &str, [a, b]: [&Tensor; 2], rule: &str) -> Error {
        error!(
            Shape,
            "`{method}` cannot combine shapes {} and {}: {rule}",
            self.describe(a),
            self.describe(b)
        )
    }

    fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let ([left, right], frame) = self.sides([a, b])?;
        let (shared, columns) =
            if right.is_vector { (right.columns, 1) } else { (right.rows, right.columns) };
        if left.columns != shared {
            return Err(self.misfit(
                "matmul",
                [a, b],
                "the first needs as many columns as the second has rows",
            ));
        }
        let mut shape = frame.shape.clone();
        shape.extend((!left.is_vector).then_some(left.rows));
        shape.extend((!right.is_vector).then_some(columns));
        check_size(&shape)?;
        let (first, second, transposed) = if right.is_single() {
            (left.merged(self), right.merged(self), right.is_vector)
        } else if left.is_single() && right.is_vector {
            (right.merged(self), left.merged(self), true)
        } else {
            (left.spread(self, &frame), right.spread(self, &frame), right.is_vector)
        };
        let product = self.graph.matmul(first, second, [false, transposed]);

        // The rows of a single matrix keep their name.
        let mut names = frame.names;
        if shape.len() <= 2 && frame.shape.is_empty() && !left.is_vector {
            names.extend(a.names.first().copied());
        }
        Ok(Tensor { id: self.graph.reshape(product, &shape), names })
    }

    fn solve_lower(&mut self, a: &Tensor, b: &Tensor, transpose: bool) -> Result<Tensor> {
        let ([lower, right], frame) = self.sides([a, b])?;
        let n = lower.columns;
        if lower.is_vector || lower.rows != n || n != if right.is_vector { right.columns } else { right.rows }
        {
            return Err(self.misfit(
                "solve_lower",
                [a, b],
                "the first must be square, with as many rows as the second",
            ));
        }
        let mut shape = frame.shape.clone();
        shape.extend((!right.is_vector).then_some(right.rows));
        shape.push(right.columns);
        check_size(&shape)?;
        let (matrix, sides) = match lower.is_single() && right.is_vector {
            true => (lower.merged(self), right.merged(self)),
            false => (lower.spread(self, &frame), right.spread(self, &frame)),
        };
        // Vectors lie along rows, and the solver takes columns.
        let upright = |run: &mut Self, id| if right.is_vector { run.graph.transpose(id) } else { id };
        let sides = upright(self, sides);
        let solved = self.graph.solve_lower(matrix, sides, transpose);
        let solved = upright(self, solved);
        Ok(Tensor { id: self.graph.reshape(solved, &shape), names: frame.names })
    }

    /// A stack of square matrices, with names only on the axes before them, and their size.
    fn square(&mut self, tensor: Tensor, method: &str) -> Result<(Tensor, usize)> {
        let described = self.describe(&tensor);
        let mut operands = [Operand::new(tensor, 2)];
        let frame = self.align(&mut operands, &Frame::default(), &self.plates.clone())?;
        let id = operands[0].tensor.id;
        match *self.graph.shape(id) {
            [.., rows, columns] if rows == columns => Ok((Tensor { id, names: frame.names }, rows)),
            _ => Err(error!(Shape, "`{method}` needs a square matrix, not shape {described}")),
        }
    }
}

/// # Linear algebra
///
/// Axes of open plates, and any others before the last two, hold separate problems. So inside a plate,
/// `l.matmul(z)` multiplies each row's vector `z` by the matrix `l`.
impl Value {
    /// The product of matrices or vectors; of two vectors, their dot product.
    ///
    /// ```
    /// # extern crate ppl_core as ppl;
    /// # use ppl::prelude::*;
    /// let fitted = ppl::eval(|| Value::from([[1.0, 2.0], [1.0, 3.0]]).matmul([10.0, 1.0]))?;
    /// assert_eq!(*fitted.to_f64(), [12.0, 13.0]);
    /// # Ok::<(), ppl::Error>(())
    /// ```
    #[track_caller]
    pub fn matmul(self, other: impl Into<Value>) -> Self {
        let other = other.into();
        self.transform(|run, a| run.tensor(other).and_then(|b| run.matmul(&a, &b)))
    }

    /// The lower Cholesky factor of a positive definite matrix, of which only the lower triangle is read.
    /// Where it fails, a sampler rejects the point; anywhere else it is an error.
    #[track_caller]
    pub fn cholesky(self) -> Self {
        self.transform(|run, tensor| {
            let (tensor, _) = run.square(tensor, "cholesky")?;
            Ok(Tensor {
                id: run.graph.apply(Op::Cholesky, &[tensor.id], &run.graph.dims(tensor.id)),
                ..tensor
            })
        })
    }

    /// The `x` for which `L x = b`, where `L` is the lower triangle of `self` and `b` a vector or matrix.
    #[track_caller]
    pub fn solve_lower(self, b: impl Into<Value>) -> Self {
        let b = b.into();
        self.transform(|run, a| run.tensor(b).and_then(|b| run.solve_lower(&a, &b, false)))
    }

    /// The `x` for which `Lᵀ x = b`, where `L` is the lower triangle of `self`.
    #[track_caller]
    pub fn solve_lower_transposed(self, b: impl Into<Value>) -> Self {
        let b = b.into();
        self.transform(|run, a| run.tensor(b).and_then(|b| run.solve_lower(&a, &b, true)))
    }

    /// The diagonal of a square matrix.
    #[track_caller]
    pub fn diagonal(self) -> Self {
        self.transform(|run, tensor| {
            let (tensor, n) = run.square(tensor, "diagonal")?;
            let mut shape = run.graph.dims(tensor.id);
            shape.pop();
            let axis = shape.len() - 1;
            let rows = run.graph.reshape(tensor.id, &[&shape[..axis], &[n * n]].concat());
            let positions = run.graph.numbers(&[n], (0..n).map(|i| (i * (n + 1)) as f64).collect());
            Ok(Tensor {
                id: run.graph.apply(Op::Gather { axis: axis as u8 }, &[rows, positions], &shape),
                ..tensor
            })
        })
    }
}
