//! What a fitted mixture can do.

use std::path::Path;

use ppl_core::dist::{DistributionExt, Mixture, MultivariateNormal, Normal};
use ppl_core::{Array, Data, Result};
use serde::{Deserialize, Serialize};

use super::component::{Component, Covariance, assign};
use crate::accuracy::{Accuracy, Convergence};
use crate::errors::error;
use crate::logs::{first_largest, log_total};
use crate::passes::check_result;
use crate::random::{check_drawn, choose, normals, stream};
use crate::rows::Rows;
use crate::stored::{Entries, Stored};

const KIND: &str = "Gaussian mixture";

/// Files hold it as it is, so its fields keep their names.
#[derive(Serialize, Deserialize)]
struct Header {
    form: Covariance,
    convergence: Convergence,
    collapsed: Vec<usize>,
}

/// A mixture of normal distributions, from [`GaussianMixture::fit`](super::GaussianMixture::fit).
///
/// After variational Bayes it has the posterior means of the weights, means and precisions.
#[derive(Clone, Debug)]
pub struct FittedMixture {
    pub(super) components: Vec<Component>,
    pub(super) objectives: Vec<f64>,
    pub(super) collapsed: Vec<usize>,
    pub(super) accuracy: Accuracy,
}

impl FittedMixture {
    /// The weight of each component, heaviest first.
    pub fn weights(&self) -> Vec<f64> {
        self.components.iter().map(|own| own.log_weight.exp()).collect()
    }

    /// Of shape `[component, column]`.
    pub fn means(&self) -> Array {
        self.stacked(false, |own| own.mean.clone())
    }

    /// Of shape `[component, column, column]`, or `[component, column]` if they are diagonal.
    pub fn covariances(&self) -> Array {
        self.stacked(self.form() == Covariance::Full, Component::covariance)
    }

    /// After each iteration, the log likelihood or the evidence lower bound.
    pub fn objectives(&self) -> &[f64] {
        &self.objectives
    }

    /// Whether it converged.
    pub fn accuracy(&self) -> Accuracy {
        self.accuracy
    }

    /// The components whose variance in some direction is the floor alone, as on a few or repeated rows. Their density means
    /// nothing: use fewer components, or variational Bayes.
    pub fn collapsed(&self) -> &[usize] {
        &self.collapsed
    }

    /// The most probable component of each row.
    pub fn predict(&self, x: impl Data) -> Result<Vec<usize>> {
        Ok(self.assigned(x)?.0.chunks(self.components.len()).map(first_largest).collect())
    }

    /// The probability that each row came from each component, of shape `[row, component]`.
    pub fn responsibilities(&self, x: impl Data) -> Result<Array> {
        let (shares, logs) = self.assigned(x)?;
        Array::new([logs.len(), self.components.len()], shares)
    }

    /// The log density of each row.
    pub fn log_density(&self, x: impl Data) -> Result<Vec<f64>> {
        Ok(self.assigned(x)?.1)
    }

    /// The Bayesian information criterion on the rows that EM fitted, as a deviance: the lower, the better.
    pub fn bic(&self, x: impl Data) -> Result<f64> {
        let (logs, width) = (self.log_density(x)?, self.width());
        let parameters = self.components.len() * (1 + width + width * (self.form().block(width) + 1) / 2) - 1;
        Ok(parameters as f64 * (logs.len() as f64).ln() - 2.0 * logs.iter().sum::<f64>())
    }

    /// So many independent draws, of shape `[row, column]`.
    pub fn simulate(&self, rows: usize, seed: u64) -> Result<Array> {
        check_drawn(rows, self.width())?;
        let (weights, mut rng, mut values) = (self.weights(), stream(seed, 0), Vec::new());
        for _ in 0..rows {
            let noise = normals(self.width(), &mut rng);
            values.extend(self.components[choose(&weights, &mut rng)].point(&noise));
        }
        Array::new([rows, self.width()], values)
    }

    /// The mixture as a distribution of vectors. Call it inside a model.
    #[track_caller]
    pub fn distribution(&self) -> Mixture {
        match self.form() {
            Covariance::Full => {
                Mixture::new(self.weights(), MultivariateNormal::from_cholesky(self.means(), self.roots()))
            }
            Covariance::Diagonal => {
                let parts =
                    self.components.iter().map(|own| Normal::new(&own.mean, &own.root).independent(1));
                Mixture::of(self.weights(), parts)
            }
        }
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let log_weights =
            Array::new([self.components.len()], self.components.iter().map(|own| own.log_weight).collect())?;
        let stored = Stored(
            [("log_weights", log_weights), ("means", self.means()), ("roots", self.roots())]
                .into_iter()
                .collect(),
        );
        let (convergence, collapsed) =
            (Convergence::new(&self.objectives, self.accuracy), self.collapsed.clone());
        stored.save(path.as_ref(), KIND, &Header { form: self.form(), convergence, collapsed })
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, |Header { form, convergence, collapsed }, stored| {
            let log_weights = stored.get("log_weights")?.to_f64();
            let (count, width) =
                (log_weights.len(), stored.get("means")?.shape().last().copied().unwrap_or(0));
            let means = stored.checked("means", &[count.max(1), width.max(1)], Entries::Finite)?.to_f64();
            let roots = stored
                .checked("roots", &shape([count, width], form == Covariance::Full), Entries::Finite)?
                .to_f64();
            let parts =
                log_weights.iter().zip(means.chunks(width)).zip(roots.chunks(width * form.block(width)));
            let components: Vec<Component> = parts
                .map(|((&log_weight, mean), root)| Component {
                    form,
                    log_weight,
                    mean: mean.to_vec(),
                    root: root.to_vec(),
                })
                .collect();
            if !(log_total(&log_weights).abs() < 1e-6 && components.iter().all(Component::is_sound)) {
                return Err(error!(Io, "its weights or covariances are damaged"));
            }
            let (accuracy, objectives) = (convergence.accuracy(), convergence.objectives);
            Ok(Self { components, objectives, collapsed, accuracy })
        })
    }

    fn form(&self) -> Covariance {
        self.components[0].form
    }

    fn width(&self) -> usize {
        self.components[0].mean.len()
    }

    fn roots(&self) -> Array {
        self.stacked(self.form() == Covariance::Full, |own| own.root.clone())
    }

    fn stacked(&self, are_matrices: bool, part: impl Fn(&Component) -> Vec<f64>) -> Array {
        let shape = shape([self.components.len(), self.width()], are_matrices);
        Array::new(shape, self.components.iter().flat_map(part).collect()).expect("components have one shape")
    }

    /// The shares of each row, and its log density.
    fn assigned(&self, x: impl Data) -> Result<(Vec<f64>, Vec<f64>)> {
        let x = Rows::new("x", x)?;
        if x.width() != self.width() {
            return Err(error!(
                Shape,
                "`x` has shape {:?}, but needs rows of {} numbers",
                x.array().shape(),
                self.width()
            ));
        }
        check_result(&[x.count(), self.components.len()])?;
        let mut shares = vec![0.0; x.count() * self.components.len()];
        let logs = assign(&self.components, &x.array().to_f64(), &mut shares);
        match logs.iter().position(|log| !log.is_finite()) {
            Some(row) => Err(error!(
                Numerical,
                "row {row} of `x` is so far from every component that its log density overflows"
            )),
            None => Ok((shares, logs)),
        }
    }
}

fn shape([count, width]: [usize; 2], are_matrices: bool) -> Vec<usize> {
    [count, width, width][..2 + usize::from(are_matrices)].to_vec()
}
