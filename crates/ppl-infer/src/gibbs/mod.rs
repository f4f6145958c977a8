//! Samplers that move one block of the latents at a time.
//!
//! The state is one vector: the unconstrained coordinates of the continuous latents, and the values of the discrete
//! ones. Each kind of kernel is compiled into a [`Recipe`], which gives every chain an [`Update`] of its own.

mod continuous;
mod discrete;
mod elliptical;
mod kernels;
mod part;
mod particles;
mod rebase;
mod riemannian;
mod target;
mod written;

use ppl_core::{Model, Name, Result};
use serde::{Deserialize, Serialize};

pub(crate) use discrete::entrywise;
pub use kernels::{Conditional, DiscreteGibbs, EllipticalSlice, GibbsKernel, Metropolis, Slice};
pub(crate) use part::Part;
pub use riemannian::RiemannianHmc;
pub(crate) use target::{Restricted, Target};
pub use written::Current;

use crate::intercept::without_result;
use crate::long_run::Journal;
use crate::mcmc::{self, ChainRng, Driver, Phase, chain_rng, each_chain};
use crate::options::{Options, setters};
use crate::posterior::{Form, Posterior};
use crate::{Draws, Nuts, Transition};

/// All that an [`Update`] remembers from one iteration to the next, so that a checkpoint can hold it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tuned {
    hamiltonian: Option<mcmc::Hamiltonian>,
    walk: Option<mcmc::RandomWalk>,
    slice: Option<mcmc::Slice>,
    riemannian: Option<mcmc::Riemannian>,
    /// The positions of a pilot run.
    visited: Vec<Vec<f64>>,
    /// Made by a `Conditional`.
    draws: usize,
}

/// Moves some coordinates of the state, and leaves the posterior as it is.
pub(crate) type Update<'p> = Box<dyn FnMut(&mut [f64], &mut Tuned, &mut ChainRng) -> Result<Transition> + 'p>;
pub(crate) type Recipe<'p> = Box<dyn Fn() -> Update<'p> + Sync + 'p>;

/// Gibbs sampling: each iteration moves one block of sites after another, each by its own [`GibbsKernel`].
///
/// Sites that are in no block come last: the continuous ones by [`Nuts`], and the discrete ones by [`DiscreteGibbs`].
/// So with no blocks at all, it samples any model whose latents are the same in every run, and are each
/// discrete or continuous.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::{Gibbs, Slice};
/// #[model]
/// fn birds(seen: &[i32]) {
///     let flock = sample!(Poisson::new(20.0));
///     let chance = sample!(Beta::new(5.0, 5.0));
///     observe!("seen", Binomial::new(flock, chance), seen);
/// }
///
/// let model = birds(&[9, 12, 10]);
/// let by_nuts = Gibbs::new().seed(1).run(&model)?;
/// let by_slices = Gibbs::new().block(["chance"], Slice::new()).seed(1).run(&model)?;
/// assert!((by_nuts.site("flock")?.mean()[0] - by_slices.site("flock")?.mean()[0]).abs() < 1.0);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Gibbs<'a> {
    options: Options,
    blocks: Vec<(Vec<Name>, GibbsKernel<'a>)>,
}

impl<'a> Gibbs<'a> {
    setters!(
        new,
        chains = "4",
        draws = "1,000",
        warmup = "300",
        threads,
        progress,
        seed,
        shrink_data,
        init,
        keep
    );
    setters!(cancel_with, long_runs);

    /// Adds a block of sites or families. A site may be in several.
    ///
    /// Only the settings that say how `kernel` moves count here. Its chains, draws, warm-up, seed, start and device do not.
    pub fn block(
        mut self,
        names: impl IntoIterator<Item: Into<Name>>,
        kernel: impl Into<GibbsKernel<'a>>,
    ) -> Self {
        self.blocks.push((names.into_iter().map(Into::into).collect(), kernel.into()));
        self
    }

    /// Samples the posterior of `model`. Its `param!` sites keep their initial values.
    pub fn run<T>(&self, model: &Model<'_, T>) -> Result<Draws> {
        sweep(&self.options, &self.blocks, &Nuts::new().into(), &without_result(model), "gibbs")
    }
}

/// Samples with these `blocks`, and with the kernel `rest` for the continuous sites that they leave.
fn sweep(
    options: &Options,
    blocks: &[(Vec<Name>, GibbsKernel<'_>)],
    rest: &GibbsKernel<'_>,
    model: &Model<'_>,
    method: &'static str,
) -> Result<Draws> {
    let settings = options.checked_settings()?;
    let posterior = Posterior::new(Form::Mixed, model, options, settings.seed)?;
    options.check_storage(&posterior, &settings)?;
    let (target, mut left, mut recipes) = (Target::of(&posterior), Part::all(&posterior.space), Vec::new());
    for (names, kernel) in blocks {
        let part = Part::named(&posterior.space, names)?;
        left = left.filter(|position, _| !part.holds(position));
        recipes.extend(kernel.recipes(target, &part, &settings)?);
    }
    if posterior.dim() == 0 {
        return options.exact_draws(&posterior, &settings, method);
    }
    recipes.extend(rest.recipes_for_any(target, &left, &settings)?);
    let kernels = blocks.iter().map(|(names, kernel)| format!("{names:?} by {}", kernel.describe()));
    let kernels = kernels.chain((left.dim() > 0).then(|| rest.describe())).collect::<Vec<_>>().join("; ");
    let origin = settings.markov(method).noting([("kernels".to_owned(), kernels)].into());
    options.follow(&posterior, &settings, origin, |ledger, settings| {
        each_chain(settings, |driver, index| {
            run_chain(options, &recipes, ledger.journal(index), driver, index)
        })
        .map(drop)
    })
}

fn run_chain(
    options: &Options,
    recipes: &[Recipe<'_>],
    mut journal: Journal<'_, '_>,
    driver: &Driver<'_>,
    index: usize,
) -> Result<()> {
    let (posterior, mut updates) =
        (journal.posterior(), recipes.iter().map(|recipe| recipe()).collect::<Vec<_>>());
    let mut density = posterior.density();
    let (done, (mut rng, mut state, mut tuned)) = match journal.resume()? {
        Some(saved) => saved,
        None => {
            let mut rng = chain_rng(driver.settings.seed, index);
            let state = posterior.start(&options.init, &mut density, &mut rng)?;
            (0, (rng, state, updates.iter().map(|_| Tuned::default()).collect::<Vec<_>>()))
        }
    };
    driver.iterate_from(index, done, |phase| {
        let parts =
            updates.iter_mut().zip(&mut tuned).map(|(update, tuned)| update(&mut state, tuned, &mut rng));
        let parts: Vec<Transition> = parts.collect::<Result<_>>()?;
        let lp = if phase == Phase::Kept { density.height(&state)? } else { f64::NAN };
        let transition = Transition { lp, ..Transition::of_sweep(&parts) };
        journal.note(phase, &state, &transition)?;
        journal.save(false, &(&rng, &state, &tuned)).map(|()| transition.diverging)
    })?;
    journal.save(true, &(&rng, &state, &tuned)).map(|()| journal.close())
}
