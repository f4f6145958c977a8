//! The UCI regression sets, and their standard splits.

use std::error::Error;
use std::path::Path;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The rows and columns of each. The target is in the last column.
const SHAPES: [(&str, [usize; 2]); 4] =
    [("concrete", [1030, 9]), ("energy", [768, 9]), ("wine_red", [1599, 12]), ("yacht", [308, 7])];

pub struct Uci {
    rows: Vec<Vec<f64>>,
    /// The test rows of each split.
    pub splits: Vec<Vec<usize>>,
}

impl Uci {
    /// From the folder `uci` in `dir`.
    pub fn read(dir: &Path, name: &str) -> Result<Self> {
        let shape =
            SHAPES.iter().find(|own| own.0 == name).ok_or(format!("there is no set called {name}"))?.1;
        let rows = parsed(&dir.join(format!("uci/{name}.csv")), |text| rows(text, shape))?;
        let splits = parsed(&dir.join(format!("uci/{name}_test_rows.json")), |text| splits(text, shape[0]))?;
        Ok(Self { rows, splits })
    }

    /// The inputs and targets of the rows to `keep`.
    pub fn part(&self, keep: impl Fn(usize) -> bool) -> (Vec<&[f64]>, Vec<f64>) {
        let own = self.rows.iter().enumerate().filter(|&(row, _)| keep(row));
        own.filter_map(|(_, row)| row.split_last()).map(|(&y, x)| (x, y)).unzip()
    }
}

fn parsed<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let read = || parse(&std::fs::read(path)?);
    read().map_err(|error| format!("cannot read {}: {error}", path.display()).into())
}

fn rows(text: &[u8], shape: [usize; 2]) -> Result<Vec<Vec<f64>>> {
    let rows: Vec<Vec<f64>> = csv::Reader::from_reader(text).deserialize().collect::<csv::Result<_>>()?;
    match [rows.len(), rows.first().map_or(0, Vec::len)] {
        [count, width] if [count, width] != shape => {
            Err(format!("it has {count} rows of {width}, not {} of {}", shape[0], shape[1]).into())
        }
        // What is left of a last number would still parse.
        _ if !text.ends_with(b"\n") => Err("its last line is cut off".into()),
        _ => Ok(rows),
    }
}

fn splits(text: &[u8], count: usize) -> Result<Vec<Vec<usize>>> {
    let splits: Vec<Vec<usize>> = serde_json::from_slice(text)?;
    match splits.iter().position(|rows| rows.iter().max().is_none_or(|&row| row >= count)) {
        Some(split) => Err(format!("split {split} needs one or more rows, all below {count}").into()),
        None if splits.is_empty() => Err("it has no splits".into()),
        None => Ok(splits),
    }
}
