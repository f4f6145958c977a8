//! The public face of the Hamiltonian samplers, which joins them to models.

mod run;
#[cfg(test)]
mod tests;

use ppl_core::internal::{CompileOptions, fresh_seed};
use ppl_core::{Device, Model, Name, Result};

use crate::mcmc::{Algorithm, PathLength, Settings};
use crate::posterior::{Posterior, Selection};
use crate::{CancelToken, CompiledModel, Draws, Init, Metric};

#[derive(Clone, Debug, Default)]
struct Options {
    settings: Settings,
    seed: Option<u64>,
    init: Init,
    keep: Selection,
    device: Device,
    keeps_rows: bool,
    /// Batches up to this many chains even on the native engine, so that tests need no other.
    forced_batch: Option<usize>,
}

/// The No-U-Turn sampler: the method to try first on any model whose latent sites are continuous.
///
/// Warm-up tunes the step size and the [`Metric`]. Chains run in parallel, and a seed gives the same
/// draws on any number of threads.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::Nuts;
/// #[model]
/// fn coin(flips: &[bool]) {
///     let bias = sample!(Beta::new(1.0, 1.0));
///     observe!("flips", Bernoulli::new(bias), flips);
/// }
///
/// let fit = Nuts::new().seed(1).run(&coin(&[true, true, false, true]))?;
/// println!("{}", fit.summary());
/// assert!((fit.site("bias")?.mean()[0] - 4.0 / 6.0).abs() < 0.02);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Nuts(Options);

impl Nuts {
    /// The most times a trajectory may double, from 1 to 30. The default is 10, or 1,023 gradients a draw.
    pub fn max_depth(mut self, max_depth: u32) -> Self {
        self.0.settings.algorithm = Algorithm::Nuts { max_depth };
        self
    }
}

/// Hamiltonian Monte Carlo with a set trajectory length, which is jittered to avoid resonance.
/// It is tuned and run as [`Nuts`] is, which finds the length itself and is usually better.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::Hmc;
/// let model = Model::new(|| sample!("x", Normal::new(3.0, 1.0)));
/// let fit = Hmc::new().steps(8).seed(1).run(&model)?;
/// assert!((fit.site("x")?.mean()[0] - 3.0).abs() < 0.1);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Hmc(Options);

impl Default for Hmc {
    fn default() -> Self {
        Self(Options::default()).trajectory_length(2.0)
    }
}

impl Hmc {
    /// Sets the length as a typical number of leapfrog steps.
    pub fn steps(mut self, steps: u32) -> Self {
        self.0.settings.algorithm = Algorithm::Hmc(PathLength::Steps(steps));
        self
    }

    /// Sets the length as a typical time, in units where the metric makes the posterior's scale 1.
    /// The default is 2.
    pub fn trajectory_length(mut self, time: f64) -> Self {
        self.0.settings.algorithm = Algorithm::Hmc(PathLength::Time(time));
        self
    }
}

macro_rules! settings {
    ($($(#[$doc:meta])+ $name:ident: $type:ty;)+) => {$(
        $(#[$doc])+
        pub fn $name(mut self, $name: $type) -> Self {
            self.0.settings.$name = $name.into();
            self
        }
    )+};
}

macro_rules! sampler {
    ($sampler:ident, $method:literal) => {
        impl $sampler {
            /// The default settings.
            pub fn new() -> Self {
                Self::default()
            }

            settings! {
                /// The number of chains. The default is 4.
                chains: usize;
                /// The draws that each chain keeps. The default is 1,000.
                draws: usize;
                /// The iterations that each chain spends on tuning first. The default is 300.
                warmup: usize;
                /// The mean acceptance probability that the step size is tuned to. The default is 0.8;
                /// raise it to take smaller steps where there are divergences. Where warm-up meets large energy
                /// errors, it also shortens the step by itself, to as little as 0.45 of that size.
                target_accept: f64;
                /// Uses this step size throughout, and tunes only the metric.
                step_size: f64;
                /// The kind of metric that warm-up estimates.
                metric: Metric;
                /// The most threads to use. The default is the number of cores. With more threads than chains,
                /// loops over large data are shared among them too.
                threads: usize;
                /// Whether to show progress bars. They appear only if standard error is a terminal.
                progress: bool;
            }

            /// Makes the run reproducible on one machine. Without it a fresh seed is used, which
            /// [`Draws::seed`] reports.
            pub fn seed(mut self, seed: u64) -> Self {
                self.0.seed = Some(seed);
                self
            }

            /// Where the gradients are computed. The default is the native engine.
            ///
            /// On any other device the chains advance as one batch, so many chains cost little more than a
            /// few. The sampler's own arithmetic stays on the CPU in f64.
            pub fn device(mut self, device: Device) -> Self {
                self.0.device = device;
                self
            }

            /// Whether sums over the data are rewritten as shorter ones where that is exact: repeated rows are
            /// merged, and a normal likelihood that is linear in fixed predictors becomes their QR factor.
            /// The default is `true`. Only the rounding depends on it.
            pub fn shrink_data(mut self, shrink_data: bool) -> Self {
                self.0.keeps_rows = !shrink_data;
                self
            }

            /// Where the chains start.
            pub fn init(mut self, init: Init) -> Self {
                self.0.init = init;
                self
            }

            /// Keeps only these sites or families. The default is every latent, deterministic and `param!`.
            pub fn keep(mut self, names: impl IntoIterator<Item: Into<Name>>) -> Self {
                self.0.keep = Selection::of(names);
                self
            }

            /// Lets `token` stop the run, which then returns the draws that are finished.
            pub fn cancel_with(mut self, token: &CancelToken) -> Self {
                self.0.settings.cancel = Some(token.clone());
                self
            }

            /// Samples the posterior of `model`. Its `param!` sites keep their initial values.
            pub fn run<T>(&self, model: &Model<'_, T>) -> Result<Draws> {
                self.0.run(model, $method)
            }

            /// The log density that [`run`](Self::run) would sample, to print or to call.
            pub fn compile<'a, T: 'a>(&self, model: &Model<'a, T>) -> Result<CompiledModel<'a>> {
                let settings = self.0.checked_settings()?;
                CompiledModel::new(&self.0.device, model, self.0.compile_options(), settings.seed)
            }
        }
    };
}

sampler!(Nuts, "nuts");
sampler!(Hmc, "hmc");

impl Options {
    fn checked_settings(&self) -> Result<Settings> {
        let settings = Settings { seed: self.seed.unwrap_or_else(fresh_seed), ..self.settings.clone() };
        settings.validate()?;
        self.device.check()?;
        Ok(settings)
    }

    fn compile_options(&self) -> CompileOptions {
        let threads = Some(self.settings.threads()).filter(|&threads| threads > self.settings.chains);
        CompileOptions { keeps_rows: self.keeps_rows, threads: threads.unwrap_or(1) }
    }

    fn run<T>(&self, model: &Model<'_, T>, method: &'static str) -> Result<Draws> {
        let settings = self.checked_settings()?;
        let posterior =
            Posterior::new(&self.device, model, &self.keep, self.compile_options(), settings.seed)?;
        self.sample(&posterior, &settings, method)
    }
}
