//! A graph compiled for one engine or the other.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::State;
use crate::Device;
use crate::engine::{Machine, Program};
use crate::error::{EvalError, Result};
use crate::graph::{Graph, Id};
#[cfg(feature = "burn-0-22")]
use crate::tensors;

/// A function within a graph. Its last `carried` outputs are the next values of as many last inputs.
pub(crate) struct Signature {
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    #[cfg_attr(not(feature = "burn-0-22"), expect(dead_code))]
    pub carried: usize,
}

#[cfg(feature = "burn-0-22")]
impl Signature {
    pub fn carried_inputs(&self) -> &[Id] {
        &self.inputs[self.inputs.len() - self.carried..]
    }
}

pub(super) struct Compiled {
    pub input_len: usize,
    code: Code,
    notes: BTreeMap<String, usize>,
}

enum Code {
    Native(Arc<Program>),
    #[cfg(feature = "burn-0-22")]
    Burn(Arc<tensors::Plan>),
}

impl Compiled {
    /// `device` has been checked.
    pub fn new(mut graph: Graph, signature: Signature, device: &Device) -> Result<Self> {
        let input_len = signature.inputs.iter().map(|&id| graph.len(id)).sum();
        let notes = std::mem::take(&mut graph.notes);
        let code = match device.is_native() {
            #[cfg(feature = "burn-0-22")]
            false => Code::Burn(Arc::new(tensors::Plan::new(graph, signature, device)?)),
            _ => Code::Native(Arc::new(Program::compile(graph, &signature.inputs, &signature.outputs)?)),
        };
        Ok(Self { input_len, code, notes })
    }

    pub fn runner(&self) -> Runner {
        match &self.code {
            Code::Native(program) => Runner::Native(Machine::new(Arc::clone(program))),
            #[cfg(feature = "burn-0-22")]
            Code::Burn(plan) => Runner::Burn(tensors::Runner::new(Arc::clone(plan))),
        }
    }
}

impl fmt::Display for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Rewrites:{}", if self.notes.is_empty() { " none" } else { "" })?;
        for (note, &count) in &self.notes {
            if count == 1 { writeln!(f, "  {note}")? } else { writeln!(f, "  {note} ({count} times)")? }
        }
        match &self.code {
            Code::Native(program) => write!(f, "Steps:\n{program}"),
            #[cfg(feature = "burn-0-22")]
            Code::Burn(_) => writeln!(f, "Steps: burn's operations"),
        }
    }
}

/// One thread's means of running a [`Compiled`].
pub(super) enum Runner {
    Native(Machine),
    #[cfg(feature = "burn-0-22")]
    Burn(tensors::Runner),
}

impl Runner {
    #[inline]
    pub fn run(&mut self, inputs: &[f64]) -> Result<&[f64], EvalError> {
        match self {
            Self::Native(machine) => machine.run(inputs),
            #[cfg(feature = "burn-0-22")]
            Self::Burn(runner) => runner.run(inputs),
        }
    }

    pub fn step(&mut self, fed: &[f64], state: &mut State) -> Result<(), EvalError> {
        match self {
            Self::Native(machine) => state.step_natively(fed, machine),
            #[cfg(feature = "burn-0-22")]
            Self::Burn(runner) => state.step_on_device(fed, runner),
        }
    }
}
