//! The settings of a regression.

use std::sync::Arc;

use ppl_core::{Data, Result};
use ppl_infer::Nuts;

use super::hyperparameter::Given;
use super::kernel::Form;
use super::problem::{Problem, check_numbers, inputs, targets};
use super::search::Search;
use super::{Approximation, FittedGp, Hyperparameter, Kernel, SampledGp};
use crate::Accuracy;
use crate::accuracy::iteration_options;
use crate::errors::{check_between, error};

/// Up to this many rows, several climbs are cheap.
const FEW_ROWS: usize = 1000;

/// Regression on a Gaussian process, with normal noise. Inputs have the shape `[row, column]` or are a vector, and hyperparameters
/// are in the units of the data.
///
/// It is exact for up to 20,000 rows, in time that grows with their cube. Give more rows an [`approximation`](Self::approximation).
///
/// ```
/// # use ppl_models::gp::{GaussianProcess, Kernel};
/// let x: Vec<f64> = (0..40).map(|i| 0.25 * f64::from(i)).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (100.0 * x * x).sin()).collect();
/// let fit = GaussianProcess::new(Kernel::matern52(1.0)).fit(&x, &y)?;
/// println!("{fit}");
///
/// let (low, high) = fit.predict([4.1])?.interval(0.99)?[0];
/// assert!(low < 4.1_f64.sin() && 4.1_f64.sin() < high && high - low < 0.3);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GaussianProcess {
    kernel: Kernel,
    noise: Hyperparameter,
    /// Unless it is the targets'.
    mean: Option<f64>,
    approximation: Option<Approximation>,
    restarts: Option<usize>,
    max_iterations: usize,
    tolerance: f64,
}

impl GaussianProcess {
    /// With a mean of 0, and noise that is learned.
    pub fn new(kernel: Kernel) -> Self {
        let (noise, mean) = (Hyperparameter::by_default(0.0), Some(0.0));
        Self {
            kernel,
            noise,
            mean,
            approximation: None,
            restarts: None,
            max_iterations: 500,
            tolerance: 1e-5,
        }
    }

    /// The variance of the noise: where a fit starts, unless it is [fixed](Hyperparameter::fixed) or 0. Otherwise a fit starts from
    /// a tenth of the targets' variance, and [`condition`](Self::condition) takes it to be 0.
    pub fn noise_variance(self, variance: impl Into<Hyperparameter>) -> Self {
        let noise = variance.into();
        Self {
            noise: Hyperparameter { is_fixed: noise.is_fixed || noise.numbers() == [0.0], ..noise },
            ..self
        }
    }

    /// The prior mean, to which predictions return far from the data.
    pub fn mean(self, mean: f64) -> Self {
        Self { mean: Some(mean), ..self }
    }

    /// Takes the mean of the targets as the prior mean. Use it for targets that are far from 0.
    pub fn centered(self) -> Self {
        Self { mean: None, ..self }
    }

    /// Makes the cost linear in the rows.
    pub fn approximation(self, approximation: Approximation) -> Self {
        Self { approximation: Some(approximation), ..self }
    }

    /// How many climbs a fit makes, from the best of the given start and eight or more that suit the data. The default is 3 for up to
    /// 1,000 rows, and 1 for more.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts: Some(restarts), ..self }
    }

    iteration_options!(
        "500",
        "A climb has converged once three steps gain no more than this. The default is 1e-5."
    );

    /// Learns the hyperparameters by the marginal likelihood, times any priors. It needs no seed.
    pub fn fit(&self, x: impl Data, y: impl Data) -> Result<FittedGp> {
        let problem = self.problem(x, y)?;
        let (theta, accuracy) = self.climb(&Search::new(&problem, &self.noise)?, &problem)?;
        FittedGp::new(Arc::new(problem), &theta, accuracy)
    }

    /// The posterior with the hyperparameters as they are.
    pub fn condition(&self, x: impl Data, y: impl Data) -> Result<FittedGp> {
        let problem = self.problem(x, y)?;
        if self.noise.is_default {
            self.check_repeats(&problem)?;
        }
        FittedGp::new(
            Arc::new(problem),
            &[&self.kernel.numbers(), self.noise.numbers()].concat(),
            Accuracy::Exact,
        )
    }

    /// Draws the hyperparameters by NUTS, with the function integrated out. Chains start where [`fit`](Self::fit) ends.
    ///
    /// One that has no [prior](Hyperparameter::prior) gets a log-normal that spans its start and the scale of the data. Its
    /// logarithm is centred between the two, with an sd of half their distance plus 1, or plus 2 for a variance or the noise.
    pub fn sample(&self, x: impl Data, y: impl Data, sampler: &Nuts) -> Result<SampledGp> {
        let problem = Arc::new(self.problem(x, y)?);
        let mut search = Search::new(&problem, &self.noise)?;
        search.complete_priors();
        let (peak, _) = self.climb(&search, &problem)?;
        SampledGp::new(&problem, &search.free, &peak, sampler)
    }

    fn climb(&self, search: &Search<'_>, problem: &Problem) -> Result<(Vec<f64>, Accuracy)> {
        let runs = self.restarts.unwrap_or(if problem.y.len() <= FEW_ROWS { 3 } else { 1 });
        check_between("restarts", runs, 1, 10_000)?;
        search.best(runs, self.max_iterations, self.tolerance)
    }

    fn problem(&self, x: impl Data, y: impl Data) -> Result<Problem> {
        let x = inputs(x)?;
        let mut y = targets(y, x.count())?;
        check_numbers(&self.kernel, x.width())?;
        match &self.noise.given {
            Given::Value(_) => {
                return Err(error!(
                    InvalidArgument,
                    "`noise_variance` is a `Value`, but a ready-made fit takes numbers"
                ));
            }
            Given::Numbers(numbers) if numbers == &[0.0] => {}
            Given::Numbers(_) => self.noise.check("noise_variance", None)?,
        }
        let mean = self.mean.unwrap_or_else(|| y.iter().sum::<f64>() / y.len() as f64);
        y.iter_mut().for_each(|y| *y -= mean);
        let basis = self.approximation.as_ref().map(|own| own.basis(&self.kernel, x.width(), Some(&x)));
        let problem = Problem::new(self.kernel.clone(), &x, y, mean, basis.transpose()?)?;
        if self.noise.is_fixed && self.noise.numbers() == [0.0] {
            self.check_repeats(&problem)?;
        }
        Ok(problem)
    }

    /// Without noise, one input cannot have two targets.
    fn check_repeats(&self, Problem { x, y, covariance, .. }: &Problem) -> Result<()> {
        let point = |row: usize| &x[row * covariance.width..][..covariance.width];
        let mut order: Vec<usize> = (0..y.len()).collect();
        order.sort_by(|&a, &b| point(a).partial_cmp(point(b)).expect("inputs are finite"));
        match order.array_windows().find(|&&[a, b]| point(a) == point(b) && y[a] != y[b]) {
            Some([a, b]) if !self.kernel.has(Form::White) => Err(error!(
                InvalidArgument,
                "rows {a} and {b} have the same input and different targets, which needs noise; set `noise_variance` above 0"
            )),
            _ => Ok(()),
        }
    }
}
