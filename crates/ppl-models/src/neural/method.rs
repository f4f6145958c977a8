//! The forms that a posterior over weights takes: the arrays of each, and how it draws a network.

use ppl_core::{Array, Result, Value};
use serde::{Deserialize, Serialize};

use super::dropout::{Mask, RATES, masked_slots};
use super::laplace::Expansion;
use super::layers::noise;
use super::slot::Slot;
use super::{Layers, Plan};
use crate::errors::error;
use crate::stored::{Entries, Stored};

pub(super) const LOC: &str = "loc";
pub(super) const SCALE: &str = "scale";
pub(super) const DEVIATIONS: &str = "deviations";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Method {
    /// Each slot has a `.loc` and a `.scale`.
    MeanField,
    /// Each slot has a first axis of this many draws.
    Sampled(usize),
    Point,
    /// A point, and the rates of its masks.
    Dropout {
        relaxed: bool,
    },
    /// A point, in a module that makes its own masks.
    OwnDropout,
    /// As `MeanField`, with rows of `.deviations` that each have a normal factor.
    Swag {
        rank: usize,
    },
    /// A point, and a normal around it.
    Laplace(Expansion),
}

/// One part of the mixture, whose arrays are among those of all.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub method: Method,
    pub plan: &'a Plan,
    pub stored: &'a Stored,
    pub index: usize,
}

/// What a file calls an array of the member at `index`.
pub(super) fn member_name(index: usize, name: &str) -> String {
    if index == 0 { name.to_owned() } else { format!("member{index}.{name}") }
}

impl Member<'_> {
    pub fn checked(&self, name: &str, shape: &[usize], entries: Entries) -> Result<&Array> {
        self.stored.checked(&member_name(self.index, name), shape, entries)
    }

    fn value(&self, name: &str) -> Value {
        self.stored.value(&member_name(self.index, name))
    }

    /// Fails unless its arrays are those that the method calls for.
    pub fn check(&self) -> Result<()> {
        for slot in self.plan.free() {
            let finite = |name: &str, shape: &[usize]| self.checked(name, shape, Entries::Finite);
            match self.method {
                Method::MeanField => {
                    finite(&slot.part(LOC), &slot.shape)?;
                    self.checked(&slot.part(SCALE), &slot.shape, Entries::Positive)?
                }
                Method::Swag { rank } => {
                    (rank > 0).then(|| finite(&slot.part(DEVIATIONS), &[rank, slot.size()])).transpose()?;
                    finite(&slot.part(LOC), &slot.shape).and(finite(&slot.part(SCALE), &slot.shape))?
                }
                Method::Sampled(0) => return Err(error!(Io, "it holds no draws")),
                Method::Sampled(count) => finite(&slot.name, &[&[count], &slot.shape[..]].concat())?,
                _ => finite(&slot.name, &slot.shape)?,
            };
        }
        match self.method {
            Method::OwnDropout if !self.plan.module.as_ref().is_some_and(|module| module.has_dropout()) => {
                Err(error!(
                    InvalidArgument,
                    "it was trained with the module's `Dropout` layers, and this network has none"
                ))
            }
            _ => self.rates().map(drop),
        }
    }

    /// Those of the library's own masks, if it has any.
    pub fn rates(&self) -> Result<Vec<f64>> {
        let Method::Dropout { .. } = self.method else { return Ok(Vec::new()) };
        let rates = self.checked(RATES, &[masked_slots(self.plan).len()], Entries::Positive)?.to_f64();
        match rates.iter().all(|&rate| rate < 1.0) {
            true => Ok(rates.into()),
            false => Err(error!(Numerical, "`{RATES}` holds {rates:?}, but should be below 1")),
        }
    }

    /// The one network that stands for it. The mean of draws need not be a good one, so of those it is the first.
    pub fn center(&self) -> Layers {
        self.layers(|slot| match self.method {
            Method::MeanField | Method::Swag { .. } => self.value(&slot.part(LOC)),
            Method::Sampled(_) => self.value(&slot.name).at(0),
            _ => self.value(&slot.name),
        })
    }

    /// A network at random, or the stored draw at `position`. A Laplace approximation draws its own.
    pub fn draw(&self, position: Value) -> Layers {
        let independent = |slot: &Slot| {
            self.value(&slot.part(LOC)) + self.value(&slot.part(SCALE)) * noise(&slot.name, &slot.shape)
        };
        match self.method {
            Method::MeanField | Method::Swag { rank: 0 } => self.layers(independent),
            Method::Swag { rank } => {
                let factors = noise(DEVIATIONS, &[1, rank]);
                self.layers(|slot| {
                    independent(slot)
                        + factors.matmul(self.value(&slot.part(DEVIATIONS))).reshape(&slot.shape)
                })
            }
            Method::Sampled(_) => self.layers(|slot| self.value(&slot.name).take(position)),
            Method::Point | Method::Laplace(_) => self.center(),
            Method::OwnDropout => self.center().dropping(),
            Method::Dropout { relaxed } => {
                let mut layers = self.center();
                for (layer, slot) in masked_slots(self.plan).into_iter().enumerate() {
                    layers.mask(slot, Mask { rate: self.value(RATES).at(layer), is_relaxed: relaxed }, false);
                }
                layers
            }
        }
    }

    fn layers(&self, weight: impl FnMut(&Slot) -> Value) -> Layers {
        Layers::new(Ok(self.plan.clone()), weight)
    }
}
