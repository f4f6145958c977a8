//! What the methods share: their settings, the objective of one best network, and fitting several members.

use ppl_core::Result;
use ppl_core::internal::{fresh_seed, mix, penalty};
use ppl_core::prelude::*;

use super::method::Method;
use super::posterior::{MAX_MEMBERS, Posterior};
use super::task::Task;
use super::{Layers, Plan, WeightPrior};
use crate::errors::{check_between, diverged, error};
use crate::training::{History, Trained, Training};

/// The log posterior of the weights, as parameters.
#[model(crate = ppl_core)]
pub(super) fn best_network(task: &Task, plan: &Plan, prior: WeightPrior, batch: usize, seed: u64) {
    let mut cost = Value::from(0.0);
    let layers = Layers::new(Ok(plan.clone()), |slot| {
        let start = slot.initial(seed);
        let weights = param!(&slot.name, &start);
        cost += prior.cost(if plan.is_anchored { weights - Value::from(start) } else { weights });
        weights
    });
    penalty("prior", cost);
    task.observe(layers.dropping(), batch);
}

impl Training {
    /// Trains a model that is its own guide.
    pub(super) fn fit(&self, task: &Task, seed: u64, model: &Model<'_>) -> Result<Trained> {
        self.run(task.inputs.count(), seed, Model::new(|| ()), model)
    }

    /// For a method that draws nothing but its start and its batches.
    pub(super) fn check_members_differ(&self, task: &Task, count: usize) -> Result<()> {
        match task.inputs.count() {
            rows if count > 1 && task.architecture.is_trained() && self.batch >= rows => Err(error!(
                InvalidArgument,
                "every member would start from the same weights and see all {rows} rows in each step, so they would not differ; \
                 lower the `batch`, or add `adapters`"
            )),
            _ => Ok(()),
        }
    }

    /// Runs `fit` for each member, on its own start and seed. A member that is cancelled is kept only if it is the first.
    pub(super) fn members(
        &self,
        task: &Task,
        count: usize,
        method: Method,
        fit: impl Fn(&Plan, u64) -> Result<Trained>,
    ) -> Result<Posterior> {
        check_between("members", count, 1, MAX_MEMBERS)?;
        let seed = self.seed.unwrap_or_else(fresh_seed);
        let mut members = vec![fit(&task.plan, seed)?];
        while members.len() < count && !self.cancel.is_cancelled() {
            let (mut plan, seed) = (
                Plan { is_anchored: !task.architecture.is_trained(), ..task.plan.clone() },
                mix(seed, members.len() as u64),
            );
            if !task.architecture.is_pretrained {
                plan.slots.iter_mut().for_each(|slot| slot.shuffle(seed));
            }
            members.extend(Some(fit(&plan, seed)?).filter(|_| !self.cancel.is_cancelled()));
        }
        let history = History::joined(members.iter().map(|member| &member.history));
        let arrays = members.into_iter().map(|member| member.stored).collect();
        Ok(Posterior {
            history,
            ..Posterior::new(task, method, arrays, &self.device, seed).map_err(diverged)?
        })
    }
}

/// The methods of a type that holds an `architecture` and a `noise`, and can `fit` a task. With a second form, it is trained.
macro_rules! network_method {
    () => {
        /// The noise of a regression. The default is one learned sd for each target.
        pub fn noise(self, noise: super::Noise) -> Self {
            Self { noise, ..self }
        }

        /// Fits `y`, which has a number or an array for each row of `x`, with normal noise.
        pub fn regress(
            &self,
            x: impl ppl_core::Data,
            y: impl ppl_core::Data,
        ) -> ppl_core::Result<super::Regressor> {
            let task = Task::regression(&self.architecture, self.noise, x, y)?;
            super::Regressor::new(self.fit(&task)?).map_err(crate::errors::diverged)
        }

        /// Fits `labels`, which count from 0. The network's outputs are the logits of the classes.
        pub fn classify(
            &self,
            x: impl ppl_core::Data,
            labels: impl ppl_core::Data,
        ) -> ppl_core::Result<super::Classifier> {
            super::Classifier::new(self.fit(&Task::classification(
                &self.architecture,
                self.noise,
                x,
                labels,
            )?)?)
        }
    };
    (trained) => {
        crate::training::training_settings!("0.01, or 0.001 for weights that are pretrained");
        network_method!();
    };
}
pub(super) use network_method;

/// The settings of a type that holds a `prior` and a number of `members`, whose default is `$default`.
macro_rules! prior_and_members {
    ($default:literal) => {
        /// The prior of each weight. The default is a standard normal.
        pub fn prior(self, prior: WeightPrior) -> Self {
            Self { prior, ..self }
        }

        #[doc = concat!("How many are fitted, each from its own start, and mixed in equal parts. The default is ", $default, ", and the most 1,000.")]
        pub fn members(self, members: usize) -> Self {
            Self { members, ..self }
        }
    };
}
pub(super) use prior_and_members;
