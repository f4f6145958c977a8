//! Bayes by Backprop.

use ppl_core::Result;
use ppl_core::internal::{at_callers_line, outside_plates, penalty};
use ppl_core::prelude::*;

use super::fitting::{network_method, prior_and_members};
use super::layers::{Weight, noise};
use super::method::{LOC, Method, SCALE};
use super::posterior::Posterior;
use super::slot::Slot;
use super::task::Task;
use super::{Architecture, Layers, Noise, Plan, WeightPrior};
use crate::errors::{check_positive, check_weight};
use crate::training::Training;

/// The sd that each weight starts with, by default.
pub(super) const INIT_SCALE: f64 = 0.01;

/// Fits an independent normal to each weight of a network, by SVI (Blundell et al., 2015). On
/// [`adapters`](Architecture::adapters) it is Bayesian LoRA.
///
/// Inputs are standardised, by feature for vectors and by channel for images, and so are the targets of a
/// regression. The prior is on the weights between those scales.
///
/// ```
/// # use ppl_models::neural::{BayesByBackprop, Network};
/// let x: Vec<f64> = (0..100).map(|i| f64::from(i) / 20.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (50.0 * x).sin()).collect();
///
/// let network = Network::new().dense(10).tanh().dense(1);
/// let regressor = BayesByBackprop::new(network).epochs(3000).seed(1).regress(&x, &y)?;
/// let (low, high) = regressor.predict([1.5])?.noisy_interval(0.9)?;
/// assert!((low.item()?..high.item()?).contains(&1.5_f64.sin()));
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct BayesByBackprop {
    architecture: Architecture,
    noise: Noise,
    prior: WeightPrior,
    members: usize,
    local: bool,
    kl_weight: f64,
    init_scale: f64,
    training: Training,
}

impl BayesByBackprop {
    /// The default settings, for this network.
    pub fn new(architecture: impl Into<Architecture>) -> Self {
        let (architecture, noise) = (architecture.into(), Noise::default());
        let (prior, training) = (WeightPrior::default(), Training::new(architecture.learning_rate()));
        Self {
            architecture,
            noise,
            prior,
            members: 1,
            local: true,
            kl_weight: 1.0,
            init_scale: INIT_SCALE,
            training,
        }
    }

    prior_and_members!(1);

    /// Whether dense layers draw their outputs, for each row apart, in place of their weights. That is the
    /// default: the ELBO is the same and its gradient far less noisy, for twice the matrix products.
    /// Convolutions, adapters and burn's modules draw their weights either way.
    pub fn local_reparameterization(self, local: bool) -> Self {
        Self { local, ..self }
    }

    /// Multiplies the KL divergence from the prior. The default of 1 gives the ELBO; less fits the data more
    /// closely, and with more confidence.
    pub fn kl_weight(self, kl_weight: f64) -> Self {
        Self { kl_weight, ..self }
    }

    /// The sd that every weight starts with. The default is 0.01.
    pub fn init_scale(self, init_scale: f64) -> Self {
        Self { init_scale, ..self }
    }

    network_method!(trained);

    /// The layers for a model of your own, for rows of the shape `input`. Fit it by SVI, with any guide for
    /// its other latents.
    ///
    /// Each array of weights becomes two `param!` sites, such as `name.0.weight.loc` and `name.0.weight.scale`,
    /// and the KL divergence a `factor!`, which lowers the bound whether the layers are in the model or in a
    /// guide. The means start as in [`Network::params`](super::Network::params), by the seed or else 0.
    /// With local reparameterisation, every row of every [`forward`](Layers::forward) has weights of its own,
    /// so turn it off if one term of the likelihood takes several.
    ///
    /// # Panics
    ///
    /// If no model is running.
    #[track_caller]
    pub fn layers(&self, name: &str, input: impl AsRef<[usize]>) -> Layers {
        let plan = self.check().and_then(|()| self.architecture.plan(name, input.as_ref()));
        self.declare(name, plan, self.training.seed.unwrap_or(0))
    }

    fn check(&self) -> Result<()> {
        self.prior.check()?;
        check_weight("kl_weight", self.kl_weight).and(check_positive("init_scale", self.init_scale))
    }

    #[track_caller]
    fn declare(&self, name: &str, plan: Result<Plan>, seed: u64) -> Layers {
        let mut divergence = Value::from(0.0);
        let layers = Layers::new(plan, |slot| {
            let [location, scale] = declare_normal(slot, self.init_scale, seed);
            let drawn = location + scale * noise(&slot.name, &slot.shape);
            divergence += self.prior.divergence(location, scale, drawn);
            Weight { drawn, local: self.local.then_some([location, scale]), mask: None }
        });
        at_callers_line(|| outside_plates(|| penalty(&format!("{name}.kl"), self.kl_weight * divergence)));
        layers
    }

    #[model(crate = ppl_core)]
    fn model(&self, task: &Task, plan: &Plan, seed: u64) {
        task.observe(self.declare(&plan.name, Ok(plan.clone()), seed).dropping(), self.training.batch);
    }

    fn fit(&self, task: &Task) -> Result<Posterior> {
        self.check()?;
        let fit = |plan: &Plan, seed| self.training.fit(task, seed, &self.model(task, plan, seed));
        self.training.members(task, self.members, Method::MeanField, fit)
    }
}

/// The means and sds of a slot's weights, as parameters.
pub(super) fn declare_normal(slot: &Slot, init_scale: f64, seed: u64) -> [Value; 2] {
    let first_scale = slot.array(vec![init_scale; slot.size()]);
    [param!(slot.part(LOC), slot.initial(seed)), param!(slot.part(SCALE), first_scale, Support::positive())]
}
