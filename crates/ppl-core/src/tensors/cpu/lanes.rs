//! Runs the instructions of a fused loop on one part of its arrays, a block at a time.

use aligned_vec::{AVec, ConstAlign};
use pulp::{Simd, WithSimd};

use super::float::Float;
use super::prefetch;
use crate::graph::{Binary, Op, Unary};

/// The elements in a register. A few dozen registers fit in the first-level cache.
const BLOCK: usize = 256;
/// The sums that a total is split into, so that none waits for the last addition.
const WAYS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operand {
    /// An array as long as the loop.
    Source(usize),
    Register(usize),
}

pub(super) enum Formula {
    Elementwise(Op),
    /// `a * b + c`.
    MulAdd,
    /// `c - a * b`.
    MulSubtracted,
    /// Element `i` is element `i / run` of a shorter source, starting again at its end.
    Repeat {
        source: usize,
        run: usize,
    },
}

pub(super) enum Instruction {
    Map {
        formula: Formula,
        args: [Operand; 3],
        register: usize,
    },
    /// Adds the products of the two to the next total.
    Dot([Operand; 2]),
}

#[derive(Default)]
pub(super) struct Loop {
    pub registers: usize,
    /// Registers that hold one number throughout, each with its source, or with none for 1.
    pub scalars: Vec<(usize, Option<usize>)>,
    pub instructions: Vec<Instruction>,
    /// The register that goes to each output.
    pub results: Vec<usize>,
}

/// Where a source lies.
#[derive(Clone, Copy)]
pub(super) enum Home<'a, F> {
    Shared(&'a [F]),
    /// In the output that will replace it.
    Output(usize),
}

pub(super) struct Part<'a, F> {
    pub code: &'a Loop,
    pub sources: &'a [Home<'a, F>],
    /// The elements of the whole loop that are this part's.
    pub range: std::ops::Range<usize>,
    pub outputs: Vec<&'a mut [F]>,
}

impl<F: Float> WithSimd for Part<'_, F> {
    /// The totals.
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Vec<f64> {
        let Self { code, sources, range, mut outputs } = self;
        let whole = |source: usize| match sources[source] {
            Home::Shared(numbers) => numbers,
            Home::Output(_) => unreachable!("only arrays as long as the loop are replaced"),
        };
        let mut space = AVec::<F, ConstAlign<64>>::with_capacity(64, code.registers * BLOCK);
        space.resize(code.registers * BLOCK, F::ONE);
        let mut registers: Vec<&mut [F]> = space.chunks_exact_mut(BLOCK).collect();
        for &(register, source) in &code.scalars {
            registers[register].fill(source.map_or(F::ONE, |source| whole(source)[0]));
        }
        let dots = code.instructions.iter().filter(|instruction| matches!(instruction, Instruction::Dot(_)));
        let mut totals = vec![[0.0; WAYS]; dots.count()];
        for start in range.clone().step_by(BLOCK) {
            let (len, within, mut total) =
                (BLOCK.min(range.end - start), start - range.start, totals.iter_mut());
            macro_rules! read {
                ($operand:expr) => {
                    &match $operand {
                        Operand::Register(register) => &*registers[register],
                        Operand::Source(source) => match sources[source] {
                            Home::Shared(numbers) => &numbers[start..],
                            Home::Output(output) => &outputs[output][within..],
                        },
                    }[..len]
                };
            }
            let mut coming = sources.iter();
            for instruction in &code.instructions {
                match coming.find(|home| !matches!(home, Home::Shared(numbers) if numbers.len() < range.end))
                {
                    Some(Home::Shared(numbers)) => prefetch(numbers, start + BLOCK, BLOCK),
                    Some(&Home::Output(output)) => prefetch(outputs[output], within + BLOCK, BLOCK),
                    None => {}
                }
                match *instruction {
                    Instruction::Dot([a, b]) => {
                        add_products(read!(a), read!(b), total.next().expect("each has a total"));
                    }
                    Instruction::Map { formula: Formula::Repeat { source, run }, register, .. } => {
                        repeat(whole(source), run, start, &mut registers[register][..len]);
                    }
                    Instruction::Map { ref formula, args: [a, b, c], register } => {
                        let out = std::mem::take(&mut registers[register]);
                        map(formula, read!(a), read!(b), read!(c), &mut out[..len]);
                        registers[register] = out;
                    }
                }
            }
            for (output, &register) in outputs.iter_mut().zip(&code.results) {
                // An unused weight's momentum would stay subnormal for ever, which some processors are very slow at.
                for (to, &x) in output[within..][..len].iter_mut().zip(&*registers[register]) {
                    *to = if x.magnitude() < F::LEAST_NORMAL { F::ZERO } else { x };
                }
            }
        }
        totals.iter().map(|ways| ways.iter().sum()).collect()
    }
}

#[inline(always)]
fn map<F: Float>(formula: &Formula, first: &[F], second: &[F], third: &[F], out: &mut [F]) {
    macro_rules! each {
        (|$a:pat_param, $b:pat_param, $c:pat_param| $result:expr) => {
            for (out, ((&$a, &$b), &$c)) in out.iter_mut().zip(first.iter().zip(second).zip(third)) {
                *out = $result;
            }
        };
    }
    let flag = |holds: bool| if holds { F::ONE } else { F::ZERO };
    let op = match *formula {
        Formula::MulAdd => return each!(|a, b, c| a * b + c),
        Formula::MulSubtracted => return each!(|a, b, c| c - a * b),
        Formula::Elementwise(op) => op,
        Formula::Repeat { .. } => unreachable!("it reads no operands"),
    };
    match op {
        Op::Unary(Unary::Neg) => each!(|a, _, _| -a),
        Op::Unary(Unary::Abs) => each!(|a, _, _| a.magnitude()),
        Op::Unary(Unary::Sqrt) => each!(|a, _, _| a.root()),
        Op::Unary(Unary::Exp) => each!(|a, _, _| a.exponential()),
        Op::Unary(Unary::Ln) => each!(|a, _, _| a.logarithm()),
        Op::Unary(Unary::Tanh) => each!(|a, _, _| a.hyperbolic_tangent()),
        Op::Unary(Unary::Sigmoid) => each!(|a, _, _| a.sigmoid()),
        Op::Unary(Unary::Softplus) => each!(|a, _, _| a.softplus()),
        Op::Binary(Binary::Add) => each!(|a, b, _| a + b),
        Op::Binary(Binary::Sub) => each!(|a, b, _| a - b),
        Op::Binary(Binary::Mul) => each!(|a, b, _| a * b),
        Op::Binary(Binary::Div) => each!(|a, b, _| a / b),
        Op::Binary(Binary::Less) => each!(|a, b, _| flag(a < b)),
        Op::Binary(Binary::LessEqual) => each!(|a, b, _| flag(a <= b)),
        Op::Binary(Binary::Equal) => each!(|a, b, _| flag(a == b)),
        Op::Binary(Binary::Max) => each!(|a, b, _| if (a > b) | !a.is_number() { a } else { b }),
        Op::Binary(Binary::Min) => each!(|a, b, _| if (a < b) | !a.is_number() { a } else { b }),
        Op::Binary(Binary::Gate) => each!(|a, b, _| if a == F::ZERO { F::ZERO } else { a * b }),
        Op::Select => each!(|a, b, c| if a == F::ZERO { c } else { b }),
        _ => each!(|a, b, c| F::narrow(op.on_numbers([a.into(), b.into(), c.into()]))),
    }
}

#[inline(always)]
fn add_products<F: Float>(a: &[F], b: &[F], totals: &mut [f64; WAYS]) {
    let ((a, a_rest), (b, b_rest), mut sums) =
        (a.as_chunks::<WAYS>(), b.as_chunks::<WAYS>(), [F::ZERO; WAYS]);
    for (a, b) in a.iter().zip(b) {
        for i in 0..WAYS {
            sums[i] = sums[i] + a[i] * b[i];
        }
    }
    for (sum, (&a, &b)) in sums.iter_mut().zip(a_rest.iter().zip(b_rest)) {
        *sum = *sum + a * b;
    }
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total += sum.into();
    }
}

#[inline(always)]
fn repeat<F: Float>(numbers: &[F], run: usize, start: usize, mut out: &mut [F]) {
    let (mut index, mut used) = (start / run % numbers.len(), start % run);
    while !out.is_empty() {
        let piece;
        let available = if run == 1 { numbers.len() - index } else { run - used };
        (piece, out) = out.split_at_mut(available.min(out.len()));
        if run == 1 {
            piece.copy_from_slice(&numbers[index..][..piece.len()]);
        } else {
            piece.fill(numbers[index]);
        }
        (index, used) = (if run == 1 || index + 1 == numbers.len() { 0 } else { index + 1 }, 0);
    }
}
