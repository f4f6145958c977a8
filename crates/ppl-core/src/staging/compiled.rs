//! A graph compiled for one engine or the other.

use std::sync::Arc;

use super::State;
use crate::Device;
use crate::engine::{Machine, Program};
use crate::error::{EvalError, Result};
use crate::graph::{Graph, Id};

/// A function within a graph. Its last `carried` outputs are the next values of as many last inputs.
pub(crate) struct Signature {
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    pub carried: usize,
}

pub(super) struct Compiled {
    pub input_len: usize,
    program: Arc<Program>,
}

impl Compiled {
    pub fn new(graph: Graph, signature: Signature, _device: &Device) -> Result<Self> {
        let _ = signature.carried;
        let program = Arc::new(Program::compile(&graph, &signature.inputs, &signature.outputs)?);
        Ok(Self { input_len: program.input_len(), program })
    }

    pub fn runner(&self) -> Runner {
        Runner::Native(Machine::new(Arc::clone(&self.program)))
    }
}

/// One thread's means of running a [`Compiled`].
pub(super) enum Runner {
    Native(Machine),
}

impl Runner {
    pub fn run(&mut self, inputs: &[f64]) -> Result<&[f64], EvalError> {
        match self {
            Self::Native(machine) => machine.run(inputs),
        }
    }

    pub fn step(&mut self, fed: &[f64], state: &mut State) -> Result<(), EvalError> {
        match self {
            Self::Native(machine) => {
                let outputs = machine.run_on([fed, state.numbers()?])?;
                state.advance(outputs);
                Ok(())
            }
        }
    }
}
