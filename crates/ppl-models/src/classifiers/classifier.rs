//! A fitted classifier, and its predictions.

use std::fmt;
use std::path::Path;

use ppl_core::{Array, Data, Result};
use ppl_infer::Table;
use ppl_infer::internal::{labels_with_gaps, listed, quoted};

use super::Feature;
use super::columns::{Coding, Columns};
use super::structure::Structure;
use crate::errors::error;
use crate::logs::{first_largest, log_total};
use crate::stored::Stored;

const KIND: &str = "Bayesian classifier";
const ARRAYS: [&str; 3] = ["tables", "normals", "shares"];

#[derive(Clone, Default)]
pub(super) struct Numbers {
    /// The logs of the trees.
    pub tables: Vec<f64>,
    /// By Gaussian column and class, a mean and an sd.
    pub normals: Vec<f64>,
    /// By multinomial column and class, a log probability.
    pub shares: Vec<f64>,
}

/// What [`NaiveBayes`](super::NaiveBayes) and [`OneDependence`](super::OneDependence) learn.
#[derive(Clone)]
pub struct BayesClassifier {
    pub(super) structure: Structure,
    pub(super) numbers: Numbers,
}

/// The probability of each class, for each of some rows.
#[derive(Clone, Debug)]
pub struct Classification {
    classes: Vec<String>,
    logs: Vec<f64>,
}

impl Classification {
    /// The most probable class of each row.
    pub fn labels(&self) -> Vec<&str> {
        self.indices().into_iter().map(|class| &*self.classes[class]).collect()
    }

    /// The same, as positions among the classifier's [`classes`](BayesClassifier::classes).
    pub fn indices(&self) -> Vec<usize> {
        self.logs.chunks(self.classes.len()).map(first_largest).collect()
    }

    /// Of shape `[row, class]`.
    pub fn probabilities(&self) -> Array {
        self.array(f64::exp)
    }

    /// Their logarithms, which do not underflow.
    pub fn log_probabilities(&self) -> Array {
        self.array(|log| log)
    }

    fn array(&self, map: fn(f64) -> f64) -> Array {
        let shape = [self.logs.len() / self.classes.len(), self.classes.len()];
        Array::new(shape, self.logs.iter().copied().map(map).collect()).expect("each row has every class")
    }
}

impl BayesClassifier {
    /// The classes, sorted.
    pub fn classes(&self) -> &[String] {
        &self.structure.classes
    }

    /// Each column that it uses, with how that is modelled.
    pub fn features(&self) -> Vec<(&str, Feature)> {
        let Structure { discrete, gaussian, multinomial, .. } = &self.structure;
        let discrete = discrete.iter().map(|(name, coding)| match coding {
            Coding::Labels(_) => (&**name, Feature::Categorical),
            Coding::Cuts(cuts) if cuts[..] != [0.0] => (&**name, Feature::Binned(coding.size())),
            _ => (&**name, Feature::Bernoulli),
        });
        let gaussian = gaussian.iter().map(|name| (&**name, Feature::Gaussian));
        discrete
            .chain(gaussian)
            .chain(multinomial.iter().map(|name| (&**name, Feature::Multinomial)))
            .collect()
    }

    /// The probability of each class before any column is seen.
    pub fn class_probabilities(&self) -> Vec<f64> {
        self.numbers.tables[..self.classes().len()].iter().map(|log| log.exp()).collect()
    }

    /// What it learned of a column, with a row for each class: a mean and an sd, a multinomial probability, or the probabilities of
    /// the sorted labels or bins. Under SPODE and TAN, the states of the column's parent come between.
    pub fn parameters(&self, column: &str) -> Result<Array> {
        let (structure, Numbers { tables, normals, shares }, classes) =
            (&self.structure, &self.numbers, self.classes().len());
        let plain = |logs: &[f64]| logs.iter().map(|log| log.exp()).collect::<Vec<_>>();
        if let Some(index) = structure.gaussian.iter().position(|name| name == column) {
            return Array::new([classes, 2], normals[2 * classes * index..][..2 * classes].to_vec());
        }
        if let Some(index) = structure.multinomial.iter().position(|name| name == column) {
            return Array::new([classes], plain(&shares[classes * index..][..classes]));
        }
        let mut start = classes;
        for &link @ (own, parent) in &structure.trees[0].links {
            if structure.discrete[own].0 == column {
                let shape: Vec<usize> = [classes]
                    .into_iter()
                    .chain(parent.into_iter().chain([own]).map(|own| structure.size(Some(own))))
                    .collect();
                return Array::new(shape, plain(&tables[start..][..structure.table_len(link)]));
            }
            start += structure.table_len(link);
        }
        Err(error!(
            UnknownSite,
            "no feature is named {}; there are {}",
            quoted(column),
            listed(self.features().into_iter().map(|own| own.0))
        ))
    }

    /// The arrows between its columns, each a parent and a child: those of SPODE or TAN. The class is a parent of all.
    pub fn dependencies(&self) -> Vec<(&str, &str)> {
        let name = |column: usize| &*self.structure.discrete[column].0;
        self.structure.trees[0]
            .links
            .iter()
            .filter_map(|&(column, parent)| Some((name(parent?), name(column))))
            .collect()
    }

    /// Classifies each row. The table needs the columns that were learned from, in any order.
    pub fn predict(&self, table: &Table) -> Result<Classification> {
        self.classify(&Columns::Table(table))
    }

    /// The same for a matrix like the one that it was fitted to.
    pub fn predict_matrix(&self, x: impl Data) -> Result<Classification> {
        let x = x.to_array()?;
        match (self.structure.width, x.shape()) {
            (None, _) => {
                Err(error!(InvalidArgument, "this classifier was fitted to a table; give `predict` a table"))
            }
            (Some(width), &[_, own]) if own == width => self.classify(&Columns::of_matrix(&x)?),
            (Some(width), shape) => {
                Err(error!(Shape, "`x` has shape {shape:?}, but needs rows of {width} columns"))
            }
        }
    }

    /// The share of a table's rows that it gets right, of those that have a class.
    pub fn accuracy(&self, table: &Table) -> Result<f64> {
        let unnamed = || {
            error!(InvalidArgument, "this classifier was fitted to a matrix, so no column holds its classes")
        };
        let target = self.structure.target.as_ref().ok_or_else(unnamed)?;
        let table = table.complete_rows([target])?;
        if table.is_empty() {
            return Err(error!(InvalidArgument, "there are no rows with a class to score"));
        }
        let (_, truth) =
            labels_with_gaps(&table, target, Some(self.classes()), self.structure.unseen_as_missing)?;
        let right =
            self.predict(&table)?.indices().into_iter().zip(truth).filter(|&(own, truth)| Some(own) == truth);
        Ok(right.count() as f64 / table.len() as f64)
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (Numbers { tables, normals, shares }, mut stored) = (&self.numbers, Stored::default());
        for (name, numbers) in ARRAYS.into_iter().zip([tables, normals, shares]) {
            stored.insert(name, Array::new([numbers.len()], numbers.clone())?);
        }
        stored.save(path.as_ref(), KIND, &self.structure)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, |structure: Structure, stored| {
            structure.check()?;
            let array = |place: usize, len: usize, is_valid: fn((usize, &f64)) -> bool| match stored
                .get(ARRAYS[place])?
                .to_f64()
            {
                numbers if numbers.len() == len && numbers.iter().enumerate().all(is_valid) => {
                    Ok(numbers.into_owned())
                }
                _ => Err(error!(Io, "`{}` is damaged", ARRAYS[place])),
            };
            let (classes, is_log) = (structure.classes.len(), |(_, log): (usize, &f64)| *log <= 0.0);
            let numbers = Numbers {
                tables: array(0, structure.ranges().last().map_or(0, |range| range.end), is_log)?,
                normals: array(1, 2 * classes * structure.gaussian.len(), |(place, x)| {
                    x.is_finite() && (place % 2 == 0 || *x > 0.0)
                })?,
                shares: array(2, classes * structure.multinomial.len(), is_log)?,
            };
            Ok(Self { structure, numbers })
        })
    }

    fn classify(&self, columns: &Columns<'_>) -> Result<Classification> {
        let (structure, classes) = (&self.structure, self.classes().len());
        crate::passes::check_result(&[columns.rows(), classes])?;
        let mut logs = self.discrete_logs(columns)?;
        for (name, normals) in structure.gaussian.iter().zip(self.numbers.normals.chunks(2 * classes)) {
            let normals: Vec<_> =
                normals.as_chunks().0.iter().map(|&[mean, sd]| (mean, sd, sd.ln())).collect();
            // A column that is the same in every class says nothing, however far off a value is.
            if normals.iter().any(|normal| *normal != normals[0]) {
                add_terms(&mut logs, &normals, columns.numbers(name)?, |x, &(mean, sd, log_sd)| {
                    -0.5 * ((x - mean) / sd).powi(2) - log_sd
                });
            }
        }
        for (name, shares) in structure.multinomial.iter().zip(self.numbers.shares.chunks(classes)) {
            add_terms(&mut logs, shares, columns.counts(name)?, |count, share| {
                if count > 0.0 { count * share } else { 0.0 }
            });
        }
        for (row, logs) in logs.chunks_mut(classes).enumerate() {
            let top = logs[first_largest(logs)];
            if top == f64::NEG_INFINITY {
                return Err(error!(
                    Impossible,
                    "row {row} has probability zero in every class; fit with a `pseudo_count` above 0"
                ));
            }
            logs.iter_mut().for_each(|log| *log -= top);
            let total = log_total(logs);
            logs.iter_mut().for_each(|log| *log -= total);
        }
        Ok(Classification { classes: structure.classes.clone(), logs })
    }

    /// By row and class, the log probability of the class and the discrete columns, up to a constant for the row.
    fn discrete_logs(&self, columns: &Columns<'_>) -> Result<Vec<f64>> {
        let (structure, ranges) = (&self.structure, self.structure.ranges());
        let states = structure
            .discrete
            .iter()
            .map(|(name, coding)| columns.states(name, coding, structure.unseen_as_missing));
        let states = states.collect::<Result<Vec<_>>>()?;
        let mut below: Vec<Vec<f64>> =
            structure.discrete.iter().map(|(_, coding)| vec![0.0; coding.size()]).collect();
        let mut logs = Vec::new();
        for row in 0..columns.rows() {
            let own: Vec<u16> = states.iter().map(|column| column[row]).collect();
            let applies = |&index: &usize| {
                let tree = &structure.trees[index];
                tree.applies.get(usize::from(own[tree.links[0].0])) == Some(&true)
            };
            let mut chosen: Vec<usize> = (1..structure.trees.len()).filter(applies).collect();
            chosen.extend(chosen.is_empty().then_some(0));
            for class in 0..structure.classes.len() {
                let of_tree = |&index: &usize| {
                    structure.log_joint(
                        &structure.trees[index],
                        &self.numbers.tables[ranges[index].clone()],
                        class,
                        &own,
                        &mut below,
                    )
                };
                logs.push(log_total(&chosen.iter().map(of_tree).collect::<Vec<_>>()));
            }
        }
        Ok(logs)
    }
}

/// Adds to each row's log for each class the `term` of its value, if it has one, under that class's `parameters`.
fn add_terms<P>(logs: &mut [f64], parameters: &[P], column: Vec<Option<f64>>, term: impl Fn(f64, &P) -> f64) {
    for (logs, x) in logs.chunks_mut(parameters.len()).zip(column).filter_map(|(logs, x)| Some((logs, x?))) {
        logs.iter_mut().zip(parameters).for_each(|(log, own)| *log += term(x, own));
    }
}

impl fmt::Debug for BayesClassifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BayesClassifier").field("classes", &self.classes()).finish_non_exhaustive()
    }
}
