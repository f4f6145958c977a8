//! A regression's data and kernel, and its posterior at any hyperparameters.

use ppl_core::internal::linalg::add_scaled;
use ppl_core::internal::{Staged, input, with_gradient};
use ppl_core::{Data, ErrorKind, Result};

use super::Kernel;
use super::approximation::Basis;
use super::covariance::Covariance;
use super::exact::{FLOOR, MAX_ROWS, Root, too_large};
use super::formulas::MAX_COLUMNS;
use super::hilbert::Waves;
use super::hyperparameter::Given;
use super::inducing::{Inducing, JITTER};
use super::weights::{CHUNK, Moments, Weights};
use crate::errors::{check_between, check_finite, error};
use crate::matrix::Matrix;
use crate::rows::Rows;

/// `theta` is the numbers of the kernel, and then the noise.
#[derive(Debug)]
pub(super) struct Problem {
    pub covariance: Covariance,
    pub x: Vec<f64>,
    /// Less the mean.
    pub y: Vec<f64>,
    pub mean: f64,
    pub method: Method,
}

pub(super) enum Method {
    Exact,
    Inducing(Vec<f64>),
    /// With the moments of the waves, and the log variances of their weights with the gradient of a weighted sum.
    Hilbert(Waves, Box<Moments>, Box<[Staged<'static, ()>; 2]>),
}

impl std::fmt::Debug for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Exact => "Exact",
            Self::Inducing(_) => "Inducing",
            Self::Hilbert(..) => "Hilbert",
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Solution {
    pub theta: Vec<f64>,
    pub log_evidence: f64,
    pub posterior: Posterior,
}

#[derive(Clone, Debug)]
pub(super) enum Posterior {
    /// With the whitened targets.
    Exact(Root, Vec<f64>),
    /// With the variance of the rows that the points miss.
    Inducing(Root, Box<(Moments, Weights)>, f64),
    /// With the prior sd of each wave.
    Hilbert(Vec<f64>, Box<(Moments, Weights)>),
}

/// Inputs as rows of one axis.
pub(super) fn inputs(x: impl Data) -> Result<Rows> {
    let x = Rows::new("x", x)?;
    x.require(ErrorKind::InvalidArgument, |x| x.abs() < 1e100, "must be under 1e100 in size")?;
    let width = x.width();
    check_between("columns of x", width, 1, MAX_COLUMNS).and_then(|()| x.shaped(&[width]))
}

pub(super) fn targets(y: impl Data, rows: usize) -> Result<Vec<f64>> {
    let y = Rows::new("y", y)?.shaped(&[1])?.counted(rows)?;
    y.require(ErrorKind::InvalidArgument, |y| y.abs() < 1e100, "must be under 1e100 in size")?;
    Ok(y.array().to_f64().into_owned())
}

pub(super) fn check_numbers(kernel: &Kernel, width: usize) -> Result<()> {
    match kernel
        .parts
        .iter()
        .find(|part| part.hyperparameters.iter().any(|own| matches!(own.given, Given::Value(_))))
    {
        Some(part) => Err(error!(
            InvalidArgument,
            "`{}` holds a `Value`, but a ready-made fit takes numbers; inside a model use `LatentGp` or `Kernel::matrix`",
            part.name
        )),
        None => kernel.check(width),
    }
}

impl Problem {
    /// The kernel is checked, and `y` has lost its `mean`.
    pub fn new(kernel: Kernel, x: &Rows, y: Vec<f64>, mean: f64, basis: Option<Basis>) -> Result<Self> {
        check_finite("mean", mean)?;
        let (covariance, x) = (Covariance::new(kernel, x.width()), x.array().to_f64().into_owned());
        let method = match basis {
            None if y.len() > MAX_ROWS => return Err(too_large(y.len(), MAX_ROWS)),
            None => Method::Exact,
            Some(Basis::Inducing(points)) => Method::Inducing(points),
            Some(Basis::Hilbert(waves)) => {
                let mut moments = Moments::new(waves.len);
                for (x, y) in x.chunks(CHUNK * covariance.width).zip(y.chunks(CHUNK)) {
                    moments.add(&Matrix::owning(y.len(), waves.values(x)).transposed(), y);
                }
                let spectrum = [spectrum(&covariance, &waves, false)?, spectrum(&covariance, &waves, true)?];
                Method::Hilbert(waves, moments.into(), spectrum.into())
            }
        };
        Ok(Self { covariance, x, y, mean, method })
    }

    pub fn solve(&self, theta: &[f64]) -> Result<Solution> {
        let (Self { covariance, x, y, .. }, noise) = (self, theta[self.covariance.len]);
        let with_weights = |moments: Moments| match noise {
            0.0 => Err(error!(InvalidArgument, "`noise_variance` is 0, but an approximation needs some")),
            _ => moments.solve(noise).map(|weights| Box::new((moments, weights))),
        };
        let (log_evidence, posterior) = match &self.method {
            Method::Exact => {
                let root = Root::of(covariance, theta, x, noise, FLOOR)?;
                let (white, log_density) = root.whiten(y);
                (log_density, Posterior::Exact(root, white))
            }
            Method::Inducing(points) => {
                let root = Root::of(covariance, theta, points, 0.0, JITTER)?;
                let fit = with_weights(Inducing { covariance, theta, points, root: &root }.moments(x, y)?)?;
                let missed = self.total_variance(theta)? - fit.0.gram.trace();
                (fit.1.log_evidence - 0.5 * missed / noise, Posterior::Inducing(root, fit, missed))
            }
            Method::Hilbert(_, moments, spectrum) => {
                let mut evaluator = spectrum[0].evaluator();
                let sds: Vec<f64> = evaluator.eval(theta)?.0.iter().map(|log| (0.5 * log).exp()).collect();
                let fit = with_weights(moments.scaled(&sds))?;
                (fit.1.log_evidence, Posterior::Hilbert(sds, fit))
            }
        };
        match log_evidence.is_finite() {
            true => Ok(Solution { theta: theta.to_vec(), log_evidence, posterior }),
            false => Err(error!(
                Numerical,
                "the marginal likelihood overflows; put the kernel's variance on the scale of the targets"
            )),
        }
    }

    /// Of the log evidence, in `theta`.
    pub fn gradient(&self, Solution { theta, posterior, .. }: Solution) -> Result<Vec<f64>> {
        let (Self { covariance, x, y, .. }, theta) = (self, &theta[..]);
        let (noise, mut gradient) = (theta[covariance.len], vec![0.0; covariance.len]);
        let in_noise = match (posterior, &self.method) {
            (Posterior::Exact(root, white), _) => {
                Root::pull_back(root.share, root.into_slopes(white), (covariance, theta, x), &mut gradient)?
            }
            (Posterior::Inducing(root, fit, missed), Method::Inducing(points)) => {
                let (excess, slope) = fit.0.slopes(&fit.1, noise);
                let inducing = Inducing { covariance, theta, points, root: &root };
                inducing.add_gradient([x, y], (&fit.0, &fit.1.mean, excess), noise, &mut gradient)?;
                slope + 0.5 * missed / (noise * noise)
            }
            (Posterior::Hilbert(_, fit), Method::Hilbert(.., spectrum)) => {
                let (excess, slope) = fit.0.slopes(&fit.1, noise);
                let inputs: Vec<f64> =
                    theta[..covariance.len].iter().copied().chain(excess.diagonal()).collect();
                add_scaled(&mut gradient, 0.5, &spectrum[1].evaluator().eval(&inputs)?.0[1..]);
                slope
            }
            _ => unreachable!("a solution is of its own problem"),
        };
        gradient.push(in_noise);
        Ok(gradient)
    }

    /// The log evidence, whose `gradient` it overwrites. Where the numbers break down it is minus infinity.
    pub fn height(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let found =
            self.solve(theta).and_then(|solution| Ok((solution.log_evidence, self.gradient(solution)?)));
        match found {
            Ok((height, own)) if own.iter().all(|slope| slope.is_finite()) => {
                gradient.copy_from_slice(&own);
                height
            }
            _ => f64::NEG_INFINITY,
        }
    }

    /// The prior variances of all rows.
    pub fn total_variance(&self, theta: &[f64]) -> Result<f64> {
        Ok(self.covariance.variances(theta, &self.x)?[0].iter().sum())
    }
}

fn spectrum(covariance: &Covariance, waves: &Waves, differentiates: bool) -> Result<Staged<'static, ()>> {
    let (kernel, len, waves) = (covariance.kernel.clone(), covariance.len, waves.clone());
    Staged::new(differentiates, &[], move || {
        let theta = input(&[len]);
        let logs = waves.log_variances(&kernel.reading(theta));
        match differentiates {
            true => Ok((with_gradient((logs * input(&[waves.len])).sum(), &[theta])?, ())),
            false => Ok((vec![logs], ())),
        }
    })
}
