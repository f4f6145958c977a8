//! A network with weights, inside a running model.

use std::ops::Range;

use ppl_core::Result;
use ppl_core::internal::{at_callers_line, failure, outside_plates};
use ppl_core::prelude::*;

use super::dropout::Mask;
use super::plan::{Plan, Step, Window};
use super::slot::{Slot, Start};
use super::{Network, WeightPrior};
use crate::errors::error;

/// A [`Network`] whose weights are [`Value`]s of the running model.
///
/// It comes from [`Network::sample`], [`Network::params`] or
/// [`BayesByBackprop::layers`](super::BayesByBackprop::layers). All rows share the weights, even if they are
/// declared in a plate. Those of the `i`th layer that has any are named `name.i.weight` and `name.i.bias`.
///
/// ```
/// # extern crate ppl_core as ppl;
/// use ppl::prelude::*;
/// # use ppl_models::neural::{Network, WeightPrior};
///
/// #[model]
/// fn counts(x: &[[f64; 2]], y: &[i32]) {
///     let log_rate = Network::new().dense(8).tanh().dense(1).sample("f", [2], WeightPrior::normal(0.5));
///     observe!("y", Poisson::new(log_rate.forward(x).flatten().exp()), y);
/// }
///
/// let trace = counts(&[[0.1, 1.0], [0.7, -1.0]], &[3, 0]).seed(1).trace()?;
/// assert_eq!(trace.site("f.0.weight")?.value().shape(), [2, 8]);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Layers {
    /// An error has already failed the run.
    plan: Result<Plan>,
    /// Those of the layers, with any adapters added in.
    weights: Vec<Weight>,
    /// Whether a module's own dropout is on.
    drops: bool,
}

/// The value of one slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weight {
    pub drawn: Value,
    /// The means and sds of independent normals, if each row is to have a draw of its own.
    pub local: Option<[Value; 2]>,
    /// What drops the inputs of its dense layer, for each row apart.
    pub mask: Option<Mask>,
}

impl From<Value> for Weight {
    fn from(drawn: Value) -> Self {
        Self { drawn, local: None, mask: None }
    }
}

impl Network {
    /// Declares the weights as latent sites, for rows of the shape `input`.
    ///
    /// # Panics
    ///
    /// If no model is running.
    #[track_caller]
    pub fn sample(&self, name: &str, input: impl AsRef<[usize]>, prior: WeightPrior) -> Layers {
        let plan = prior.check().and_then(|()| Plan::new(self, name, input.as_ref()));
        Layers::new(plan, |slot| sample!(&slot.name, prior.distribution().expand(&slot.shape)))
    }

    /// Declares the weights as `param!` sites, which SVI optimises. With `n` inputs to a unit, its weights
    /// start uniform within `±sqrt(3 / n)` and its bias within `±sqrt(1 / n)`, by `seed`.
    ///
    /// # Panics
    ///
    /// If no model is running.
    #[track_caller]
    pub fn params(&self, name: &str, input: impl AsRef<[usize]>, seed: u64) -> Layers {
        Layers::optimized(Plan::new(self, name, input.as_ref()), seed)
    }
}

impl Layers {
    /// `weight` gives the value of each slot that is not frozen.
    #[track_caller]
    pub(crate) fn new<W: Into<Weight>>(plan: Result<Plan>, mut weight: impl FnMut(&Slot) -> W) -> Self {
        let value = |slot: &Slot| match &slot.start {
            Start::Frozen(array) => Value::from(array).into(),
            _ => weight(slot).into(),
        };
        let weights = match &plan {
            Ok(plan) => {
                at_callers_line(|| outside_plates(|| adapted(plan, plan.slots.iter().map(value).collect())))
            }
            Err(error) => vec![failure(error.clone()).into()],
        };
        Self { plan, weights, drops: false }
    }

    #[track_caller]
    pub(crate) fn optimized(plan: Result<Plan>, seed: u64) -> Self {
        Self::new(plan, |slot| param!(&slot.name, slot.initial(seed)))
    }

    /// With a module's own dropout on.
    pub(super) fn dropping(self) -> Self {
        Self { drops: true, ..self }
    }

    /// Drops inputs of the dense layer at `slot`: for each row `apart` where the layer's input can be reached, and otherwise
    /// by zeroing rows of its weights.
    pub(super) fn mask(&mut self, slot: usize, mask: Mask, apart: bool) {
        let Ok(plan) = &self.plan else { return };
        let (weight, slot) = (&mut self.weights[slot], &plan.slots[slot]);
        match apart && plan.module.is_none() {
            true => weight.mask = Some(mask),
            false => weight.drawn *= mask.draw(slot, [slot.shape[0], 1]),
        }
    }

    pub(super) fn values(&self) -> Vec<Value> {
        self.weights.iter().map(|weight| weight.drawn).collect()
    }

    /// The output for each row of `x`, whose first axis runs over the rows. The result has no names; in a
    /// plate, its rows line up with the plate's by their number.
    #[track_caller]
    pub fn forward(&self, x: impl Into<Value>) -> Value {
        let (plan, x, rows) = match self.checked(x.into()) {
            Ok(checked) => checked,
            Err(error) => return failure(error),
        };
        let output = match &plan.module {
            Some(module) => module.forward(&self.values(), x, self.drops.then(|| noise("dropout", &[1]))),
            None => self.through(plan, &plan.steps, x),
        };
        output.reshape([&[rows], &plan.output[..]].concat())
    }

    /// As [`forward`](Self::forward), with each row flat.
    pub(super) fn outputs(&self, x: Value) -> Value {
        flat_rows(self.forward(x))
    }

    /// These `columns` of what the dense layer at `slot` takes, if that layer is the last thing in the network. A module gives 0
    /// for any past the end, and a `Network` gives them all.
    pub(super) fn features(&self, slot: usize, x: Value, columns: Range<usize>) -> Value {
        let (plan, x, _) = match self.checked(x) {
            Ok(checked) => checked,
            Err(error) => return failure(error),
        };
        let Some(module) = &plan.module else {
            return self.through(plan, &plan.steps[..plan.steps.len() - 1], x);
        };
        // A layer that only picks some of its inputs lets them out.
        let (mut values, inputs) = (self.values(), plan.slots[slot].shape[0]);
        let picks: Vec<f64> = (0..inputs)
            .flat_map(|input| columns.clone().map(move |column| f64::from(input == column)))
            .collect();
        values[slot] = Value::from(picks).reshape([inputs, columns.len()]);
        plan.bias(slot).into_iter().for_each(|bias| values[bias] = Value::full([columns.len()], 0.0));
        flat_rows(module.forward(&values, x, None))
    }

    /// The plan, `x` in the shape that it calls for, and the number of rows.
    fn checked(&self, x: Value) -> Result<(&Plan, Value, usize)> {
        let (plan, x) = (self.plan.as_ref().map_err(Clone::clone)?, x.unnamed());
        match x.shape().split_first() {
            Some((&rows, row)) if row == plan.input || (row.is_empty() && plan.input == [1]) => {
                Ok((plan, x.reshape([&[rows], &plan.input[..]].concat()), rows))
            }
            _ => {
                let (name, input, shape) = (&plan.name, &plan.input, x.shape());
                Err(error!(Shape, "`{name}` takes rows of shape {input:?}, but got shape {shape:?}"))
            }
        }
    }

    fn through(&self, plan: &Plan, steps: &[Step], x: Value) -> Value {
        let rows = x.shape()[0];
        let output = steps.iter().fold(x, |x, &step| match step {
            Step::Dense(slot) => match self.weights[slot].mask {
                Some(mask) => {
                    let shape = [rows, x.size() / rows.max(1)];
                    self.dense(&plan.slots, slot, x.reshape(shape) * mask.draw(&plan.slots[slot], shape))
                }
                None => self.dense(&plan.slots, slot, x),
            },
            Step::Conv(slot, window) => self.dense_shared(slot, patches(x, rows, window)),
            Step::MaxPool(window) => patches(x, rows, window).largest_over(1),
            Step::MeanPool(window) => patches(x, rows, window).mean_over(1),
            Step::Relu => x.relu(),
            Step::Tanh => x.tanh(),
        });
        output.reshape([rows, output.size() / rows.max(1)])
    }

    /// Each output is a sum of independent normals, so it can be drawn in place of the weights. That does not
    /// hold for a convolution, where the patches of one row share them.
    fn dense(&self, slots: &[Slot], slot: usize, x: Value) -> Value {
        let (Some([weight, weight_sd]), Some([bias, bias_sd])) =
            (self.weights[slot].local, self.weights[slot + 1].local)
        else {
            return self.dense_shared(slot, x);
        };
        let mean = affine(x, weight, bias);
        let variance = affine(x.square(), weight_sd.square(), bias_sd.square());
        mean + variance.sqrt() * noise(&format!("{}.local", slots[slot].name), &mean.shape())
    }

    fn dense_shared(&self, slot: usize, x: Value) -> Value {
        affine(x, self.weights[slot].drawn, self.weights[slot + 1].drawn)
    }
}

/// The `weights` of the layers, with those of the adapters added in.
fn adapted(plan: &Plan, mut weights: Vec<Weight>) -> Vec<Weight> {
    let factors = weights.split_off(weights.len() - 2 * plan.adapted.len());
    for (&slot, pair) in plan.adapted.iter().zip(factors.chunks_exact(2)) {
        let (down, up) = (pair[0].drawn, pair[1].drawn);
        weights[slot].drawn += down.matmul(up / (down.size() as f64).sqrt());
    }
    weights
}

fn flat_rows(value: Value) -> Value {
    let rows = value.shape().first().copied().unwrap_or(1);
    value.reshape([rows, value.size() / rows.max(1)])
}

/// `x` is cut into rows that fit the weights.
fn affine(x: Value, weight: Value, bias: Value) -> Value {
    let inputs = (weight.size() / bias.size().max(1)).max(1);
    x.reshape([x.size() / inputs, inputs]).matmul(weight.reshape([inputs, bias.size()])) + bias
}

/// An array of shape `[patch, pixel, channel]`, with the patches of each row together.
fn patches(x: Value, rows: usize, window: Window) -> Value {
    let ([height, width, channels], pixels) = (window.image, window.pixels());
    let (area, count) = (window.size * window.size, rows * pixels.len());
    let mut image = x.reshape([rows, height * width, channels]);
    if window.is_padded() {
        image = concat_in(1, [image, 0.0.into()]);
    }
    image.take_in(1, pixels).reshape([count / area, area, channels])
}

/// Standard normal draws that inference does not see as a latent. Each call gives others.
pub(crate) fn noise(name: &str, shape: &[usize]) -> Value {
    let site = Model::new(|| sample!(name, Normal::new(0.0, 1.0).expand(shape)));
    outside_plates(|| site.block_if(|_| true).call())
}
