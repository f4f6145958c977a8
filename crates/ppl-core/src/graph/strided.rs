//! Copies and reductions between a dense array and a strided one.

use crate::array::Dims;

/// How the elements of a dense row-major array lie in another array.
#[derive(Clone, Debug)]
pub(crate) struct Strided {
    /// `(size, stride)` of each axis but the innermost, with neighbours merged where they can be.
    outer: Vec<(usize, usize)>,
    row: usize,
    stride: usize,
}

fn dense_strides(shape: &[usize]) -> Dims {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

impl Strided {
    fn new(axes: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut outer: Vec<(usize, usize)> = Vec::new();
        for (size, stride) in axes.filter(|&(size, _)| size != 1) {
            match outer.last_mut() {
                Some(last) if last.1 == size * stride => *last = (last.0 * size, stride),
                _ => outer.push((size, stride)),
            }
        }
        let (row, stride) = outer.pop().unwrap_or((1, 0));
        Self { outer, row, stride }
    }

    /// `small` is a scalar, or has the rank of `dense` with some axes of size 1.
    pub fn broadcast(dense: &[usize], small: &[usize]) -> Self {
        let strides = dense_strides(small);
        Self::new(dense.iter().enumerate().map(|(axis, &size)| match small.get(axis) {
            None | Some(1) => (size, 0),
            Some(_) => (size, strides[axis]),
        }))
    }

    pub fn permute(source: &[usize], order: &[usize]) -> Self {
        let strides = dense_strides(source);
        Self::new(order.iter().map(|&axis| (source[axis], strides[axis])))
    }

    /// Visits the start of each row in the strided array, in the dense array's order.
    #[inline(always)]
    fn for_each_row(&self, mut visit: impl FnMut(usize, usize)) {
        let (&(size, stride), slower) = self.outer.split_last().unwrap_or((&(1, 0), &[]));
        for block in 0..slower.iter().map(|axis| axis.0).product() {
            let (mut rest, mut start) = (block, 0);
            for &(size, stride) in slower.iter().rev() {
                start += rest % size * stride;
                rest /= size;
            }
            for step in 0..size {
                visit((block * size + step) * self.row, start + step * stride);
            }
        }
    }

    #[inline(always)]
    pub fn copy(&self, source: &[f64], dense: &mut [f64]) {
        self.for_each_row(
            #[inline(always)]
            |at, start| {
                let row = &mut dense[at..at + self.row];
                match self.stride {
                    0 => row.fill(source[start]),
                    1 => row.copy_from_slice(&source[start..start + self.row]),
                    stride => row.iter_mut().enumerate().for_each(|(i, x)| *x = source[start + i * stride]),
                }
            },
        );
    }

    /// Combines the elements of `dense` into `small`, which starts as `identity`.
    #[inline(always)]
    pub fn reduce(&self, dense: &[f64], small: &mut [f64], identity: f64, combine: impl Fn(f64, f64) -> f64) {
        small.fill(identity);
        if dense.is_empty() {
            return;
        }
        self.for_each_row(
            #[inline(always)]
            |at, start| {
                let row = &dense[at..at + self.row];
                if self.stride != 0 {
                    return small[start..]
                        .iter_mut()
                        .zip(row)
                        .for_each(|(total, &x)| *total = combine(*total, x));
                }
                // Independent lanes let the compiler vectorise.
                let (chunks, rest) = row.as_chunks::<8>();
                let mut total = rest.iter().fold(small[start], |total, &x| combine(total, x));
                if let Some((&first, others)) = chunks.split_first() {
                    let lanes = others
                        .iter()
                        .fold(first, |lanes, x| std::array::from_fn(|i| combine(lanes[i], x[i])));
                    total = lanes.into_iter().fold(total, &combine);
                }
                small[start] = total;
            },
        );
    }
}
