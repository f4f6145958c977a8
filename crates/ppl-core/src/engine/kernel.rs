//! Fused loops: all the work on arrays of one length, done a cache-sized block at a time.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::memory::{Span, Split, padded};
use super::vector_math::{self as math, if_equal, if_less};
use crate::graph::{Binary, Op, Unary};

/// Numbers in a block. A dozen blocks fit the first-level cache.
pub(super) const BLOCK: usize = 256;

/// Where an instruction finds or leaves its part of the current block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operand {
    /// One number in the scratch space, the same for every element.
    Scalar(usize),
    /// A block of scratch space that is used again for the next block.
    Register(usize),
    /// A whole array in the scratch space.
    Scratch(usize),
    /// A whole array of data.
    Pool(usize),
}

impl Operand {
    /// Arrays in the scratch space lack their first `missing` elements.
    #[inline(always)]
    fn span(self, start: usize, missing: usize, len: usize) -> Span {
        match self {
            Self::Scalar(offset) => Span::scratch(offset, 1),
            Self::Register(offset) => Span::scratch(offset, len),
            Self::Scratch(offset) => Span::scratch(offset + start - missing, len),
            Self::Pool(offset) => Span { pooled: true, start: offset + start, len },
        }
    }
}

/// What makes each element of an array.
#[derive(Clone)]
pub(super) enum Formula {
    Copy,
    Elementwise(Op),
    /// `a * b + c`, with the product and the addend negated as given.
    MulAdd {
        negate: [bool; 2],
    },
    /// `e^-|a|`.
    Decay,
    /// Of `a`, given its decay in `b`.
    Softplus,
    /// Of `a`, given its decay in `b`.
    Sigmoid,
    Gather {
        table: Span,
        indices: Vec<u32>,
    },
    /// A matrix in the pool times the `weights`.
    Combine {
        matrix: usize,
        weights: Span,
    },
}

/// What is added up over all elements.
#[derive(Clone)]
pub(super) enum Total {
    Sum,
    Dot,
    /// The indices spread over several copies of the result, so that equal ones need not wait for each other.
    Scatter {
        indices: Vec<u32>,
        len: usize,
    },
    /// The dot product with each column of a matrix in the pool.
    Project {
        matrix: usize,
    },
}

#[derive(Clone)]
pub(super) enum Instruction {
    Map { formula: Formula, args: [Operand; 3], out: Operand },
    Reduce { total: Total, args: [Operand; 2], out: Span },
}

#[derive(Clone, Default)]
pub(super) struct Kernel {
    pub len: usize,
    pub instructions: Vec<Instruction>,
}

impl Kernel {
    pub fn run(&self, arch: Arch, scratch: &mut [f64], pool: &[f64]) {
        self.run_rows(arch, scratch, pool, 0..self.len, 0);
    }

    /// The totals are those of `rows`. Arrays in `scratch` lack their first `missing` elements.
    pub fn run_rows(
        &self,
        arch: Arch,
        scratch: &mut [f64],
        pool: &[f64],
        rows: Range<usize>,
        missing: usize,
    ) {
        arch.dispatch(Launch { kernel: self, scratch, pool, rows, missing });
    }
}

struct Launch<'a> {
    kernel: &'a Kernel,
    scratch: &'a mut [f64],
    pool: &'a [f64],
    rows: Range<usize>,
    missing: usize,
}

impl WithSimd for Launch<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { kernel, scratch, pool, rows, missing } = self;
        let mut start = rows.start;
        while start < rows.end {
            let len = BLOCK.min(rows.end - start);
            for instruction in &kernel.instructions {
                match instruction {
                    Instruction::Map { formula, args, out } => {
                        let (memory, out) =
                            Split::around(scratch, pool, out.span(start, missing, padded(len)).range());
                        Block { simd, memory, start, missing, len }.map(formula, args, out);
                    }
                    Instruction::Reduce { total, args, out } => {
                        let (memory, out) = Split::around(scratch, pool, out.range());
                        Block { simd, memory, start, missing, len }.reduce(
                            total,
                            args,
                            out,
                            [start == rows.start, start + len == rows.end],
                        );
                    }
                }
            }
            start += len;
        }
    }
}

struct Block<'a, S> {
    simd: S,
    memory: Split<'a>,
    start: usize,
    missing: usize,
    len: usize,
}

/// Fills `$out` with `$result`, in a loop of its own for each mix of scalar and array operands.
macro_rules! fill {
    ($block:ident, $out:ident, [$($name:ident = $operand:expr),+] => $result:expr) => {{
        let out = S::as_mut_simd_f64s($out).0;
        fill!(@choose $block, out, i, [$($name = $operand),+], [] => $result)
    }};
    (@choose $block:ident, $out:ident, $i:ident, [], [$($load:stmt),*] => $result:expr) => {
        #[allow(clippy::needless_range_loop)]
        for $i in 0..$out.len() {
            $($load)*
            $out[$i] = $result;
        }
    };
    (@choose $block:ident, $out:ident, $i:ident, [$name:ident = $operand:expr $(, $names:ident = $operands:expr)*],
     [$($load:stmt),*] => $result:expr) => {{
        let numbers = $block.memory.get($operand.span($block.start, $block.missing, padded($block.len)));
        if let &[number] = numbers {
            let $name = $block.simd.splat_f64s(number);
            fill!(@choose $block, $out, $i, [$($names = $operands),*], [$($load),*] => $result)
        } else {
            let vectors = &S::as_simd_f64s(numbers).0[..$out.len()];
            fill!(@choose $block, $out, $i, [$($names = $operands),*], [$($load,)* let $name = vectors[$i]] => $result)
        }
    }};
}

impl<'a, S: Simd> Block<'a, S> {
    #[inline(always)]
    fn numbers(&self, operand: Operand) -> &'a [f64] {
        self.memory.get(operand.span(self.start, self.missing, self.len))
    }

    /// This block's part of a packed matrix.
    #[inline(always)]
    fn columns(&self, matrix: usize, count: usize) -> &'a [f64] {
        self.memory.get(Span {
            pooled: true,
            start: matrix + self.start * count,
            len: padded(self.len) * count,
        })
    }

    #[inline(always)]
    fn map(&self, formula: &Formula, args: &[Operand; 3], out: &mut [f64]) {
        let (simd, [x, y, z]) = (self.simd, args);
        match formula {
            Formula::Copy => fill!(self, out, [a = x] => a),
            Formula::Elementwise(op) => self.elementwise(*op, args, out),
            Formula::MulAdd { negate } => {
                let product = simd.splat_f64s(if negate[0] { -0.0 } else { 0.0 });
                let addend = simd.splat_f64s(if negate[1] { -0.0 } else { 0.0 });
                fill!(self, out, [a = x, b = y, c = z] =>
                    simd.mul_add_e_f64s(simd.xor_f64s(a, product), b, simd.xor_f64s(c, addend)));
            }
            Formula::Decay => fill!(self, out, [a = x] => math::decay(simd, a)),
            Formula::Softplus => fill!(self, out, [a = x, b = y] => math::softplus(simd, a, b)),
            Formula::Sigmoid => fill!(self, out, [a = x, b = y] => math::sigmoid(simd, a, b)),
            Formula::Gather { table, indices } => {
                gather(self.memory.get(*table), &indices[self.start..self.start + self.len], out);
            }
            Formula::Combine { matrix, weights } => {
                let columns = S::as_simd_f64s(self.columns(*matrix, weights.len)).0;
                combine(simd, columns, self.memory.get(*weights), S::as_mut_simd_f64s(out).0);
            }
        }
    }

    #[inline(always)]
    fn elementwise(&self, op: Op, args: &[Operand; 3], out: &mut [f64]) {
        let (simd, [x, y, z]) = (self.simd, args);
        let (zero, one) = (simd.splat_f64s(0.0), simd.splat_f64s(1.0));
        match op {
            Op::Unary(Unary::Neg) => fill!(self, out, [a = x] => simd.neg_f64s(a)),
            Op::Unary(Unary::Abs) => fill!(self, out, [a = x] => simd.abs_f64s(a)),
            Op::Unary(Unary::Sqrt) => fill!(self, out, [a = x] => simd.sqrt_f64s(a)),
            Op::Unary(Unary::Exp) => fill!(self, out, [a = x] => math::exp(simd, a)),
            Op::Unary(Unary::Ln) => fill!(self, out, [a = x] => math::ln(simd, a)),
            Op::Unary(Unary::Ln1p) => fill!(self, out, [a = x] => math::ln_1p(simd, a)),
            Op::Binary(Binary::Add) => fill!(self, out, [a = x, b = y] => simd.add_f64s(a, b)),
            Op::Binary(Binary::Sub) => fill!(self, out, [a = x, b = y] => simd.sub_f64s(a, b)),
            Op::Binary(Binary::Mul) => fill!(self, out, [a = x, b = y] => simd.mul_f64s(a, b)),
            Op::Binary(Binary::Div) => fill!(self, out, [a = x, b = y] => simd.div_f64s(a, b)),
            Op::Binary(Binary::Less) => fill!(self, out, [a = x, b = y] => if_less(simd, a, b, one, zero)),
            Op::Binary(Binary::Equal) => fill!(self, out, [a = x, b = y] => if_equal(simd, a, b, one, zero)),
            Op::Binary(Binary::LessEqual) => {
                fill!(self, out, [a = x, b = y] => simd.select_f64s(simd.less_than_or_equal_f64s(a, b), one, zero));
            }
            Op::Binary(Binary::Max) => {
                fill!(self, out, [a = x, b = y] => if_equal(simd, a, a, if_less(simd, b, a, a, b), a));
            }
            Op::Binary(Binary::Min) => {
                fill!(self, out, [a = x, b = y] => if_equal(simd, a, a, if_less(simd, a, b, a, b), a));
            }
            Op::Binary(Binary::Gate) => {
                fill!(self, out, [a = x, b = y] => if_equal(simd, a, zero, zero, simd.mul_f64s(a, b)));
            }
            Op::Binary(Binary::LogAddExp) => {
                fill!(self, out, [a = x, b = y] => math::log_add_exp(simd, a, b))
            }
            Op::Select => fill!(self, out, [a = x, b = y, c = z] => if_equal(simd, a, zero, c, b)),
            _ => one_by_one(op, [self.numbers(*x), self.numbers(*y), self.numbers(*z)], &mut out[..self.len]),
        }
    }

    #[inline(always)]
    fn reduce(&self, total: &Total, [x, y]: &[Operand; 2], out: &mut [f64], [first, last]: [bool; 2]) {
        let terms = self.numbers(*x);
        let add = |total: &mut f64, part: f64| *total = if first { part } else { *total + part };
        match total {
            Total::Sum => add(&mut out[0], dot(self.simd, terms, &ONES)),
            Total::Dot => add(&mut out[0], dot(self.simd, terms, self.numbers(*y))),
            Total::Project { matrix } => {
                let columns = self.columns(*matrix, out.len()).chunks_exact(padded(self.len));
                for (total, column) in out.iter_mut().zip(columns) {
                    add(total, dot(self.simd, terms, column));
                }
            }
            Total::Scatter { indices, len } => {
                if first {
                    out.fill(0.0);
                }
                scatter(terms, &indices[self.start..self.start + self.len], out);
                if last {
                    let (result, copies) = out.split_at_mut(*len);
                    for copy in copies.chunks_exact(*len) {
                        result.iter_mut().zip(copy).for_each(|(total, part)| *total += part);
                    }
                }
            }
        }
    }
}

static ONES: [f64; BLOCK] = [1.0; BLOCK];

#[inline(never)]
fn one_by_one(op: Op, args: [&[f64]; 3], out: &mut [f64]) {
    for (i, result) in out.iter_mut().enumerate() {
        *result = op.on_numbers(args.map(|numbers| numbers[i.min(numbers.len() - 1)]));
    }
}

// These two are kept out of the vector code, whose gather instructions are slower than plain loads.
#[inline(never)]
fn gather(table: &[f64], indices: &[u32], out: &mut [f64]) {
    let ((quads, rest), (out_quads, out_rest)) =
        (indices.as_chunks::<4>(), out[..indices.len()].as_chunks_mut::<4>());
    out_quads.iter_mut().zip(quads).for_each(|(out, quad)| *out = quad.map(|index| table[index as usize]));
    out_rest.iter_mut().zip(rest).for_each(|(out, &index)| *out = table[index as usize]);
}

#[inline(never)]
fn scatter(terms: &[f64], indices: &[u32], totals: &mut [f64]) {
    let ((quads, rest), (term_quads, term_rest)) = (indices.as_chunks::<4>(), terms.as_chunks::<4>());
    for (quad, terms) in quads.iter().zip(term_quads) {
        quad.iter().zip(terms).for_each(|(&index, term)| totals[index as usize] += term);
    }
    rest.iter().zip(term_rest).for_each(|(&index, term)| totals[index as usize] += term);
}

/// Over the length of `a`.
#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (S::as_simd_f64s(a), S::as_simd_f64s(&b[..a.len()]));
    let ((a_quads, a), (b_quads, b)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut total = simd.splat_f64s(0.0);
    if !a_quads.is_empty() {
        let mut totals = [total; 4];
        for (a, b) in a_quads.iter().zip(b_quads) {
            for lane in 0..4 {
                totals[lane] = simd.mul_add_e_f64s(a[lane], b[lane], totals[lane]);
            }
        }
        total = simd.add_f64s(simd.add_f64s(totals[0], totals[1]), simd.add_f64s(totals[2], totals[3]));
    }
    for (&a, &b) in a.iter().zip(b) {
        total = simd.mul_add_e_f64s(a, b, total);
    }
    if !a_rest.is_empty() {
        total = simd.mul_add_e_f64s(simd.partial_load_f64s(a_rest), simd.partial_load_f64s(b_rest), total);
    }
    simd.reduce_sum_f64s(total)
}

/// The weighted sum of columns that each have the length of `out`.
#[inline(always)]
fn combine<S: Simd>(simd: S, columns: &[S::f64s], weights: &[f64], out: &mut [S::f64s]) {
    #[inline(always)]
    fn strip<S: Simd, const N: usize>(
        simd: S,
        columns: &[S::f64s],
        height: usize,
        weights: &[f64],
    ) -> [S::f64s; N] {
        let mut totals = [simd.splat_f64s(0.0); N];
        for (column, &weight) in weights.iter().enumerate() {
            let entries = &columns[column * height..][..N];
            for lane in 0..N {
                totals[lane] = simd.mul_add_e_f64s(entries[lane], simd.splat_f64s(weight), totals[lane]);
            }
        }
        totals
    }
    let height = out.len();
    let (strips, rest) = out.as_chunks_mut::<8>();
    for (i, out) in strips.iter_mut().enumerate() {
        *out = strip(simd, &columns[8 * i..], height, weights);
    }
    for (i, out) in rest.iter_mut().enumerate() {
        [*out] = strip(simd, &columns[8 * strips.len() + i..], height, weights);
    }
}
