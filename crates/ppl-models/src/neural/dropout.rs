//! Monte Carlo dropout, at a given rate or a learned one.

use ppl_core::Result;
use ppl_core::internal::penalty;
use ppl_core::prelude::*;

use super::fitting::{best_network, network_method, prior_and_members};
use super::layers::noise;
use super::method::Method;
use super::posterior::Posterior;
use super::slot::{Role, Slot, product};
use super::task::Task;
use super::{Architecture, Layers, Noise, Plan, WeightPrior};
use crate::errors::error;
use crate::training::Training;

/// The array of each layer's rate.
pub(super) const RATES: &str = "dropout.rates";
const DEFAULT_RATE: f64 = 0.1;
/// How far a relaxed mask is from zeros and ones.
const TEMPERATURE: f64 = 0.1;
/// The rows and passes in which a module's own dropout must show.
const TRIAL: [usize; 2] = [64, 4];

/// Trains with dropout, and keeps it on in every prediction (Gal and Ghahramani, 2016).
///
/// Units are dropped on their way into each dense layer, unless that is the first layer with weights. A burn module with
/// `Dropout` layers of a positive rate uses those instead, unless you give a [`rate`](Self::rate) or make it [`concrete`](Self::concrete).
///
/// ```
/// # use ppl_models::neural::{McDropout, Network};
/// let x: Vec<f64> = (0..100).map(|i| f64::from(i) / 20.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (50.0 * x).sin()).collect();
///
/// let method = McDropout::new(Network::new().dense(32).relu().dense(1)).concrete(true);
/// let regressor = method.epochs(1000).seed(1).regress(&x, &y)?;
/// println!("learned {:?}", regressor.dropout_rates());
/// assert!(regressor.predict([1.5])?.epistemic_variance().item()? > 0.0);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct McDropout {
    architecture: Architecture,
    noise: Noise,
    prior: WeightPrior,
    members: usize,
    rate: Option<f64>,
    is_concrete: bool,
    training: Training,
}

impl McDropout {
    /// The default settings, for this network.
    pub fn new(architecture: impl Into<Architecture>) -> Self {
        let architecture = architecture.into();
        let (prior, training) = (WeightPrior::default(), Training::new(architecture.learning_rate()));
        Self {
            architecture,
            noise: Noise::default(),
            prior,
            members: 1,
            rate: None,
            is_concrete: false,
            training,
        }
    }

    /// The chance that a unit is dropped. The default is 0.1.
    pub fn rate(self, rate: f64) -> Self {
        Self { rate: Some(rate), ..self }
    }

    /// Whether each layer learns its rate, from the [`rate`](Self::rate) as a start, by Concrete dropout (Gal et al., 2017). The
    /// rates then fall as the data grows. By default they are not learned.
    pub fn concrete(self, is_concrete: bool) -> Self {
        Self { is_concrete, ..self }
    }

    prior_and_members!(1);
    network_method!(trained);

    /// The variational bound of Gal et al., less its constants.
    #[model(crate = ppl_core)]
    fn model(&self, task: &Task, plan: &Plan, masked: &[usize], rates: &[f64], seed: u64) {
        let rates =
            if self.is_concrete { param!(RATES, rates, Support::unit_interval()) } else { rates.into() };
        let mut cost = Value::from(0.0);
        let mut layers = Layers::new(Ok(plan.clone()), |slot| {
            let weights = param!(&slot.name, slot.initial(seed));
            let layer = masked.iter().position(|&masked| plan.slots[masked].name == slot.name);
            let kept = layer.map_or(1.0.into(), |layer| 1.0 - rates.at(layer));
            cost += kept * self.prior.cost(weights / kept);
            weights
        });
        for (layer, &slot) in masked.iter().enumerate() {
            let rate = rates.at(layer);
            cost += plan.slots[slot].shape[0] as f64 * (rate * rate.ln() + (1.0 - rate) * (-rate).ln_1p());
            layers.mask(slot, Mask { rate, is_relaxed: self.is_concrete }, true);
        }
        penalty("prior", cost);
        task.observe(layers, self.training.batch);
    }

    fn fit(&self, task: &Task) -> Result<Posterior> {
        self.prior.check()?;
        let training = &self.training;
        if self.rate.is_none() && !self.is_concrete && drops_of_itself(task)? {
            return training.members(task, self.members, Method::OwnDropout, |plan, seed| {
                training.fit(task, seed, &best_network(task, plan, self.prior, training.batch, seed))
            });
        }
        let (rate, masked) = (self.rate.unwrap_or(DEFAULT_RATE), masked_slots(&task.plan));
        if !(rate > 0.0 && rate < 1.0) {
            return Err(error!(InvalidArgument, "`rate` is {rate}, but must lie between 0 and 1"));
        }
        if masked.is_empty() {
            return Err(error!(
                Unsupported,
                "dropout needs a dense (`Linear`) layer after the first layer with weights, and the network has none"
            ));
        }
        let rates = vec![rate; masked.len()];
        training.members(task, self.members, Method::Dropout { relaxed: self.is_concrete }, |plan, seed| {
            let mut trained = training.fit(task, seed, &self.model(task, plan, &masked, &rates, seed))?;
            if !self.is_concrete {
                trained.stored.insert(RATES, rates.clone().into());
            }
            Ok(trained)
        })
    }
}

/// Whether a module's `Dropout` changes its output. Its rate cannot be read, and may be 0.
fn drops_of_itself(task: &Task) -> Result<bool> {
    if !task.plan.module.as_ref().is_some_and(|module| module.has_dropout()) {
        return Ok(false);
    }
    let body = |_, x| {
        // A layer that starts at 0 would hide what comes before it.
        let layers = Layers::new(Ok(task.plan.clone()), |slot| {
            Value::from(slot.initial(0)) + 0.01 * noise(&slot.name, &slot.shape)
        });
        let layers = layers.dropping();
        layers.outputs(x) - layers.outputs(x)
    };
    let mut differs = false;
    task.probe(&task.x.first(TRIAL[0]), TRIAL[1], body, |gaps| {
        differs |= gaps.iter().any(|&gap| gap != 0.0)
    })?;
    Ok(differs)
}

/// The layers whose inputs are dropped. A module's first layer is taken to be the first declared that could take the input.
pub(super) fn masked_slots(plan: &Plan) -> Vec<usize> {
    let takes_input = |slot: &Slot| match slot.role {
        Role::Dense => slot.shape[0] == product(&plan.input) || plan.input.last() == Some(&slot.shape[0]),
        _ => slot.shape.len() > 1,
    };
    let first = plan
        .slots
        .iter()
        .position(takes_input)
        .filter(|&slot| slot < plan.slots.len() - 2 * plan.adapted.len());
    let first = first.or(plan.dense_slots().next());
    plan.dense_slots().filter(|&slot| Some(slot) != first).collect()
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mask {
    pub rate: Value,
    /// Whether it is smooth in the rate.
    pub is_relaxed: bool,
}

impl Mask {
    /// Factors for the inputs of `slot`: 0 for one that is dropped, and more than 1 for the others, to make up for it.
    pub(super) fn draw(self, slot: &Slot, shape: [usize; 2]) -> Value {
        let z = noise(&slot.part("mask"), &shape);
        let kept = match self.is_relaxed {
            true => {
                ((z.normal_log_cdf() - (-z).normal_log_cdf() - self.rate.logit()) / TEMPERATURE).sigmoid()
            }
            false => z.gt(self.rate.normal_quantile()).select(1.0, 0.0),
        };
        kept / (1.0 - self.rate)
    }
}
