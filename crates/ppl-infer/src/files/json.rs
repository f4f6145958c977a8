//! The JSON format of draws, which holds all that a [`Draws`] does.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ppl_core::{Error, ErrorKind, Result};
use rustc_hash::FxHashMap;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{check_version, io_error, write_atomically};
use crate::draws::{ChainDraws, Draws, Labels, Layout, Origin, Places};
use crate::{Transition, Warning};

const FORMAT: &str = "ppl-draws";
const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Heading {
    format: Option<String>,
    version: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct File<'d> {
    format: String,
    version: u32,
    origin: Origin,
    device: String,
    warnings: Vec<String>,
    labels: Labels,
    log_evidence: Option<Number>,
    log_weights: Option<Numbers<'d>>,
    ancestors: Option<Cow<'d, [usize]>>,
    layouts: Vec<Arc<Layout>>,
    chains: Vec<Chain<'d>>,
}

#[derive(Serialize, Deserialize)]
struct Chain<'d> {
    index: usize,
    gradients: u64,
    /// Empty if the method reports none.
    statistics: BTreeMap<String, Numbers<'d>>,
    divergences: Places,
    stretches: Vec<Stretch<'d>>,
}

/// Consecutive draws that have the same sites.
#[derive(Serialize, Deserialize)]
struct Stretch<'d> {
    layout: usize,
    draws: Vec<Numbers<'d>>,
}

impl Draws {
    /// Writes the draws to one JSON file, atomically. [`read_json`](Self::read_json) of this or any later version gives
    /// them back exactly, with their weights, labels, statistics, seed and settings.
    ///
    /// ```
    /// # use ppl_core::Array;
    /// # use ppl_infer::Draws;
    /// # let dir = tempfile::tempdir()?;
    /// # let path = dir.path().join("fit.json");
    /// let fit = Draws::from_arrays([("x", Array::new([1, 2], vec![0.1, f64::INFINITY])?)])?;
    /// fit.write_json(&path)?;
    /// assert_eq!(Draws::read_json(&path)?.site("x")?.values()?, fit.site("x")?.values()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<()> {
        let (mut layouts, mut numbers) = (Vec::new(), FxHashMap::default());
        let mut chains = Vec::new();
        for (chain, index) in self.chains().iter().zip(self.chain_indices()) {
            let stretches = chain.stretches().iter().map(|stretch| {
                let layout = *numbers.entry(&stretch.layout).or_insert_with(|| {
                    layouts.push(Arc::clone(&stretch.layout));
                    layouts.len() - 1
                });
                Stretch { layout, draws: chain.rows_of(stretch).map(|row| Numbers(row.into())).collect() }
            });
            let statistic = |(place, name): (usize, &str)| {
                (name.to_owned(), Numbers(chain.transitions.iter().map(|own| own.numbers()[place]).collect()))
            };
            let statistics = Transition::NAMES
                .into_iter()
                .enumerate()
                .filter(|_| !chain.transitions.is_empty())
                .map(statistic);
            chains.push(Chain {
                index,
                gradients: chain.gradients,
                divergences: chain.places.clone(),
                statistics: statistics.collect(),
                stretches: stretches.collect(),
            });
        }
        let file = File {
            format: FORMAT.to_owned(),
            version: VERSION,
            origin: self.origin().clone(),
            device: self.device().to_string(),
            warnings: self.caveats().iter().map(Warning::to_string).collect(),
            labels: self.labels().clone(),
            log_evidence: self.log_evidence().map(Number),
            log_weights: self.log_weights().map(|own| Numbers(own.into())),
            ancestors: self.ancestors().map(Cow::from),
            layouts,
            chains,
        };
        write_atomically(path.as_ref(), |out| Ok(serde_json::to_writer(out, &file)?))
    }

    /// Reads what [`write_json`](Self::write_json) wrote.
    pub fn read_json(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| io_error("read", path, cause))?;
        let malformed = |cause: String| Error::new(ErrorKind::Data, io_error("read", path, cause).message());
        let text = str::from_utf8(&bytes).map_err(|cause| malformed(format!("it is not text ({cause})")))?;
        parse(text.trim_start_matches('\u{feff}')).map_err(malformed)
    }
}

fn parse(text: &str) -> Result<Draws, String> {
    let damaged = |cause: serde_json::Error| {
        format!("it is {} ({cause})", if cause.is_eof() { "cut off" } else { "not a whole file of draws" })
    };
    match serde_json::from_str(text).map_err(damaged)? {
        Heading { format: Some(format), version: Some(version) } if format == FORMAT => {
            check_version(version, VERSION)?
        }
        _ => {
            return Err(format!(
                "it is JSON, but not draws: it lacks the `format` \"{FORMAT}\" or its `version`"
            ));
        }
    }
    let file: File<'_> = serde_json::from_str(text).map_err(damaged)?;
    let chains = file.chains.into_iter().enumerate().map(|(position, chain)| {
        chain.into_draws(&file.layouts).map_err(|cause| format!("in chain {position}, {cause}"))
    });
    let draws = Draws::new(chains.collect::<Result<_, _>>()?, file.origin)
        .with_device(&file.device.parse().map_err(|error: ppl_core::Error| error.to_string())?)
        .with_caveats(file.warnings.into_iter().map(|text| Warning::Recorded { text }).collect())
        .with_log_evidence(file.log_evidence.map(|own| own.0))
        .labelled(&file.labels);
    let ancestors = file.ancestors.unwrap_or_default();
    if ![0, draws.len()].contains(&ancestors.len()) {
        return Err(format!("there are {} ancestors for {} draws", ancestors.len(), draws.len()));
    }
    let draws = draws.with_ancestors(ancestors.into_owned());
    file.log_weights
        .map_or(Ok(draws.clone()), |own| draws.with_log_weights(&own.0).map_err(|error| error.to_string()))
}

impl Chain<'_> {
    fn into_draws(self, layouts: &[Arc<Layout>]) -> Result<ChainDraws, String> {
        let mut chain = ChainDraws::default().numbered(Some(self.index));
        (chain.gradients, chain.places) = (self.gradients, self.divergences);
        for Stretch { layout, draws } in self.stretches {
            let layout = layouts.get(layout).ok_or(format!("there is no layout {layout}"))?;
            for Numbers(row) in draws {
                if row.len() != layout.width() {
                    return Err(format!(
                        "draw {} has {} numbers, but its sites take {}",
                        chain.len(),
                        row.len(),
                        layout.width()
                    ));
                }
                chain.push(layout, &row);
            }
        }
        if !self.statistics.is_empty() {
            let column = |name| {
                self.statistics
                    .get(name)
                    .filter(|own| own.0.len() == chain.len())
                    .ok_or(format!("not every draw has its `{name}`"))
            };
            let columns: Vec<&Numbers<'_>> =
                Transition::NAMES.into_iter().map(column).collect::<Result<_, _>>()?;
            let transition =
                |draw: usize| Transition::from_numbers(std::array::from_fn(|place| columns[place].0[draw]));
            chain.transitions = (0..chain.len()).map(transition).collect();
        }
        Ok(chain)
    }
}

/// JSON has no numbers that are not finite, so they are the strings `NaN`, `Inf` and `-Inf`.
#[derive(Clone, Copy)]
struct Number(f64);

struct Numbers<'d>(Cow<'d, [f64]>);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            f64::INFINITY => serializer.serialize_str("Inf"),
            f64::NEG_INFINITY => serializer.serialize_str("-Inf"),
            number if number.is_nan() => serializer.serialize_str("NaN"),
            number => serializer.serialize_f64(number),
        }
    }
}

impl Serialize for Numbers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().copied().map(Number))
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(0.0))
    }
}

impl<'de> Deserialize<'de> for Numbers<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Vec::<Number>::deserialize(deserializer)?.into_iter().map(|number| number.0).collect()))
    }
}

impl Visitor<'_> for Number {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, \"NaN\", \"Inf\" or \"-Inf\"")
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self(number))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Self(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self(number as f64))
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Self, E> {
        let number = word.parse().ok().filter(|number: &f64| !number.is_finite());
        number.map(Self).ok_or_else(|| E::invalid_value(de::Unexpected::Str(word), &self))
    }
}
