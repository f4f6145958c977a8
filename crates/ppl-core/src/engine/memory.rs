//! Where a program's numbers lie.

use std::ops::Range;

use aligned_vec::{AVec, ConstAlign};

/// The most numbers in a vector register. Arrays are padded to a multiple, so loops have no remainder.
pub(super) const LANES: usize = 8;

/// Aligned to a cache line, which no vector load then straddles.
pub(super) type Aligned = AVec<f64, ConstAlign<64>>;

pub(super) fn zeros(len: usize) -> Aligned {
    let mut numbers = Aligned::with_capacity(64, len);
    numbers.resize(len, 0.0);
    numbers
}

pub(super) fn padded(len: usize) -> usize {
    len.next_multiple_of(LANES)
}

/// A run of numbers in the scratch space or in the pool of constants.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub pooled: bool,
    pub start: usize,
    pub len: usize,
}

impl Span {
    pub fn scratch(start: usize, len: usize) -> Self {
        Self { pooled: false, start, len }
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.len
    }
}

/// All memory but the part that a step is writing.
#[derive(Clone, Copy)]
pub(super) struct Split<'a> {
    below: &'a [f64],
    above: &'a [f64],
    above_start: usize,
    pool: &'a [f64],
}

impl<'a> Split<'a> {
    #[inline(always)]
    pub fn around(scratch: &'a mut [f64], pool: &'a [f64], written: Range<usize>) -> (Self, &'a mut [f64]) {
        let (rest, above) = scratch.split_at_mut(written.end);
        let (below, out) = rest.split_at_mut(written.start);
        (Self { below, above, above_start: written.end, pool }, out)
    }

    #[inline(always)]
    pub fn get(&self, span: Span) -> &'a [f64] {
        let (region, start) = match span.pooled {
            true => (self.pool, span.start),
            false if span.start < self.above_start => (self.below, span.start),
            false => (self.above, span.start - self.above_start),
        };
        &region[start..start + span.len]
    }
}
