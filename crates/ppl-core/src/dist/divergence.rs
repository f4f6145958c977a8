//! The Kullback-Leibler divergence between two distributions, where it has a closed form.

use super::any::in_any_run;
use super::{Bound, Dist, Distribution, Parameter, Requirement};
use crate::error::{Result, error};
use crate::{Support, Value};

/// Two distributions as one, so that all their parameters line up and are checked together.
#[derive(Clone)]
struct Pair {
    name: String,
    families: [Box<dyn Distribution>; 2],
}

impl Distribution for Pair {
    fn name(&self) -> &str {
        &self.name
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        self.families.iter_mut().flat_map(|family| family.parameters()).collect()
    }

    fn requirements(&self) -> Vec<Requirement> {
        self.families.iter().flat_map(|family| family.requirements()).collect()
    }

    fn support(&self) -> Support {
        self.families[0].support()
    }

    /// The divergence, whatever the point.
    fn log_density(&self, _: Value) -> Value {
        let [from, to] = &self.families;
        closed_form(&**from, &**to).unwrap_or_else(|| {
            Value::failure(error!(
                Unsupported,
                "`kl` has no formula for {}; the two need one family and values of one length, or else \
                 average the difference of their `log_prob`s over draws",
                self.name
            ))
        })
    }
}

fn closed_form(from: &dyn Distribution, to: &dyn Distribution) -> Option<Value> {
    (from.support().event == to.support().event).then(|| from.kl_to(to))?
}

fn pair(from: Dist, to: Dist) -> Result<Dist> {
    if from.ordered || to.ordered {
        return Err(error!(Unsupported, "`kl` has no formula for an ordered vector"));
    }
    let expanded = match (from.expanded, to.expanded) {
        (longer, shorter) | (shorter, longer) if longer.ends_with(&shorter) => longer,
        (from, to) => return Err(error!(Shape, "`kl` cannot pair the shapes {from:?} and {to:?}")),
    };
    let name = format!("{} against {}", from.family.name(), to.family.name());
    Ok(Dist {
        family: Box::new(Pair { name, families: [from.family, to.family] }),
        expanded,
        mask: from.mask.into_iter().chain(to.mask).reduce(Value::and),
        ordered: false,
    })
}

/// Behind [`DistributionExt::kl`](super::DistributionExt::kl).
#[track_caller]
pub(super) fn between(from: Dist, to: Dist) -> Value {
    in_any_run(|| {
        let mut bound = Bound::within(pair(from, to)?, &[])?;
        bound.settle_mask()?;
        bound.verify_constants(None)?;
        let terms = bound.parameters_hold().select(bound.family.log_density(0.0.into()), f64::NAN);
        Ok(bound.masked(terms).with_names(&bound.names))
    })
}

impl Bound {
    /// One term for each value, if the two have one shape and one mask, and a formula.
    pub fn kl_to(&self, other: &Self) -> Option<Value> {
        let same_mask = match (self.mask, other.mask) {
            (Some(own), Some(other)) => own.is(other),
            (own, other) => own.or(other).is_none(),
        };
        let alike = same_mask && self.names == other.names && self.batch == other.batch;
        if !alike || self.ordered || other.ordered {
            return None;
        }
        closed_form(&*self.family, &*other.family).map(|terms| self.masked(terms))
    }

    fn masked(&self, terms: Value) -> Value {
        self.mask.map_or(terms, |mask| mask.select(terms, 0.0)).broadcast_to(&self.batch)
    }
}

/// One outcome's share of a divergence. An outcome that never happens adds nothing, to the gradient too.
pub(super) fn outcome_share(probability: Value, log_ratio: Value) -> Value {
    probability * probability.gt(0.0).select(log_ratio, 0.0)
}
