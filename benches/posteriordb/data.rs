//! A posterior's `data.json`, with the shapes of its entries checked as they are asked for.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ppl::Array;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::Result;

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text =
        fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(serde_json::from_str(&text).map_err(|error| format!("{}: {error}", path.display()))?)
}

pub struct Data {
    path: PathBuf,
    /// `None` for an entry that is no array of numbers, which matters only if a model uses it.
    entries: BTreeMap<String, Option<Array>>,
}

impl Data {
    pub fn read(path: &Path) -> Result<Self> {
        let entries: BTreeMap<String, Json> = read_json(path)?;
        let entries = entries.into_iter().map(|(key, json)| (key, to_array(&json))).collect();
        Ok(Self { path: path.to_owned(), entries })
    }

    pub fn array(&self, key: &str, shape: &[usize]) -> Result<&Array> {
        match self.entries.get(key) {
            Some(Some(array)) if array.shape() == shape => Ok(array),
            Some(Some(array)) => {
                self.refuse(key, format!("has shape {:?}, but should have {shape:?}", array.shape()))
            }
            Some(None) => self.refuse(key, "should hold only numbers, in rows of equal length"),
            None => self.refuse(key, "is missing"),
        }
    }

    pub fn number(&self, key: &str) -> Result<f64> {
        Ok(self.array(key, &[])?.item()?)
    }

    /// A whole number from 1.
    pub fn size(&self, key: &str) -> Result<usize> {
        match self.number(key)? {
            size if size >= 1.0 && size.fract() == 0.0 => Ok(size as usize),
            other => self.refuse(key, format!("is {other}, but should be a whole number from 1")),
        }
    }

    /// A vector whose length is the entry `size`.
    pub fn vector(&self, key: &str, size: &str) -> Result<&[f64]> {
        Ok(self.array(key, &[self.size(size)?])?.as_slice().expect("every entry is read as f64"))
    }

    /// Several vectors whose length is the entry `size`.
    pub fn vectors<const N: usize>(&self, keys: [&str; N], size: &str) -> Result<[&[f64]; N]> {
        let mut vectors = [&[][..]; N];
        for (vector, key) in vectors.iter_mut().zip(keys) {
            *vector = self.vector(key, size)?;
        }
        Ok(vectors)
    }

    /// A matrix whose numbers of rows and columns are the entries `sizes`.
    pub fn matrix(&self, key: &str, [rows, columns]: [&str; 2]) -> Result<&Array> {
        self.array(key, &[self.size(rows)?, self.size(columns)?])
    }

    /// A vector of group numbers from 1 to the entry `count`.
    pub fn groups(&self, key: &str, size: &str, count: &str) -> Result<Groups> {
        let (numbers, count) = (self.vector(key, size)?, self.size(count)?);
        match numbers.iter().find(|&&group| !(1.0..=count as f64).contains(&group) || group.fract() != 0.0) {
            Some(group) => {
                self.refuse(key, format!("holds {group}, but should hold whole numbers from 1 to {count}"))
            }
            None => Ok(Groups { count, of_row: numbers.iter().map(|&group| group as usize - 1).collect() }),
        }
    }

    pub fn refuse<T>(&self, key: &str, fault: impl AsRef<str>) -> Result<T> {
        Err(format!("{}: the key `{key}` {}", self.path.display(), fault.as_ref()).into())
    }
}

/// A division of the rows into groups.
#[derive(Clone)]
pub struct Groups {
    pub count: usize,
    /// Counted from 0.
    pub of_row: Vec<usize>,
}

fn to_array(json: &Json) -> Option<Array> {
    let firsts = std::iter::successors(json.as_array(), |rows| rows.first()?.as_array());
    let shape: Vec<usize> = firsts.map(Vec::len).collect();
    let mut numbers = Vec::new();
    flatten(json, &shape, &mut numbers)?;
    Array::new(shape, numbers).ok()
}

fn flatten(json: &Json, shape: &[usize], numbers: &mut Vec<f64>) -> Option<()> {
    let Some((&len, inner)) = shape.split_first() else {
        return json.as_f64().map(|number| numbers.push(number));
    };
    json.as_array().filter(|rows| rows.len() == len)?.iter().try_for_each(|row| flatten(row, inner, numbers))
}
