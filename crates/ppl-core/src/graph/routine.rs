//! The operations that are not elementwise, planned from their shapes once and then run without allocating.

use super::strided::Strided;
use super::{Binary, Graph, Id, Op, Source, View};
use crate::error::{EvalError, error};
use crate::{Array, linalg};

/// A run of `count` entries from `start` along the middle axis of `whole`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub whole: View,
    pub start: usize,
    pub count: usize,
}

impl Placement {
    /// Where each argument of a concatenation goes.
    pub fn of_parts<'a>(graph: &'a Graph, parts: &'a [Id], whole: View) -> impl Iterator<Item = Self> + 'a {
        parts.iter().scan(0, move |next, &part| {
            let (start, count) = (*next, whole.size_for(graph.len(part)));
            *next += count;
            Some(Self { whole, start, count })
        })
    }

    /// The position in the whole of an element of the part.
    pub fn position(self, element: usize) -> usize {
        let row = self.count * self.whole.inner;
        (element / row * self.whole.size + self.start) * self.whole.inner + element % row
    }

    #[inline(always)]
    fn for_each_row(self, mut visit: impl FnMut(std::ops::Range<usize>, std::ops::Range<usize>)) {
        let row = self.count * self.whole.inner;
        for outer in 0..self.whole.outer {
            let start = (outer * self.whole.size + self.start) * self.whole.inner;
            visit(outer * row..(outer + 1) * row, start..start + row);
        }
    }
}

#[inline(always)]
fn copy(to: &mut [f64], from: &[f64]) {
    match (to, from) {
        ([to], [from]) => *to = *from,
        (to, from) => to.copy_from_slice(from),
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Routine {
    Copy(Strided),
    Sum(Strided),
    Max(Strided),
    Extract(Placement),
    /// Writes one part of a concatenation, leaving the rest.
    Place(Placement),
    Gather(View),
    Rows(Array, View),
    ScatterAdd(View),
    CumSum {
        view: View,
        reverse: bool,
    },
    MatMul {
        sizes: [usize; 3],
        transpose: [bool; 2],
    },
    Cholesky {
        n: usize,
    },
    SolveLower {
        n: usize,
        columns: usize,
        transpose: bool,
    },
    Random {
        source: Source,
        stream: u64,
    },
}

impl Routine {
    /// Plans any operation but a leaf, an elementwise one, a concatenation or a custom one.
    pub fn plan(graph: &Graph, op: Op, args: &[Id], shape: &[usize]) -> Self {
        let first = graph.shape(args[0]);
        let from_end = |shape: &[usize], back: usize| shape[shape.len() - back];
        match op {
            Op::Reshape => Self::Copy(Strided::broadcast(first, first)),
            Op::Broadcast => Self::Copy(Strided::broadcast(shape, first)),
            Op::Permute(order) => Self::Copy(Strided::permute(first, graph.lists.get(order))),
            Op::Sum => Self::Sum(Strided::broadcast(first, shape)),
            Op::Max => Self::Max(Strided::broadcast(first, shape)),
            Op::Slice { axis, start } => {
                let whole = View::of(first, axis);
                Self::Extract(Placement {
                    whole,
                    start: start as usize,
                    count: whole.size_for(shape.iter().product()),
                })
            }
            Op::Gather { axis } => Self::Gather(View::of(first, axis)),
            Op::Rows(index) => {
                Self::Rows(graph.table(index).clone(), View::of(graph.table(index).shape(), 0))
            }
            Op::ScatterAdd { axis } => Self::ScatterAdd(View::of(shape, axis)),
            Op::CumSum { axis, reverse } => Self::CumSum { view: View::of(shape, axis), reverse },
            Op::MatMul { transpose } => {
                let shared = from_end(first, if transpose[0] { 2 } else { 1 });
                Self::MatMul { sizes: [from_end(shape, 2), shared, from_end(shape, 1)], transpose }
            }
            Op::Cholesky => Self::Cholesky { n: from_end(shape, 1) },
            Op::SolveLower { transpose } => {
                Self::SolveLower { n: from_end(shape, 2), columns: from_end(shape, 1), transpose }
            }
            Op::Random { source, stream } => Self::Random { source, stream },
            _ => unreachable!("{op:?} has no routine"),
        }
    }

    /// Unused arguments are empty.
    #[inline(always)]
    pub fn run(&self, [a, b, c]: [&[f64]; 3], out: &mut [f64]) -> Result<(), EvalError> {
        match *self {
            Self::Copy(ref strided) => strided.copy(a, out),
            Self::Sum(ref strided) => strided.reduce(a, out, 0.0, |x, y| x + y),
            Self::Max(ref strided) => {
                strided.reduce(a, out, f64::NEG_INFINITY, |x, y| Binary::Max.apply(x, y))
            }
            Self::Extract(place) => place.for_each_row(|part, whole| copy(&mut out[part], &a[whole])),
            Self::Place(place) => place.for_each_row(|part, whole| copy(&mut out[whole], &a[part])),
            Self::Gather(view) => for_each_index(view, b, |part, whole| {
                copy(&mut out[part..part + view.inner], &a[whole..whole + view.inner]);
            })?,
            Self::Rows(ref table, view) => for_each_index(view, a, |part, whole| {
                table.widen_into(whole, &mut out[part..part + view.inner]);
            })?,
            Self::ScatterAdd(view) => {
                out.fill(0.0);
                for_each_index(view, b, |part, whole| {
                    out[whole..whole + view.inner]
                        .iter_mut()
                        .zip(&a[part..])
                        .for_each(|(total, x)| *total += x);
                })?;
            }
            Self::CumSum { view, reverse } => cumulative_sum(view, reverse, a, out),
            Self::MatMul { sizes: sizes @ [m, k, n], transpose } => {
                for (i, out) in out.chunks_exact_mut(m * n).enumerate() {
                    linalg::matmul(out, &a[i * m * k..][..m * k], &b[i * k * n..][..k * n], sizes, transpose);
                }
            }
            Self::Cholesky { n } => {
                out.copy_from_slice(a);
                if !out.chunks_exact_mut(n * n).all(|matrix| linalg::cholesky(matrix, n)) {
                    return Err(EvalError::Rejected(
                        "the Cholesky factorisation failed: the matrix is not positive definite; \
                         if it is so only by rounding, add a small number to its diagonal",
                    ));
                }
            }
            Self::SolveLower { n, columns, transpose } => {
                out.copy_from_slice(b);
                for (lower, out) in a.chunks_exact(n * n).zip(out.chunks_exact_mut(n * columns)) {
                    linalg::solve_lower(lower, out, n, columns, transpose);
                }
            }
            Self::Random { source, stream } => source.fill(a, stream, [b, c], out),
        }
        Ok(())
    }
}

/// Visits the offsets, in the gathered and in the whole array, of each row that `indices` picks.
#[inline(always)]
fn for_each_index(view: View, indices: &[f64], mut visit: impl FnMut(usize, usize)) -> Result<(), EvalError> {
    for outer in 0..view.outer {
        for (position, &index) in indices.iter().enumerate() {
            let entry = index as usize;
            if entry as f64 != index || entry >= view.size {
                return Err(bad_index(index, position, view.size));
            }
            visit((outer * indices.len() + position) * view.inner, (outer * view.size + entry) * view.inner);
        }
    }
    Ok(())
}

pub(crate) fn check_indices(indices: &[f64], size: usize) -> Result<(), EvalError> {
    for_each_index(View { outer: 1, size, inner: 1 }, indices, |_, _| {})
}

#[cold]
fn bad_index(index: f64, position: usize, size: usize) -> EvalError {
    let hint = if index == size as f64 { "; if the data counts from 1, subtract 1" } else { "" };
    EvalError::Fatal(error!(
        Index,
        "the index {index} at position {position} does not fit an axis of size {size}: \
         indices are whole numbers that count from 0{hint}"
    ))
}

fn cumulative_sum(view: View, reverse: bool, terms: &[f64], out: &mut [f64]) {
    out.copy_from_slice(terms);
    for block in out.chunks_exact_mut(view.size * view.inner) {
        let later = view.inner..block.len();
        if reverse {
            later.rev().for_each(|i| block[i - view.inner] += block[i]);
        } else {
            later.for_each(|i| block[i] += block[i - view.inner]);
        }
    }
}
