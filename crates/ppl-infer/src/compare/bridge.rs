//! The evidence from posterior draws, by bridge sampling.

use std::f64::consts::{LN_2, TAU};

use ppl_core::internal::linalg::{add_scaled, dot, matmul, symmetric_eigen};
use ppl_core::internal::{check_proper, free_given, fresh_seed, plain_value};
use ppl_core::{Error, ErrorKind, Model, Result, Site};
use rustc_hash::FxHashMap;

use super::evidence::{MAX_ERROR, ModelEvidence};
use crate::Draws;
use crate::diagnostics::{Dependence, Moments, Series};
use crate::intercept::without_result;
use crate::mcmc::{chain_rng, normals};
use crate::options::Options;
use crate::particles::log_mean;
use crate::posterior::{Form, Posterior};
use crate::predictive::{Replay, replay};

const MAX_DIM: usize = 2000;
/// The draws that it takes: so many, and twice the coordinates.
const FEWEST_DRAWS: usize = 100;
const MAX_ITERATIONS: usize = 1000;
const TOLERANCE: f64 = 1e-10;
const INEXACT: [&str; 2] = ["sgld", "sghmc"];

/// The evidence of a model from draws of its posterior, by the warped bridge sampling of Meng and Schilling (2002).
///
/// A normal distribution is fitted to the first half of each chain, in unconstrained coordinates, and bridged to the second.
/// Every prior must be proper, and every latent continuous or summed out.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::{BridgeSampling, Nuts};
/// #[model]
/// fn coin(concentration: f64) {
///     observe!("heads", Binomial::new(20, sample!("bias", Beta::new(concentration, concentration))), 17);
/// }
///
/// let evidence = |model| BridgeSampling::new().seed(1).run(&Nuts::new().seed(1).run(&model)?, &model);
/// let (any, fair) = (evidence(coin(1.0))?, evidence(coin(1000.0))?);
/// assert!((any.log + 21_f64.ln()).abs() < 0.01);
/// println!("{}", any.over(&fair));
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BridgeSampling {
    seed: Option<u64>,
}

impl BridgeSampling {
    /// With a fresh seed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the estimate reproducible.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed) }
    }

    /// The evidence of `model`, from Markov chains that have converged to its posterior.
    pub fn run<T>(&self, draws: &Draws, model: &Model<'_, T>) -> Result<ModelEvidence> {
        estimate(draws, &without_result(model), self.seed.unwrap_or_else(fresh_seed))
    }
}

fn estimate(draws: &Draws, model: &Model<'_>, seed: u64) -> Result<ModelEvidence> {
    if draws.dependence() != Dependence::Markov || INEXACT.contains(&draws.method()) {
        let message = format!(
            "bridge sampling needs exact draws of equal weight, and those by {} are not; use `Nuts`, or `Smc` and `evidence`",
            draws.method()
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let posterior = Posterior::new(Form::Smooth, model, &Options::default(), draws.seed().unwrap_or(0))?;
    let dim = posterior.dim();
    if dim > MAX_DIM || draws.len() < FEWEST_DRAWS + 2 * dim {
        let (least, found) = (FEWEST_DRAWS + 2 * dim, draws.len());
        let message = format!(
            "bridge sampling takes up to {MAX_DIM} coordinates, and {dim} need {least} draws or more; there are {found}"
        );
        return Err(Error::new(
            if dim > MAX_DIM { ErrorKind::TooLarge } else { ErrorKind::InvalidArgument },
            message,
        ));
    }
    let mut density = posterior.density();
    let chains = coordinates(draws, model, &posterior)?;
    if dim == 0 {
        return Ok(ModelEvidence { log: density.height(&[])?, se: Some(0.0), warnings: Vec::new() });
    }
    let (first, second): (Vec<&[f64]>, Vec<&[f64]>) =
        chains.iter().map(|own| own.split_at(own.len() / dim / 2 * dim)).unzip();
    let normal = Normal::fit(&first.concat(), dim)?;
    // The posterior, made symmetric about the normal's mean, over the normal.
    let mut log_ratio = |x: &[f64]| -> Result<f64> {
        let mirrored: Vec<f64> = normal.mean.iter().zip(x).map(|(mean, x)| 2.0 * mean - x).collect();
        Ok(log_mean(&[density.height(x)?, density.height(&mirrored)?]) - normal.log_density(x))
    };
    let own = second.iter().map(|chain| chain.chunks(dim).map(&mut log_ratio).collect());
    let own: Vec<Vec<f64>> = own.collect::<Result<_>>()?;
    if own.iter().flatten().any(|ratio| !ratio.is_finite()) {
        return Err(Error::new(
            ErrorKind::Numerical,
            "the model has no density at some of the draws; is it the one that was fitted?",
        ));
    }
    let (mut rng, count) = (chain_rng(seed, usize::MAX), own.iter().map(Vec::len).sum());
    let proposed: Vec<f64> =
        (0..count).map(|_| log_ratio(&normal.draw(&normals(dim, &mut rng)))).collect::<Result<_>>()?;
    Ok(ModelEvidence { warnings: draws.summary().warnings().to_vec(), ..bridge(&own, &proposed)? })
}

/// Each chain's draws in unconstrained coordinates, row after row.
fn coordinates(draws: &Draws, model: &Model<'_>, posterior: &Posterior<'_>) -> Result<Vec<Vec<f64>>> {
    let outputs = |run: &Replay| {
        let sites: FxHashMap<_, &Site> = run.sites.iter().map(|site| (site.name(), site)).collect();
        let free = posterior.space.blocks().iter().filter_map(|block| sites.get(&block.name)).map(|&site| {
            check_proper(site)?;
            Ok(plain_value(site).map(|value| free_given(site, value, run.key)))
        });
        Ok((free.filter_map(Result::transpose).collect::<Result<_>>()?, ()))
    };
    let mut chains = vec![Vec::new(); draws.chain_count()];
    replay(draws, model, outputs, |chain, x, ()| {
        let stray = x.iter().position(|own| !own.is_finite()).or((x.len() != posterior.dim()).then_some(0));
        if let Some(site) = stray.and_then(|coordinate| posterior.space.owner(coordinate)) {
            let message = "a draw is on or past the edge of the support; if the draws were rounded, store them with more digits";
            return Err(Error::new(ErrorKind::OutsideSupport, message).at_site(site));
        }
        chains[chain].extend_from_slice(x);
        Ok(())
    })?;
    Ok(chains)
}

/// The optimal bridge of Meng and Wong (1996) between log ratios at the posterior's `chains` and at `proposed` draws, with the
/// error of Frühwirth-Schnatter (2004).
fn bridge(chains: &[Vec<f64>], proposed: &[f64]) -> Result<ModelEvidence> {
    let ess = |chains: &[Vec<f64>]| {
        Series::of_chains(chains.iter().map(Vec::as_slice)).ess_mean().unwrap_or(proposed.len() as f64)
    };
    let (own, odds) =
        (chains.concat(), (ess(chains).min(proposed.len() as f64) / proposed.len() as f64).ln());
    // The log of the chance that a point with this ratio came from the posterior, or with `side` -1, from the proposal.
    let chance = |ratio: f64, log: f64, side: f64| -(log_mean(&[0.0, -side * (ratio - log + odds)]) + LN_2);
    let chances = |ratios: &[f64], log: f64, side: f64| -> Vec<f64> {
        ratios
            .iter()
            .map(|&ratio| if ratio.is_finite() { chance(ratio, log, side) } else { f64::NEG_INFINITY })
            .collect()
    };
    let mut log = Moments::of(&own, None).mean;
    let has_settled = (0..MAX_ITERATIONS).any(|_| {
        let step = log_mean(&chances(proposed, log, 1.0)) - log_mean(&chances(&own, log, -1.0)) - odds;
        log += step;
        step.abs() <= TOLERANCE * log.abs().max(1.0)
    });
    let terms =
        |ratios: &[f64], side| chances(ratios, log, side).into_iter().map(f64::exp).collect::<Vec<_>>();
    let relative_variance = |terms: &[f64]| {
        let Moments { mean, sd } = Moments::of(terms, None);
        (sd / mean).powi(2)
    };
    let of_chains: Vec<Vec<f64>> = chains.iter().map(|chain| terms(chain, -1.0)).collect();
    let se = (relative_variance(&terms(proposed, 1.0)) / proposed.len() as f64
        + relative_variance(&of_chains.concat()) / ess(&of_chains))
    .sqrt();
    if has_settled && log.is_finite() && se <= MAX_ERROR {
        return Ok(ModelEvidence { log, se: Some(se), warnings: Vec::new() });
    }
    let message = "the posterior is too far from normal to bridge with so few draws; take more, write hierarchies non-centred, or use `Smc`";
    Err(Error::new(ErrorKind::Numerical, message))
}

/// In units of each coordinate's scale, its axes come from two thirds of the draws and its spread along them from the rest
/// (Lam, 2016). A sample's own covariance is too noisy in hundreds of dimensions.
struct Normal {
    mean: Vec<f64>,
    scales: Vec<f64>,
    /// Orthonormal rows.
    axes: Vec<f64>,
    spreads: Vec<f64>,
}

impl Normal {
    fn fit(rows: &[f64], dim: usize) -> Result<Self> {
        let column =
            |own: usize| Moments::of(&rows.iter().skip(own).step_by(dim).copied().collect::<Vec<_>>(), None);
        let (mean, scales): (Vec<f64>, Vec<f64>) = (0..dim).map(column).map(|own| (own.mean, own.sd)).unzip();
        let standard: Vec<f64> = rows
            .iter()
            .zip(mean.iter().zip(&scales).cycle())
            .map(|(x, (mean, scale))| (x - mean) / scale)
            .collect();
        let (first, rest) = standard.split_at(rows.len() / dim * 2 / 3 * dim);
        let (mut products, mut along) = (vec![0.0; dim * dim], vec![0.0; rest.len()]);
        matmul(&mut products, first, first, [dim, first.len() / dim, dim], [true, false]);
        let stuck = || {
            Error::new(
                ErrorKind::Numerical,
                "the draws do not vary in every direction; check that the chains move, and take more",
            )
        };
        let (_, axes) = scales
            .iter()
            .all(|&scale| scale > 0.0)
            .then(|| symmetric_eigen(products, dim))
            .flatten()
            .ok_or_else(stuck)?;
        let count = rest.len() / dim;
        matmul(&mut along, &axes, rest, [dim, dim, count], [false, true]);
        let spreads: Vec<f64> =
            along.chunks(count).map(|own| (dot(own, own) / count as f64).sqrt()).collect();
        if spreads.contains(&0.0) { Err(stuck()) } else { Ok(Self { mean, scales, axes, spreads }) }
    }

    fn draw(&self, noise: &[f64]) -> Vec<f64> {
        let mut standard = vec![0.0; noise.len()];
        for ((axis, spread), noise) in self.axes.chunks(noise.len()).zip(&self.spreads).zip(noise) {
            add_scaled(&mut standard, spread * noise, axis);
        }
        standard
            .iter()
            .zip(&self.scales)
            .zip(&self.mean)
            .map(|((own, scale), mean)| mean + scale * own)
            .collect()
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        let standard: Vec<f64> =
            x.iter().zip(&self.mean).zip(&self.scales).map(|((x, mean), scale)| (x - mean) / scale).collect();
        let term = |((axis, spread), scale): ((&[f64], &f64), &f64)| {
            -0.5 * ((dot(axis, &standard) / spread).powi(2) + TAU.ln()) - (spread * scale).ln()
        };
        self.axes.chunks(x.len()).zip(&self.spreads).zip(&self.scales).map(term).sum()
    }
}
