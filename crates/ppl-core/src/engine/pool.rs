//! The data of a program, laid out for its kernels.

use super::kernel::BLOCK;
use super::memory::{LANES, padded};
use crate::Array;

/// An array that only the pool still needs is freed in this many parts as it is copied.
const RELEASES: usize = 16;

/// How an array is read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Layout {
    /// As a matrix of this width: block by block, and within a block column by column, so that it is read in
    /// order. A vector has width 1.
    Rows(usize),
    /// The same, for the transpose of a matrix of this width.
    Columns(usize),
}

impl Layout {
    /// The rows and columns of the matrix as it is read.
    fn shape(self, len: usize) -> [usize; 2] {
        match self {
            Self::Rows(width) => [len / width, width],
            Self::Columns(width) => [width, len / width],
        }
    }
}

/// What a pool will hold. It is filled once the graph is gone, so that large data is not held once more.
#[derive(Default)]
pub(super) struct Contents {
    entries: Vec<(Array, Layout, usize)>,
    len: usize,
}

impl Contents {
    /// Returns the array's offset.
    pub fn add(&mut self, array: &Array, layout: Layout) -> usize {
        let (start, [rows, columns]) = (self.len, layout.shape(array.len()));
        self.entries.push((array.clone(), layout, start));
        self.len += padded(rows) * columns;
        start
    }

    pub fn fill(self) -> Pool {
        // Zeros from the system take no memory until they are written.
        let mut numbers = vec![0.0; self.len + LANES];
        let skipped = numbers.as_ptr().align_offset(64).min(LANES);
        for (array, layout, start) in self.entries {
            copy(array, layout, &mut numbers[skipped + start..]);
        }
        Pool { numbers, skipped }
    }
}

/// From the last block to the first.
fn copy(array: Array, layout: Layout, out: &mut [f64]) {
    let ([rows, columns], mut source) = (layout.shape(array.len()), array.into_shared());
    let between_releases = (rows / BLOCK / RELEASES).max(RELEASES) * BLOCK;
    for start in (0..rows).step_by(BLOCK).rev() {
        let height = BLOCK.min(rows - start);
        for (column, out) in out[start * columns..].chunks_exact_mut(padded(height)).take(columns).enumerate()
        {
            let (first, step) = match layout {
                Layout::Rows(width) => (start * width + column, width),
                Layout::Columns(width) => (column * width + start, 1),
            };
            out[..height]
                .iter_mut()
                .zip(source[first..].iter().step_by(step))
                .for_each(|(to, from)| *to = *from);
        }
        if let (Layout::Rows(width), 0, Some(own)) =
            (layout, start % between_releases, std::sync::Arc::get_mut(&mut source))
        {
            own.truncate(start * width);
            own.shrink_to_fit();
        }
    }
}

/// Numbers that no step writes.
#[derive(Default)]
pub(super) struct Pool {
    numbers: Vec<f64>,
    /// So that the rest start on a cache line.
    skipped: usize,
}

impl Pool {
    #[inline(always)]
    pub fn numbers(&self) -> &[f64] {
        &self.numbers[self.skipped..]
    }
}
