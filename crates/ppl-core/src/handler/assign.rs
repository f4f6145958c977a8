//! Arrays that a user gives to sites by name.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::{Result, error, unknown_site};
use crate::{Array, Data, Name, Value};

/// Enough families for the error about an unknown name to list, and to know that there are more.
const REMEMBERED: usize = 31;

/// The names that a handler has met, for its error if the one it waits for never comes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Met(Vec<Name>);

impl Met {
    pub fn note(&mut self, name: &Name) {
        if self.0.len() < REMEMBERED && self.0.iter().rev().all(|met| met.stem() != name.stem()) {
            self.0.push(name.clone());
        }
    }

    pub fn lacks<T>(&self, asker: &str, name: &Name) -> Result<T> {
        Err(unknown_site(asker, name, &self.0))
    }
}

/// Arrays by name, each of which must be used. An array for the stem of a family gives each member its entry.
#[derive(Clone, Debug, Default)]
pub struct Assignments {
    arrays: Arc<FxHashMap<Name, Result<Array>>>,
    /// Each array that has met its site, and how many of its elements were handed out.
    used: FxHashMap<Name, (Value, usize)>,
    met: Met,
}

impl Assignments {
    /// Adds an array, or replaces the one of that name.
    #[must_use]
    pub fn with(mut self, name: impl Into<Name>, data: impl Data) -> Self {
        Arc::make_mut(&mut self.arrays).insert(name.into(), data.to_array());
        self
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.arrays.is_empty()
    }

    /// The value for a site, if there is one.
    pub fn take(&mut self, site: &Name) -> Result<Option<Value>> {
        self.met.note(site);
        let family =
            || (!site.indices().is_empty()).then(|| self.arrays.get_key_value(&site.family())).flatten();
        let Some((name, array)) = self.arrays.get_key_value(site).or_else(family) else {
            return Ok(None);
        };
        let array = array.as_ref().map_err(Clone::clone)?;
        let (whole, count) = self.used.entry(name.clone()).or_insert_with(|| (array.into(), 0));
        let indices = if name == site { &[] } else { site.indices() };
        if indices.len() > array.shape().len() || indices.iter().zip(array.shape()).any(|(i, size)| i >= size)
        {
            return Err(error!(
                Shape,
                "the array given for `{name}` has shape {:?}, with no entry {indices:?}",
                array.shape()
            ));
        }
        let value = indices.iter().fold(*whole, |value, &index| value.at(index));
        *count += value.size();
        Ok(Some(value))
    }

    /// Fails if an array was not used, or used only in part. `asker` is who gave them, such as "`condition`".
    pub fn check_all_used(&self, asker: &str) -> Result<()> {
        let mut names: Vec<&Name> = self.arrays.keys().collect();
        names.sort_unstable();
        for name in names {
            let len = self.arrays[name].as_ref().map_or(0, Array::len);
            match self.used.get(name) {
                None => return self.met.lacks(asker, name),
                Some(&(_, count)) if count < len => {
                    return Err(error!(
                        Shape,
                        "{asker} gives `{name}` {len} numbers, but its sites hold {count}"
                    ));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}
