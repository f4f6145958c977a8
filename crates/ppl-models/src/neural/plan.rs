//! A network fitted to the shape of its input: every size is known and checked.

use ppl_core::internal::mix;
use ppl_core::{Array, Error, Result};

use super::Network;
use super::network::Layer;
use crate::errors::{check_count, error};

/// The most weights in a network, and the most numbers that a layer makes from one row.
const MAX_SIZE: usize = 1 << 28;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// What the names of its weights start with.
    pub name: String,
    pub input: Vec<usize>,
    pub output: Vec<usize>,
    /// The most numbers that one row takes in any array on the way.
    pub width: usize,
    pub(super) steps: Vec<Step>,
    /// The weight and then the bias of each layer that has them.
    pub slots: Vec<Slot>,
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

/// One array of weights.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub name: String,
    pub shape: Vec<usize>,
    bound: f64,
}

impl Slot {
    pub fn size(&self) -> usize {
        product(&self.shape)
    }

    /// Uniform numbers that depend only on the seed and the name.
    pub fn initial(&self, seed: u64) -> Array {
        let stream = self.name.bytes().map(u64::from).fold(seed, mix);
        let uniform = |i| self.bound * (mix(stream, i as u64).cast_signed() as f64 / i64::MAX as f64);
        self.array((0..self.size()).map(uniform).collect())
    }

    pub fn array(&self, numbers: Vec<f64>) -> Array {
        Array::new(&self.shape, numbers).expect("callers make `size` numbers")
    }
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
        let mut plan = Self {
            name: name.to_owned(),
            input: input.to_vec(),
            output: input.to_vec(),
            width: product(input),
            steps: Vec::new(),
            slots: Vec::new(),
        };
        if plan.width == 0 {
            return Err(error!(Shape, "the input of `{name}` has shape {input:?}, which holds no numbers"));
        }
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

    /// The numbers in one row of output.
    pub fn outputs(&self) -> usize {
        product(&self.output)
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
        shape.push(outputs);
        let weight = Slot { name: name("weight"), shape, bound: (3.0 / inputs).sqrt() };
        let bias = Slot { name: name("bias"), shape: vec![outputs], bound: inputs.sqrt().recip() };
        self.slots.extend([weight, bias]);
        first
    }
}

fn product(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}
