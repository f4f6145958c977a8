//! Straight-line scalar code.

use crate::graph::{Binary, Op, Unary};

/// The common operations have a code of their own, to be told apart in one jump.
#[derive(Clone, Copy, Debug)]
pub(super) enum Code {
    Copy,
    Neg,
    Add,
    Sub,
    Mul,
    Div,
    /// `a * b + c`
    MulAdd,
    /// `a * b - c`
    MulSub,
    /// `c - a * b`
    SubMul,
    Less,
    Select,
    Sqrt,
    Exp,
    Ln,
    /// A position in the tape's list of other operations.
    Other(u8),
}

#[derive(Clone, Copy)]
pub(super) struct Instruction {
    pub code: Code,
    pub out: u32,
    pub args: [u32; 3],
}

#[derive(Default)]
pub(super) struct Tape {
    instructions: Vec<Instruction>,
    others: Vec<Op>,
}

impl Tape {
    pub fn code(&mut self, op: Op) -> Code {
        match op {
            Op::Unary(Unary::Neg) => Code::Neg,
            Op::Unary(Unary::Sqrt) => Code::Sqrt,
            Op::Unary(Unary::Exp) => Code::Exp,
            Op::Unary(Unary::Ln) => Code::Ln,
            Op::Binary(Binary::Add) => Code::Add,
            Op::Binary(Binary::Sub) => Code::Sub,
            Op::Binary(Binary::Mul) => Code::Mul,
            Op::Binary(Binary::Div) => Code::Div,
            Op::Binary(Binary::Less) => Code::Less,
            Op::Select => Code::Select,
            _ => Code::Other(self.others.iter().position(|&other| other == op).unwrap_or_else(|| {
                self.others.push(op);
                self.others.len() - 1
            }) as u8),
        }
    }

    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    pub fn others(&self) -> &[Op] {
        &self.others
    }

    /// One more than the last offset that it reads or writes.
    pub fn reach(&self) -> usize {
        let offsets = self
            .instructions
            .iter()
            .flat_map(|instruction| instruction.args.into_iter().chain([instruction.out]));
        offsets.max().map_or(0, |last| last as usize + 1)
    }

    /// `out` and `args` are offsets in the scratch space.
    pub fn push(&mut self, code: Code, out: usize, args: &[usize]) {
        let args = std::array::from_fn(|i| *args.get(i).unwrap_or(&args[0]) as u32);
        self.instructions.push(Instruction { code, out: out as u32, args });
    }

    #[inline(never)]
    pub fn run(&self, scratch: &mut [f64]) {
        for &Instruction { code, out, args } in &self.instructions {
            let arg = |i: usize| scratch[args[i] as usize];
            let a = arg(0);
            scratch[out as usize] = match code {
                Code::Copy => a,
                Code::Neg => -a,
                Code::Add => a + arg(1),
                Code::Sub => a - arg(1),
                Code::Mul => a * arg(1),
                Code::Div => a / arg(1),
                Code::MulAdd => a * arg(1) + arg(2),
                Code::MulSub => a * arg(1) - arg(2),
                Code::SubMul => arg(2) - a * arg(1),
                Code::Less => f64::from(a < arg(1)),
                Code::Select => arg(if a != 0.0 { 1 } else { 2 }),
                Code::Sqrt => a.sqrt(),
                Code::Exp => a.exp(),
                Code::Ln => a.ln(),
                Code::Other(index) => other(self.others[usize::from(index)], [a, arg(1), arg(2)]),
            };
        }
    }
}

/// Out of line, to keep the loop above small.
#[inline(never)]
fn other(op: Op, args: [f64; 3]) -> f64 {
    op.on_numbers(args)
}
