//! Runs a plan.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use burn::tensor::{Int, Tensor, TensorData};
use rustc_hash::FxHashMap;

use super::context::{Context, caught};
use super::cpu;
use super::function::{Flat, Tracked};
use super::operations::join;
use super::placement;
use super::plan::{Plan, Step, Work};
use super::slots::{Held, Slot, Slots};
use crate::Array;
use crate::error::{EvalError, Result, error};
use crate::graph::{Id, Op, check_indices, evaluate};

/// The most elements in one block of a table. Some GPUs bind no buffer over 128 MiB.
const TABLE_BLOCK: usize = 1 << 24;

/// The arrays that steps carry, and their outputs, while they are on a device.
#[derive(Clone)]
pub(crate) struct Resident {
    context: Context,
    arrays: Vec<Slot>,
    outputs: Vec<Tensor<1>>,
}

impl Resident {
    pub fn numbers(&self) -> Result<Vec<f64>> {
        let each = |slot: &Slot| match slot {
            Slot { held: Some(held), .. } => held.download(&self.context),
            Slot { host, .. } => {
                host.clone().ok_or_else(|| error!(Other, "the device failed in the middle of a step"))
            }
        };
        Ok(caught("the device", || self.arrays.iter().map(each).collect::<Result<Vec<_>>>())??.concat())
    }

    pub fn take_outputs(&mut self) -> Result<Vec<f64>> {
        match std::mem::take(&mut self.outputs) {
            outputs if outputs.is_empty() => Ok(Vec::new()),
            outputs => caught("the device", || Context::download(join(outputs, 0)))?,
        }
    }
}

/// A plan with one thread's arrays. Constants go to the device once, and stay.
pub(crate) struct Runner {
    plan: Arc<Plan>,
    slots: Vec<Slot>,
    spare: Vec<TensorData>,
    loaded: Loaded,
    outputs: Vec<f64>,
}

#[derive(Default)]
struct Loaded {
    /// Each table, in blocks of columns.
    tables: FxHashMap<u32, Vec<Tensor<2>>>,
    functions: FxHashMap<u32, Box<dyn Flat>>,
    /// The forward passes of this run that wait for their cotangents.
    tracked: FxHashMap<Id, Tracked>,
}

impl Runner {
    pub fn new(plan: Arc<Plan>) -> Self {
        let slots = vec![Slot::default(); plan.holders.len()];
        Self { plan, slots, spare: Vec::new(), loaded: Loaded::default(), outputs: Vec::new() }
    }

    /// The outputs, end to end, for the inputs, end to end.
    pub fn run(&mut self, inputs: &[f64]) -> Result<&[f64], EvalError> {
        let plan = Arc::clone(&self.plan);
        self.place(&plan.signature.inputs, split(&plan, &plan.signature.inputs, inputs));
        let outputs = self.execute(|slots| {
            gathered(slots, &plan.signature.outputs).map_or(Ok(Vec::new()), Context::download)
        });
        self.clear();
        self.outputs = outputs??;
        Ok(&self.outputs)
    }

    /// The state `numbers`, ready for [`step`](Self::step).
    pub fn receive(&self, numbers: &[f64]) -> Resident {
        let arrays = split(&self.plan, self.plan.signature.carried_inputs(), numbers);
        Resident { context: self.plan.context.clone(), arrays, outputs: Vec::new() }
    }

    /// Whether [`step`](Self::step) can go on from this state as it lies.
    pub fn accepts(&self, state: &Resident) -> bool {
        state.context == self.plan.context && state.arrays.len() == self.plan.signature.carried
    }

    /// Queues one step on the device, and does not wait for it.
    pub fn step(&mut self, fed: &[f64], state: &mut Resident) -> Result<(), EvalError> {
        let plan = Arc::clone(&self.plan);
        let (inputs, outputs, count) =
            (&plan.signature.inputs, &plan.signature.outputs, plan.signature.carried);
        let ((fed_inputs, carried), (reported, next)) =
            (inputs.split_at(inputs.len() - count), outputs.split_at(outputs.len() - count));
        self.place(fed_inputs, split(&plan, fed_inputs, fed));
        self.place(carried, std::mem::take(&mut state.arrays));
        let outcome = self.execute(|slots| {
            state.outputs.extend(gathered(slots, reported));
            let mut arrays: Vec<Slot> = Vec::new();
            let mut moved: FxHashMap<usize, usize> = FxHashMap::default();
            for &id in next {
                let first = *moved.entry(plan.place(id)).or_insert(arrays.len());
                arrays.push(arrays.get(first).cloned().unwrap_or_else(|| slots.take(id).into()));
            }
            arrays
        });
        let outcome = outcome.map(|arrays| state.arrays = arrays).inspect_err(|_| {
            state.arrays =
                carried.iter().map(|&id| std::mem::take(&mut self.slots[plan.place(id)])).collect();
        });
        self.clear();
        outcome
    }

    fn place(&mut self, inputs: &[Id], arrays: Vec<Slot>) {
        inputs.iter().zip(arrays).for_each(|(&id, array)| self.slots[self.plan.place(id)] = array);
    }

    fn clear(&mut self) {
        let varying =
            self.slots.iter_mut().zip(&self.plan.holders).filter(|(_, id)| self.plan.graph.varies(**id));
        varying.for_each(|(slot, _)| *slot = Slot::default());
        self.loaded.tracked.clear();
    }

    fn execute<T: Send>(&mut self, collect: impl FnOnce(&mut Slots<'_>) -> T + Send) -> Result<T, EvalError> {
        let Self { plan, slots, spare, loaded, .. } = self;
        let all = || {
            let mut slots = Slots { plan, all: slots, spare };
            plan.steps.iter().try_for_each(|step| loaded.take(step, &mut slots))?;
            Ok(collect(&mut slots))
        };
        // From inside the pool, handing work to its other threads needs no thread to sleep and wake.
        caught("the device", || if plan.is_threaded() { rayon::scope(|_| all()) } else { all() })?
    }
}

fn split(plan: &Plan, inputs: &[Id], mut numbers: &[f64]) -> Vec<Slot> {
    let next = |&id: &Id| numbers.split_off(..plan.graph.len(id)).unwrap_or(&[]).to_vec().into();
    inputs.iter().map(next).collect()
}

/// The nodes end to end, so that they come back in one transfer.
fn gathered(slots: &mut Slots<'_>, ids: &[Id]) -> Option<Tensor<1>> {
    let graph = &slots.plan.graph;
    let parts: Vec<_> = ids.iter().filter(|&&id| graph.len(id) > 0).map(|&id| slots.tensor(id)).collect();
    (!parts.is_empty()).then(|| join(parts, 0))
}

impl Loaded {
    fn take(&mut self, Step { work, last_reads }: &Step, slots: &mut Slots<'_>) -> Result<(), EvalError> {
        match *work {
            Work::Fused(ref region) => region.run(slots, last_reads),
            Work::Host(id) => *slots.slot(id) = on_host(id, slots)?.into(),
            Work::Device(id) => *slots.slot(id) = self.on_device(id, slots, last_reads)?.into(),
        }
        last_reads.iter().for_each(|&place| slots.empty(place));
        Ok(())
    }

    fn on_device(&mut self, id: Id, slots: &mut Slots<'_>, last_reads: &[usize]) -> Result<Held, EvalError> {
        let Plan { graph, context, differentiates, on_cpu, .. } = slots.plan;
        let (args, indices) = (graph.args(id), checked_indices(id, slots)?);
        Ok(Held::Tensor(match (graph.op(id), indices) {
            (Op::Rows(index), _) if *on_cpu => {
                return Ok(Held::Memory(cpu::rows(graph.table(index), args[0], slots)));
            }
            (Op::MatMul { .. }, _) if *on_cpu && let Some(product) = cpu::product(id, slots) => {
                return Ok(Held::Memory(product));
            }
            (Op::Rows(index), Some(indices)) => {
                let blocks =
                    self.tables.entry(index).or_insert_with(|| in_blocks(graph.table(index), context));
                let parts = blocks.iter().map(|block| block.clone().select(0, indices.clone()));
                join(parts.collect(), 1).reshape([graph.len(id)])
            }
            (Op::Custom(index), _) if *differentiates => {
                let (output, tracked) = self.function(index, slots.plan)?.track(slots.tensor(args[0]))?;
                self.tracked.insert(id, tracked);
                output
            }
            (Op::Custom(index), _) => self.function(index, slots.plan)?.forward(slots.tensor(args[0]))?,
            (Op::CustomGradient(index), _) => {
                let tracked = match self.tracked.remove(&args[1]) {
                    Some(tracked) => tracked,
                    None => self.function(index, slots.plan)?.track(slots.tensor(args[0]))?.1,
                };
                tracked(slots.tensor(args[2]))?
            }
            (_, indices) => return Ok(slots.operate(id, indices, last_reads)),
        }))
    }

    fn function(&mut self, index: u32, plan: &Plan) -> Result<&mut Box<dyn Flat>> {
        Ok(match self.functions.entry(index) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let function = plan.graph.custom_at(index).on_tensors().expect("the others are the host's");
                entry.insert(function.load(&plan.context)?)
            }
        })
    }
}

fn on_host(id: Id, slots: &mut Slots<'_>) -> Result<Vec<f64>, EvalError> {
    let graph = &slots.plan.graph;
    graph.args(id).iter().try_for_each(|&arg| slots.fetch(arg))?;
    match evaluate(graph, graph.op(id), graph.args(id), graph.shape(id), |arg| slots.host(arg)) {
        // The other instances of a batch may be sound.
        Err(EvalError::Rejected(_)) => Ok(vec![f64::NAN; graph.len(id)]),
        outcome => outcome,
    }
}

/// No backend reports a bad index as an error, so all pass through the host.
fn checked_indices(id: Id, slots: &mut Slots<'_>) -> Result<Option<Tensor<1, Int>>, EvalError> {
    let Plan { graph, context, .. } = slots.plan;
    let Some((indices, size)) = placement::indices(graph, id) else { return Ok(None) };
    if graph.varies(indices) {
        slots.fetch(indices)?;
        check_indices(slots.host(indices), size)?;
    }
    if slots.slot(indices).indices.is_none() {
        slots.slot(indices).indices = Some(context.indices(slots.host(indices)));
    }
    Ok(slots.slot(indices).indices.clone())
}

fn in_blocks(table: &Array, context: &Context) -> Vec<Tensor<2>> {
    let rows = table.shape()[0];
    let (columns, widest) = (table.len() / rows, (TABLE_BLOCK / rows).max(1));
    let block = |start: usize| {
        let width = widest.min(columns - start);
        let mut numbers = vec![0.0; rows * width];
        for (row, out) in numbers.chunks_exact_mut(width).enumerate() {
            table.widen_into(row * columns + start, out);
        }
        context.upload(&numbers).reshape([rows, width])
    };
    (0..columns).step_by(widest).map(block).collect()
}
