//! Custom operations that are written on tensors, and so can stay on a device.

use burn::tensor::Tensor;

use super::context::Context;
use crate::error::Result;

/// A function from one flat tensor to another, differentiated by burn.
pub(crate) trait TensorFunction {
    /// The function, with anything that it holds moved to the device.
    fn load(&self, context: &Context) -> Result<Box<dyn Flat>>;
}

/// Turns a cotangent of the output into the gradient in the input.
pub(crate) type Tracked = Box<dyn FnOnce(Tensor<1>) -> Result<Tensor<1>> + Send>;

/// A [`TensorFunction`] on one device.
pub(crate) trait Flat: Send {
    fn forward(&mut self, input: Tensor<1>) -> Result<Tensor<1>>;

    /// As `forward`, and keeps what the gradient needs until the second result is used or dropped.
    fn track(&mut self, input: Tensor<1>) -> Result<(Tensor<1>, Tracked)>;
}
