//! Bayes by Backprop.

use ppl_core::internal::{at_callers_line, fresh_seed, outside_plates, penalty};
use ppl_core::prelude::*;
use ppl_core::{Data, Result};

use super::layers::{Weight, noise};
use super::posterior::{Method, Posterior};
use super::task::Task;
use super::{Classifier, Layers, Network, Plan, Regressor, WeightPrior};
use crate::errors::{check_positive, check_weight, diverged};
use crate::training::{Training, training_settings};

/// The sd of the noise at first, in units of the targets' sd. From higher up, the noise can come to explain
/// everything before the network has learned anything.
const FIRST_NOISE: f64 = 0.3;

/// Fits an independent normal to each weight of a [`Network`], by SVI (Blundell et al., 2015).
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
/// let (low, high) = regressor.predict([1.5])?.interval(0.9)?;
/// assert!((low.item()?..high.item()?).contains(&1.5_f64.sin()));
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct BayesByBackprop {
    network: Network,
    prior: WeightPrior,
    local: bool,
    kl_weight: f64,
    init_scale: f64,
    training: Training,
}

impl BayesByBackprop {
    /// The default settings, for this network.
    pub fn new(network: Network) -> Self {
        let (prior, training) = (WeightPrior::default(), Training::new(0.01));
        Self { network, prior, local: true, kl_weight: 1.0, init_scale: 0.01, training }
    }

    /// The prior of each weight. The default is a standard normal.
    pub fn prior(self, prior: WeightPrior) -> Self {
        Self { prior, ..self }
    }

    /// Whether dense layers draw their outputs, for each row apart, in place of their weights. That is the
    /// default: the ELBO is the same and its gradient far less noisy, for twice the matrix products.
    /// Convolutions draw their kernels either way.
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

    training_settings!("0.01");

    /// Fits `y`, which has a number or an array for each row of `x`, with normal noise whose sd is learned.
    pub fn regress(&self, x: impl Data, y: impl Data) -> Result<Regressor> {
        Regressor::new(self.fit(&Task::regression(&self.network, x, y)?)?).map_err(diverged)
    }

    /// Fits `labels`, which count from 0. The network's outputs are the logits of the classes.
    pub fn classify(&self, x: impl Data, labels: impl Data) -> Result<Classifier> {
        self.fit(&Task::classification(&self.network, x, labels)?).map(Classifier::new)
    }

    /// The layers for a model of your own, for rows of the shape `input`. Fit it by SVI, with any guide for
    /// its other latents.
    ///
    /// Each array of weights becomes two `param!` sites, such as `name.0.weight.loc` and `name.0.weight.scale`,
    /// and the KL divergence a `factor!`, which lowers the bound whether the layers are in the model or in a
    /// guide. The means start as in [`Network::params`], by the seed or else 0.
    /// With local reparameterisation, every row of every [`forward`](Layers::forward) has weights of its own,
    /// so turn it off if one term of the likelihood takes several.
    ///
    /// # Panics
    ///
    /// If no model is running.
    #[track_caller]
    pub fn layers(&self, name: &str, input: impl AsRef<[usize]>) -> Layers {
        let plan = self.check().and_then(|()| Plan::new(&self.network, name, input.as_ref()));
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
            let location = param!(format!("{}.loc", slot.name), slot.initial(seed));
            let first_scale = slot.array(vec![self.init_scale; slot.size()]);
            let scale = param!(format!("{}.scale", slot.name), first_scale, Support::positive());
            let drawn = location + scale * noise(&slot.name, &slot.shape);
            divergence += self.prior.divergence(location, scale, drawn);
            Weight { drawn, local: self.local.then_some([location, scale]) }
        });
        at_callers_line(|| outside_plates(|| penalty(&format!("{name}.kl"), self.kl_weight * divergence)));
        layers
    }

    #[model(crate = ppl_core)]
    fn model(&self, task: &Task, seed: u64) {
        let layers = self.declare(&task.plan.name, Ok(task.plan.clone()), seed);
        let noise = |name: &str, outputs| param!(name, vec![FIRST_NOISE; outputs], Support::positive());
        task.likelihood(layers, self.training.batch(task.inputs.count()), noise).call();
    }

    fn fit(&self, task: &Task) -> Result<Posterior> {
        self.check()?;
        let seed = self.training.seed.unwrap_or_else(fresh_seed);
        // The layers are their own guide.
        let trained =
            self.training.run(task.inputs.count(), seed, Model::new(|| ()), &self.model(task, seed))?;
        let posterior = Posterior::new(task, Method::MeanField, trained.stored, &self.training.device, seed);
        Ok(Posterior { history: trained.history, ..posterior.map_err(diverged)? })
    }
}
