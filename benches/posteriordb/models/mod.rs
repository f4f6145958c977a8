//! The models, each in the parameterisation and with the names that posteriordb gives it.

mod hierarchical;
mod latent;
mod regression;
mod series;

use ppl::Model;

use crate::Result;
use crate::data::Data;

/// A model with the way to feed it.
pub struct Posterior {
    /// The name of its folder.
    pub name: &'static str,
    pub model: fn(&Data) -> Result<Model<'_>>,
    /// The sites that are computed from others.
    pub derived: &'static [&'static str],
}

impl Posterior {
    const fn new(name: &'static str, model: fn(&Data) -> Result<Model<'_>>) -> Self {
        Self { name, model, derived: &[] }
    }

    const fn deriving(self, derived: &'static [&'static str]) -> Self {
        Self { derived, ..self }
    }
}

/// In order of name.
pub fn all() -> Vec<&'static Posterior> {
    let groups = [hierarchical::POSTERIORS, latent::POSTERIORS, regression::POSTERIORS, series::POSTERIORS];
    let mut all: Vec<_> = groups.into_iter().flatten().collect();
    all.sort_by_key(|posterior| posterior.name);
    all
}
