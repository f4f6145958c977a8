//! Fitted parameters, apart from the model that they belong to.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Result, error};
use crate::files::Format;
use crate::{Array, Flow, Handler, Model, Name, Site, SiteKind};

/// That of [`Params::save`].
pub const PARAMS_FORMAT: Format = Format { name: "ppl-params", version: 1, noun: "parameter file" };

/// The values of `param!` sites, each on its own scale, in the order of their names.
///
/// It also holds text under keys of your choice, such as the sizes of a network's layers. Clones share the
/// numbers.
///
/// ```
/// # extern crate ppl_core as ppl;
/// use ppl::prelude::*;
///
/// #[model]
/// fn doubled() {
///     deterministic!("twice", 2.0 * param!("weight", 1.0));
/// }
///
/// let mut params = Params::new();
/// params.insert("weight", 4.0);
/// let trace = params.apply(&doubled()).trace()?;
/// assert_eq!(trace.site("twice")?.value().item()?, 8.0);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Params {
    arrays: Arc<BTreeMap<Name, Array>>,
    pub(crate) metadata: BTreeMap<String, String>,
}

impl Params {
    /// No parameters.
    pub fn new() -> Self {
        Self::default()
    }

    /// The value of one parameter.
    pub fn get(&self, name: impl Into<Name>) -> Option<&Array> {
        self.arrays.get(&name.into())
    }

    /// Sets a parameter, and returns the value that it had.
    pub fn insert(&mut self, name: impl Into<Name>, value: impl Into<Array>) -> Option<Array> {
        Arc::make_mut(&mut self.arrays).insert(name.into(), value.into())
    }

    /// Takes a parameter out.
    pub fn remove(&mut self, name: impl Into<Name>) -> Option<Array> {
        Arc::make_mut(&mut self.arrays).remove(&name.into())
    }

    /// Each parameter with its value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &Array)> {
        self.arrays.iter()
    }

    /// The number of parameters, each array counting as one.
    pub fn len(&self) -> usize {
        self.arrays.len()
    }

    /// Whether there are no parameters.
    pub fn is_empty(&self) -> bool {
        self.arrays.is_empty()
    }

    /// The text kept under `key`.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    /// Keeps `text` under `key`, to be saved with the parameters.
    pub fn set_metadata(&mut self, key: impl Into<String>, text: impl Into<String>) {
        self.metadata.insert(key.into(), text.into());
    }

    /// `model`, with each `param!` that is named here held at its value. Inference then leaves those alone.
    ///
    /// Names are matched as seen from outside `model`, so they include its scopes. Parameters that the model
    /// lacks are ignored, and one of another shape is an error when the model runs.
    pub fn apply<'a, T>(&self, model: &Model<'a, T>) -> Model<'a, T> {
        model.handle(Apply(Arc::clone(&self.arrays)))
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        PARAMS_FORMAT.save(self, path.as_ref())
    }

    /// Reads a file that [`save`](Self::save) wrote. Any other file, or one that is cut off, is an error.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        PARAMS_FORMAT.load(path.as_ref())
    }
}

impl<N: Into<Name>, A: Into<Array>> FromIterator<(N, A)> for Params {
    fn from_iter<I: IntoIterator<Item = (N, A)>>(pairs: I) -> Self {
        let arrays = pairs.into_iter().map(|(name, array)| (name.into(), array.into())).collect();
        Self { arrays: Arc::new(arrays), metadata: BTreeMap::new() }
    }
}

#[derive(Clone)]
struct Apply(Arc<BTreeMap<Name, Array>>);

impl Handler for Apply {
    fn before(&mut self, site: &mut Site) -> Result<Flow> {
        if let Some(array) = self.0.get(site.name()).filter(|_| site.kind() == SiteKind::Param) {
            set_param(site, array)?;
        }
        Ok(Flow::Continue)
    }
}

/// Gives a `param!` its value from a [`Params`].
pub fn set_param(site: &mut Site, array: &Array) -> Result<()> {
    let (own, given) = (site.shape(), array.shape());
    if own != given {
        return Err(error!(
            Shape,
            "this `param!` has shape {own:?}, but its value in the `Params` has shape {given:?}; \
             were they fitted for another model?"
        ));
    }
    site.set_value(array)
}
