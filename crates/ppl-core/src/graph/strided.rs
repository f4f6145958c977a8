//! Copies and reductions between a dense array and a strided one.

use crate::array::Dims;

/// A row shorter than this is not worth a loop of its own, if the axis before it is longer.
const SHORT_ROW: usize = 8;

/// One loop, with its steps through the two arrays.
#[derive(Clone, Copy, Debug)]
struct Walk {
    size: usize,
    dense: usize,
    strided: usize,
}

/// How the elements of a dense row-major array lie in another array.
#[derive(Clone, Debug)]
pub(crate) struct Strided {
    /// The loops around the two innermost, outermost first.
    outer: Vec<Walk>,
    middle: Walk,
    inner: Walk,
}

fn dense_strides(shape: &[usize]) -> Dims {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

impl Strided {
    /// From the dense shape and each axis's stride in the other array.
    fn new(shape: &[usize], strides: impl Iterator<Item = usize>) -> Self {
        let mut outer: Vec<Walk> = Vec::new();
        for ((&size, dense), strided) in shape.iter().zip(dense_strides(shape)).zip(strides) {
            match outer.last_mut() {
                _ if size == 1 => {}
                Some(last) if last.strided == size * strided => {
                    *last = Walk { size: last.size * size, dense, strided }
                }
                _ => outer.push(Walk { size, dense, strided }),
            }
        }
        let [inner, middle] = [(); 2].map(|()| outer.pop().unwrap_or(Walk { size: 1, dense: 1, strided: 0 }));
        match inner.size < SHORT_ROW && middle.size > inner.size {
            true => Self { outer, middle: inner, inner: middle },
            false => Self { outer, middle, inner },
        }
    }

    /// `small` is a scalar, or has the rank of `dense` with some axes of size 1.
    pub fn broadcast(dense: &[usize], small: &[usize]) -> Self {
        let strides = dense_strides(small);
        let stride = |axis| if small.get(axis).is_none_or(|&size| size == 1) { 0 } else { strides[axis] };
        Self::new(dense, (0..dense.len()).map(stride))
    }

    pub fn permute(source: &[usize], order: &[usize]) -> Self {
        let (strides, shape): (_, Dims) =
            (dense_strides(source), order.iter().map(|&axis| source[axis]).collect());
        Self::new(&shape, order.iter().map(|&axis| strides[axis]))
    }

    /// Visits where each pass of the innermost loop starts, in the dense array and in the other.
    #[inline(always)]
    fn for_each_start(&self, mut visit: impl FnMut(usize, usize)) {
        for block in 0..self.outer.iter().map(|walk| walk.size).product() {
            let (mut rest, mut dense, mut strided) = (block, 0, 0);
            for walk in self.outer.iter().rev() {
                dense += rest % walk.size * walk.dense;
                strided += rest % walk.size * walk.strided;
                rest /= walk.size;
            }
            for step in 0..self.middle.size {
                visit(dense + step * self.middle.dense, strided + step * self.middle.strided);
            }
        }
    }

    #[inline(always)]
    pub fn copy(&self, source: &[f64], out: &mut [f64]) {
        match self.narrow_width() {
            Some(2) => return self.copy_narrow::<2>(source, out),
            Some(3) => return self.copy_narrow::<3>(source, out),
            Some(4) => return self.copy_narrow::<4>(source, out),
            _ => {}
        }
        let Walk { size, dense, strided } = self.inner;
        self.for_each_start(
            #[inline(always)]
            |to, from| match (dense, strided) {
                (1, 0) => out[to..to + size].fill(source[from]),
                (1, 1) => out[to..to + size].copy_from_slice(&source[from..from + size]),
                _ => (0..size).for_each(|i| out[to + i * dense] = source[from + i * strided]),
            },
        );
    }

    /// Combines the elements of `terms`, the dense array, into `out`, which starts as `identity`.
    #[inline(always)]
    pub fn reduce(
        &self,
        terms: &[f64],
        out: &mut [f64],
        identity: f64,
        combine: impl Fn(f64, f64) -> f64 + Copy,
    ) {
        out.fill(identity);
        if terms.is_empty() {
            return;
        }
        match self.narrow_width() {
            Some(2) => return self.reduce_narrow::<2>(terms, out, combine),
            Some(3) => return self.reduce_narrow::<3>(terms, out, combine),
            Some(4) => return self.reduce_narrow::<4>(terms, out, combine),
            _ => {}
        }
        let Walk { size, dense, strided } = self.inner;
        self.for_each_start(
            #[inline(always)]
            |from, to| match (dense, strided) {
                (1, 0) => {
                    let row = &terms[from..from + size];
                    out[to] = fold_in_lanes(out[to], size, identity, |i| row[i], combine);
                }
                (_, 0) => {
                    out[to] = fold_in_lanes(out[to], size, identity, |i| terms[from + i * dense], combine)
                }
                (1, 1) => {
                    for (total, &term) in out[to..to + size].iter_mut().zip(&terms[from..]) {
                        *total = combine(*total, term);
                    }
                }
                _ => (0..size).for_each(|i| {
                    out[to + i * strided] = combine(out[to + i * strided], terms[from + i * dense])
                }),
            },
        );
    }

    /// The width, if the dense array is a tall matrix and the other is one of its rows or columns. That is how a
    /// mixture's components meet its data, and a loop that knows the width can be vectorised.
    fn narrow_width(&self) -> Option<usize> {
        let Self { outer, middle, inner } = self;
        let is_tall = outer.is_empty() && middle.dense == 1 && inner.dense == middle.size;
        (is_tall && middle.strided + inner.strided == 1).then_some(middle.size)
    }

    #[inline(always)]
    fn copy_narrow<const WIDTH: usize>(&self, source: &[f64], out: &mut [f64]) {
        let rows = out.as_chunks_mut::<WIDTH>().0;
        match self.inner.strided {
            0 => rows.fill(std::array::from_fn(|column| source[column])),
            _ => rows.iter_mut().zip(source).for_each(|(row, &number)| *row = [number; WIDTH]),
        }
    }

    #[inline(always)]
    fn reduce_narrow<const WIDTH: usize>(
        &self,
        terms: &[f64],
        out: &mut [f64],
        combine: impl Fn(f64, f64) -> f64 + Copy,
    ) {
        let rows = terms.as_chunks::<WIDTH>().0;
        if self.inner.strided == 1 {
            return out
                .iter_mut()
                .zip(rows)
                .for_each(|(total, row)| *total = row.iter().copied().fold(*total, combine));
        }
        let ((groups, rest), mut totals) = (rows.as_chunks::<4>(), [[out[0]; WIDTH]; 4]);
        for group in groups {
            totals
                .as_flattened_mut()
                .iter_mut()
                .zip(group.as_flattened())
                .for_each(|(total, &term)| *total = combine(*total, term));
        }
        for row in totals.iter().chain(rest) {
            out.iter_mut().zip(row).for_each(|(total, &term)| *total = combine(*total, term));
        }
    }
}

/// Keeps several running totals, so that no step waits for the one before it.
#[inline(always)]
fn fold_in_lanes(
    start: f64,
    len: usize,
    identity: f64,
    term: impl Fn(usize) -> f64,
    combine: impl Fn(f64, f64) -> f64 + Copy,
) -> f64 {
    let mut lanes = [start, identity, identity, identity];
    for group in 0..len / 4 {
        for (lane, total) in lanes.iter_mut().enumerate() {
            *total = combine(*total, term(4 * group + lane));
        }
    }
    let total = combine(combine(lanes[0], lanes[1]), combine(lanes[2], lanes[3]));
    (len / 4 * 4..len).map(term).fold(total, combine)
}
