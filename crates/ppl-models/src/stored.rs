//! The arrays of a trained model, and its file: safetensors, with a JSON header among the metadata.

use std::path::Path;

use ppl_core::internal::{Format, PARAMS_FORMAT, failure, io_error};
use ppl_core::{Array, Params, Result, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::errors::error;

const KEY: &str = "ppl.model";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<H> {
    version: u32,
    kind: String,
    header: H,
}

/// What the numbers of an array must be.
#[derive(Clone, Copy)]
pub(crate) enum Entries {
    Finite,
    Positive,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stored(pub Params);

impl Stored {
    pub fn insert(&mut self, name: &str, array: Array) {
        self.0.insert(name, array);
    }

    pub fn get(&self, name: &str) -> Result<&Array> {
        self.0.get(name).ok_or_else(|| error!(UnknownSite, "the array `{name}` is missing"))
    }

    pub fn value(&self, name: &str) -> Value {
        self.get(name).map_or_else(failure, Value::from)
    }

    pub fn checked(&self, name: &str, shape: &[usize], entries: Entries) -> Result<&Array> {
        let array = self.get(name)?;
        if array.shape() != shape {
            return Err(error!(Shape, "`{name}` has shape {:?}, but should have {shape:?}", array.shape()));
        }
        let (above, rule) = match entries {
            Entries::Finite => (f64::NEG_INFINITY, "finite"),
            Entries::Positive => (0.0, "positive and finite"),
        };
        match array.to_f64().iter().find(|&&x| !(x > above && x.is_finite())) {
            Some(x) => Err(error!(Numerical, "`{name}` holds {x}, but should be {rule}")),
            None => Ok(array),
        }
    }

    pub fn save(&self, path: &Path, kind: &str, header: &impl Serialize) -> Result<()> {
        let envelope = Envelope { version: VERSION, kind: kind.to_owned(), header };
        let text = serde_json::to_string(&envelope).expect("a header is plain data");
        let mut params = self.0.clone();
        params.set_metadata(KEY, text);
        params.save(path)
    }

    /// Reads a model of this `kind`, which `restore` checks and makes.
    pub fn load<H: DeserializeOwned, T>(
        path: &Path,
        kind: &str,
        restore: impl FnOnce(H, Self) -> Result<T>,
    ) -> Result<T> {
        let params = Format { noun: "trained model", ..PARAMS_FORMAT }.load(path)?;
        let model = header(&params, kind).and_then(|header| restore(header, Self(params)));
        model.map_err(|cause| io_error("read", path, cause))
    }
}

fn header<H: DeserializeOwned>(params: &Params, kind: &str) -> Result<H> {
    let text =
        params.metadata(KEY).ok_or_else(|| error!(Io, "it holds arrays, but is not a trained model"))?;
    let malformed = |cause| error!(Io, "its header is malformed: {cause}");
    // The version and the kind say how to read the rest.
    let found: Envelope<serde_json::Value> = serde_json::from_str(text).map_err(malformed)?;
    if found.version != VERSION {
        return Err(error!(Io, "it has version {}, and this library reads version {VERSION}", found.version));
    }
    if found.kind != kind {
        return Err(error!(Io, "it holds a {}, not a {kind}", found.kind));
    }
    serde_json::from_value(found.header).map_err(malformed)
}
