//! Rearranging and joining arrays.

use super::{Axis, Frame, Operand, Tensor, Value, check_size};
use crate::array::{Dims, count};
use crate::error::{Result, error};
use crate::run::Run;

/// # Shapes
impl Value {
    /// An array of `shape` that holds `number` everywhere.
    #[track_caller]
    pub fn full(shape: impl AsRef<[usize]>, number: impl Into<Value>) -> Self {
        number.into().broadcast_to(shape)
    }

    /// The `n` by `n` identity matrix.
    #[track_caller]
    pub fn identity(n: usize) -> Self {
        Self::build(|run| {
            check_size(&[n, n]).map(|()| Tensor::unnamed(run.graph.triangle(&[n, n], 0.0, 1.0)))
        })
    }

    /// The same elements in another shape, with no names.
    #[track_caller]
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Self {
        let shape = shape.as_ref();
        self.transform(|run, tensor| {
            if count(shape) != Some(run.graph.len(tensor.id)) {
                return Err(error!(Shape, "cannot reshape {} to {shape:?}", run.describe(&tensor)));
            }
            check_size(shape).map(|()| Tensor::unnamed(run.graph.reshape(tensor.id, shape)))
        })
    }

    /// All elements as one vector, row by row.
    #[track_caller]
    pub fn flatten(self) -> Self {
        self.reshape([self.size()])
    }

    /// Repeats along missing leading axes and axes of size 1, as NumPy does. The result has no names.
    #[track_caller]
    pub fn broadcast_to(self, shape: impl AsRef<[usize]>) -> Self {
        let shape = shape.as_ref();
        if shape.is_empty() && self.constant().is_some() {
            return self;
        }
        self.transform(|run, tensor| {
            let given = run.graph.shape(tensor.id);
            let fits = given.iter().rev().zip(shape.iter().rev()).all(|(&from, &to)| from == to || from == 1);
            if !fits || given.len() > shape.len() {
                return Err(error!(Shape, "cannot broadcast {} to {shape:?}", run.describe(&tensor)));
            }
            check_size(shape).map(|()| Tensor::unnamed(run.graph.broadcast(tensor.id, shape)))
        })
    }

    /// Adds a last axis of size 1, so that `x.column() - x` is the matrix of all differences.
    /// Names stay, so a vector from a plate must be made [`unnamed`](Self::unnamed) for that.
    #[track_caller]
    pub fn column(self) -> Self {
        self.transform(|run, tensor| {
            let shape = [run.graph.shape(tensor.id), &[1]].concat();
            check_size(&shape).map(|()| Tensor { id: run.graph.reshape(tensor.id, &shape), ..tensor })
        })
    }

    /// Swaps the last two axes. They keep their names if both have one.
    #[track_caller]
    pub fn transpose(self) -> Self {
        self.transform(|run, mut tensor| {
            let Some(rows) = run.graph.shape(tensor.id).len().checked_sub(2) else {
                return Err(error!(Shape, "`transpose` needs a matrix, not shape {}", run.describe(&tensor)));
            };
            match tensor.names.len() == rows + 2 {
                true => tensor.names.swap(rows, rows + 1),
                false => tensor.names.truncate(rows),
            }
            Ok(Tensor { id: run.graph.transpose(tensor.id), ..tensor })
        })
    }

    /// Names the leading axes, so that they line up with the plates of those names.
    #[track_caller]
    pub fn named<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: Vec<&str> = names.into_iter().collect();
        self.transform(|run, tensor| {
            let shape = run.graph.dims(tensor.id);
            if names.len() > shape.len() {
                return Err(error!(Shape, "the names {names:?} are too many for shape {shape:?}"));
            }
            let names: Dims =
                names.iter().zip(shape).map(|(name, size)| run.axes.number(name, size)).collect();
            run.axes.check_distinct(&names).map(|()| Tensor { names, ..tensor })
        })
    }

    /// The same array with no names on its axes.
    #[track_caller]
    pub fn unnamed(self) -> Self {
        self.with_names(&[])
    }

    #[track_caller]
    pub(crate) fn with_names(self, names: &[usize]) -> Self {
        match self.constant() {
            Some(_) => self,
            None => self.transform(|_, tensor| Ok(Tensor { names: names.into(), ..tensor })),
        }
    }
}

#[track_caller]
fn converted(parts: impl IntoIterator<Item: Into<Value>>) -> Vec<Value> {
    let mut values = Vec::new();
    for part in parts {
        values.push(part.into());
    }
    values
}

/// Joins values along a new axis, which comes first, or just after the named axes.
/// They are broadcast together, so scalars make a vector and vectors make the rows of a matrix.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// let matrix = ppl::eval(|| stack([Value::from([1.0, 2.0]), Value::from(0.0)]))?;
/// assert_eq!(matrix.to_string(), "[[1, 2], [0, 0]]");
/// # Ok::<(), ppl::Error>(())
/// ```
#[track_caller]
pub fn stack(parts: impl IntoIterator<Item: Into<Value>>) -> Value {
    let parts = converted(parts);
    Value::build(|run| {
        let operands = parts.iter().map(|&part| Ok(Operand::new(run.tensor(part)?, 0)));
        let mut operands = operands.collect::<Result<Vec<_>>>()?;
        let Frame { names, mut shape } = run.align(&mut operands, &Frame::default(), &[])?;
        let ids: Vec<_> =
            operands.iter().map(|operand| run.graph.broadcast(operand.tensor.id, &shape)).collect();
        shape.insert(names.len(), ids.len());
        check_size(&shape)?;
        Ok(Tensor { id: run.graph.concat(&ids, names.len() as u8, &shape), names })
    })
}

/// Joins values end to end along their first axis. A scalar counts as a vector of one.
#[track_caller]
pub fn concat(parts: impl IntoIterator<Item: Into<Value>>) -> Value {
    concat_in(0, parts)
}

/// Joins values end to end along `axis`; their other axes must agree. A part may lack that axis, and then
/// adds one entry to it; a scalar fills that entry. The axis and those after it lose their names.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// let logits = ppl::eval(|| concat_in(-1, [0.0.into(), Value::from([[1.0, 2.0], [3.0, 4.0]])]))?;
/// assert_eq!(logits.to_string(), "[[0, 1, 2], [0, 3, 4]]");
/// # Ok::<(), ppl::Error>(())
/// ```
#[track_caller]
pub fn concat_in(axis: impl Axis, parts: impl IntoIterator<Item: Into<Value>>) -> Value {
    let parts = converted(parts);
    Value::build(|run| {
        let mut tensors = parts.iter().map(|&part| run.tensor(part)).collect::<Result<Vec<_>>>()?;
        let Some(widest) = tensors.iter().rev().max_by_key(|tensor| run.graph.shape(tensor.id).len()) else {
            return Ok(Tensor::unnamed(run.graph.flatten(&[])));
        };
        let widest = match run.graph.is_scalar(widest.id) {
            true => Tensor::unnamed(run.graph.reshape(widest.id, &[1])),
            false => widest.clone(),
        };
        let axis = run.position(&widest, &axis)?;
        let mut shape = run.graph.dims(widest.id);
        let entry = [&shape[..axis], &shape[axis + 1..]].concat();
        check_size(&entry)?;
        for tensor in &mut tensors {
            if run.graph.is_scalar(tensor.id) {
                tensor.id = run.graph.broadcast(tensor.id, &entry);
            }
        }
        shape[axis] = tensors.iter().map(|tensor| entries(run, tensor, &widest, axis)).sum::<Result<_>>()?;
        check_size(&shape)?;
        let ids: Vec<_> = tensors.iter().map(|tensor| tensor.id).collect();
        let names = widest.names.iter().copied().take(axis).collect();
        Ok(Tensor { id: run.graph.concat(&ids, axis as u8, &shape), names })
    })
}

/// How many entries `part` adds along `axis` when joined to `model`.
fn entries(run: &Run, part: &Tensor, model: &Tensor, axis: usize) -> Result<usize> {
    let (mut own, mut wanted) = (run.graph.dims(part.id), run.graph.dims(model.id));
    let full_rank = own.len() == wanted.len();
    let entries = if full_rank { own.remove(axis) } else { 1 };
    wanted.remove(axis);
    let other_names = |tensor: &Tensor, has_axis: bool| -> Dims {
        tensor
            .names
            .iter()
            .enumerate()
            .filter(|&(i, _)| !has_axis || i != axis)
            .map(|(_, &name)| name)
            .collect()
    };
    let names_agree = other_names(part, full_rank).iter().zip(&other_names(model, true)).all(|(a, b)| a == b);
    if own != wanted || !names_agree {
        let (model, part) = (run.describe(model), run.describe(part));
        return Err(error!(Shape, "cannot join shapes {model} and {part} along axis {axis}"));
    }
    Ok(entries)
}
