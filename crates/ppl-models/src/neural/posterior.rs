//! A posterior over the weights of a network, by whatever method: drawing from it, saving and loading it.

use ppl_core::{Data, Device, Result, Value};
use ppl_infer::Draws;
use serde::{Deserialize, Serialize};

use super::layers::noise;
use super::network::Layer;
use super::task::Task;
use super::{Layers, Network, Plan};
use crate::errors::{check_count, error};
use crate::passes::Passes;
use crate::rows::Rows;
use crate::scaling::Scaling;
use crate::stored::{Entries, Stored};
use crate::training::History;

pub(super) const NETWORK: &str = "network";
pub(super) const NOISE: &str = "noise";
pub(super) const TARGET: &str = "target";
const INPUT: &str = "input";
const DEFAULT_DRAWS: usize = 100;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Method {
    /// Each slot has a `.loc` and a `.scale`.
    MeanField,
    /// Each slot has a first axis of this many draws.
    Sampled(usize),
}

/// What a file says besides its arrays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Header {
    layers: Vec<Layer>,
    input: Vec<usize>,
    /// The shape of one target of a regression.
    pub target: Option<Vec<usize>>,
    method: Method,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Posterior {
    pub header: Header,
    pub stored: Stored,
    pub plan: Plan,
    pub scaling: Scaling,
    pub device: Device,
    pub draws: Option<usize>,
    pub history: History,
    pub chains: Option<Draws>,
}

impl Posterior {
    pub fn new(task: &Task, method: Method, mut stored: Stored, device: &Device, seed: u64) -> Result<Self> {
        task.scaling.store(INPUT, &mut stored);
        let target = task.real.as_ref().map(|(scaling, shape)| {
            scaling.store(TARGET, &mut stored);
            shape.clone()
        });
        let (layers, input) = (task.network.layers.clone(), task.plan.input.clone());
        let header = Header { layers, input, target, method, seed };
        Ok(Self { device: device.clone(), ..Self::restore(header, stored)? })
    }

    /// Fails unless the arrays are those that the header calls for.
    pub fn restore(header: Header, stored: Stored) -> Result<Self> {
        let plan = Plan::new(&Network { layers: header.layers.clone() }, NETWORK, &header.input)?;
        for slot in &plan.slots {
            match header.method {
                Method::MeanField => {
                    stored.checked(&format!("{}.loc", slot.name), &slot.shape, Entries::Finite)?;
                    stored.checked(&format!("{}.scale", slot.name), &slot.shape, Entries::Positive)?;
                }
                Method::Sampled(0) => return Err(error!(Io, "it holds no draws")),
                Method::Sampled(count) => {
                    stored.checked(&slot.name, &[&[count], &slot.shape[..]].concat(), Entries::Finite)?;
                }
            }
        }
        let scaling = Scaling::restore(INPUT, Scaling::columns_of_input(&plan.input), &stored)?;
        let (device, history) = (Device::native(), History::default());
        Ok(Self { header, stored, plan, scaling, device, draws: None, history, chains: None })
    }

    /// The sds of a regression's noise on the standardised scale: a row for each pass, or one for all.
    pub fn noise(&self) -> Result<Vec<f64>> {
        let outputs = self.plan.outputs();
        match self.header.method {
            Method::MeanField => {
                Ok(self.stored.checked(NOISE, &[outputs], Entries::Positive)?.to_f64().into())
            }
            Method::Sampled(count) => {
                let all = self.stored.checked(NOISE, &[count, outputs], Entries::Positive)?.to_f64();
                let rows = self.thinned(count)?.into_iter().map(|draw| &all[draw * outputs..][..outputs]);
                Ok(rows.flatten().copied().collect())
            }
        }
    }

    /// The number of networks that a prediction averages.
    pub fn passes(&self) -> Result<usize> {
        check_count("draws", self.draws.unwrap_or(1))?;
        Ok(match self.header.method {
            Method::MeanField => self.draws.unwrap_or(DEFAULT_DRAWS),
            Method::Sampled(count) => self.draws.unwrap_or(count).min(count),
        })
    }

    /// The draw that each pass uses, evenly spaced.
    fn thinned(&self, count: usize) -> Result<Vec<usize>> {
        let passes = self.passes()?;
        Ok((0..passes).map(|pass| pass * count / passes).collect())
    }

    pub fn inputs(&self, x: impl Data) -> Result<Rows> {
        Rows::new("x", x)?.shaped(&self.plan.input)
    }

    /// Runs a network drawn for each pass on all rows. `take` gets the pass, the row, and `finish` of its
    /// flat output.
    pub fn for_each_output(
        &self,
        x: &Rows,
        finish: fn(Value) -> Value,
        take: impl FnMut(usize, usize, &[f64]),
    ) -> Result<()> {
        let thinned = match self.header.method {
            Method::MeanField => None,
            Method::Sampled(count) => Some(self.thinned(count)?),
        };
        let body = |pass: Value, x: Value| {
            let layers = Layers::new(Ok(self.plan.clone()), |slot| match &thinned {
                Some(draws) => self.stored.value(&slot.name).take(Value::from(draws).take(pass)),
                None => {
                    let part = |part| self.stored.value(&format!("{}.{part}", slot.name));
                    part("loc") + part("scale") * noise(&slot.name, &slot.shape)
                }
            });
            let (output, outputs) = (layers.forward(x), self.plan.outputs());
            finish(output.reshape([output.size() / outputs, outputs]))
        };
        let (device, seed, width) = (&self.device, self.header.seed, self.plan.width);
        Passes { device, seed, count: self.passes()?, width, shared_noise: true }.run(
            x,
            &self.scaling,
            body,
            take,
        )
    }
}

/// The methods of a type that holds a `posterior`, that a file calls `$kind`, and that `$new` makes.
macro_rules! trained_network {
    ($kind:literal, $new:expr) => {
        /// How many networks a prediction draws. The default is 100, or after NUTS all of its draws, of which
        /// this takes evenly spaced ones.
        #[must_use]
        pub fn draws(mut self, draws: usize) -> Self {
            self.posterior.draws = Some(draws);
            self
        }

        /// Where prediction runs. The default is where training did, or after loading the native engine.
        #[must_use]
        pub fn device(mut self, device: ppl_core::Device) -> Self {
            self.posterior.device = device;
            self
        }

        /// Chooses the networks that are drawn, which are the same in every prediction. The default is the
        /// seed of training.
        #[must_use]
        pub fn seed(mut self, seed: u64) -> Self {
            self.posterior.header.seed = seed;
            self
        }

        /// The loss at each step of training. It is empty after NUTS, and after loading.
        pub fn losses(&self) -> &[f64] {
            &self.posterior.history.losses
        }

        /// How many steps of training changed nothing because the loss or its gradient was not finite. If it is more
        /// than a few, lower the learning rate. It is 0 after NUTS, and after loading.
        pub fn skipped(&self) -> usize {
            self.posterior.history.skipped
        }

        /// What NUTS drew, with its diagnostics; `None` after another method, or after loading. Swapping two
        /// units changes no prediction, so the R-hat of a single weight says little.
        pub fn chains(&self) -> Option<&ppl_infer::Draws> {
            self.posterior.chains.as_ref()
        }

        /// Writes a safetensors file, atomically.
        pub fn save(&self, path: impl AsRef<std::path::Path>) -> ppl_core::Result<()> {
            self.posterior.stored.save(path.as_ref(), $kind, &self.posterior.header)
        }

        /// Reads what [`save`](Self::save) wrote.
        pub fn load(path: impl AsRef<std::path::Path>) -> ppl_core::Result<Self> {
            let restore = |header, stored| Posterior::restore(header, stored).and_then($new);
            crate::stored::Stored::load(path.as_ref(), $kind, restore)
        }
    };
}
pub(super) use trained_network;
