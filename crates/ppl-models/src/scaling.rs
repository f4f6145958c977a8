//! Shifting and scaling data on its way into a network.

use ppl_core::{Array, ElementType, Result, Value};

use crate::errors::error;
use crate::rows::Rows;
use crate::stored::{Entries, Stored};

/// A column whose sd is below this share of its mean differs only by rounding.
const CONSTANT: f64 = 1e-12;

/// A centre and a spread for each entry of the last axis, or one for all.
#[derive(Clone, Debug)]
pub(crate) struct Scaling {
    center: Vec<f64>,
    spread: Vec<f64>,
}

impl Scaling {
    pub fn dividing_by(spread: f64) -> Self {
        Self { center: vec![0.0], spread: vec![spread] }
    }

    /// Leaves each of `columns` as it is.
    pub fn none(columns: usize) -> Self {
        Self { center: vec![0.0; columns], spread: vec![1.0; columns] }
    }

    /// How many centres the inputs of a network have: one for each feature of a vector, or each channel of an
    /// image. Scaling its pixels apart would undo what a convolution shares.
    pub fn columns_of_input(row: &[usize]) -> usize {
        match row {
            [] | [_, _] => 1,
            [.., last] => *last,
        }
    }

    /// Gives each of `columns` a mean of 0 and an sd of 1. A constant one is only shifted.
    pub fn standardizing(rows: &Rows, columns: usize) -> Result<Self> {
        let (center, variance) = column_moments(rows, columns)?;
        let spread = variance.iter().zip(&center).map(|(&variance, &center)| sd_or_one(variance, center));
        Ok(Self { spread: spread.collect(), center })
    }

    /// As [`standardizing`](Self::standardizing), with one spread for all columns, so that their ratios stay.
    pub fn pooled(rows: &Rows, columns: usize) -> Result<Self> {
        let (center, variance) = column_moments(rows, columns)?;
        let variance = variance.iter().map(|variance| variance / columns as f64).sum();
        let largest = center.iter().map(|center| center.abs()).fold(0.0, f64::max);
        Ok(Self { center, spread: vec![sd_or_one(variance, largest); columns] })
    }

    pub fn spread(&self) -> &[f64] {
        &self.spread
    }

    pub fn parts(&self) -> (&[f64], &[f64]) {
        (&self.center, &self.spread)
    }

    /// Scales whole rows in place.
    pub fn apply(&self, numbers: &mut [f64]) {
        for (x, (center, spread)) in numbers.iter_mut().zip(self.center.iter().zip(&self.spread).cycle()) {
            *x = (*x - center) / spread;
        }
    }

    pub fn undo(&self, numbers: &mut [f64]) {
        for (x, (center, spread)) in numbers.iter_mut().zip(self.center.iter().zip(&self.spread).cycle()) {
            *x = *x * spread + center;
        }
    }

    /// `rows`, scaled, as an array of `f64`.
    pub fn applied(&self, rows: &Rows) -> Result<Array> {
        let mut numbers = rows.array().to_f64().into_owned();
        self.apply(&mut numbers);
        Array::new([&[rows.count()], rows.shape()].concat(), numbers)
    }

    pub fn store(&self, name: &str, stored: &mut Stored) {
        stored.insert(&format!("{name}.center"), self.center.clone().into());
        stored.insert(&format!("{name}.spread"), self.spread.clone().into());
    }

    pub fn restore(name: &str, columns: usize, stored: &Stored) -> Result<Self> {
        let read = |part, entries| stored.checked(&format!("{name}.{part}"), &[columns], entries);
        let (center, spread) = (read("center", Entries::Finite)?, read("spread", Entries::Positive)?);
        Ok(Self { center: center.to_f64().into(), spread: spread.to_f64().into() })
    }
}

fn sd_or_one(variance: f64, center: f64) -> f64 {
    Some(variance.sqrt()).filter(|&sd| sd > CONSTANT * center.abs()).unwrap_or(1.0)
}

/// The mean and the variance of each column.
pub(crate) fn column_moments(rows: &Rows, columns: usize) -> Result<(Vec<f64>, Vec<f64>)> {
    let center = column_means(rows, columns, |x, _| x);
    let variance = column_means(rows, columns, |x, column| (x - center[column]).powi(2));
    match variance.iter().position(|variance| !variance.is_finite()) {
        Some(column) => {
            Err(error!(Numerical, "the variance of column {column} of the data overflows; rescale it"))
        }
        None => Ok((center, variance)),
    }
}

fn column_means(rows: &Rows, columns: usize, term: impl Fn(f64, usize) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; columns];
    rows.for_each_block(columns, |_, block| {
        block.iter().zip((0..columns).cycle()).for_each(|(&x, column)| sums[column] += term(x, column));
    });
    sums.iter().map(|sum| sum / (rows.array().len() / columns) as f64).collect()
}

/// Training data. Narrow types stay narrow and are scaled a batch at a time. The others are scaled first, so
/// that a device in f32 does not round away what a large centre hides.
#[derive(Debug)]
pub(crate) struct Table {
    array: Array,
    pending: Option<Scaling>,
}

impl Table {
    pub fn new(rows: &Rows, scaling: &Scaling) -> Result<Self> {
        Ok(match rows.array().element_type() {
            ElementType::U8 | ElementType::Bool | ElementType::F32 => Self {
                array: rows.array().reshape([&[rows.count()], rows.shape()].concat())?,
                pending: Some(scaling.clone()),
            },
            _ => Self { array: scaling.applied(rows)?, pending: None },
        })
    }

    pub fn count(&self) -> usize {
        self.array.shape()[0]
    }

    /// The scaled form of the rows that `take` picks, with no names.
    pub fn scaled(&self, take: impl FnOnce(&Array) -> Value) -> Value {
        let rows = take(&self.array).unnamed();
        match &self.pending {
            None => rows,
            Some(Scaling { center, spread }) => match (&center[..], &spread[..]) {
                (&[center], &[spread]) => (rows - center) * spread.recip(),
                _ => (rows - center) * Value::from(spread).recip(),
            },
        }
    }
}
