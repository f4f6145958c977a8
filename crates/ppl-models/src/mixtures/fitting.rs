//! The loop that EM and variational Bayes share.

use ppl_core::internal::fresh_seed;
use ppl_core::{Data, ErrorKind, Result};
use rayon::prelude::*;

use super::component::{Component, Covariance, Moments, assign};
use super::k_means::k_means;
use super::{FittedMixture, MixturePrior};
use crate::accuracy::{Accuracy, iteration_options};
use crate::errors::{check_count, check_positive, error};
use crate::logs::entropy;
use crate::passes::check_result;
use crate::random::stream;
use crate::rows::Rows;

/// The share by which each variance is raised, so that columns that depend on each other still have a Cholesky factor.
const RIDGE: f64 = 1e-10;

/// Fits a mixture of normal distributions, by EM or by [`variational`](Self::variational) Bayes. The units of the columns make no
/// difference to the clusters.
///
/// ```
/// # use ppl_models::mixtures::GaussianMixture;
/// let x = [-5.2, -4.9, -5.1, -4.8, 2.9, 3.1, 3.3, 2.7, 3.0, 3.0];
/// let mixture = GaussianMixture::new(2).seed(1).fit(x)?;
/// assert!((mixture.weights()[0] - 0.6).abs() < 1e-9 && (mixture.means().to_f64()[0] - 3.0).abs() < 1e-9);
/// assert_eq!(mixture.predict([2.5, -4.0])?, [0, 1]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GaussianMixture {
    components: usize,
    form: Covariance,
    prior: Option<MixturePrior>,
    variance_floor: f64,
    restarts: usize,
    max_iterations: usize,
    tolerance: f64,
    seed: Option<u64>,
}

impl GaussianMixture {
    /// EM for so many components, with full covariances.
    pub fn new(components: usize) -> Self {
        let (form, prior, seed) = (Covariance::Full, None, None);
        Self {
            components,
            form,
            prior,
            variance_floor: 1e-20,
            restarts: 4,
            max_iterations: 1000,
            tolerance: 1e-6,
            seed,
        }
    }

    /// The form of the covariances.
    pub fn covariance(self, form: Covariance) -> Self {
        Self { form, ..self }
    }

    /// Fits by variational Bayes under this prior. No component can then collapse, and those that the data does not need end
    /// with almost no weight.
    pub fn variational(self, prior: MixturePrior) -> Self {
        Self { prior: Some(prior), ..self }
    }

    /// The share of each column's variance that EM adds to each component's. The default is 1e-20.
    pub fn variance_floor(self, variance_floor: f64) -> Self {
        Self { variance_floor, ..self }
    }

    /// How many times it runs, each from its own k-means clusters. The best of those with the fewest
    /// [collapsed](FittedMixture::collapsed) components is kept. The default is 4.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts, ..self }
    }

    iteration_options!(
        "1,000",
        "It has converged once an iteration gains no more than this for each row. The default is 1e-6."
    );

    /// Makes the result the same each time.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Fits `x`, of shape `[row, column]` or a vector. Components come heaviest first.
    pub fn fit(&self, x: impl Data) -> Result<FittedMixture> {
        check_count("components", self.components).and(check_count("restarts", self.restarts))?;
        check_positive("variance_floor", self.variance_floor)
            .and(self.prior.as_ref().map_or(Ok(()), MixturePrior::check))?;
        let x = Rows::new("x", x)?;
        x.require(ErrorKind::InvalidArgument, |x| x.abs() < 1e150, "must be under 1e150 in size")?;
        let (rows, width) = (x.count(), x.width());
        if rows < self.components {
            return Err(error!(
                InvalidArgument,
                "`x` has {rows} rows, which is too few for {} components", self.components
            ));
        }
        check_result(&[rows, self.components]).and(check_result(&[
            self.components,
            width,
            self.form.block(width),
        ]))?;

        let mut standard = x.array().to_f64().into_owned();
        let [centres, variances] =
            Moments::new(Covariance::Diagonal, &standard, &vec![1.0; rows]).into_spread();
        let sds: Vec<f64> = variances.into_iter().map(f64::sqrt).collect();
        standard.iter_mut().enumerate().for_each(|(i, x)| *x = (*x - centres[i % width]) / sds[i % width]);

        let seed = self.seed.unwrap_or_else(fresh_seed);
        let runs =
            (0..self.restarts).into_par_iter().map(|restart| self.climb(&standard, width, seed, restart));
        let merit =
            |run: &FittedMixture| (std::cmp::Reverse(run.collapsed.len()), run.objectives.last().copied());
        let better = |best: FittedMixture, other| Ok(if merit(&other) > merit(&best) { other } else { best });
        let mut best = runs.try_reduce_with(better).expect("there is a run")?;
        let log_jacobian = rows as f64 * sds.iter().map(|sd| sd.ln()).sum::<f64>();
        best.objectives.iter_mut().for_each(|objective| *objective -= log_jacobian);
        for Component { mean, root, .. } in &mut best.components {
            mean.iter_mut().zip(&sds).zip(&centres).for_each(|((own, sd), centre)| *own = centre + sd * *own);
            root.iter_mut().enumerate().for_each(|(entry, own)| *own *= sds[entry / self.form.block(width)]);
        }
        Ok(best)
    }

    fn climb(&self, x: &[f64], width: usize, seed: u64, restart: usize) -> Result<FittedMixture> {
        let (count, rows) = (self.components, x.len() / width);
        let mut shares = vec![0.0; rows * count];
        let (clusters, _) = k_means(x, width, count, &mut stream(seed, restart));
        clusters.into_iter().enumerate().for_each(|(row, cluster)| shares[row * count + cluster] = 1.0);
        let (mut components, mut objectives) = (Vec::new(), Vec::<f64>::new());
        let accuracy = Accuracy::iterate(self.max_iterations, self.tolerance, || {
            let broken = || {
                error!(
                    Numerical,
                    "a covariance is not positive definite; raise the `variance_floor`, or the prior's `variance_share`"
                )
            };
            let objective;
            (components, objective) = self.step(x, &mut shares).ok_or_else(broken)?;
            let change =
                objectives.last().map_or(f64::INFINITY, |last| (objective - last).abs() / rows as f64);
            objectives.push(objective);
            Ok(change)
        })?;
        components.sort_by(|a: &Component, b| b.log_weight.total_cmp(&a.log_weight));
        // A column that is constant is no sign of a collapse.
        let varies: Vec<bool> =
            (0..width).map(|column| x[column..].iter().step_by(width).any(|&own| own != x[column])).collect();
        let is_collapsed = |&index: &usize| {
            let own = &components[index];
            let variances = own.covariance().into_iter().step_by(self.form.diagonal_step(width));
            let is_floor =
                |(sd, variance): (f64, f64)| sd * sd < 10.0 * (RIDGE * variance + self.variance_floor);
            own.pivots().zip(variances).zip(&varies).any(|(own, &varies)| varies && is_floor(own))
        };
        let collapsed = (0..count).filter(|index| self.prior.is_none() && is_collapsed(index)).collect();
        Ok(FittedMixture { components, objectives, collapsed, accuracy })
    }

    /// Fits the components to the `shares`, and shares the rows out again. Also gives the objective.
    fn step(&self, x: &[f64], shares: &mut [f64]) -> Option<(Vec<Component>, f64)> {
        let (count, rows) = (self.components, (shares.len() / self.components) as f64);
        let of = |index: usize| {
            Moments::new(self.form, x, &shares[index..].iter().step_by(count).copied().collect::<Vec<_>>())
        };
        let moments: Vec<Moments> = (0..count).map(of).collect();
        if let Some(prior) = &self.prior {
            let update = prior.update(self.form, moments)?;
            let bound = update.bound + entropy(shares);
            let effective = update
                .components
                .iter()
                .zip(update.effective)
                .map(|(own, log_weight)| Component { log_weight, ..own.clone() });
            assign(&effective.collect::<Vec<_>>(), x, shares);
            return Some((update.components, bound));
        }
        let component = |Moments { count, mean, mut scatter }| {
            scatter.iter_mut().for_each(|own| *own /= count.max(f64::MIN_POSITIVE));
            scatter
                .iter_mut()
                .step_by(self.form.diagonal_step(mean.len()))
                .for_each(|own| *own += RIDGE * *own + self.variance_floor);
            Component::new(self.form, (count / rows).ln(), mean, scatter)
        };
        let components: Vec<Component> = moments.into_iter().map(component).collect::<Option<_>>()?;
        let log_likelihood = assign(&components, x, shares).iter().sum();
        Some((components, log_likelihood))
    }
}
