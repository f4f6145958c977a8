//! A program in words, for users who want to know where the time goes.

use std::fmt;

use super::kernel::{Formula, Instruction, Kernel, Total};
use super::{Program, Step};
use crate::graph::{Op, Routine};

/// A longer list of steps or operations is cut short.
const MOST_LISTED: usize = 40;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let form = if self.machine_code.is_some() { "" } else { ", interpreted" };
        for step in self.steps.iter().take(MOST_LISTED) {
            match step {
                Step::Tape(_, tape) => {
                    writeln!(f, "  {} scalar operations{form}", tape.instructions().len())?
                }
                Step::Kernel(kernel) => writeln!(f, "  a loop over {} rows: {kernel}", kernel.len)?,
                Step::Shares(shares) => {
                    let threads = if shares.is_threaded() { ", on several threads" } else { "" };
                    let (kernel, count) = (&shares.kernel, shares.count());
                    writeln!(f, "  a loop over {} rows in {count} shares{threads}: {kernel}", kernel.len)?
                }
                Step::Routine { routine, out, .. } => {
                    writeln!(f, "  {} into {} numbers", name(routine), out.len())?
                }
                Step::Custom { workspace, .. } => writeln!(f, "  {}", self.customs[*workspace].name())?,
                Step::CustomGradient { workspace, .. } => {
                    writeln!(f, "  the gradient of {}", self.customs[*workspace].name())?
                }
            }
        }
        match self.steps.len().saturating_sub(MOST_LISTED) {
            0 => Ok(()),
            rest => writeln!(f, "  and {rest} more steps"),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words: Vec<String> = self.instructions.iter().take(MOST_LISTED).map(word).collect();
        words.extend(
            (self.instructions.len() > MOST_LISTED)
                .then(|| format!("and {} more", self.instructions.len() - MOST_LISTED)),
        );
        f.write_str(&words.join(", "))
    }
}

fn word(instruction: &Instruction) -> String {
    match instruction {
        Instruction::Map { formula, .. } => match formula {
            Formula::Elementwise(Op::Unary(op)) => return format!("{op:?}").to_lowercase(),
            Formula::Elementwise(Op::Binary(op)) => return format!("{op:?}").to_lowercase(),
            Formula::Elementwise(Op::Select) => "select",
            Formula::Elementwise(_) => "special function",
            Formula::Copy => "copy",
            Formula::MulAdd { .. } => "mul-add",
            Formula::Decay => "exp",
            Formula::Softplus => "softplus",
            Formula::Sigmoid => "sigmoid",
            Formula::Gather { .. } => "gather",
            Formula::Combine { .. } => "matrix product",
        },
        Instruction::Reduce { total, .. } => match total {
            Total::Sum => "sum",
            Total::Dot => "dot",
            Total::Scatter { .. } => "scatter",
            Total::Project { .. } => "matrix product",
        },
    }
    .to_owned()
}

fn name(routine: &Routine) -> &'static str {
    match routine {
        Routine::Copy(_) | Routine::Extract(_) | Routine::Place(_) => "a copy",
        Routine::Sum(_) => "a sum",
        Routine::Max(_) => "a maximum",
        Routine::Gather(_) | Routine::Rows(..) => "a gather",
        Routine::ScatterAdd(_) => "a scatter",
        Routine::CumSum { .. } => "a cumulative sum",
        Routine::MatMul { .. } => "a matrix product",
        Routine::Cholesky { .. } => "a Cholesky factorisation",
        Routine::SolveLower { .. } => "a triangular solve",
        Routine::Random { .. } => "a draw",
    }
}
