//! The peak of the posterior or of the likelihood.

use ppl_core::{Array, Model, Name, Result};

use super::lbfgs::{Lbfgs, Progress};
use crate::intercept::{intercept, is_latent, without_result};
use crate::mcmc::{Driver, LogDensity, Settings, chain_rng, check_iterations, each_chain, height};
use crate::options::{Options, setters};
use crate::posterior::{Form, Posterior};
use crate::{Draws, Init, Warning};

const MEMORY: usize = 20;
pub(super) const MAX_ITERATIONS: usize = 10_000;
/// A move of one coordinate that gains this much shows that a climb has ended too early.
const TELLING_GAIN: f64 = 1e-4;
/// How many of the steepest coordinates are tried, and how often a climb goes on from such a move.
const TRIED: usize = 20;
const RESTARTS: usize = 10;

/// Where a climb ended.
pub(super) struct Summit {
    pub x: Vec<f64>,
    pub lp: f64,
    pub iterations: usize,
    pub gradients: u64,
    /// If it is no peak, the coordinate that is most to blame.
    pub culprit: Option<usize>,
}

impl Summit {
    fn climb(
        posterior: &Posterior<'_>,
        init: &Init,
        most: usize,
        driver: &Driver<'_>,
        index: usize,
    ) -> Result<Self> {
        let mut density = posterior.density();
        let start = posterior.start(init, &mut density, &mut chain_rng(driver.settings.seed, index))?;
        let (mut lbfgs, mut iterations, mut restarts) = (Lbfgs::new(&mut density, start, MEMORY)?, 0, 0);
        let culprit = loop {
            iterations += 1;
            let progress = lbfgs.step(&mut density)?;
            if progress == Progress::Moved && iterations < most && !driver.is_stopped() {
                continue;
            }
            let steepest = (0..lbfgs.x.len())
                .max_by(|&a, &b| lbfgs.gradient[a].abs().total_cmp(&lbfgs.gradient[b].abs()));
            match second_look(&mut density, &lbfgs)? {
                Some((_, Some(x)))
                    if progress != Progress::Moved && restarts < RESTARTS && iterations < most =>
                {
                    let fresh = Lbfgs::new(&mut density, x, MEMORY)?;
                    (lbfgs, restarts) = (fresh.after(&lbfgs), restarts + 1);
                }
                Some((coordinate, _)) => break Some(coordinate),
                None => break steepest.filter(|_| progress == Progress::Moved),
            }
        };
        let Lbfgs { x, lp, gradients, .. } = lbfgs;
        Ok(Self { x, lp, iterations, gradients, culprit })
    }

    /// The highest peak from each chain's start, or if none is a peak, the highest point.
    pub fn best(
        posterior: &Posterior<'_>,
        options: &Options,
        settings: &Settings,
        most: usize,
    ) -> Result<Self> {
        check_iterations("max_iterations", most)?;
        let summits =
            each_chain(settings, |driver, index| Self::climb(posterior, &options.init, most, driver, index))?;
        let gradients = summits.iter().map(|summit| summit.gradients).sum();
        let best = summits
            .into_iter()
            .max_by(|a, b| b.culprit.is_some().cmp(&a.culprit.is_some()).then(a.lp.total_cmp(&b.lp)));
        Ok(Self { gradients, ..best.expect("there is at least one start") })
    }

    pub fn warning(&self, posterior: &Posterior<'_>) -> Option<Warning> {
        let site = posterior.space.owner(self.culprit?)?.clone();
        Some(Warning::NoOptimum { site, iterations: self.iterations })
    }
}

/// Where some coordinates are far stiffer than others, as in the neck of a funnel, L-BFGS expects no gain from the soft
/// ones. This finds the coordinate that gains most by itself, with its better point, or with none if its gradient
/// leads only to where there is no finite one.
fn second_look(density: &mut dyn LogDensity, at: &Lbfgs) -> Result<Option<(usize, Option<Vec<f64>>)>> {
    let mut order: Vec<usize> = (0..at.x.len()).collect();
    order.sort_by(|&a, &b| at.gradient[b].abs().total_cmp(&at.gradient[a].abs()));
    let (mut found, mut best, mut gradient) = (None, at.lp + TELLING_GAIN, at.x.clone());
    for i in order.into_iter().take(TRIED) {
        let lengths = (0..17).map(|power| at.x[i].abs().max(1.0) * 0.1_f64.powi(power));
        let mut is_blocked = None;
        for length in lengths.take_while(|length| length * at.gradient[i].abs() > TELLING_GAIN) {
            let mut x = at.x.clone();
            x[i] += length.copysign(at.gradient[i]);
            let lp = height(density.eval(&x, &mut gradient))?;
            let is_finite = lp.is_finite() && gradient.iter().all(|slope| slope.is_finite());
            is_blocked = Some(!is_finite);
            if is_finite && lp > best {
                (found, best) = (Some((i, Some(x))), lp);
            }
        }
        if is_blocked == Some(true) {
            found.get_or_insert((i, None));
        }
    }
    Ok(found)
}

/// The result of [`Map`] or [`Mle`].
#[derive(Clone, Debug)]
pub struct Optimum {
    draws: Draws,
    log_density: f64,
    iterations: usize,
}

impl Optimum {
    /// The value of a latent, deterministic or `param!` site, or of a family.
    pub fn value(&self, name: impl Into<Name>) -> Result<Array> {
        let site = self.draws.site(name)?;
        Array::new(site.shape(), site.mean())
    }

    /// The point as a single draw, for prediction and files. Its summary warns unless it has [`converged`](Self::converged).
    pub fn draws(&self) -> &Draws {
        &self.draws
    }

    /// The log joint density there, or under [`Mle`] the log likelihood, with all constants.
    pub fn log_density(&self) -> f64 {
        self.log_density
    }

    /// Whether it is a peak. It is not if the iterations ran out, or if the density grows without bound, as that of a centred
    /// hierarchy does when its scale goes to 0.
    pub fn converged(&self) -> bool {
        self.draws.caveats().is_empty()
    }

    /// The iterations of the climb that found it.
    pub fn iterations(&self) -> usize {
        self.iterations
    }
}

/// The posterior mode (maximum a posteriori), by L-BFGS. It is the mode on the sites' own scales, with no Jacobians, and
/// `param!` sites are fitted too.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::{Map, Mle};
/// #[model]
/// fn coin(heads: i32) {
///     observe!("heads", Binomial::new(10, sample!("bias", Beta::new(3.0, 3.0))), heads);
/// }
///
/// let mode = Map::new().seed(1).run(&coin(8))?;
/// assert!(mode.converged() && (mode.value("bias")?.item()? - 10.0 / 14.0).abs() < 1e-8);
/// assert!((Mle::new().seed(1).run(&coin(8))?.value("bias")?.item()? - 0.8).abs() < 1e-8);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Map {
    options: Options,
    max_iterations: usize,
}

/// Maximum likelihood, by L-BFGS: as [`Map`], but the priors of the continuous latents give only their supports.
/// Those of sites that are summed out belong to the likelihood.
#[derive(Clone, Debug)]
#[must_use]
pub struct Mle {
    options: Options,
    max_iterations: usize,
}

/// The builder methods of a type that has `options` and `max_iterations`.
macro_rules! climber {
    ($type:ident) => {
        impl Default for $type {
            fn default() -> Self {
                Self { options: Options::default(), max_iterations: MAX_ITERATIONS }
            }
        }

        impl $type {
            setters!(new, threads, seed, shrink_data, init, keep);

            /// How many climbs it makes, each from its own start. The highest peak is taken. The default is 4.
            pub fn restarts(mut self, restarts: usize) -> Self {
                self.options.settings.chains = restarts;
                self
            }

            /// The most iterations of each climb. The default is 10,000.
            pub fn max_iterations(self, max_iterations: usize) -> Self {
                Self { max_iterations, ..self }
            }

            /// Lets `token` end the climbs where they are.
            pub fn cancel_with(mut self, token: &crate::CancelToken) -> Self {
                self.options.settings.cancel = Some(token.clone());
                self
            }
        }
    };
}
pub(super) use climber;

climber!(Map);
climber!(Mle);

impl Map {
    /// Finds the mode of the posterior of `model`.
    pub fn run<T>(&self, model: &Model<'_, T>) -> Result<Optimum> {
        optimum(&self.options, self.max_iterations, &without_result(model), "map")
    }
}

impl Mle {
    /// Finds the peak of the likelihood of `model`.
    pub fn run<T>(&self, model: &Model<'_, T>) -> Result<Optimum> {
        let likelihood = intercept(&without_result(model), |site| {
            (is_latent(site) && !site.support().is_discrete() && site.kind() == ppl_core::SiteKind::Sample)
                .then(|| site.scale_by(0.0));
            Ok(())
        });
        optimum(&self.options, self.max_iterations, &likelihood, "mle")
    }
}

/// The settings of climbs, whose chains are their starts.
pub(super) fn climbing_settings(options: &Options) -> Result<Settings> {
    crate::mcmc::check_count("restarts", options.settings.chains, 1, 100_000)?;
    options.checked_settings()
}

fn optimum(options: &Options, most: usize, model: &Model<'_>, method: &'static str) -> Result<Optimum> {
    let settings = climbing_settings(options)?;
    let posterior = Posterior::new(Form::Peak, model, options, settings.seed)?;
    let summit = Summit::best(&posterior, options, &settings, most)?;
    let mut draw = posterior.most_probable(&summit.x, &options.keep)?;
    draw.gradients = summit.gradients;
    let draws = Draws::new(vec![draw], settings.independent(method, false))
        .noting(crate::draws::notes!(starts = settings.chains, max_iterations = most))
        .noting(options.notes())
        .with_caveats(summit.warning(&posterior).into_iter().collect());
    Ok(Optimum { draws, log_density: summit.lp, iterations: summit.iterations })
}
