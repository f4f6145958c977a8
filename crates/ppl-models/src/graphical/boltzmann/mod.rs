//! The restricted Boltzmann machine.

mod trained;

use ppl_core::internal::{fresh_seed, outside_plates};
use ppl_core::{Array, Data, ErrorKind, Model, Result, Value, factor, param, plate};
use rand::RngExt;
use rand_distr::StandardNormal;

pub use self::trained::TrainedRbm;
use super::tables::count_entries;
use crate::errors::{check_between, check_count, check_positive, diverged};
use crate::neural::noise;
use crate::random::stream;
use crate::rows::Rows;
use crate::training::{Training, training_settings};

const WEIGHTS: &str = "weights";
const VISIBLE_BIAS: &str = "visible_bias";
const HIDDEN_BIAS: &str = "hidden_bias";
/// Each step of the chain is part of the graph.
const MAX_STEPS: usize = 1000;

/// Two layers of binary units, with weight `exp(a·v + b·h + v'Wh)`.
#[derive(Clone, Copy)]
struct Machine {
    weights: Value,
    visible_bias: Value,
    hidden_bias: Value,
}

impl Machine {
    /// With the roles of its layers swapped.
    fn flipped(self) -> Self {
        Self {
            weights: self.weights.transpose(),
            visible_bias: self.hidden_bias,
            hidden_bias: self.visible_bias,
        }
    }

    fn hidden_logits(self, visible: Value) -> Value {
        visible.matmul(self.weights) + self.hidden_bias
    }

    /// Of each row, with the hidden units summed out.
    fn log_weight(self, visible: Value) -> Value {
        visible.matmul(self.visible_bias) + self.hidden_logits(visible).softplus().sum_over(1)
    }

    /// Draws the hidden units and then the visible, by `uniform` noise of a given shape. No gradient passes through.
    fn step(self, visible: Value, mut uniform: impl FnMut(&[usize]) -> Value) -> Value {
        let mut draw = |logits: Value| uniform(&logits.shape()).lt(logits.sigmoid());
        let hidden = draw(self.hidden_logits(visible));
        draw(self.flipped().hidden_logits(hidden))
    }
}

/// A restricted Boltzmann machine with binary units, trained by contrastive divergence.
///
/// ```
/// # use ppl_models::graphical::Rbm;
/// let bars = [[1, 1, 0, 0], [0, 0, 1, 1]].repeat(20);
/// let rbm = Rbm::new(3).learning_rate(0.1).epochs(500).seed(1).fit(&bars)?;
/// let logs = rbm.log_density([[1, 1, 0, 0], [1, 0, 1, 0]])?;
/// assert!(logs[0].exp() > 0.25 && logs[1].exp() < 0.01);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Rbm {
    hidden: usize,
    steps: usize,
    data_scale: f64,
    training: Training,
}

impl Rbm {
    /// The default settings, for so many hidden units.
    pub fn new(hidden: usize) -> Self {
        Self { hidden, steps: 1, data_scale: 1.0, training: Training::new(0.01) }
    }

    /// The Gibbs steps from the data that stand in for a draw from the model, up to 1,000: the `k` of CD-k. More give a truer
    /// gradient. The default is 1.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// The value of a unit that is surely on, such as 255 for pictures. The default is 1.
    pub fn data_scale(self, data_scale: f64) -> Self {
        Self { data_scale, ..self }
    }

    training_settings!("0.01");

    /// Trains on `x`, whose first axis runs over the examples. A value between 0 and 1 is the chance that its unit is on.
    pub fn fit(&self, x: impl Data) -> Result<TrainedRbm> {
        check_count("hidden", self.hidden).and(check_positive("data_scale", self.data_scale))?;
        check_between("steps", self.steps, 1, MAX_STEPS)?;
        let (x, seed) = (checked(x, self.data_scale)?, self.training.seed.unwrap_or_else(fresh_seed));
        let (rows, width, batch) = (x.count(), x.width(), self.training.batch(x.count()));
        let (entries, mut rng) =
            (count_entries([width, self.hidden].into_iter(), || "the weights".to_owned())?, stream(seed, 0));
        let weights = Array::new(
            [width, self.hidden],
            (0..entries).map(|_| 0.01 * rng.sample::<f64, _>(StandardNormal)).collect(),
        )?;
        let mut sums = vec![0.5; width];
        x.for_each_block(width, |_, block| {
            block.iter().enumerate().for_each(|(i, x)| sums[i % width] += x / self.data_scale)
        });
        let visible_bias: Vec<f64> = sums.iter().map(|sum| (sum / (rows as f64 + 1.0 - sum)).ln()).collect();

        let model = Model::new(|| {
            let machine = Machine {
                weights: param!(WEIGHTS, &weights),
                visible_bias: param!(VISIBLE_BIAS, &visible_bias),
                hidden_bias: param!(HIDDEN_BIAS, vec![0.0; self.hidden]),
            };
            plate!("row", rows, batch = batch, |rows| {
                let uniform = |shape: &[usize]| outside_plates(|| noise("uniform", shape).normal_cdf());
                let chances = rows.take(x.array()).reshape([batch, width]) / self.data_scale;
                let data = uniform(&[batch, width]).lt(chances);
                let dream = (0..self.steps).fold(data, |visible, _| machine.step(visible, uniform));
                // Its gradient is that of the log likelihood, if the dream is a draw from the machine.
                factor!("contrast", machine.log_weight(data) - machine.log_weight(dream));
            });
        });
        let trained = self.training.run(rows, seed, Model::new(|| ()), &model)?;
        TrainedRbm::new(trained.stored, x.shape().to_vec(), self.data_scale).map_err(diverged)
    }
}

fn checked(x: impl Data, data_scale: f64) -> Result<Rows> {
    let x = Rows::new("x", x)?;
    let rule = format!("must be from 0 to {data_scale}; rescale it, or set `data_scale`");
    x.require(ErrorKind::OutsideSupport, |x| (0.0..=data_scale).contains(&x), &rule)?;
    Ok(x)
}
