//! A network from another library, as the ready-made methods see it: weights, and a function of them.

use std::fmt::Debug;

use crate::{Array, Result, Value};

/// One array of a [`Foreign`] network.
#[derive(Clone, Debug)]
pub struct ForeignWeight {
    /// Such as `hidden.weight`.
    pub path: String,
    /// The name of the type that holds it, such as `Linear`.
    pub layer: String,
    /// Its numbers as they came.
    pub array: Array,
    /// It is neither frozen nor a running statistic.
    pub trainable: bool,
}

/// A function of rows and of weights, whose insides cannot be seen.
pub trait Foreign: Debug + Send + Sync {
    /// Every array of real numbers that it holds, in the order declared.
    fn weights(&self) -> &[ForeignWeight];

    /// Whether it has dropout layers of its own.
    fn has_dropout(&self) -> bool;

    /// The shape of the output for an input of this shape.
    fn output(&self, input: &[usize]) -> Result<Vec<usize>>;

    /// Its output with a value for each of its [`weights`](Self::weights), of which a constant may have another shape. Its own
    /// dropout is on if there is a `key`, of shape `[1]`, to choose the masks.
    fn forward(&self, weights: &[Value], x: Value, key: Option<Value>) -> Value;
}
