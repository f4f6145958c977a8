//! Sums, extremes and running totals.

use super::{Axis, Tensor, Value, check_size};
use crate::error::error;
use crate::graph::Op;

/// Along an axis this short, pairwise steps fuse into one loop and beat a reduction.
const SHORT_AXIS: usize = 4;

/// # Reductions
///
/// The plain forms reduce everything to a scalar. The `_over` forms remove one [`Axis`], such as `"item"` or `-1`.
impl Value {
    #[track_caller]
    fn reduce_over(self, axis: &impl Axis, op: Op) -> Self {
        self.transform(|run, mut tensor| {
            let axis = run.position(&tensor, axis)?;
            let mut shape = run.graph.dims(tensor.id);
            if std::mem::replace(&mut shape[axis], 1) == 0 && op == Op::Max {
                return Err(error!(
                    Shape,
                    "an empty axis has no extreme; the shape is {}",
                    run.describe(&tensor)
                ));
            }
            check_size(&shape)?;
            let reduced = run.graph.apply(op, &[tensor.id], &shape);
            shape.remove(axis);
            if axis < tensor.names.len() {
                tensor.names.remove(axis);
            }
            Ok(Tensor { id: run.graph.reshape(reduced, &shape), ..tensor })
        })
    }

    /// The position and size of `axis`.
    #[track_caller]
    fn locate(self, axis: &impl Axis) -> (usize, usize) {
        self.inspect(|run| {
            let tensor = run.tensor(self)?;
            run.position(&tensor, axis).map(|position| (position, run.graph.shape(tensor.id)[position]))
        })
    }

    /// The sum of all elements.
    #[track_caller]
    pub fn sum(self) -> Self {
        match self.constant() {
            Some(_) => self,
            None => self.transform(|run, tensor| Ok(Tensor::unnamed(run.graph.sum_to(tensor.id, &[])))),
        }
    }

    /// The sums along `axis`.
    #[track_caller]
    pub fn sum_over(self, axis: impl Axis) -> Self {
        self.reduce_over(&axis, Op::Sum)
    }

    /// The mean of all elements.
    #[track_caller]
    pub fn mean(self) -> Self {
        self.sum() / self.size()
    }

    /// The means along `axis`.
    #[track_caller]
    pub fn mean_over(self, axis: impl Axis) -> Self {
        self.reduce_over(&axis, Op::Sum) / self.locate(&axis).1
    }

    /// The largest element.
    #[track_caller]
    pub fn largest(self) -> Self {
        self.flatten().largest_over(0)
    }

    /// The largest elements along `axis`.
    #[track_caller]
    pub fn largest_over(self, axis: impl Axis) -> Self {
        self.reduce_over(&axis, Op::Max)
    }

    /// The smallest element.
    #[track_caller]
    pub fn smallest(self) -> Self {
        -(-self).largest()
    }

    /// The smallest elements along `axis`.
    #[track_caller]
    pub fn smallest_over(self, axis: impl Axis) -> Self {
        -(-self).largest_over(axis)
    }

    /// The logarithm of the sum of the exponentials of all elements, without overflow.
    #[track_caller]
    pub fn log_sum_exp(self) -> Self {
        self.flatten().log_sum_exp_over(0)
    }

    /// As [`log_sum_exp`](Self::log_sum_exp), along `axis`.
    #[track_caller]
    pub fn log_sum_exp_over(self, axis: impl Axis) -> Self {
        let (axis, size) = self.locate(&axis);
        if size == 0 {
            return self.sum_over(axis).ln();
        }
        if size <= SHORT_AXIS {
            let entry = |i| self.entry(i, |_, _| Ok(axis));
            return (1..size).fold(entry(0), |total, i| total.log_add_exp(entry(i)));
        }
        let top = self.largest_over(axis).detach();
        let mut kept = self.shape();
        kept[axis] = 1;
        let total = (self.unnamed() - top.reshape(kept)).exp().sum_over(axis);
        top.is_finite().select(top + total.ln().named_like(top), top)
    }

    /// Log probabilities from logits along the last axis.
    #[track_caller]
    pub fn log_softmax(self) -> Self {
        (self.unnamed() - self.log_sum_exp_over(-1).unnamed().column()).named_like(self)
    }

    /// Probabilities from logits along the last axis.
    #[track_caller]
    pub fn softmax(self) -> Self {
        self.log_softmax().exp()
    }

    /// Running totals along the last axis.
    #[track_caller]
    pub fn cumsum(self) -> Self {
        self.cumsum_in(-1)
    }

    /// Running totals along `axis`.
    #[track_caller]
    pub fn cumsum_in(self, axis: impl Axis) -> Self {
        self.transform(|run, tensor| {
            let op = Op::CumSum { axis: run.position(&tensor, &axis)? as u8, reverse: false };
            Ok(Tensor { id: run.graph.apply(op, &[tensor.id], &run.graph.dims(tensor.id)), ..tensor })
        })
    }

    /// Sums the last `axes` axes away.
    pub(crate) fn sum_last(self, axes: usize) -> Self {
        (0..axes).fold(self, |value, _| value.sum_over(-1))
    }

    /// The names of `other`, which has the same leading axes.
    #[track_caller]
    fn named_like(self, other: Self) -> Self {
        self.transform(|run, tensor| Ok(Tensor { names: run.tensor(other)?.names, ..tensor }))
    }
}
