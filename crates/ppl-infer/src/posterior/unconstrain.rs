//! The handler that makes each latent site a transform of the inputs.

use std::sync::{Arc, Mutex, PoisonError};

use ppl_core::internal::{constrain_site, free_shape, input, record};
use ppl_core::{Error, ErrorKind, Flow, Handler, Model, Name, Result, Site, SiteKind, Value};

/// What becomes of `param!` sites.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Params {
    /// They keep their initial values.
    Fixed,
    /// They are part of the vector, with no Jacobian.
    Learned,
}

impl Params {
    /// Whether the site is part of the vector.
    pub(super) fn frees(self, site: &Site) -> bool {
        let learned = self == Self::Learned && site.kind() == SiteKind::Param;
        (site.kind().is_random() || learned) && site.value().is_none()
    }
}

/// One site's part of the unconstrained vector.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Block {
    pub name: Name,
    pub shape: Vec<usize>,
    /// Whether it is a latent, and not a `param!`.
    pub random: bool,
}

impl Block {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

/// A run of a model with its latents made from inputs.
#[derive(Default)]
pub(super) struct Unconstrained {
    pub sites: Vec<Site>,
    pub blocks: Vec<Block>,
    pub inputs: Vec<Value>,
    pub log_jacobians: Vec<Value>,
}

impl Unconstrained {
    pub fn run(model: &Model<'_>, params: Params) -> Result<Self> {
        let found = Arc::<Mutex<Self>>::default();
        let ((), sites) = record(&model.handle(Unconstrain { params, found: Arc::clone(&found) }))?;
        let found = std::mem::take(&mut *found.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(Self { sites, ..found })
    }
}

#[derive(Clone)]
struct Unconstrain {
    params: Params,
    found: Arc<Mutex<Unconstrained>>,
}

impl Handler for Unconstrain {
    fn before(&mut self, site: &mut Site) -> Result<Flow> {
        if !self.params.frees(site) {
            return Ok(Flow::Continue);
        }
        if site.support().is_discrete() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!(
                    "this {} site is discrete and has no value, and gradient methods move only continuous ones; \
                     give it data, or sum it out with `Mixture`, `HiddenMarkov` or `log_sum_exp`",
                    site.distribution().unwrap_or("`param!`")
                ),
            ));
        }
        let block =
            Block { name: site.name().clone(), shape: free_shape(site), random: site.kind().is_random() };
        let free = input(&block.shape);
        let log_jacobian = constrain_site(site, free);
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        found.log_jacobians.extend(block.random.then_some(log_jacobian));
        found.inputs.push(free);
        found.blocks.push(block);
        Ok(Flow::Continue)
    }
}
