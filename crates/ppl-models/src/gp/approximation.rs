//! The choice of an approximation, and its basis for some inputs.

use ppl_core::{Array, Data, Result};
use rand::seq::index::sample;

use super::Kernel;
use super::hilbert::Waves;
use super::kernel::Form;
use crate::errors::{check_between, error};
use crate::mixtures::k_means;
use crate::random::stream;
use crate::rows::Rows;
use crate::scaling::Scaling;

pub(super) const MAX_BASIS: usize = 5000;
/// How many rows for each inducing point are clustered.
const CLUSTERED: usize = 20;

/// A Gaussian process as a weighted sum of `m` functions, up to 5,000, so that its cost is linear in the rows.
///
/// ```
/// # use ppl_models::gp::{Approximation, GaussianProcess, Kernel};
/// let x: Vec<f64> = (0..5000).map(|i| f64::from(i) / 500.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (1000.0 * x * x).sin()).collect();
/// let fit = GaussianProcess::new(Kernel::rbf(1.0)).approximation(Approximation::hilbert(30).boundary(3.0)).fit(&x, &y)?;
/// assert!((fit.predict([2.0])?.mean()[0] - 2_f64.sin()).abs() < 0.02);
/// assert!(fit.missed_variance() < 0.01);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Approximation {
    choice: Choice,
    boundary: f64,
    covered: Option<Result<Array>>,
}

#[derive(Clone, Debug)]
enum Choice {
    Clustered(usize),
    Placed(Result<Array>),
    Hilbert(usize),
}

#[derive(Clone, Debug)]
pub(super) enum Basis {
    /// The points, end to end.
    Inducing(Vec<f64>),
    Hilbert(Waves),
}

impl Approximation {
    /// Inducing points at the centres of `count` k-means clusters of the inputs. It takes any kernel and any number of columns. A
    /// regression maximises Titsias's lower bound on the marginal likelihood, at a cost of `rows × m²` for each step.
    pub fn inducing(count: usize) -> Self {
        Self::of(Choice::Clustered(count))
    }

    /// The same with these `points`, which have the columns of the inputs.
    pub fn inducing_at(points: impl Data) -> Self {
        Self::of(Choice::Placed(points.to_array()))
    }

    /// Solin and Särkkä's sine waves on a box, with so many `functions` along each column. A regression reads the rows once, and
    /// each step then costs `m³`.
    ///
    /// It takes sums of RBF, Matérn, linear and constant kernels. A part on `d` columns has `functions^d`, so give each part one to
    /// three columns with [`Kernel::on`]. Length scales from about 3 times the box's half-width over `functions`, up to the margin
    /// around the data, are captured.
    pub fn hilbert(functions: usize) -> Self {
        Self::of(Choice::Hilbert(functions))
    }

    /// How many times as wide as the inputs the box of [`hilbert`](Self::hilbert) is. Predictions must lie inside it. The default is 1.5.
    pub fn boundary(self, boundary: f64) -> Self {
        Self { boundary, ..self }
    }

    /// Takes its clusters or its box from these inputs, and not from those that it is used on. A [`LatentGp`](super::LatentGp) needs
    /// this, so that its latents mean the same when the model is run on new inputs. For a box, two opposite corners will do.
    pub fn covering(self, x: impl Data) -> Self {
        Self { covered: Some(x.to_array()), ..self }
    }

    fn of(choice: Choice) -> Self {
        Self { choice, boundary: 1.5, covered: None }
    }

    pub(super) fn basis(&self, kernel: &Kernel, width: usize, inputs: Option<&Rows>) -> Result<Basis> {
        let x = || match (&self.covered, inputs) {
            (Some(covered), _) => Rows::new("covering", covered.clone()?)?.shaped(&[width]),
            (None, Some(inputs)) => Ok(inputs.clone()),
            (None, None) => Err(error!(
                InvalidArgument,
                "in a model, an approximation must not change with the inputs; make it once, with `.covering(x)` of the training inputs"
            )),
        };
        match &self.choice {
            Choice::Clustered(count) => {
                check_between("inducing points", *count, 1, MAX_BASIS)?;
                Basis::inducing(kernel, centres(&x()?, *count)?, width)
            }
            Choice::Placed(points) => {
                let points = Rows::new("points", points.clone()?)?.shaped(&[width])?;
                Basis::inducing(kernel, points.array().to_f64().into_owned(), width)
            }
            Choice::Hilbert(_) if !(self.boundary > 1.0 && self.boundary.is_finite()) => Err(error!(
                InvalidArgument,
                "`boundary` is {}, but must be finite and above 1", self.boundary
            )),
            Choice::Hilbert(functions) => {
                Waves::new(kernel, *functions, widened(&x()?, self.boundary)).map(Basis::Hilbert)
            }
        }
    }
}

impl Basis {
    pub fn inducing(kernel: &Kernel, points: Vec<f64>, width: usize) -> Result<Self> {
        check_between("inducing points", points.len() / width, 1, MAX_BASIS)?;
        match kernel.has(Form::White) {
            true => Err(error!(
                Unsupported,
                "inducing points cannot carry a white kernel; give that as the noise of the data"
            )),
            false => Ok(Self::Inducing(points)),
        }
    }
}

/// The same for the same inputs. There are fewer if fewer rows differ.
fn centres(x: &Rows, count: usize) -> Result<Vec<f64>> {
    let (width, numbers, mut rng) = (x.width(), x.array().to_f64(), stream(0, 0));
    let chosen = sample(&mut rng, x.count(), x.count().min(CLUSTERED * count.max(100)));
    let mut some: Vec<f64> =
        chosen.iter().flat_map(|row| &numbers[row * width..][..width]).copied().collect();
    let scaling = Scaling::standardizing(x, width)?;
    scaling.apply(&mut some);
    let (clusters, centres) = k_means(&some, width, count.min(chosen.len()), &mut rng);
    let used = centres.chunks_exact(width).enumerate().filter(|(cluster, _)| clusters.contains(cluster));
    let mut used: Vec<f64> = used.flat_map(|(_, centre)| centre).copied().collect();
    scaling.undo(&mut used);
    Ok(used)
}

/// The lower and upper end of the box along each column.
fn widened(x: &Rows, factor: f64) -> Vec<[f64; 2]> {
    let numbers = x.array().to_f64();
    let ends = |column: usize| {
        let [low, high] = [f64::min, f64::max]
            .map(|pick| numbers[column..].iter().step_by(x.width()).copied().fold(f64::NAN, pick));
        let half = if high > low { 0.5 * (high - low) } else { low.abs().max(1.0) };
        [-1.0, 1.0].map(|side| low.midpoint(high) + side * factor * half)
    };
    (0..x.width()).map(ends).collect()
}
