//! What a method is applied to.

use std::sync::Arc;

use ppl_core::internal::Foreign;
use ppl_core::{Array, Result};

use super::slot::Start;
use super::{Network, Plan};
use crate::errors::error;
use crate::scaling::Scaling;

/// What every method here takes: a [`Network`], a burn module from `ppl::burn_0_22::architecture`, or the
/// [`architecture`](super::Regressor::architecture) of an earlier fit, with its weights.
///
/// ```
/// # use ppl_models::neural::{BayesByBackprop, Ensemble, Network};
/// let x: Vec<f64> = (0..40).map(|i| f64::from(i) / 10.0).collect();
/// let [old, new] = [0.0, 0.5].map(|shift| x.iter().map(|x| (x + shift).sin()).collect::<Vec<_>>());
/// let base = Ensemble::new(Network::new().dense(16).tanh().dense(1)).members(1).epochs(1000).seed(1).regress(&x, &old)?;
///
/// // Bayesian low-rank adapters, for the new targets.
/// let tuned = BayesByBackprop::new(base.architecture()?.adapters(2)).epochs(2000).seed(1).regress(&x, &new)?;
/// assert!(tuned.predict(&x)?.mean_log_likelihood(&new)? > base.predict(&x)?.mean_log_likelihood(&new)?);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Architecture {
    pub(super) body: Body,
    pub(super) fitted: Option<Arc<Fitted>>,
    pub(super) is_pretrained: bool,
    pub(super) standardizes: Option<bool>,
    pub(super) adapters: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Body {
    Network(Network),
    Module(Arc<dyn Foreign>),
}

/// What an earlier fit leaves to the next.
#[derive(Debug)]
pub(super) struct Fitted {
    pub input: Vec<usize>,
    /// One for each slot.
    pub weights: Vec<Array>,
    pub inputs: Scaling,
    pub targets: Option<Scaling>,
}

impl From<Network> for Architecture {
    fn from(network: Network) -> Self {
        Self::of(Body::Network(network))
    }
}

impl Architecture {
    #[doc(hidden)]
    pub fn __of_module(module: Arc<dyn Foreign>) -> Self {
        Self::of(Body::Module(module))
    }

    pub(super) fn of(body: Body) -> Self {
        Self { body, fitted: None, is_pretrained: false, standardizes: None, adapters: None }
    }

    /// Says that the module has been trained. Data then goes in as it is, every member starts from its weights, and
    /// [`LaplaceNetwork`](super::LaplaceNetwork) leaves them where they are.
    pub fn pretrained(self) -> Self {
        Self { is_pretrained: true, ..self }
    }

    /// Whether inputs and real targets are standardised, as they are unless it is pretrained. Turn it off for token ids, or
    /// for a frozen backbone under a new head. The architecture of an earlier fit keeps that fit's scales.
    pub fn standardize(self, standardizes: bool) -> Self {
        Self { standardizes: Some(standardizes), ..self }
    }

    /// Freezes all weights, and adds low-rank adapters (Hu et al., 2022) for the method to train in their place.
    ///
    /// A dense layer of `n` inputs and weights `W` becomes `W + down × up / sqrt(n × rank)`, so that a standard normal prior
    /// suits both factors. The rank is at most the layer's shorter side. It needs weights to adapt, from a module or an earlier fit, and
    /// takes them as [`pretrained`](Self::pretrained).
    pub fn adapters(self, rank: usize) -> Self {
        Self { adapters: Some(rank), ..self.pretrained() }
    }

    pub(super) fn standardizes(&self) -> bool {
        self.standardizes.unwrap_or(!self.is_pretrained)
    }

    /// Whether the weights that a method would move are trained already.
    pub(super) fn is_trained(&self) -> bool {
        self.is_pretrained && self.adapters.is_none()
    }

    /// The usual rate would undo earlier training.
    pub(super) fn learning_rate(&self) -> f64 {
        if self.is_trained() { 0.001 } else { 0.01 }
    }

    pub(super) fn plan(&self, name: &str, input: &[usize]) -> Result<Plan> {
        if let Some(fitted) = self.fitted.as_ref().filter(|fitted| fitted.input != input) {
            return Err(error!(
                Shape,
                "`{name}` was trained on rows of shape {:?}, but these have shape {input:?}", fitted.input
            ));
        }
        self.check_weights(name)?;
        let mut plan = self.body.plan(name, input)?;
        for (slot, array) in plan.slots.iter_mut().zip(self.fitted.iter().flat_map(|fitted| &fitted.weights))
        {
            slot.start = if slot.is_free() { Start::Given } else { Start::Frozen }(array.clone());
        }
        self.adapters.map_or(Ok(()), |rank| plan.adapt(rank))?;
        if plan.free().next().is_none() {
            return Err(error!(
                InvalidArgument,
                "`{name}` has no weights that are not frozen; unfreeze some, or add `adapters`"
            ));
        }
        Ok(plan)
    }

    fn check_weights(&self, name: &str) -> Result<()> {
        match &self.body {
            Body::Network(_) if self.fitted.is_none() && self.is_pretrained => Err(error!(
                InvalidArgument,
                "a `Network` has no trained weights to keep or adapt; fit it, and take the `architecture` of the result"
            )),
            Body::Network(_) => Ok(()),
            Body::Module(module) => module.weights().iter().try_for_each(|weight| {
                let path = &weight.path;
                if !weight.array.to_f64().iter().all(|x| x.is_finite()) {
                    return Err(error!(Numerical, "the weight `{name}.{path}` is not all finite"));
                }
                match &weight.layer[..] {
                    _ if self.is_pretrained => Ok(()),
                    "BatchNorm" if weight.trainable => Err(error!(
                        Unsupported,
                        "`{name}.{path}` is in a `BatchNorm`, whose statistics no method here can learn, since its rows affect each \
                         other; use `GroupNorm` or `LayerNorm`, or train the module with burn and mark it `pretrained`"
                    )),
                    "Embedding" if self.standardizes.is_none() => Err(error!(
                        InvalidArgument,
                        "`{name}.{path}` is an `Embedding`, and standardising the input would change its ids; say \
                         `standardize(false)`, or `standardize(true)` if the input holds none"
                    )),
                    _ => Ok(()),
                }
            }),
        }
    }
}

impl Body {
    pub fn plan(&self, name: &str, input: &[usize]) -> Result<Plan> {
        match self {
            Self::Network(network) => Plan::new(network, name, input),
            Self::Module(module) => Plan::of_module(module, name, input),
        }
    }
}
