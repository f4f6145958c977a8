//! The native engine: a graph compiled to steps over one block of f64 scratch space.
//!
//! Scalars run on a [`tape`], elementwise work on arrays runs in fused vector [`kernel`]s, and the rest
//! calls the graph's own routines. Evaluating allocates nothing.

mod kernel;
mod lower;
mod memory;
mod schedule;
mod tape;
#[cfg(test)]
mod tests;
mod vector_math;

use std::ops::Range;
use std::sync::Arc;

use pulp::Arch;

use crate::error::{EvalError, Result};
use crate::graph::{Custom, Graph, Id, Routine, Workspace};
use kernel::Kernel;
use memory::{Aligned, Span, Split};
#[cfg(feature = "burn-0-22")]
pub(crate) use schedule::{Role, Schedule};
use tape::Tape;

enum Step {
    Tape(Tape),
    Kernel(Kernel),
    Routine { routine: Routine, args: [Span; 3], out: Range<usize> },
    Custom { workspace: usize, input: Span, out: Range<usize> },
    CustomGradient { workspace: usize, input: Span, cotangent: Span, out: Range<usize> },
}

/// A compiled function, shared by all threads.
pub(crate) struct Program {
    steps: Vec<Step>,
    /// The data, which no step writes.
    pool: Aligned,
    /// Small constants, and where in the scratch space they go.
    presets: Vec<(usize, f64)>,
    scratch_len: usize,
    /// The inputs lie at the start of the scratch space.
    input_len: usize,
    outputs: Vec<Span>,
    /// The outputs, with those that lie side by side joined.
    output_runs: Vec<Span>,
    customs: Vec<Arc<dyn Custom>>,
}

impl Program {
    /// Compiles `outputs` as a function of `inputs`, which may be any nodes but constants.
    pub fn compile(graph: &Graph, inputs: &[Id], outputs: &[Id]) -> Result<Self> {
        lower::lower(graph, &schedule::Schedule::new(graph, inputs, outputs)?, inputs, outputs)
    }

    pub fn input_len(&self) -> usize {
        self.input_len
    }
}

/// A program with one thread's scratch space.
pub(crate) struct Machine {
    program: Arc<Program>,
    arch: Arch,
    scratch: Aligned,
    workspaces: Vec<Box<dyn Workspace>>,
    outputs: Vec<f64>,
}

impl Machine {
    pub fn new(program: Arc<Program>) -> Self {
        let mut scratch = memory::zeros(program.scratch_len);
        program.presets.iter().for_each(|&(offset, number)| scratch[offset] = number);
        Self {
            arch: Arch::new(),
            scratch,
            workspaces: program.customs.iter().map(|custom| custom.workspace()).collect(),
            outputs: vec![0.0; program.outputs.iter().map(|span| span.len).sum()],
            program,
        }
    }

    /// The outputs, end to end, for the inputs, end to end.
    pub fn run(&mut self, inputs: &[f64]) -> Result<&[f64], EvalError> {
        self.run_on([inputs])
    }

    /// As [`run`](Self::run), for inputs that lie in several places.
    pub fn run_on<const N: usize>(&mut self, inputs: [&[f64]; N]) -> Result<&[f64], EvalError> {
        let mut rest = &mut self.scratch[..self.program.input_len];
        for part in inputs {
            let place;
            (place, rest) = rest.split_at_mut(part.len());
            place.copy_from_slice(part);
        }
        debug_assert!(rest.is_empty());
        self.compute()?;
        let (memory, mut filled) = (Split::whole(&self.scratch, &self.program.pool), 0);
        for &span in &self.program.output_runs {
            match memory.get(span) {
                &[number] => self.outputs[filled] = number,
                numbers => self.outputs[filled..filled + span.len].copy_from_slice(numbers),
            }
            filled += span.len;
        }
        Ok(&self.outputs)
    }

    fn compute(&mut self) -> Result<(), EvalError> {
        let Self { program, arch, scratch, workspaces, .. } = self;
        let (scratch, pool) = (&mut scratch[..], &program.pool[..]);
        for step in &program.steps {
            match step {
                Step::Tape(tape) => tape.run(scratch),
                Step::Kernel(kernel) => kernel.run(*arch, scratch, pool),
                Step::Routine { routine, args, out } => {
                    let (memory, out) = Split::around(scratch, pool, out.clone());
                    let args = [memory.get(args[0]), memory.get(args[1]), memory.get(args[2])];
                    arch.dispatch(
                        #[inline(always)]
                        || routine.run(args, out),
                    )?;
                }
                Step::Custom { workspace, input, out } => {
                    let (memory, out) = Split::around(scratch, pool, out.clone());
                    workspaces[*workspace].forward(memory.get(*input), out)?;
                }
                Step::CustomGradient { workspace, input, cotangent, out } => {
                    let (memory, out) = Split::around(scratch, pool, out.clone());
                    workspaces[*workspace].backward(memory.get(*input), memory.get(*cotangent), out)?;
                }
            }
        }
        Ok(())
    }
}
