//! Scores of classes and their labels, as plain arrays.

use ppl_core::{Array, Data, ErrorKind, Result};

use crate::errors::error;
use crate::logs::rescale;
use crate::rows::Rows;

/// How far over 1 a mean of probabilities can come in f32.
const ROUNDING: f64 = 1e-6;

/// A number for each class in each row. A vector is of the second of two classes.
#[derive(Clone, Debug)]
pub(crate) struct Classes {
    /// Row by row, with both classes where a vector was given.
    pub numbers: Vec<f64>,
    pub count: usize,
    pub is_vector: bool,
}

impl Classes {
    /// The first of two classes has a logit of 0.
    pub fn logits(name: &'static str, logits: impl Data) -> Result<Self> {
        let rows = Rows::new(name, logits)?;
        rows.require(ErrorKind::InvalidArgument, |own| own.abs() < 1e100, "must be under 1e100 in size")?;
        Self::of(name, &rows, |_| 0.0)
    }

    pub fn probabilities(probabilities: impl Data) -> Result<Self> {
        let rows = Rows::new("probabilities", probabilities)?;
        rows.require(
            ErrorKind::InvalidArgument,
            |own| (0.0..=1.0 + ROUNDING).contains(&own),
            "must be from 0 to 1; are these logits?",
        )?;
        let mut classes = Self::of("probabilities", &rows, |second| 1.0 - second)?;
        classes.numbers.iter_mut().for_each(|own| *own = own.clamp(0.0, 1.0));
        for (row, own) in classes.numbers.chunks_exact_mut(classes.count).enumerate() {
            rescale(own).map_err(|fault| error!(InvalidArgument, "row {row} of `probabilities` {fault}"))?;
        }
        Ok(classes)
    }

    fn of(name: &str, rows: &Rows, first: fn(f64) -> f64) -> Result<Self> {
        let numbers = rows.array().to_f64();
        match *rows.shape() {
            [1] => Ok(Self {
                numbers: numbers.iter().flat_map(|&own| [first(own), own]).collect(),
                count: 2,
                is_vector: true,
            }),
            [count] => Ok(Self { numbers: numbers.into_owned(), count, is_vector: false }),
            _ => Err(error!(
                Shape,
                "`{name}` has shape {:?}, but needs `[row, class]`, or to be a vector for two classes",
                rows.array().shape()
            )),
        }
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.numbers.chunks_exact(self.count)
    }

    pub fn labels(&self, labels: impl Data) -> Result<Vec<usize>> {
        checked_labels(labels, self.rows().len(), self.count)
    }

    /// In the form that it was given in.
    pub fn into_array(self) -> Result<Array> {
        match self.is_vector {
            true => Ok(self.rows().map(|row| row[1]).collect::<Vec<_>>().into()),
            false => Array::new([self.rows().len(), self.count], self.numbers),
        }
    }
}

pub(crate) fn checked_labels(labels: impl Data, rows: usize, classes: usize) -> Result<Vec<usize>> {
    let labels = Rows::new("labels", labels)?.shaped(&[1])?;
    if labels.count() != rows {
        return Err(error!(Shape, "there are {rows} rows, but `labels` has {}", labels.count()));
    }
    let rule = format!("must be whole numbers from 0 to {}, as there are {classes} classes", classes - 1);
    let is_class = |label: f64| label.fract() == 0.0 && (0.0..classes as f64).contains(&label);
    labels.require(ErrorKind::OutsideSupport, is_class, &rule)?;
    Ok(labels.array().to_f64().iter().map(|&label| label as usize).collect())
}
