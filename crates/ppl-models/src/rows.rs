//! Data with an example in each row, checked without widening it.

use ppl_core::internal::{unravel, widen_into};
use ppl_core::{Array, Data, ElementType, Error, ErrorKind, Result};

use crate::errors::error;

/// How many numbers are widened at a time.
const BLOCK: usize = 4096;

/// At least one row of at least one number, all finite. A vector counts as rows of one number.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    /// What errors call it.
    name: &'static str,
    given: Array,
}

impl Rows {
    pub fn new(name: &'static str, data: impl Data) -> Result<Self> {
        let given =
            data.to_array().map_err(|cause| Error::new(cause.kind(), format!("`{name}`: {cause}")))?;
        if given.shape().is_empty() || given.is_empty() {
            let shape = given.shape();
            return Err(error!(Shape, "`{name}` has shape {shape:?}, but needs at least one row of numbers"));
        }
        let rows = Self { name, given };
        rows.require(ErrorKind::InvalidArgument, f64::is_finite, "must be finite")?;
        Ok(rows)
    }

    pub fn array(&self) -> &Array {
        &self.given
    }

    pub fn count(&self) -> usize {
        self.given.shape()[0]
    }

    /// The shape of one row.
    pub fn shape(&self) -> &[usize] {
        match &self.given.shape()[1..] {
            [] => &[1],
            shape => shape,
        }
    }

    /// The numbers in one row.
    pub fn width(&self) -> usize {
        self.given.len() / self.count()
    }

    /// At most `count` rows, from the start.
    pub fn first(&self, count: usize) -> Self {
        let count = count.min(self.count());
        let mut numbers = vec![0.0; count * self.width()];
        widen_into(&self.given, 0, &mut numbers);
        let given = Array::new([&[count], self.shape()].concat(), numbers).expect("the rows are whole");
        Self { given, ..*self }
    }

    /// Fails unless each row has `shape`.
    pub fn shaped(self, shape: &[usize]) -> Result<Self> {
        let (name, given) = (self.name, self.given.shape());
        match self.shape() == shape {
            true => Ok(self),
            false => {
                Err(error!(Shape, "`{name}` has shape {given:?}, but each row should have shape {shape:?}"))
            }
        }
    }

    /// Fails unless there is a row for each of the `count` rows of `x`.
    pub fn counted(self, count: usize) -> Result<Self> {
        match self.count() {
            own if own == count => Ok(self),
            own => Err(error!(Shape, "`x` has {count} rows, but `{}` has {own}", self.name)),
        }
    }

    /// Fails on the first number that does not pass `test`.
    pub fn require(&self, kind: ErrorKind, test: impl Fn(f64) -> bool, rule: &str) -> Result<()> {
        if self.given.element_type() == ElementType::U8 && (0..=u8::MAX).map(f64::from).all(&test) {
            return Ok(());
        }
        let mut failure = None;
        self.for_each_block(1, |start, block| {
            let found = || block.iter().position(|&x| !test(x)).map(|i| (start + i, block[i]));
            failure = failure.or_else(found);
        });
        failure.map_or(Ok(()), |(position, x)| {
            let index = unravel(position, self.given.shape());
            Err(Error::new(kind, format!("`{}` holds {x} at index {index:?}, but {rule}", self.name)))
        })
    }

    /// Visits all numbers in order, a multiple of `unit` at a time, with the position of the first.
    pub fn for_each_block(&self, unit: usize, mut visit: impl FnMut(usize, &[f64])) {
        let (len, mut block) = (self.given.len(), vec![0.0; BLOCK.next_multiple_of(unit)]);
        for start in (0..len).step_by(block.len()) {
            block.truncate(len - start);
            widen_into(&self.given, start, &mut block);
            visit(start, &block);
        }
    }
}
