//! Architectures.

use serde::{Deserialize, Serialize};

/// A chain of layers, without weights. The shape of its input comes from the data.
///
/// Images have the shape `[height, width, channels]`, or `[height, width]` if they are grey. A dense layer
/// flattens what comes before it. A network may have 2²⁸ weights.
///
/// ```
/// # use ppl_models::neural::{Conv, Network};
/// let regression = Network::new().dense(50).relu().dense(1);
/// let digits = Network::new().conv(Conv::new(8, 3).padding(1)).relu().max_pool(2).dense(10);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Network {
    pub(crate) layers: Vec<Layer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Layer {
    Dense(usize),
    Conv { channels: usize, size: usize, stride: usize, padding: usize },
    MaxPool(usize),
    MeanPool(usize),
    Relu,
    Tanh,
}

impl Network {
    /// No layers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a fully connected layer with a bias.
    pub fn dense(self, outputs: usize) -> Self {
        self.then(Layer::Dense(outputs))
    }

    /// Adds a convolution with a bias.
    pub fn conv(self, conv: Conv) -> Self {
        let Conv { channels, size, stride, padding } = conv;
        self.then(Layer::Conv { channels, size, stride, padding })
    }

    /// Keeps the largest of each `size` by `size` tile. Rows and columns that fill no tile are dropped.
    pub fn max_pool(self, size: usize) -> Self {
        self.then(Layer::MaxPool(size))
    }

    /// As [`max_pool`](Self::max_pool), with the mean of each tile.
    pub fn mean_pool(self, size: usize) -> Self {
        self.then(Layer::MeanPool(size))
    }

    /// Sets what is negative to 0.
    pub fn relu(self) -> Self {
        self.then(Layer::Relu)
    }

    /// Applies the hyperbolic tangent. It is smooth, which suits NUTS.
    pub fn tanh(self) -> Self {
        self.then(Layer::Tanh)
    }

    fn then(mut self, layer: Layer) -> Self {
        self.layers.push(layer);
        self
    }
}

/// A two-dimensional convolution. Its kernel has the shape `[size, size, channels in, channels out]`, and is
/// not flipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Conv {
    channels: usize,
    size: usize,
    stride: usize,
    padding: usize,
}

impl Conv {
    /// Makes `channels` channels from patches of `size` by `size` pixels.
    pub fn new(channels: usize, size: usize) -> Self {
        Self { channels, size, stride: 1, padding: 0 }
    }

    /// How far apart the patches are. The default is 1.
    pub fn stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    /// The width of a border of zeros around the image. The default is 0.
    pub fn padding(self, padding: usize) -> Self {
        Self { padding, ..self }
    }
}
