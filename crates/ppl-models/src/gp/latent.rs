//! A Gaussian process inside a model.

use ppl_core::Result;
use ppl_core::internal::{at_callers_line, failure, outside_plates, read, varies};
use ppl_core::prelude::*;

use super::approximation::Basis;
use super::exact::too_large;
use super::formulas::as_rows;
use super::hilbert::Waves;
use super::{Approximation, Kernel};
use crate::errors::error;
use crate::passes::check_result;
use crate::rows::Rows;

/// A gradient through the factorisation holds some twenty matrices of this size.
const MAX_ROWS: usize = 5000;
const MAX_PAIRS: usize = 100_000_000;
/// The share of the mean variance that is added to a diagonal.
const JITTER: f64 = 1e-8;

/// A function with a Gaussian process prior, inside a model: for classification, counts, or any other likelihood.
///
/// It is non-centred. Its latent is the site `<name>.z`, a vector of standard normals that all rows of open plates share. Record
/// its [`values`](Self::values) with `deterministic!` to keep them in the draws.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::{Nuts, Predictive};
/// # use ppl_models::gp::{Kernel, LatentGp};
/// #[model]
/// fn classify(x: &[f64], labels: &[i32], new: Option<&[f64]>) {
///     let length = sample!(LogNormal::new(0.5, 0.3));
///     let f = LatentGp::new("f", &Kernel::matern52(length).variance(9.0), x);
///     observe!("labels", Bernoulli::from_logit(f.values()), labels);
///     if let Some(new) = new {
///         deterministic!("chance", f.at("new", new).sigmoid());
///     }
/// }
///
/// let (x, labels) = ([0.0, 0.5, 1.0, 1.5, 4.0, 4.5, 5.0, 5.5], [0, 0, 0, 0, 1, 1, 1, 1]);
/// let fit = Nuts::new().seed(1).run(&classify(&x, &labels, None))?;
/// let chance = Predictive::new(&fit).seed(2).run(&classify(&x, &labels, Some(&[0.7, 4.7])))?.site("chance")?.mean();
/// assert!(chance[0] < 0.2 && chance[1] > 0.8);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LatentGp {
    kernel: Kernel,
    values: Value,
    /// Unless the model has failed.
    expansion: Option<Expansion>,
}

#[derive(Clone, Debug)]
enum Expansion {
    /// `values` is `lower z` at the `points`.
    Points {
        points: Value,
        lower: Value,
        z: Value,
        is_exact: bool,
    },
    Waves {
        waves: Waves,
        weights: Value,
    },
}

fn standard_normals(name: &str, len: usize) -> Value {
    outside_plates(|| sample!(format!("{name}.z"), Normal::new(0.0, 1.0).expand([len])))
}

/// Of `matrix`, whose rounding is that of the `prior` covariance.
fn root(matrix: Value, prior: Value) -> Value {
    (matrix + Value::identity(matrix.shape()[0]) * (JITTER * prior.diagonal().mean())).cholesky()
}

fn exact_rows(x: Value) -> Result<usize> {
    Some(x.shape()[0]).filter(|&rows| rows <= MAX_ROWS).ok_or_else(|| too_large(x.shape()[0], MAX_ROWS))
}

fn data(x: Value) -> Result<Rows> {
    match varies(x) {
        true => Err(error!(
            Unsupported,
            "the Hilbert-space approximation needs inputs that are data; for latent ones use inducing points"
        )),
        false => Rows::new("x", read(x)?),
    }
}

impl LatentGp {
    /// The exact process at up to 5,000 rows of `x`, with a mean of 0.
    #[track_caller]
    pub fn new(name: &str, kernel: &Kernel, x: impl Into<Value>) -> Self {
        Self::of(name, kernel, x.into(), None)
    }

    /// The same with a latent for each inducing point or basis function, and any number of rows. What they cannot express is left out.
    ///
    /// Unless its points are given, the `approximation` needs [`covering`](Approximation::covering). Inducing points take about 45
    /// bytes for each pair of a row and a point, of which there may be 10^8.
    #[track_caller]
    pub fn approximate(
        name: &str,
        kernel: &Kernel,
        x: impl Into<Value>,
        approximation: &Approximation,
    ) -> Self {
        Self::of(name, kernel, x.into(), Some(approximation))
    }

    /// The function at each row of its inputs, as a vector.
    pub fn values(&self) -> Value {
        self.values
    }

    /// The function at other inputs, given its values. An exact process draws what they leave open at a new site, `<name>.z`, so
    /// call this only when predicting. It must also still have the inputs that it was fitted to.
    #[track_caller]
    pub fn at(&self, name: &str, x: impl Into<Value>) -> Value {
        let Some(expansion) = &self.expansion else { return self.values };
        let x = x.into();
        at_callers_line(|| as_rows(x).and_then(|x| expansion.at(name, &self.kernel, x)))
            .unwrap_or_else(failure)
    }

    #[track_caller]
    fn of(name: &str, kernel: &Kernel, x: Value, approximation: Option<&Approximation>) -> Self {
        let made = at_callers_line(|| {
            let x = as_rows(x)?;
            let expansion = Expansion::new(name, kernel, x, approximation)?;
            let values = match expansion {
                Expansion::Points { lower, z, is_exact: true, .. } => lower.matmul(z),
                _ => expansion.at(name, kernel, x)?,
            };
            Ok((values, expansion))
        });
        match made {
            Ok((values, expansion)) => Self { kernel: kernel.clone(), values, expansion: Some(expansion) },
            Err(cause) => Self { kernel: kernel.clone(), values: failure(cause), expansion: None },
        }
    }
}

impl Expansion {
    fn new(name: &str, kernel: &Kernel, x: Value, approximation: Option<&Approximation>) -> Result<Self> {
        let width = x.shape()[1];
        kernel.check(width)?;
        let points = match approximation.map(|own| own.basis(kernel, width, None)).transpose()? {
            None => exact_rows(x).map(|_| x)?,
            Some(Basis::Inducing(points)) => Value::from(&points).reshape([points.len() / width, width]),
            Some(Basis::Hilbert(waves)) => {
                let weights = (0.5 * waves.log_variances(kernel)).exp() * standard_normals(name, waves.len);
                return Ok(Self::Waves { waves, weights });
            }
        };
        let (matrix, z) = (kernel.matrix(points), standard_normals(name, points.shape()[0]));
        Ok(Self::Points { points, lower: root(matrix, matrix), z, is_exact: approximation.is_none() })
    }

    fn at(&self, name: &str, kernel: &Kernel, x: Value) -> Result<Value> {
        match *self {
            Self::Points { points, is_exact: false, .. } if x.shape()[0] * points.shape()[0] > MAX_PAIRS => {
                Err(error!(
                    TooLarge,
                    "{} rows and {} inducing points are past the limit of 10^8 pairs; use fewer points, or `Approximation::hilbert`",
                    x.shape()[0],
                    points.shape()[0]
                ))
            }
            Self::Points { points, lower, z, is_exact: false } => {
                Ok(kernel.cross(x, points).matmul(lower.solve_lower_transposed(z)))
            }
            Self::Points { points, lower, z, is_exact: true } => {
                let rows = exact_rows(x)?;
                let (known, prior) = (lower.solve_lower(kernel.cross(points, x)), kernel.matrix(x));
                let rest = root(prior - known.transpose().matmul(known), prior);
                Ok(known.transpose().matmul(z) + rest.matmul(standard_normals(name, rows)))
            }
            Self::Waves { ref waves, weights } => {
                let x = data(x)?.shaped(&[waves.bounds.len()])?;
                let numbers = x.array().to_f64();
                waves.check_inside(&numbers).and(check_result(&[x.count(), waves.len]))?;
                Ok(Value::from(Array::new([x.count(), waves.len], waves.values(&numbers))?).matmul(weights))
            }
        }
    }
}
