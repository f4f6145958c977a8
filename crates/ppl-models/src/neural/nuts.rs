//! Networks sampled by NUTS.

use ppl_core::Result;
use ppl_core::internal::fresh_seed;
use ppl_core::prelude::*;
use ppl_infer::{Init, Nuts};

use super::fitting::network_method;
use super::method::Method;
use super::posterior::{NOISE, Posterior};
use super::task::{Real, Task};
use super::{Architecture, Layers, Noise, WeightPrior};
use crate::errors::error;
use crate::stored::Stored;

/// Wider starts saturate the units.
const START_RADIUS: f64 = 0.5;

/// Samples the weights of a network with NUTS: slow, but the posterior that other methods approximate.
///
/// It scales the data as [`BayesByBackprop`](super::BayesByBackprop) does. The sd of a constant noise has
/// a half-normal prior, whose scale is the sd of the targets.
///
/// ```
/// # use ppl_infer::Nuts;
/// # use ppl_models::neural::{Network, NutsNetwork};
/// let (x, labels) = ([-3.0, -2.0, -1.5, -1.0, 1.0, 1.5, 2.0, 3.0], [0, 0, 0, 0, 1, 1, 1, 1]);
/// let method = NutsNetwork::new(Network::new().dense(3).tanh().dense(2)).seed(1);
/// let classifier = method.sampler(Nuts::new().chains(2).draws(200)).classify(x, labels)?;
/// assert_eq!(classifier.predict([-2.5, 2.5])?.indices(), [0, 1]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct NutsNetwork {
    architecture: Architecture,
    noise: Noise,
    prior: WeightPrior,
    sampler: Nuts,
    device: Device,
    seed: Option<u64>,
}

impl NutsNetwork {
    /// The default settings, for this network.
    pub fn new(architecture: impl Into<Architecture>) -> Self {
        Self {
            architecture: architecture.into(),
            noise: Noise::default(),
            prior: WeightPrior::default(),
            sampler: Nuts::new(),
            device: Device::native(),
            seed: None,
        }
    }

    /// The prior of each weight. The default is a standard normal.
    pub fn prior(self, prior: WeightPrior) -> Self {
        Self { prior, ..self }
    }

    /// The number of chains and draws, and the sampler's tuning. Its start, device and seed are replaced.
    pub fn sampler(self, sampler: Nuts) -> Self {
        Self { sampler, ..self }
    }

    /// Where sampling and prediction run. The default is the native engine.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Makes the draws reproducible.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    network_method!();

    #[model(crate = ppl_core)]
    fn model(&self, task: &Task) {
        let prior = self.prior.distribution();
        let layers =
            Layers::new(Ok(task.plan.clone()), |slot| sample!(&slot.name, prior.clone().expand(&slot.shape)));
        let noise = |name: &str, real: &Real| sample!(name, HalfNormal::new(&real.sds));
        task.likelihood(layers, task.inputs.count(), noise).call();
    }

    fn fit(&self, task: &Task) -> Result<Posterior> {
        self.prior.check()?;
        let seed = self.seed.unwrap_or_else(fresh_seed);
        let trained = task.plan.free().filter(|_| self.architecture.is_trained());
        let init = trained
            .fold(Init::uniform(START_RADIUS), |init, slot| init.value(&slot.name, slot.initial(seed)));
        let sampler = self.sampler.clone().init(init).device(self.device.clone());
        let chains = sampler.seed(seed).run(&self.model(task))?;
        if chains.is_empty() {
            return Err(error!(Cancelled, "the sampler was cancelled before it kept any draws"));
        }
        let mut stored = Stored::default();
        let weights = task.plan.free().map(|slot| &slot.name[..]);
        for name in weights.chain(task.learns_constant_noise().then_some(NOISE)) {
            stored.insert(name, chains.site(name)?.values()?);
        }
        let posterior =
            Posterior::new(task, Method::Sampled(chains.len()), vec![stored], &self.device, seed)?;
        Ok(Posterior { chains: Some(chains), ..posterior })
    }
}
