//! The distance of features from those of the nearest class.

use std::path::Path;

use ppl_core::internal::linalg::{add_scaled, cholesky};
use ppl_core::{Array, Data, ErrorKind, Result};
use rustc_hash::FxHashMap;

use crate::classes::checked_labels;
use crate::errors::{check_between, error};
use crate::matrix::Matrix;
use crate::rows::Rows;
use crate::stored::{Entries, Stored};

const KIND: &str = "Mahalanobis score";
const MAX_COLUMNS: usize = 10_000;
const MAX_CLASSES: usize = 1 << 24;
/// The share by which each variance is raised, so that columns may depend on each other.
const RIDGE: f64 = 1e-9;
/// The rows that are scored at a time.
const CHUNK: usize = 256;

/// The squared Mahalanobis distance of features, such as a network's last hidden layer, from the mean of the nearest class, under one
/// covariance for all classes (Lee et al., 2018). A feature that never varied in training makes any other value of it very far.
///
/// ```
/// # use ppl_models::outliers::Mahalanobis;
/// let detector = Mahalanobis::fit([-1.0, 1.0, 9.0, 11.0], [0, 0, 1, 1])?;
/// let scores = detector.scores([10.0, 4.0])?;
/// assert!(scores[0] < 1e-9 && (scores[1] - 16.0).abs() < 1e-6);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Mahalanobis {
    /// The Cholesky factor of the covariance.
    root: Matrix,
    /// Class by class.
    means: Matrix,
}

fn checked(features: impl Data) -> Result<Rows> {
    let rows = Rows::new("features", features)?;
    rows.require(ErrorKind::InvalidArgument, |own| own.abs() < 1e50, "must be under 1e50 in size")?;
    check_between("columns of features", rows.width(), 1, MAX_COLUMNS).map(|()| rows)
}

impl Mahalanobis {
    /// From the `features` of training rows, and their classes. For a regression, give every row the label 0.
    pub fn fit(features: impl Data, labels: impl Data) -> Result<Self> {
        let features = checked(features)?;
        let (rows, width, mut classes) = (features.count(), features.width(), FxHashMap::default());
        let position = |label: usize| {
            let next = classes.len();
            *classes.entry(label).or_insert(next)
        };
        let labels: Vec<usize> =
            checked_labels(labels, rows, MAX_CLASSES)?.into_iter().map(position).collect();
        let (mut centred, mut means) = (
            Matrix::owning(rows, features.array().to_f64().into_owned()),
            Matrix::zeros(classes.len(), width),
        );
        let mut sizes = vec![0.0; classes.len()];
        labels.iter().for_each(|&class| sizes[class] += 1.0);
        for (row, &class) in labels.iter().enumerate() {
            add_scaled(&mut means.data[class * width..], 1.0 / sizes[class], centred.row(row));
        }
        centred
            .data
            .chunks_exact_mut(width)
            .zip(&labels)
            .for_each(|(row, &class)| add_scaled(row, -1.0, means.row(class)));
        let mut root = centred.inner(&centred) * (rows as f64).recip();
        let usual = root.trace() / width as f64;
        // A column that is constant is held to the scale of the others.
        let is_constant = |variance: f64, mean: f64| variance <= (1e-12 * mean).powi(2);
        let raised = |(own, &mean): (&mut f64, &f64)| {
            *own += RIDGE * if is_constant(*own, mean) { usual } else { *own }
        };
        root.data.iter_mut().step_by(width + 1).zip(means.row(0)).for_each(raised);
        match usual > 1e-100 && cholesky(&mut root.data, width) {
            true => Ok(Self { root, means }),
            false => Err(error!(
                InvalidArgument,
                "the features do not vary within their classes; give several different rows of each"
            )),
        }
    }

    /// Of each row of `features`.
    pub fn scores(&self, features: impl Data) -> Result<Vec<f64>> {
        let (features, width) = (checked(features)?, self.root.rows);
        if features.width() != width {
            return Err(error!(
                Shape,
                "`features` has shape {:?}, but needs rows of {width} numbers",
                features.array().shape()
            ));
        }
        let whitened = |rows: &Matrix| self.root.solve_lower(rows.transposed(), false).transposed();
        let (means, mut scores) = (whitened(&self.means), Vec::new());
        for chunk in features.array().to_f64().chunks(CHUNK * width) {
            let rows = whitened(&Matrix::new(chunk.len() / width, width, chunk));
            let distance = |row: usize, class: usize| {
                rows.row(row).iter().zip(means.row(class)).map(|(a, b)| (a - b) * (a - b)).sum()
            };
            scores.extend(
                (0..rows.rows)
                    .map(|row| (0..means.rows).map(|class| distance(row, class)).fold(f64::MAX, f64::min)),
            );
        }
        Ok(scores)
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut stored = Stored::default();
        stored.insert("root", self.root.to_array());
        stored.insert("means", self.means.to_array());
        stored.save(path.as_ref(), KIND, &())
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, |(), stored| {
            let (means, matrix) = (checked(stored.get("means")?)?, |own: &Array| {
                Matrix::owning(own.shape()[0], own.to_f64().into_owned())
            });
            let root = matrix(stored.checked("root", &[means.width(); 2], Entries::Finite)?);
            let is_sound = root.diagonal().all(|own| own > 0.0);
            if is_sound {
                Ok(Self { root, means: matrix(means.array()) })
            } else {
                Err(error!(Io, "its covariance is damaged"))
            }
        })
    }
}
