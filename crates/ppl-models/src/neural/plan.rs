//! A network fitted to the shape of its input: every size is known and checked.

use std::sync::Arc;

use ppl_core::internal::Foreign;
use ppl_core::{Error, Result};

use super::Network;
use super::network::Layer;
use super::slot::{Role, Slot, Start, product};
use crate::errors::{check_count, error};
use crate::scaling::Scaling;

/// The most weights in a network, and the most numbers that a layer makes from one row.
const MAX_SIZE: usize = 1 << 28;
/// A guess at how many numbers a module makes from each one of its input, which cannot be seen.
const GROWTH: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// What the names of its weights start with.
    pub name: String,
    pub input: Vec<usize>,
    pub output: Vec<usize>,
    /// The most numbers that one row takes in any array on the way.
    pub width: usize,
    pub(super) steps: Vec<Step>,
    /// What runs in place of any steps.
    pub(super) module: Option<Arc<dyn Foreign>>,
    /// The weight and then the bias of each layer that has them, and last the two factors of each adapter.
    pub slots: Vec<Slot>,
    /// The slots that have an adapter.
    pub(super) adapted: Vec<usize>,
    /// Whether the prior of a best network is centred on its start. One centre for all would bring members to one function.
    pub(super) is_anchored: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// With the position of its weight among the slots.
    Dense(usize),
    Conv(usize, Window),
    MaxPool(Window),
    MeanPool(Window),
    Relu,
    Tanh,
}

/// The patches of an image that a convolution or a pool reads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    /// Height, width and channels.
    pub image: [usize; 3],
    pub size: usize,
    stride: usize,
    padding: usize,
    /// The rows and columns of patches.
    grid: [usize; 2],
}

impl Window {
    fn new(shape: &[usize], size: usize, stride: usize, padding: usize) -> Result<Self> {
        check_count("size", size).and(check_count("stride", stride))?;
        let image = match *shape {
            [height, width] => [height, width, 1],
            [height, width, channels] => [height, width, channels],
            _ => {
                return Err(error!(
                    Shape,
                    "it needs an image, as [height, width] or [height, width, channels]"
                ));
            }
        };
        if padding >= size {
            return Err(error!(
                InvalidArgument,
                "the padding of {padding} must be less than the size of {size}"
            ));
        }
        let patches = |side: usize| {
            Some(side.saturating_add(padding.saturating_mul(2)).checked_sub(size)? / stride + 1)
        };
        match (patches(image[0]), patches(image[1])) {
            (Some(rows), Some(columns)) => Ok(Self { image, size, stride, padding, grid: [rows, columns] }),
            _ => Err(error!(Shape, "a patch of {size} by {size} does not fit in the image")),
        }
    }

    pub fn is_padded(&self) -> bool {
        self.padding > 0
    }

    /// The pixels of each patch in turn, numbered row by row. The number after the last pixel is padding.
    pub fn pixels(&self) -> Vec<usize> {
        let [height, width, _] = self.image;
        let place = |patch: usize, offset: usize, side: usize| {
            (patch * self.stride + offset).checked_sub(self.padding).filter(|&place| place < side)
        };
        let pairs =
            |[rows, columns]: [usize; 2]| (0..rows * columns).map(move |i| (i / columns, i % columns));
        let pixels = pairs(self.grid).flat_map(|(row, column)| {
            pairs([self.size; 2])
                .map(move |(i, j)| Some(place(row, i, height)? * width + place(column, j, width)?))
        });
        pixels.map(|pixel| pixel.unwrap_or(height * width)).collect()
    }
}

impl Plan {
    pub fn new(network: &Network, name: &str, input: &[usize]) -> Result<Self> {
        let mut plan = Self::empty(name, input)?;
        for (position, &layer) in network.layers.iter().enumerate() {
            let shape = plan.output.clone();
            plan.add(layer).map_err(|cause| {
                let place =
                    format!("layer {position} of `{name}`, {layer:?}, on an input of shape {shape:?}");
                Error::new(cause.kind(), format!("{place}: {cause}"))
            })?;
        }
        match plan.slots.is_empty() {
            true => {
                Err(error!(InvalidArgument, "`{name}` has no weights; give it a `dense` or `conv` layer"))
            }
            false => Ok(plan),
        }
    }

    pub(super) fn of_module(module: &Arc<dyn Foreign>, name: &str, input: &[usize]) -> Result<Self> {
        let mut plan = Self { module: Some(Arc::clone(module)), ..Self::empty(name, input)? };
        if plan.width > MAX_SIZE {
            return Err(error!(TooLarge, "rows of shape {input:?} are past the limit of 2^28 numbers"));
        }
        for rows in [2, 3] {
            let output = module.output(&[&[rows], input].concat())?;
            if output[0] != rows || output.contains(&0) {
                return Err(error!(
                    Shape,
                    "for {rows} rows the module gives shape {output:?}, but its first axis must run over the rows"
                ));
            }
            plan.output = output[1..].to_vec();
        }
        plan.width = plan.width.saturating_mul(GROWTH).max(plan.outputs());
        let mut dense_before = None;
        for weight in module.weights() {
            let (layer, field) = weight.path.rsplit_once('.').unwrap_or(("", &weight.path));
            let role = match (&weight.layer[..], field, weight.array.shape()) {
                ("Linear", "weight", &[inputs, outputs]) => {
                    plan.width = plan.width.max(inputs).max(outputs);
                    Role::Dense
                }
                ("Linear", "bias", [_]) if dense_before == Some(layer) => Role::Bias,
                _ => Role::Other,
            };
            dense_before = (role == Role::Dense).then_some(layer);
            let start = if weight.trainable { Start::Given } else { Start::Frozen }(weight.array.clone());
            let (name, shape) = (format!("{name}.{}", weight.path), weight.array.shape().to_vec());
            plan.slots.push(Slot { name, shape, role, start });
        }
        Ok(plan)
    }

    fn empty(name: &str, input: &[usize]) -> Result<Self> {
        if product(input) == 0 {
            return Err(error!(Shape, "the input of `{name}` has shape {input:?}, which holds no numbers"));
        }
        Ok(Self {
            name: name.to_owned(),
            input: input.to_vec(),
            output: input.to_vec(),
            width: product(input),
            steps: Vec::new(),
            module: None,
            slots: Vec::new(),
            adapted: Vec::new(),
            is_anchored: false,
        })
    }

    /// Freezes every weight, and gives each dense layer two factors whose product starts at 0.
    pub(super) fn adapt(&mut self, rank: usize) -> Result<()> {
        check_count("rank", rank)?;
        self.adapted = self.dense_slots().collect();
        if self.adapted.is_empty() {
            return Err(error!(
                Unsupported,
                "adapters go on dense (`Linear`) layers, and `{}` has none", self.name
            ));
        }
        self.slots.iter_mut().for_each(|slot| slot.start = Start::Frozen(slot.initial(0)));
        for &position in &self.adapted {
            let base = &self.slots[position];
            let [inputs, outputs] = [base.shape[0], base.shape[1]];
            let rank = rank.min(inputs).min(outputs);
            let factor = |part, shape, bound| Slot {
                name: base.part(part),
                shape,
                role: Role::Other,
                start: Start::Uniform(bound),
            };
            let factors =
                [factor("down", vec![inputs, rank], 3_f64.sqrt()), factor("up", vec![rank, outputs], 0.0)];
            self.slots.extend(factors);
        }
        Ok(())
    }

    /// The numbers in one row of output.
    pub fn outputs(&self) -> usize {
        product(&self.output)
    }

    /// The slots that are trained.
    pub(super) fn free(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.is_free())
    }

    pub(super) fn dense_slots(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.slots.len()).filter(|&slot| self.slots[slot].role == Role::Dense)
    }

    /// The slot that holds the bias of the layer at `slot`.
    pub(super) fn bias(&self, slot: usize) -> Option<usize> {
        Some(slot + 1).filter(|&next| self.slots.get(next).is_some_and(|next| next.role == Role::Bias))
    }

    /// How many centres standardise the input. Which axis of a module's image holds the channels is not known.
    pub(super) fn input_columns(&self) -> usize {
        match self.module.is_some() && self.input.len() > 1 {
            true => 1,
            false => Scaling::columns_of_input(&self.input),
        }
    }

    fn add(&mut self, layer: Layer) -> Result<()> {
        let step = match layer {
            Layer::Dense(outputs) => {
                check_count("outputs", outputs)?;
                let step = Step::Dense(self.add_slots(vec![self.outputs()], outputs));
                self.output = vec![outputs];
                step
            }
            Layer::Conv { channels, size, stride, padding } => {
                check_count("channels", channels)?;
                let window = self.add_window(size, stride, padding)?;
                self.output[2] = channels;
                Step::Conv(self.add_slots(vec![size, size, window.image[2]], channels), window)
            }
            Layer::MaxPool(size) => Step::MaxPool(self.add_window(size, size, 0)?),
            Layer::MeanPool(size) => Step::MeanPool(self.add_window(size, size, 0)?),
            Layer::Relu => Step::Relu,
            Layer::Tanh => Step::Tanh,
        };
        self.steps.push(step);
        self.width = self.width.max(self.outputs());
        let weights = self.slots.iter().map(Slot::size).fold(0, usize::saturating_add);
        match weights.max(self.width) {
            ..=MAX_SIZE => Ok(()),
            _ => Err(error!(TooLarge, "that is past the limit of 2^28 weights, or numbers for each row")),
        }
    }

    fn add_window(&mut self, size: usize, stride: usize, padding: usize) -> Result<Window> {
        let window = Window::new(&self.output, size, stride, padding)?;
        self.output = vec![window.grid[0], window.grid[1], window.image[2]];
        self.width = self.width.max(product(&[self.outputs(), size, size]));
        Ok(window)
    }

    /// The weights start with a variance of one over the inputs, which keeps the scale of what passes through.
    fn add_slots(&mut self, mut shape: Vec<usize>, outputs: usize) -> usize {
        let (first, inputs) = (self.slots.len(), product(&shape) as f64);
        let name = |part| format!("{}.{}.{part}", self.name, first / 2);
        let role = if shape.len() == 1 { Role::Dense } else { Role::Kernel };
        shape.push(outputs);
        let weight = Slot { name: name("weight"), shape, role, start: Start::Uniform((3.0 / inputs).sqrt()) };
        let start = Start::Uniform(inputs.sqrt().recip());
        let bias = Slot { name: name("bias"), shape: vec![outputs], role: Role::Bias, start };
        self.slots.extend([weight, bias]);
        first
    }
}
