//! Picking parts out of arrays. Indices count from 0 and are checked.

use std::ops::{Bound, RangeBounds};

use super::{Axis, Frame, Operand, Tensor, Value, check_size};
use crate::array::Dims;
use crate::error::{Result, error};
use crate::graph::{Op, check_indices};
use crate::run::Run;
use crate::site::Batch;

/// # Indexing
///
/// These work by position, so inside a plate the first axis is the plate's.
/// The `_in` forms take any [`Axis`]: `p.at_in(-1, 0)` is the first column.
///
/// An axis that holds a minibatch cannot be indexed, since its positions are not the rows of the plate.
impl Value {
    /// Entry `index` of the first axis: an element of a vector, or a row of a matrix.
    #[track_caller]
    pub fn at(self, index: usize) -> Self {
        self.at_in(0, index)
    }

    /// Entry `index` of `axis`, which the result lacks.
    #[track_caller]
    pub fn at_in(self, axis: impl Axis, index: usize) -> Self {
        self.entry(index, |run, tensor| run.indexable(tensor, &axis))
    }

    /// Entry `index` of the axis that `find` gives.
    #[track_caller]
    pub(super) fn entry(self, index: usize, find: impl FnOnce(&Run, &Tensor) -> Result<usize>) -> Self {
        self.transform(|run, mut tensor| {
            let axis = find(run, &tensor)?;
            let mut shape = run.graph.dims(tensor.id);
            if index >= shape.remove(axis) {
                let shape = run.describe(&tensor);
                return Err(error!(
                    Index,
                    "index {index} is past the end of axis {axis} of shape {shape}; indices count from 0"
                ));
            }
            if axis < tensor.names.len() {
                tensor.names.remove(axis);
            }
            Ok(Tensor { id: run.graph.slice(tensor.id, axis as u8, index, &shape), ..tensor })
        })
    }

    /// A range of the first axis, as in `y.slice(1..)`.
    #[track_caller]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        self.slice_in(0, range)
    }

    /// A range of `axis`. That axis and those after it lose their names.
    #[track_caller]
    pub fn slice_in(self, axis: impl Axis, range: impl RangeBounds<usize>) -> Self {
        self.transform(|run, mut tensor| {
            let axis = run.indexable(&tensor, &axis)?;
            let mut shape = run.graph.dims(tensor.id);
            let start = match range.start_bound() {
                Bound::Included(&start) => start,
                Bound::Excluded(&start) => start.saturating_add(1),
                Bound::Unbounded => 0,
            };
            let end = match range.end_bound() {
                Bound::Included(&end) => end.saturating_add(1),
                Bound::Excluded(&end) => end,
                Bound::Unbounded => shape[axis],
            };
            if start > end || end > shape[axis] {
                let shape = run.describe(&tensor);
                return Err(error!(
                    Index,
                    "the range {start}..{end} does not fit axis {axis} of shape {shape}"
                ));
            }
            shape[axis] = end - start;
            tensor.names.truncate(axis);
            Ok(Tensor { id: run.graph.slice(tensor.id, axis as u8, start, &shape), ..tensor })
        })
    }

    /// The entries of the first axis that `indices` lists, which may be data or drawn.
    ///
    /// ```
    /// # extern crate ppl_core as ppl;
    /// # use ppl::prelude::*;
    /// let county = [1, 1, 0];
    /// let effect = ppl::eval(|| Value::from([0.5, -2.0]).take(county))?;
    /// assert_eq!(*effect.to_f64(), [-2.0, -2.0, 0.5]);
    /// # Ok::<(), ppl::Error>(())
    /// ```
    #[track_caller]
    pub fn take(self, indices: impl Into<Value>) -> Self {
        self.take_in(0, indices)
    }

    /// The entries of `axis` that `indices` lists. The axes of `indices` take its place.
    #[track_caller]
    pub fn take_in(self, axis: impl Axis, indices: impl Into<Value>) -> Self {
        let indices = indices.into();
        self.transform(|run, tensor| {
            let (axis, indices) = (run.indexable(&tensor, &axis)?, run.tensor(indices)?);
            let (given, picks) = (run.graph.dims(tensor.id), run.graph.dims(indices.id));
            let shape = [&given[..axis], &picks, &given[axis + 1..]].concat();
            check_size(&shape)?;

            let mut names: Dims = tensor.names.iter().copied().take(axis).collect();
            if names.len() == axis {
                names.extend_from_slice(&indices.names);
                if indices.names.len() == picks.len() {
                    names.extend(tensor.names.iter().copied().skip(axis + 1));
                }
            }
            run.axes.check_distinct(&names).map_err(|_| {
                let (array, indices) = (run.describe(&tensor), run.describe(&indices));
                error!(Shape, "shape {array} and indices of shape {indices} share an axis; for one entry of each row, use `pick`")
            })?;
            let gather = Op::Gather { axis: axis as u8 };
            if !run.graph.varies(indices.id) {
                check_indices(run.reader.read(&run.graph, indices.id)?, given[axis])?;
            }
            Ok(Tensor { id: run.graph.apply(gather, &[tensor.id, indices.id], &shape), names })
        })
    }

    /// One entry of the last axis for each row: `pick(k)[i]` is `self[i][k[i]]`.
    /// `indices` lines up with the other axes as an operand of arithmetic would.
    #[track_caller]
    pub fn pick(self, indices: impl Into<Value>) -> Self {
        let indices = indices.into();
        let Some((rows, indices, frame)) = crate::run::attempt(|run| {
            let mut operands = [Operand::new(run.tensor(self)?, 1), Operand::new(run.tensor(indices)?, 0)];
            let frame = run.align(&mut operands, &Frame::default(), &run.plates.clone())?;
            Ok((run.value(&operands[0].tensor)?, run.value(&operands[1].tensor)?, frame))
        }) else {
            return Self::INVALID;
        };
        let mut shape = rows.shape();
        let width = shape.pop().unwrap_or(0);
        let starts: Vec<usize> = (0..shape.iter().product()).map(|row: usize| row * width).collect();
        // Taking from the column numbers refuses an index that would otherwise reach into the next row.
        let columns = Self::from((0..width).collect::<Vec<_>>()).take(indices);
        let positions = Self::from(starts).reshape(shape) + columns;
        rows.flatten().take(positions.broadcast_to(&frame.shape)).with_names(&frame.names)
    }
}

impl Run {
    /// The position of `axis`, unless it holds rows that the method chose.
    fn indexable(&self, tensor: &Tensor, axis: &impl Axis) -> Result<usize> {
        let position = self.position(tensor, axis)?;
        let Some(&axis) = tensor.names.get(position) else { return Ok(position) };
        let Some(Batch { size, rows: Some(_) }) = self.axes.batch(axis) else { return Ok(position) };
        let (name, len) = (self.axes.name(axis), self.axes.size(axis));
        Err(error!(
            Index,
            "the plate `{name}` holds a batch of {len} of its {size} rows, so an index along it would not be \
             a row's number; drop the plate's `batch`, or call `unnamed` first if you mean places in the batch"
        ))
    }
}
