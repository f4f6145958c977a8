//! The arrays of a running plan, each kept in the form that made it until another is asked for.

use burn::tensor::{Bool, Element, Int, Tensor, TensorData};

use super::context::{Context, widened};
use super::cpu::SHORTEST;
use super::expand::narrowed;
use super::plan::Plan;
use crate::error::Result;
use crate::graph::{Id, Op, Source};

/// A flat array on the device.
#[derive(Clone)]
pub(super) enum Held {
    Tensor(Tensor<1>),
    /// The result of a comparison.
    Mask(Tensor<1, Bool>),
    /// A CPU tensor's memory, taken out so that our own loops can use it.
    Memory(TensorData),
}

impl Held {
    pub fn into_tensor(self, context: &Context) -> Tensor<1> {
        match self {
            Self::Tensor(tensor) => tensor,
            Self::Mask(mask) => context.zeros(mask.dims()).mask_fill(mask, 1.0),
            Self::Memory(data) => context.tensor(data),
        }
    }

    pub fn download(&self, context: &Context) -> Result<Vec<f64>> {
        match self {
            Self::Memory(data) => Ok(widened(data)),
            _ => Context::download(self.clone().into_tensor(context)),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Slot {
    pub host: Option<Vec<f64>>,
    pub held: Option<Held>,
    pub indices: Option<Tensor<1, Int>>,
}

impl From<Held> for Slot {
    fn from(held: Held) -> Self {
        Self { held: Some(held), ..Self::default() }
    }
}

impl From<Vec<f64>> for Slot {
    fn from(numbers: Vec<f64>) -> Self {
        Self { host: Some(numbers), ..Self::default() }
    }
}

pub(super) struct Slots<'p> {
    pub plan: &'p Plan,
    pub all: &'p mut [Slot],
    /// The memory of arrays that are no longer needed, oldest first. New memory would have to be cleared.
    pub spare: &'p mut Vec<TensorData>,
}

const MOST_SPARE: usize = 12;

impl Slots<'_> {
    pub fn slot(&mut self, id: Id) -> &mut Slot {
        &mut self.all[self.plan.place(id)]
    }

    pub fn empty(&mut self, place: usize) {
        if let Some(Held::Memory(data)) = std::mem::take(&mut self.all[place]).held {
            self.recycle(data);
        }
    }

    pub fn recycle(&mut self, data: TensorData) {
        if self.plan.on_cpu && data.num_elements() >= SHORTEST {
            self.spare.drain(..self.spare.len().saturating_sub(MOST_SPARE - 1));
            self.spare.push(data);
        }
    }

    /// Room for an array, with any numbers in it.
    pub fn blank<F: Element>(&mut self, len: usize) -> TensorData {
        match self.spare.iter().rposition(|data| data.num_elements() == len) {
            Some(index) => self.spare.remove(index),
            None => TensorData::new(vec![F::default(); len], [len]),
        }
    }

    fn stored(&self, id: Id) -> Option<&[f64]> {
        self.plan.graph.stored(self.plan.holders[self.plan.place(id)])
    }

    /// Makes sure that [`host`](Self::host) has the node, which may mean waiting for the device.
    pub fn fetch(&mut self, id: Id) -> Result<()> {
        let (constant, context) = (self.stored(id).is_some(), &self.plan.context);
        if let Slot { host: host @ None, held: Some(held), .. } = self.slot(id)
            && !constant
        {
            *host = Some(held.download(context)?);
        }
        Ok(())
    }

    pub fn host(&self, id: Id) -> &[f64] {
        let fetched = || self.all[self.plan.place(id)].host.as_deref();
        self.stored(id).or_else(fetched).expect("a node is computed before it is read")
    }

    /// Takes the device's form out of the slot, making it first if need be.
    pub fn take(&mut self, id: Id) -> Held {
        self.slot(id).held.take().unwrap_or_else(|| {
            let Plan { context, graph, .. } = self.plan;
            let (numbers, holder) = (self.host(id), self.plan.holders[self.plan.place(id)]);
            // A uniform draw that rounded to 1 would give an infinite one by inversion.
            let is_uniform = matches!(graph.op(holder), Op::Random { source: Source::Uniform, .. });
            Held::Memory(match is_uniform || self.stored(id).is_some() {
                true => context
                    .data(&numbers.iter().map(|&x| narrowed(x, context.precision())).collect::<Vec<_>>()),
                false => context.data(numbers),
            })
        })
    }

    pub fn tensor(&mut self, id: Id) -> Tensor<1> {
        let tensor = self.take(id).into_tensor(&self.plan.context);
        self.slot(id).held = Some(Held::Tensor(tensor.clone()));
        tensor
    }

    /// Where the node is 0, and whether to read that the other way round.
    pub fn mask(&mut self, id: Id) -> (Tensor<1, Bool>, bool) {
        match &self.slot(id).held {
            Some(Held::Mask(mask)) => (mask.clone(), true),
            _ => (self.tensor(id).equal_elem(0.0), false),
        }
    }

    /// Makes sure that [`memory`](Self::memory) has the node. It copies only if the tensor is a view.
    pub fn expose(&mut self, id: Id) {
        self.slot(id).held = Some(Held::Memory(self.take_memory(id)));
    }

    pub fn take_memory(&mut self, id: Id) -> TensorData {
        match self.take(id) {
            Held::Memory(data) => data,
            other => other.into_tensor(&self.plan.context).into_data(),
        }
    }

    pub fn memory<F: Element>(&self, id: Id) -> &[F] {
        match &self.all[self.plan.place(id)].held {
            Some(Held::Memory(data)) => data.as_slice().expect("every array has the device's precision"),
            _ => unreachable!("the node was exposed"),
        }
    }
}
