//! A posterior over the weights of a network, by whatever method: its file, and running the networks that it draws.

use std::sync::Arc;

use ppl_core::internal::{mix, read, run_at};
use ppl_core::{Array, Data, Device, Result, Value};
use ppl_infer::Draws;
use serde::{Deserialize, Serialize};

use super::architecture::{Body, Fitted};
use super::laplace::{Expansion, Gaussian, Moments};
use super::method::{Member, Method, member_name};
use super::network::Layer;
use super::noise::NoiseForm;
use super::slot::Start;
use super::task::Task;
use super::{Architecture, Network, Plan};
use crate::errors::{check_between, check_count, error};
use crate::passes::Passes;
use crate::rows::Rows;
use crate::scaling::Scaling;
use crate::stored::{Entries, Stored};
use crate::training::History;

pub(super) const NETWORK: &str = "network";
pub(super) const NOISE: &str = "noise";
pub(super) const TARGET: &str = "target";
pub(super) const MAX_MEMBERS: usize = 1000;
const INPUT: &str = "input";
const DEFAULT_DRAWS: usize = 100;

/// What a file says besides its arrays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Header {
    /// `None` for a module.
    layers: Option<Vec<Layer>>,
    input: Vec<usize>,
    /// The shape of one target of a regression.
    pub target: Option<Vec<usize>>,
    #[serde(default)]
    pub noise: NoiseForm,
    pub method: Method,
    /// Those after the first.
    #[serde(default)]
    more_members: usize,
    #[serde(default)]
    adapters: Option<usize>,
    /// The slots that all members share, stored under their own names.
    #[serde(default)]
    frozen: Vec<String>,
    /// How many slots a module has, with its adapters.
    #[serde(default)]
    slots: Option<usize>,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Posterior {
    pub header: Header,
    pub stored: Stored,
    pub body: Body,
    pub plan: Plan,
    pub scaling: Scaling,
    pub device: Device,
    pub draws: Option<usize>,
    pub history: History,
    pub chains: Option<Draws>,
}

impl Posterior {
    pub fn new(
        task: &Task,
        method: Method,
        members: Vec<Stored>,
        device: &Device,
        seed: u64,
    ) -> Result<Self> {
        let (plan, body, mut stored) = (&task.plan, &task.architecture.body, Stored::default());
        for (index, member) in members.iter().enumerate() {
            member.0.iter().for_each(|(name, array)| {
                stored.insert(&member_name(index, &name.to_string()), array.clone())
            });
        }
        let frozen: Vec<_> = plan.slots.iter().filter(|slot| !slot.is_free()).collect();
        frozen.iter().for_each(|slot| stored.insert(&slot.name, slot.initial(seed)));
        task.scaling.store(INPUT, &mut stored);
        task.real.iter().for_each(|real| real.scaling.store(TARGET, &mut stored));
        let header = Header {
            layers: if let Body::Network(network) = body { Some(network.layers.clone()) } else { None },
            input: plan.input.clone(),
            target: task.real.as_ref().map(|real| real.shape.clone()),
            noise: task.real.as_ref().map(|real| real.noise).unwrap_or_default(),
            method,
            more_members: members.len() - 1,
            adapters: task.architecture.adapters,
            frozen: frozen.iter().map(|slot| slot.name.clone()).collect(),
            slots: plan.module.is_some().then_some(plan.slots.len()),
            seed,
        };
        Ok(Self { device: device.clone(), ..Self::restore(header, stored, Some(body))? })
    }

    /// Fails unless the arrays are those that the header and the `given` body call for.
    pub fn restore(header: Header, stored: Stored, given: Option<&Body>) -> Result<Self> {
        let body = match (&header.layers, given) {
            (Some(layers), None) => Body::Network(Network { layers: layers.clone() }),
            (Some(layers), Some(body @ Body::Network(network))) if network.layers == *layers => body.clone(),
            (Some(_), Some(_)) => {
                return Err(error!(Io, "it holds another network, with its layers; read it with `load`"));
            }
            (None, Some(body @ Body::Module(_))) => body.clone(),
            (None, _) => {
                return Err(error!(
                    Io,
                    "it holds the weights of a burn module; give that module to `load_with`"
                ));
            }
        };
        check_between("members", header.more_members.saturating_add(1), 1, MAX_MEMBERS)?;
        let plan = header.plan(&body, &stored)?;
        let scaling = Scaling::restore(INPUT, plan.input_columns(), &stored)?;
        let (device, history) = (Device::native(), History::default());
        let this = Self { header, stored, body, plan, scaling, device, draws: None, history, chains: None };
        (0..=this.header.more_members).try_for_each(|index| this.member(index).check())?;
        this.expansion().map(|expansion| Gaussian::restore(&this, expansion)).transpose()?;
        Ok(this)
    }

    pub fn member(&self, index: usize) -> Member<'_> {
        Member { method: self.header.method, plan: &self.plan, stored: &self.stored, index }
    }

    pub fn expansion(&self) -> Option<Expansion> {
        if let Method::Laplace(expansion) = self.header.method { Some(expansion) } else { None }
    }

    /// The members that a prediction uses, and how many passes each has.
    fn shares(&self) -> Result<(Vec<usize>, usize)> {
        check_count("draws", self.draws.unwrap_or(1))?;
        let members = self.header.more_members + 1;
        Ok(match self.header.method {
            Method::Point => (self.thinned(members), 1),
            Method::Sampled(count) => (vec![0], self.thinned(count).len()),
            _ => ((0..members).collect(), self.draws.unwrap_or(DEFAULT_DRAWS).div_ceil(members)),
        })
    }

    /// The number of networks that a prediction averages.
    pub fn passes(&self) -> Result<usize> {
        self.shares().map(|(members, each)| members.len().saturating_mul(each))
    }

    /// Those that are used of `count` networks, evenly spaced.
    fn thinned(&self, count: usize) -> Vec<usize> {
        let passes = self.draws.unwrap_or(count).min(count);
        (0..passes).map(|pass| pass * count / passes).collect()
    }

    /// The sds of a learned constant noise on the scale of training: a row of `width` for each pass.
    pub fn constant_noise(&self, width: usize) -> Result<Vec<f64>> {
        if let Method::Sampled(count) = self.header.method {
            let all = self.stored.checked(NOISE, &[count, width], Entries::Positive)?.to_f64();
            return Ok(self
                .thinned(count)
                .into_iter()
                .flat_map(|draw| &all[draw * width..][..width])
                .copied()
                .collect());
        }
        let (members, each) = self.shares()?;
        let of_member =
            |index| Ok(self.member(index).checked(NOISE, &[width], Entries::Positive)?.to_f64().repeat(each));
        Ok(members.into_iter().map(of_member).collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn inputs(&self, x: impl Data) -> Result<Rows> {
        Rows::new("x", x)?.shaped(&self.plan.input)
    }

    /// Runs a network drawn for each pass on all rows. `take` gets the pass, the row, and its flat output. A linearised network
    /// also gives the moments that those are drawn from.
    pub fn for_each_output(
        &self,
        x: &Rows,
        mut take: impl FnMut(usize, usize, &[f64]),
    ) -> Result<Option<Moments>> {
        let (members, each) = self.shares()?;
        if let Some(expansion) = self.expansion() {
            return Gaussian::restore(self, expansion)?.predict(x, each, take);
        }
        let stored_draws =
            if let Method::Sampled(count) = self.header.method { Some(self.thinned(count)) } else { None };
        for (place, index) in members.into_iter().enumerate() {
            let body = |pass: Value, x: Value| {
                let position = stored_draws.as_ref().map_or(pass, |draws| Value::from(draws).take(pass));
                self.member(index).draw(position).outputs(x)
            };
            self.run(x, index, each, body, |pass, row, output| take(place * each + pass, row, output))?;
        }
        Ok(None)
    }

    /// `count` passes of `body`, with the noise of the member at `index`.
    pub fn run(
        &self,
        x: &Rows,
        index: usize,
        count: usize,
        body: impl Fn(Value, Value) -> Value + Send + Sync,
        take: impl FnMut(usize, usize, &[f64]),
    ) -> Result<()> {
        let seed = if index == 0 { self.header.seed } else { mix(!self.header.seed, index as u64) };
        Passes { device: &self.device, seed, count, width: self.plan.width, shared_noise: true }.run(
            x,
            &self.scaling,
            body,
            take,
        )
    }

    /// The outputs of the central network, row by row.
    pub fn central_outputs(&self, x: &Rows) -> Result<Vec<f64>> {
        let mut all = Vec::new();
        self.run(x, 0, 1, |_, x| self.member(0).center().outputs(x), |_, _, output| all.extend(output))?;
        Ok(all)
    }

    pub fn central_weights(&self) -> Result<Vec<Array>> {
        run_at(&[], || self.member(0).center().values().into_iter().map(read).collect())
    }

    pub fn architecture(&self, targets: Option<Scaling>) -> Result<Architecture> {
        let (input, inputs) = (self.plan.input.clone(), self.scaling.clone());
        let fitted = Some(Arc::new(Fitted { input, weights: self.central_weights()?, inputs, targets }));
        Ok(Architecture { fitted, ..Architecture::of(self.body.clone()).pretrained() })
    }
}

impl Header {
    /// The file, and not the module at hand, says what is frozen and at which numbers.
    fn plan(&self, body: &Body, stored: &Stored) -> Result<Plan> {
        let mut plan = body.plan(NETWORK, &self.input)?;
        // Adapters freeze the numbers that a slot starts with, which a damaged header could make many.
        for slot in plan.slots.iter().filter(|_| self.adapters.is_some()) {
            stored.checked(&slot.name, &slot.shape, Entries::Finite)?;
        }
        self.adapters.map_or(Ok(()), |rank| plan.adapt(rank))?;
        if let Some(slots) = self.slots.filter(|&slots| slots != plan.slots.len()) {
            return Err(error!(
                Shape,
                "it has {slots} arrays of weights, but this module has {}",
                plan.slots.len()
            ));
        }
        for slot in &mut plan.slots {
            slot.start = match self.frozen.contains(&slot.name) {
                true => Start::Frozen(stored.checked(&slot.name, &slot.shape, Entries::Finite)?.clone()),
                false => Start::Uniform(0.0),
            };
        }
        match plan.slots.iter().any(|slot| slot.is_free()) {
            true => Ok(plan),
            false => Err(error!(Io, "all its weights are frozen")),
        }
    }
}
