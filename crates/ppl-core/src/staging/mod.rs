//! What inference methods build on: a function that runs a model under handlers, traced once and compiled.

mod sites;

use std::sync::Arc;

pub use sites::{
    constrain_site, explain_density, explain_parameters, free_shape, log_joint, parameters_hold, plain_value,
    redraw_site, seeded, unconstrain_site, unseed_site,
};

use crate::engine::{Machine, Program};
use crate::error::{ErrorKind, EvalError, Result};
use crate::graph::Id;
use crate::run::{self, Run};
use crate::value::{Tensor, check_size};
use crate::{Array, Value, passes};

/// How many paths through a model's control flow each evaluator keeps compiled.
const PATHS_KEPT: usize = 32;

/// The next inputs of the function being traced, as an array of `shape`.
pub fn input(shape: &[usize]) -> Value {
    Value::build(|run| {
        check_size(shape)?;
        let id = run.graph.input(run.input_len, shape);
        run.input_len += run.graph.len(id);
        run.inputs.push(id);
        Ok(Tensor::unnamed(id))
    })
}

/// As [`input`], and sets the point being traced to `numbers` there.
pub fn input_at(numbers: &Array) -> Value {
    run::with(|run| run.reader.set_inputs(run.input_len, &numbers.to_f64()));
    input(numbers.shape())
}

/// Whether `value` depends on an input or a draw.
pub fn varies(value: Value) -> bool {
    value.varies()
}

/// The numbers of `value` at the point being traced. It records no guard.
pub fn read(value: Value) -> Result<Array> {
    run::checked(|run| run.array(value))
}

/// The scalar `objective`, followed by its gradient in each of `inputs`, which came from [`input`].
pub fn with_gradient(objective: Value, inputs: &[Value]) -> Result<Vec<Value>> {
    run::checked(|run| {
        let (objective, inputs) = (run.tensor(objective)?.id, run.ids(inputs)?);
        let roots = passes::with_gradient(&mut run.graph, objective, &inputs)?;
        roots.into_iter().map(|id| run.value(&Tensor::unnamed(id))).collect()
    })
}

/// Runs `body` in a fresh run whose inputs are `point`, followed by zeros.
pub fn run_at<T>(point: &[f64], body: impl FnOnce() -> Result<T>) -> Result<T> {
    Ok(Run::at(point).enter(body)?.0)
}

impl Run {
    fn ids(&mut self, values: &[Value]) -> Result<Vec<Id>> {
        values.iter().map(|&value| Ok(self.tensor(value)?.id)).collect()
    }
}

type Body<'a, M> = dyn Fn() -> Result<(Vec<Value>, M)> + Send + Sync + 'a;

/// A function of flat inputs, written with [`input`] and [`Value`]s. Besides its outputs it returns a
/// description `M` of what it traced, such as the names of the sites.
pub struct Staged<'a, M> {
    body: Box<Body<'a, M>>,
    differentiated: bool,
    first: Arc<Path<M>>,
}

/// The function along one path through its control flow.
struct Path<M> {
    description: M,
    program: Arc<Program>,
    /// Computes what control flow read, and what it has to be for this path to be the right one.
    guards: Option<(Arc<Program>, Vec<f64>)>,
}

impl<M> Path<M> {
    fn trace(body: &Body<'_, M>, differentiated: bool, point: &[f64]) -> Result<Arc<Self>> {
        let mut run = Run::at(point);
        run.differentiated = differentiated;
        let ((outputs, description), mut run) = run.enter(body)?;
        let mut outputs = run.ids(&outputs)?;
        if !differentiated {
            outputs = passes::optimize(&mut run.graph, &outputs);
        }
        let compile = |outputs: &[Id]| Program::compile(&run.graph, &run.inputs, outputs).map(Arc::new);
        let (read, expected): (Vec<Id>, Vec<f64>) = run.guards.iter().copied().unzip();
        let guards = if read.is_empty() { None } else { Some((compile(&read)?, expected)) };
        Ok(Arc::new(Self { description, program: compile(&outputs)?, guards }))
    }
}

impl<'a, M> Staged<'a, M> {
    /// Traces `body` with inputs `point`, followed by zeros. If it is `differentiated`, reading a number
    /// that varies is an error, and its outputs are taken to be optimised already, by [`with_gradient`].
    pub fn new(
        differentiated: bool,
        point: &[f64],
        body: impl Fn() -> Result<(Vec<Value>, M)> + Send + Sync + 'a,
    ) -> Result<Self> {
        let first = Path::trace(&body, differentiated, point)?;
        Ok(Self { body: Box::new(body), differentiated, first })
    }

    /// The description from the first tracing.
    pub fn description(&self) -> &M {
        &self.first.description
    }

    /// The number of inputs in the first tracing.
    pub fn input_len(&self) -> usize {
        self.first.program.input_len()
    }

    /// Scratch space for evaluating on one thread.
    pub fn evaluator(&self) -> Evaluator<'_, 'a, M> {
        Evaluator { staged: self, paths: vec![Loaded::new(Arc::clone(&self.first))], padded: Vec::new() }
    }
}

struct Loaded<M> {
    path: Arc<Path<M>>,
    machine: Machine,
    guards: Option<Machine>,
}

impl<M> Loaded<M> {
    fn new(path: Arc<Path<M>>) -> Self {
        let guards = path.guards.as_ref().map(|(program, _)| Machine::new(Arc::clone(program)));
        Self { machine: Machine::new(Arc::clone(&path.program)), guards, path }
    }

    fn applies(&mut self, inputs: &[f64], padded: &mut Vec<f64>) -> bool {
        let (Some(machine), Some((program, expected))) = (&mut self.guards, &self.path.guards) else {
            return true;
        };
        machine.run(fit(inputs, program.input_len(), padded)).is_ok_and(|found| found == expected)
    }
}

/// `inputs`, cut or filled with zeros to `len`: paths may differ in how many they take.
fn fit<'a>(inputs: &'a [f64], len: usize, padded: &'a mut Vec<f64>) -> &'a [f64] {
    inputs.get(..len).unwrap_or_else(|| {
        padded.clear();
        padded.extend(inputs.iter().copied().chain(std::iter::repeat(0.0)).take(len));
        padded
    })
}

/// Evaluates a [`Staged`] function, tracing it again whenever control flow takes a new path.
pub struct Evaluator<'s, 'a, M> {
    staged: &'s Staged<'a, M>,
    /// The most recently used first.
    paths: Vec<Loaded<M>>,
    padded: Vec<f64>,
}

impl<M> Evaluator<'_, '_, M> {
    /// The outputs, end to end, and the description of the path that gave them.
    pub fn eval(&mut self, inputs: &[f64]) -> Result<(&[f64], &M), EvalError> {
        let Self { staged, paths, padded } = self;
        match paths.iter_mut().position(|loaded| loaded.applies(inputs, padded)) {
            Some(0) => {}
            Some(position) => paths[..=position].rotate_right(1),
            None => {
                let path =
                    Path::trace(&staged.body, staged.differentiated, inputs).map_err(|error| match error
                        .kind()
                    {
                        ErrorKind::Numerical => {
                            EvalError::Rejected("a value that control flow reads could not be computed")
                        }
                        _ => EvalError::Fatal(error),
                    })?;
                paths.truncate(PATHS_KEPT - 1);
                paths.insert(0, Loaded::new(path));
            }
        }
        let Loaded { path, machine, .. } = &mut paths[0];
        Ok((machine.run(fit(inputs, path.program.input_len(), padded))?, &path.description))
    }
}
