//! The kernels that a block can have. Most of them also run alone.

use std::sync::Arc;

use ppl_core::{Model, Result};

use super::written::Written;
use super::{
    Current, Part, Recipe, RiemannianHmc, Target, continuous, discrete, elliptical, particles, sweep,
};
use crate::draws::notes;
use crate::intercept::without_result;
use crate::mcmc::{Algorithm, Settings, check_iterations};
use crate::options::{Options, setters};
use crate::programs::FilterSettings;
use crate::{Draws, Hmc, Microcanonical, Nuts, ParticleGibbs};

/// Any way to move a block of [`Gibbs`](crate::Gibbs). It may borrow data for `'a`.
///
/// [`Nuts`], [`Hmc`], [`Microcanonical`], [`RiemannianHmc`], [`Metropolis`], [`Slice`], [`EllipticalSlice`],
/// [`DiscreteGibbs`], [`Conditional`] and [`ParticleGibbs`] convert to it.
#[derive(Clone, Debug)]
pub struct GibbsKernel<'a>(Kind<'a>);

#[derive(Clone, Debug)]
enum Kind<'a> {
    Hamiltonian(Box<Options>),
    Riemannian(Box<RiemannianHmc<'a>>),
    Metropolis { steps: Option<usize>, proposal: Option<Written<'a>> },
    Slice,
    Elliptical,
    Discrete,
    Conditional(Written<'a>),
    Particles(FilterSettings),
}

impl GibbsKernel<'_> {
    /// Its kind and settings, for files. A run is resumed only if they are worded the same.
    pub(super) fn describe(&self) -> String {
        let (kind, notes) = match &self.0 {
            Kind::Hamiltonian(options) => match options.settings.algorithm {
                Algorithm::Nuts { .. } => ("nuts", options.settings.dynamics()),
                Algorithm::Hmc(_) => ("hmc", options.settings.dynamics()),
                Algorithm::Microcanonical(_) => ("microcanonical", options.settings.dynamics()),
            },
            Kind::Riemannian(sampler) => ("riemannian", sampler.notes()),
            Kind::Metropolis { steps, proposal } => {
                ("metropolis", notes!(steps = steps, proposal = proposal.is_some()))
            }
            Kind::Slice => ("slice", notes!()),
            Kind::Elliptical => ("elliptical slice", notes!()),
            Kind::Discrete => ("discrete gibbs", notes!()),
            Kind::Conditional(_) => ("conditional", notes!()),
            Kind::Particles(settings) => ("particle gibbs", settings.notes()),
        };
        notes.iter().fold(kind.to_owned(), |text, (name, value)| format!("{text} {name}: {value}"))
    }

    /// The updates for a block that the user gave this kernel.
    pub(super) fn recipes<'p>(
        &'p self,
        target: Target<'p>,
        part: &Part<'p>,
        run: &Settings,
    ) -> Result<Vec<Recipe<'p>>> {
        match self.0 {
            Kind::Hamiltonian(_) | Kind::Riemannian(_) => part.check_kind(false, "a gradient")?,
            Kind::Elliptical => part.check_kind(false, "`EllipticalSlice`")?,
            Kind::Discrete => part.check_kind(true, "`DiscreteGibbs`")?,
            _ => {}
        }
        self.recipes_for_any(target, part, run)
    }

    /// As [`recipes`](Self::recipes), but discrete sites that it cannot move are moved by [`DiscreteGibbs`].
    pub(super) fn recipes_for_any<'p>(
        &'p self,
        target: Target<'p>,
        part: &Part<'p>,
        run: &Settings,
    ) -> Result<Vec<Recipe<'p>>> {
        let (mut recipes, mut part) = (Vec::new(), part.clone());
        match &self.0 {
            _ if part.dim() == 0 => {}
            Kind::Conditional(program) => return Ok(vec![program.conditional(target, &part)?]),
            Kind::Particles(settings) => return Ok(vec![particles::recipe(target, &part, *settings)?]),
            Kind::Metropolis { steps, proposal: Some(program) } => {
                check_iterations("steps", steps.unwrap_or(1))?;
                let recipe;
                (recipe, part) = program.proposal(target, &part, steps.unwrap_or(1))?;
                recipes.push(recipe);
            }
            _ => {}
        }
        let [smooth, whole] = part.by_kind();
        recipes.extend(match &self.0 {
            _ if smooth.dim() == 0 => None,
            Kind::Hamiltonian(options) => {
                if options.transport.is_some() {
                    let message =
                        "a flow spans all the latents, so it cannot `precondition` a block of `Gibbs`";
                    return Err(ppl_core::Error::new(ppl_core::ErrorKind::InvalidArgument, message));
                }
                Some(continuous::hamiltonian(
                    target,
                    &smooth,
                    Settings { warmup: run.warmup, ..options.settings.clone() },
                )?)
            }
            Kind::Riemannian(sampler) => Some(sampler.recipe(target, &smooth, run.warmup)?),
            Kind::Metropolis { steps, .. } => {
                Some(continuous::random_walk(target, &smooth, *steps, run.warmup)?)
            }
            Kind::Slice => Some(continuous::slice(target, &smooth, run.warmup)),
            Kind::Elliptical => Some(elliptical::recipe(target, &smooth)?),
            Kind::Discrete | Kind::Conditional(_) | Kind::Particles(_) => None,
        });
        if whole.dim() > 0 {
            recipes.extend(discrete::recipes(target, &whole)?);
        }
        Ok(recipes)
    }
}

macro_rules! kernels {
    ($($type:ty: |$own:pat_param| $kind:expr;)+) => {$(
        impl<'a> From<$type> for GibbsKernel<'a> {
            fn from($own: $type) -> Self {
                Self($kind)
            }
        }
    )+};
}

kernels! {
    Nuts: |sampler| Kind::Hamiltonian(sampler.options.into());
    Hmc: |sampler| Kind::Hamiltonian(sampler.options.into());
    Microcanonical: |sampler| Kind::Hamiltonian(sampler.options.into());
    RiemannianHmc<'a>: |sampler| Kind::Riemannian(sampler.into());
    Metropolis<'a>: |sampler| Kind::Metropolis { steps: sampler.steps, proposal: sampler.proposal };
    Slice: |_| Kind::Slice;
    EllipticalSlice: |_| Kind::Elliptical;
    DiscreteGibbs: |_| Kind::Discrete;
    Conditional<'a>: |conditional| Kind::Conditional(conditional.0);
    ParticleGibbs: |sampler| Kind::Particles(sampler.filter);
}

/// The methods of a kernel that runs alone.
macro_rules! alone {
    ($method:literal, $warmup:literal) => {
        setters!(
            new,
            chains = "4",
            draws = "1,000",
            warmup = $warmup,
            threads,
            progress,
            seed,
            shrink_data,
            init
        );
        setters!(keep, cancel_with, long_runs);

        /// Samples the posterior of `model`. Its discrete latents are moved by [`DiscreteGibbs`], and its `param!`
        /// sites keep their initial values.
        pub fn run<T>(&self, model: &Model<'_, T>) -> Result<Draws> {
            sweep(&self.options, &[], &self.clone().into(), &without_result(model), $method)
        }
    };
}

/// Metropolis-Hastings, which needs no gradient: a random walk that learns the posterior's covariance in warm-up, or
/// a [`proposal`](Self::proposal) of your own. It suits a few coordinates, and densities that jump.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::Metropolis;
/// let model = Model::new(|| sample!("rate", Gamma::new(3.0, 1.0)));
/// let walked = Metropolis::new().seed(1).run(&model)?;
///
/// let scaling = Metropolis::new().proposal(|now| {
///     sample!("rate", LogNormal::new(now.get("rate").ln(), 1.0));
/// });
/// for fit in [walked, scaling.seed(1).run(&model)?] {
///     assert!((fit.site("rate")?.mean()[0] - 3.0).abs() < 0.3);
/// }
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Metropolis<'a> {
    options: Options,
    steps: Option<usize>,
    proposal: Option<Written<'a>>,
}

impl Default for Metropolis<'_> {
    fn default() -> Self {
        Self {
            options: Options::with(Settings { warmup: 1000, ..Settings::default() }),
            steps: None,
            proposal: None,
        }
    }
}

impl<'a> Metropolis<'a> {
    alone!("metropolis", "1,000");

    /// The proposals in one iteration. The default is 1 for a program, and for the random walk twice the number of
    /// coordinates, from 5 to 200.
    pub fn steps(mut self, steps: usize) -> Self {
        self.steps = Some(steps);
        self
    }

    /// Proposes by a `program` that samples new values of latents, by their names and on their own scales. The Hastings
    /// correction comes from running it backwards. Latents that it leaves out are moved as they would be without it.
    ///
    /// It may also sample sites that the model lacks, such as a choice among moves. The way back uses the same values.
    pub fn proposal(mut self, program: impl Fn(&Current) + Send + Sync + 'a) -> Self {
        self.proposal = Some(Written(Arc::new(program)));
        self
    }
}

/// Slice sampling along each axis of the covariance that warm-up learns. It needs no gradient and no step size, and
/// takes about 6 evaluations for each coordinate.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::Slice;
/// let stairs = Model::new(|| factor!("stairs", sample!("x", Uniform::new(0.0, 2.0)).floor()));
/// let fit = Slice::new().seed(1).run(&stairs)?;
/// assert!((fit.site("x")?.mean()[0] - 1.231).abs() < 0.05);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Slice {
    options: Options,
}

impl Default for Slice {
    fn default() -> Self {
        // With no gradients, only the draws can show a long ridge, and they cross it slowly.
        Self { options: Options::with(Settings { warmup: 1000, ..Settings::default() }) }
    }
}

impl Slice {
    alone!("slice", "1,000");
}

/// Elliptical slice sampling, for latents with normal priors, such as a Gaussian process. It needs no gradient and no
/// tuning, and is best where the data says less than the prior.
///
/// Each prior must be `Normal`, `MultivariateNormal`, `MatrixNormal`, `ZeroSumNormal`, `AutoRegressive`, `Car` or `Icar`,
/// and may depend only on sites in other blocks.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::{EllipticalSlice, Gibbs};
/// #[model]
/// fn smooth(counts: &[i32]) {
///     let scale = sample!(HalfNormal::new(0.5));
///     let level = sample!(AutoRegressive::new(1.0, [0.8], scale, counts.len()));
///     observe!("counts", Poisson::from_log_rate(level), counts);
/// }
///
/// let fit = Gibbs::new().block(["level"], EllipticalSlice::new()).seed(1).run(&smooth(&[1, 2, 4, 6]))?;
/// let level = fit.site("level")?.mean();
/// assert!(level[3] > level[0]);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EllipticalSlice {
    options: Options,
}

impl EllipticalSlice {
    alone!("elliptical slice", "300");
}

/// The kernel for discrete sites in [`Gibbs`](crate::Gibbs).
///
/// Sites that could be [summed out](Model::enumerate) cheaply, such as labels or a chain, are drawn jointly and exactly,
/// given the rest. Otherwise it takes one entry at a time, at the cost of a density for each value tried: all of them
/// if there are at most 256, and else a few, by slice sampling.
#[derive(Clone, Debug, Default)]
#[must_use]
#[non_exhaustive]
pub struct DiscreteGibbs {}

impl DiscreteGibbs {
    setters!(new);
}

/// The kernel of [`Gibbs`](crate::Gibbs) that draws a block from its conditional distribution, which you give.
///
/// The first 20 draws of each chain are checked against the model, which catches most wrong formulas.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::{Conditional, Gibbs};
/// #[model]
/// fn noisy(y: &[f64]) {
///     let mean = sample!(Normal::new(0.0, 10.0));
///     let variance = sample!(InverseGamma::new(2.0, 3.0));
///     observe!("y", Normal::new(mean, variance.sqrt()), y);
/// }
///
/// let y = [1.5, 2.0, 0.4, 3.1];
/// let variance = Conditional::new(|now| {
///     let squares = (now.get("y") - now.get("mean")).square().sum();
///     sample!("variance", InverseGamma::new(2.0 + 0.5 * y.len() as f64, 3.0 + 0.5 * squares));
/// });
/// let fit = Gibbs::new().block(["variance"], variance).seed(1).run(&noisy(&y))?;
/// assert!((fit.site("mean")?.mean()[0] - 1.75).abs() < 0.1);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Conditional<'a>(Written<'a>);

impl<'a> Conditional<'a> {
    /// `program` samples every site of the block, given the current values of the others.
    pub fn new(program: impl Fn(&Current) + Send + Sync + 'a) -> Self {
        Self(Written(Arc::new(program)))
    }
}
