//! The rows of a minibatch plate, as its block sees them.

use std::fmt;

use super::Batch;
use crate::array::Dims;
use crate::error::{Error, Result, error};
use crate::graph::Op;
use crate::run::Run;
use crate::value::{Tensor, check_size};
use crate::{Data, Value};

/// The rows that a [`plate!`](crate::plate) with a `batch` holds in this run.
///
/// SVI takes a new batch at each step. Samplers, prediction and traces use all the rows, unless
/// [`Model::subsample`](crate::Model::subsample) fixes some.
///
/// ```
/// # extern crate ppl_core as ppl;
/// use ppl::prelude::*;
///
/// #[model]
/// fn line(x: &[f64], y: Option<&[f64]>) {
///     let slope = sample!(Normal::new(0.0, 1.0));
///     plate!("row", x.len(), batch = 2, |rows| {
///         observe!("y", Normal::new(slope * rows.take(x), 1.0), rows.take(y));
///     });
/// }
///
/// let model = line(&[0.0, 1.0, 2.0], Some(&[0.1, 0.9, 2.2]));
/// assert_eq!(model.trace()?.site("y")?.value().shape(), [3]);
/// assert_eq!(*model.subsample("row", [2, 0]).trace()?.site("y")?.value().to_f64(), [2.2, 0.1]);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Rows {
    axis: usize,
    len: usize,
    batch: Batch,
    /// Of the run that `axis` belongs to.
    generation: u64,
}

impl Rows {
    /// Those of a plate in a failed run.
    pub(super) const INVALID: Self =
        Self { axis: 0, len: 0, batch: Batch { size: 0, rows: None }, generation: u64::MAX };

    pub(super) fn new(run: &Run, axis: usize, batch: Batch) -> Self {
        Self { axis, len: run.axes.size(axis), batch, generation: run.generation }
    }

    /// The rows of data or of a [`Value`], or of an `Option` of either, whose first axis has the plate's full
    /// size. In the result that axis carries the plate's name.
    ///
    /// Axes of the other open plates are passed over, so `people.take(items.take(table))` picks both ways.
    /// Data keeps its element type until its rows are picked, so a large table of `u8` or `f32` stays small.
    #[track_caller]
    pub fn take<T: Table>(&self, table: T) -> T::Taken {
        table.take_rows(self)
    }

    /// The index of each row in the whole plate, along the plate's axis.
    #[track_caller]
    pub fn indices(&self) -> Value {
        match self.batch.rows {
            Some(rows) => rows.with_names(&[self.axis]),
            None => Value::build(|run| {
                self.check_run(run)?;
                check_size(&[self.len])?;
                let id = run.graph.numbers(&[self.len], (0..self.len).map(|row| row as f64).collect());
                Ok(Tensor { id, names: Dims::from_elem(self.axis, 1) })
            }),
        }
    }

    /// How many rows there are in this run.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none, which is so only in a plate of size 0.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn misfit(&self, run: &Run, shape: String) -> Error {
        let (name, size) = (run.axes.name(self.axis), self.batch.size);
        error!(
            Shape,
            "`take` needs an entry for each of the {size} rows of the plate `{name}` along the first axis, \
             but got shape {shape}"
        )
    }

    fn of_value(&self, run: &mut Run, value: Value) -> Result<Tensor> {
        self.check_run(run)?;
        let mut tensor = run.tensor(value)?;
        let own = tensor.names.iter().position(|&axis| run.axes.name(axis) == run.axes.name(self.axis));
        let place = own.unwrap_or(tensor.names.iter().take_while(|axis| run.plates.contains(axis)).count());
        let mut shape = run.graph.dims(tensor.id);
        if shape.get(place) != Some(&self.batch.size) {
            return Err(self.misfit(run, run.describe(&tensor)));
        }
        if let Some(rows) = self.batch.rows {
            shape[place] = self.len;
            check_size(&shape)?;
            let args = [tensor.id, run.tensor(rows)?.id];
            tensor.id = run.graph.apply(Op::Gather { axis: place as u8 }, &args, &shape);
        }
        match tensor.names.get_mut(place) {
            Some(axis) => *axis = self.axis,
            None => tensor.names.push(self.axis),
        }
        Ok(tensor)
    }

    fn of_data(&self, run: &mut Run, data: &impl Data, rows: Value) -> Result<Tensor> {
        self.check_run(run)?;
        let (table, rows) = (data.to_array()?, run.tensor(rows)?.id);
        if table.shape().first() != Some(&self.batch.size) {
            return Err(self.misfit(run, format!("{:?}", table.shape())));
        }
        check_size(&[&[self.len], &table.shape()[1..]].concat())?;
        Ok(Tensor { id: run.graph.rows(&table, rows), names: Dims::from_elem(self.axis, 1) })
    }

    fn check_run(&self, run: &Run) -> Result<()> {
        match run.generation == self.generation {
            true => Ok(()),
            false => Err(error!(ForeignValue, "these rows belong to another run of a model")),
        }
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rows({} of {})", self.len, self.batch.size)
    }
}

/// What [`Rows::take`] takes: data, a value, or an `Option` of either.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no rows to take",
    note = "`take` takes numbers (in slices, arrays or vectors), a `Value`, or an `Option` of those"
)]
pub trait Table {
    /// A `Value`, or an `Option` of one.
    type Taken;

    /// The rows.
    #[track_caller]
    fn take_rows(self, rows: &Rows) -> Self::Taken;
}

impl<T: Data> Table for T {
    type Taken = Value;

    fn take_rows(self, rows: &Rows) -> Value {
        match rows.batch.rows {
            Some(indices) => Value::build(|run| rows.of_data(run, &self, indices)),
            None => Value::from(self).take_rows(rows),
        }
    }
}

impl Table for Value {
    type Taken = Self;

    fn take_rows(self, rows: &Rows) -> Self {
        Self::build(|run| rows.of_value(run, self))
    }
}

impl<T: Table> Table for Option<T> {
    type Taken = Option<T::Taken>;

    fn take_rows(self, rows: &Rows) -> Self::Taken {
        Some(self?.take_rows(rows))
    }
}

impl<T: Table + Clone> Table for &Option<T> {
    type Taken = Option<T::Taken>;

    fn take_rows(self, rows: &Rows) -> Self::Taken {
        self.clone().take_rows(rows)
    }
}
