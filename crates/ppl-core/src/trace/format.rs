//! The stored form of a trace. It is kept apart from the types in memory, so that those can change.

use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Trace, TracedSite};
use crate::run::Run;
use crate::{Array, Name, SiteKind};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Trace")]
struct Stored {
    #[serde(rename = "ppl_trace_version", deserialize_with = "known_version")]
    version: u32,
    sites: Vec<StoredSite>,
}

#[derive(Serialize, Deserialize)]
struct StoredSite {
    name: Name,
    kind: SiteKind,
    observed: bool,
    distribution: Option<String>,
    axes: Vec<String>,
    value: StoredArray,
    log_probs: Option<StoredArray>,
}

#[derive(Serialize, Deserialize)]
struct StoredArray {
    shape: Vec<usize>,
    elements: Vec<Number>,
}

/// Checked as it is met, so that a newer file says so before its sites fail to parse.
fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(VERSION),
        other => Err(de::Error::custom(format!(
            "the trace has format version {other}, and this release reads up to {VERSION}; upgrade ppl"
        ))),
    }
}

/// JSON has no infinity or NaN, so text formats get them as strings.
struct Number(f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.is_finite() || !serializer.is_human_readable() {
            true => serializer.serialize_f64(self.0),
            false => serializer.collect_str(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => deserializer.deserialize_any(NumberVisitor).map(Self),
            false => f64::deserialize(deserializer).map(Self),
        }
    }
}

struct NumberVisitor;

impl Visitor<'_> for NumberVisitor {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, \"inf\", \"-inf\" or \"NaN\"")
    }

    fn visit_f64<E>(self, number: f64) -> Result<f64, E> {
        Ok(number)
    }

    fn visit_i64<E>(self, number: i64) -> Result<f64, E> {
        Ok(number as f64)
    }

    fn visit_u64<E>(self, number: u64) -> Result<f64, E> {
        Ok(number as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<f64, E> {
        text.parse().map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

impl StoredArray {
    fn of(array: &Array) -> Self {
        Self { shape: array.shape().to_vec(), elements: array.to_f64().iter().map(|&x| Number(x)).collect() }
    }

    fn restore(self) -> crate::Result<Array> {
        crate::value::check_size(&self.shape)?;
        Array::new(self.shape, self.elements.into_iter().map(|number| number.0).collect())
    }
}

impl<T> Serialize for Trace<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let store = |site: &TracedSite| StoredSite {
            name: site.name.clone(),
            kind: site.kind,
            observed: site.observed,
            distribution: site.distribution.clone(),
            axes: site.axes.clone(),
            value: StoredArray::of(&site.value),
            log_probs: site.log_probs.as_ref().map(StoredArray::of),
        };
        Stored { version: VERSION, sites: self.sites.iter().map(store).collect() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Trace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let restore = |StoredSite { name, kind, observed, distribution, axes, value, log_probs }| {
            let arrays = value
                .restore()
                .and_then(|value| Ok((value, log_probs.map(StoredArray::restore).transpose()?)));
            let (value, log_probs) = arrays.map_err(|error| de::Error::custom(error.at_site(&name)))?;
            Ok(TracedSite { name, kind, observed, distribution, axes, value, log_probs })
        };
        let sites = Stored::deserialize(deserializer)?.sites.into_iter().map(restore);
        let trace = Self::new(sites.collect::<Result<_, D::Error>>()?, (), Run::at(&[]));
        match trace.sites.iter().enumerate().find(|(position, site)| trace.positions[&site.name] != *position)
        {
            Some((_, site)) => Err(de::Error::custom(format!("the site `{}` appears twice", site.name))),
            None => Ok(trace),
        }
    }
}
