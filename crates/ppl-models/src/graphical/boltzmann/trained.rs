//! What a trained Boltzmann machine can do.

use std::path::Path;

use ppl_core::{Array, Data, Result, Value, eval};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use smallvec::smallvec;

use super::{HIDDEN_BIAS, Machine, VISIBLE_BIAS, WEIGHTS, checked};
use crate::errors::{check_count, check_positive, error};
use crate::graphical::tables::{Potential, Weights};
use crate::graphical::{MarkovRandomField, Variable};
use crate::logs::log_total;
use crate::random::{check_drawn, stream};
use crate::stored::{Entries, Stored};

const KIND: &str = "restricted Boltzmann machine";
/// The most units whose states are all gone through.
const MAX_ENUMERATED: usize = 20;
/// As a power of 2, how many of those states are held at once.
const CHUNK: usize = 10;

/// Files hold it as it is, so its fields keep their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Header {
    input: Vec<usize>,
    data_scale: f64,
}

/// A restricted Boltzmann machine, from [`Rbm::fit`](super::Rbm::fit). It takes and gives examples of the shape and scale
/// that it was trained on.
#[derive(Clone, Debug)]
pub struct TrainedRbm {
    header: Header,
    weights: Array,
    visible_bias: Array,
    hidden_bias: Array,
}

impl TrainedRbm {
    pub(super) fn new(stored: Stored, input: Vec<usize>, data_scale: f64) -> Result<Self> {
        check_positive("data_scale", data_scale)?;
        let (width, hidden) = (
            input.iter().fold(1_usize, |width, &size| width.saturating_mul(size)),
            stored.get(HIDDEN_BIAS)?.len(),
        );
        check_count("hidden", hidden).and(check_count("input", width))?;
        let array = |name, shape: &[usize]| stored.checked(name, shape, Entries::Finite).cloned();
        Ok(Self {
            weights: array(WEIGHTS, &[width, hidden])?,
            visible_bias: array(VISIBLE_BIAS, &[width])?,
            hidden_bias: array(HIDDEN_BIAS, &[hidden])?,
            header: Header { input, data_scale },
        })
    }

    /// Of shape `[visible, hidden]`.
    pub fn weights(&self) -> &Array {
        &self.weights
    }

    /// One for each visible unit.
    pub fn visible_bias(&self) -> &Array {
        &self.visible_bias
    }

    /// One for each hidden unit.
    pub fn hidden_bias(&self) -> &Array {
        &self.hidden_bias
    }

    /// The chance that each hidden unit is on, of shape `[example, hidden]`: the features that it has learned.
    pub fn encode(&self, x: impl Data) -> Result<Array> {
        self.apply(x, |machine, visible| machine.hidden_logits(visible).sigmoid())
    }

    /// The mean of each example given the means of its hidden units.
    pub fn reconstruct(&self, x: impl Data) -> Result<Array> {
        let back = |machine: Machine, visible| {
            machine.flipped().hidden_logits(machine.hidden_logits(visible).sigmoid()).sigmoid()
        };
        self.as_examples(&self.apply(x, back)?)
    }

    /// Of each example: minus its log probability, up to a constant. The lower, the more like the training data.
    pub fn free_energy(&self, x: impl Data) -> Result<Vec<f64>> {
        Ok(self.apply(x, |machine, visible| -machine.log_weight(visible))?.to_f64().into_owned())
    }

    /// The exact log probability of each binary example. One of the layers must have no more than 20 units.
    pub fn log_density(&self, x: impl Data) -> Result<Vec<f64>> {
        let (energies, log_partition) = (self.free_energy(x)?, self.log_partition()?);
        Ok(energies.into_iter().map(|energy| -energy - log_partition).collect())
    }

    /// `count` new examples, each the end of a Gibbs chain of so many `steps` from random units.
    pub fn generate(&self, count: usize, steps: usize, seed: u64) -> Result<Array> {
        let ([width, hidden], mut rng) = (self.units(), stream(seed, 0));
        check_count("count", count)
            .and(check_count("steps", steps))
            .and(check_drawn(count, width + hidden))?;
        let mut visible =
            Array::new([count, width], (0..count * width).map(|_| rng.random::<bool>()).collect())?;
        for _ in 0..steps {
            let uniform = |shape: &[usize]| {
                Value::from((0..shape.iter().product()).map(|_| rng.random()).collect::<Vec<f64>>())
                    .reshape(shape)
            };
            visible = eval(|| self.machine().step(Value::from(&visible), uniform))?;
        }
        self.as_examples(&visible)
    }

    /// The machine as a field over `v[i]` and `h[j]`, for inference given some of its units.
    pub fn to_random_field(&self) -> MarkovRandomField {
        let ([width, hidden], bit) = (self.units(), Variable::new("", 0..2));
        let names =
            (0..width).map(|unit| format!("v[{unit}]")).chain((0..hidden).map(|unit| format!("h[{unit}]")));
        let (biases, weights) =
            ([self.visible_bias.to_f64(), self.hidden_bias.to_f64()].concat(), self.weights.to_f64());
        let own = |(unit, &bias): (usize, &f64)| Potential {
            scope: smallvec![unit],
            weights: Weights::from_logs(vec![0.0, bias]),
        };
        let pair = |(entry, &weight): (usize, &f64)| Potential {
            scope: smallvec![entry / hidden, width + entry % hidden],
            weights: Weights::from_logs(vec![0.0, 0.0, 0.0, weight]),
        };
        let potentials = biases.iter().enumerate().map(own).chain(weights.iter().enumerate().map(pair));
        MarkovRandomField::assemble(names.map(|name| bit.renamed(&name)).collect(), potentials.collect())
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let arrays =
            [(WEIGHTS, &self.weights), (VISIBLE_BIAS, &self.visible_bias), (HIDDEN_BIAS, &self.hidden_bias)];
        Stored(arrays.map(|(name, array)| (name, array.clone())).into_iter().collect()).save(
            path.as_ref(),
            KIND,
            &self.header,
        )
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, |Header { input, data_scale }, stored| {
            Self::new(stored, input, data_scale)
        })
    }

    /// Visible and hidden.
    fn units(&self) -> [usize; 2] {
        [self.visible_bias.len(), self.hidden_bias.len()]
    }

    fn machine(&self) -> Machine {
        let [weights, visible_bias, hidden_bias] =
            [&self.weights, &self.visible_bias, &self.hidden_bias].map(Value::from);
        Machine { weights, visible_bias, hidden_bias }
    }

    fn apply(&self, x: impl Data, body: impl FnOnce(Machine, Value) -> Value) -> Result<Array> {
        let Header { input, data_scale } = &self.header;
        let x = checked(x, *data_scale)?.shaped(input)?;
        check_drawn(x.count(), self.hidden_bias.len())?;
        eval(|| body(self.machine(), Value::from(x.array()).reshape([x.count(), x.width()]) / *data_scale))
    }

    fn as_examples(&self, units: &Array) -> Result<Array> {
        let shape = [&units.shape()[..1], &self.header.input].concat();
        Array::new(shape, units.to_f64().iter().map(|unit| unit * self.header.data_scale).collect())
    }

    fn log_partition(&self) -> Result<f64> {
        let [width, hidden] = self.units();
        let (units, chunk) = (width.min(hidden), width.min(hidden).min(CHUNK));
        if units > MAX_ENUMERATED {
            let advice = "compare examples by `free_energy`";
            return Err(error!(
                TooLarge,
                "the exact likelihood needs a layer of up to {MAX_ENUMERATED} units, and the lesser has {units}; {advice}"
            ));
        }
        let part = |high: usize| {
            let bits = (0..units << chunk)
                .map(|entry| (((high << chunk) + entry / units) >> (entry % units)) & 1 == 1);
            let states = Array::new([1 << chunk, units], bits.collect())?;
            let machine = || if width <= hidden { self.machine() } else { self.machine().flipped() };
            eval(|| machine().log_weight(Value::from(&states)).log_sum_exp())?.item()
        };
        Ok(log_total(&(0..1 << (units - chunk)).map(part).collect::<Result<Vec<_>>>()?))
    }
}
