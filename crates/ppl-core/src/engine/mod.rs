//! The native engine: a graph compiled to steps over one block of f64 scratch space.
//!
//! Scalars run on a [`tape`] or as its [`machine_code`], elementwise work on arrays runs in fused vector [`kernel`]s, and the rest
//! calls the graph's own routines. Evaluating allocates nothing.

mod describe;
mod kernel;
mod lower;
mod machine_code;
mod memory;
mod pool;
mod schedule;
mod shares;
mod tape;
#[cfg(test)]
mod tests;
mod vector_math;

use std::borrow::Borrow;
use std::ops::Range;
use std::sync::Arc;

use pulp::{Arch, Simd, WithSimd};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{EvalError, Result};
use crate::graph::{Custom, Graph, Id, Routine, Workspace};
use kernel::Kernel;
use machine_code::MachineCode;
use memory::{Aligned, Span, Split};
use pool::Pool;
#[cfg(feature = "burn-0-22")]
pub(crate) use schedule::{Role, Schedule};
use shares::Shares;
use tape::Tape;
pub use vector_math::exponentiate;

enum Step {
    /// With its position among the tapes.
    Tape(usize, Tape),
    Kernel(Kernel),
    Shares(Box<Shares>),
    Routine {
        routine: Routine,
        args: [Span; 3],
        out: Range<usize>,
    },
    Custom {
        workspace: usize,
        input: Span,
        out: Range<usize>,
    },
    CustomGradient {
        workspace: usize,
        input: Span,
        cotangent: Span,
        out: Range<usize>,
    },
}

/// A compiled function, shared by all threads.
#[derive(Default)]
pub(crate) struct Program {
    steps: Vec<Step>,
    machine_code: Option<MachineCode>,
    pool: Pool,
    /// Small constants, and where in the scratch space they go.
    presets: Vec<(usize, f64)>,
    scratch_len: usize,
    /// The inputs lie at the start of the scratch space.
    input_len: usize,
    /// The outputs lie end to end in this part of it.
    outputs: Range<usize>,
    customs: Vec<Arc<dyn Custom>>,
    /// For the shares of long loops. They run no model, so no run is entered in the middle of another.
    threads: Option<ThreadPool>,
}

impl Program {
    /// Compiles `outputs` as a function of `inputs`, which may be any nodes but constants. A graph that is given
    /// up is dropped before its data is laid out.
    pub fn compile(graph: impl Borrow<Graph>, inputs: &[Id], outputs: &[Id]) -> Result<Self> {
        let borrowed = graph.borrow();
        let (program, contents) =
            lower::lower(borrowed, &schedule::Schedule::new(borrowed, inputs, outputs)?, inputs, outputs)?;
        // If the system refuses the threads, the shares run in turn.
        let start = || ThreadPoolBuilder::new().num_threads(borrowed.options.threads).build().ok();
        let threads = program.shares().any(Shares::is_threaded).then(start).flatten();
        drop(graph);
        let tapes = program
            .steps
            .iter()
            .filter_map(|step| if let Step::Tape(_, tape) = step { Some(tape) } else { None });
        Ok(Self { machine_code: MachineCode::of(tapes), pool: contents.fill(), threads, ..program })
    }

    /// A machine that has no vector instructions interprets its tapes.
    #[inline(always)]
    fn code_for(&self, arch: Arch) -> Option<&MachineCode> {
        self.machine_code.as_ref().filter(|_| !matches!(arch, Arch::Scalar))
    }

    fn shares(&self) -> impl Iterator<Item = &Shares> {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Shares(shares) = step { Some(&**shares) } else { None })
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
    /// For the shares of one loop at a time.
    room: Aligned,
    workspaces: Vec<Box<dyn Workspace>>,
}

impl Machine {
    pub fn new(program: Arc<Program>) -> Self {
        let mut scratch = memory::zeros(program.scratch_len);
        program.presets.iter().for_each(|&(offset, number)| scratch[offset] = number);
        Self {
            arch: Arch::new(),
            scratch,
            room: memory::zeros(program.shares().map(Shares::room).max().unwrap_or(0)),
            workspaces: program.customs.iter().map(|custom| custom.workspace()).collect(),
            program,
        }
    }

    /// The outputs, end to end, for the inputs, end to end.
    #[inline]
    pub fn run(&mut self, inputs: &[f64]) -> Result<&[f64], EvalError> {
        self.inputs().copy_from_slice(inputs);
        self.run_again()
    }

    /// The inputs, which stay as they are from one run to the next.
    #[inline(always)]
    pub fn inputs(&mut self) -> &mut [f64] {
        &mut self.scratch[..self.program.input_len]
    }

    /// As [`run`](Self::run), on the [`inputs`](Self::inputs) as they stand.
    #[inline(always)]
    pub fn run_again(&mut self) -> Result<&[f64], EvalError> {
        match (&self.program.steps[..], self.program.code_for(self.arch)) {
            ([Step::Tape(..)], Some(code)) => code.run(0, &mut self.scratch),
            _ => self.take_steps()?,
        }
        Ok(&self.scratch[self.program.outputs.clone()])
    }

    fn take_steps(&mut self) -> Result<(), EvalError> {
        let Self { program, arch, scratch, room, workspaces, .. } = self;
        let (scratch, pool) = (&mut scratch[..], program.pool.numbers());
        for step in &program.steps {
            match step {
                Step::Tape(position, tape) => match program.code_for(*arch) {
                    Some(code) => code.run(*position, scratch),
                    None => tape.run(scratch),
                },
                Step::Kernel(kernel) => kernel.run(*arch, scratch, pool),
                Step::Shares(shares) => shares.run(*arch, scratch, pool, room, program.threads.as_ref()),
                Step::Routine { routine, args, out } => {
                    let (memory, out) = Split::around(scratch, pool, out.clone());
                    let args = [memory.get(args[0]), memory.get(args[1]), memory.get(args[2])];
                    arch.dispatch(Call { routine, args, out })?;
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

/// A routine, to be compiled for each instruction set. A closure is not always inlined, and would then get none.
struct Call<'a> {
    routine: &'a Routine,
    args: [&'a [f64]; 3],
    out: &'a mut [f64],
}

impl WithSimd for Call<'_> {
    type Output = Result<(), EvalError>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        self.routine.run(self.args, self.out)
    }
}
