//! Training a network to take noise away: a diffusion, or a Bayesian flow network.

use ppl_core::internal::fresh_seed;
use ppl_core::prelude::*;
use ppl_core::{Data, Result};

use super::Denoiser;
use super::common::Examples;
use super::denoiser::{Header, velocity};
use super::process::Process;
use crate::errors::diverged;
use crate::neural::{Layers, Plan, noise};
use crate::rows::Rows;
use crate::scaling::Table;
use crate::training::{Training, training_settings};

const HIDDEN: [usize; 3] = [128; 3];
const STEPS: usize = 1000;

macro_rules! denoiser_settings {
    () => {
        /// The default settings.
        pub fn new() -> Self {
            Self::default()
        }

        /// The widths of the network's dense hidden ReLU layers. The default is three of 128. None should be narrower than an example.
        pub fn hidden(self, widths: impl AsRef<[usize]>) -> Self {
            Self { hidden: widths.as_ref().to_vec(), ..self }
        }

        /// The steps of the sampler, each of which runs the network once. The default is 1,000.
        pub fn steps(self, steps: usize) -> Self {
            Self { steps, ..self }
        }

        training_settings!("0.003");

        /// Trains on `x`, whose first axis runs over the examples. Each feature is standardised first, so they may be in any units.
        pub fn fit(&self, x: impl Data) -> Result<Denoiser> {
            fit(self.process(), &self.hidden, &self.training, &Rows::new("x", x)?)
        }
    };
}

/// A denoising diffusion probabilistic model (Ho, Jain and Abbeel, 2020): a network learns to undo noise that is added in many small
/// steps, and new examples come from undoing pure noise. With 1,000 steps, their variances rise along a line from 0.0001 to 0.02.
///
/// ```
/// # use ppl_models::generative::Diffusion;
/// // Two narrow clumps.
/// let x: Vec<f64> = (0..400).map(|i| f64::from(i % 2 * 10) + f64::from(i).sin()).collect();
///
/// let model = Diffusion::new().hidden([32, 32]).steps(100).epochs(400).seed(1).fit(&x)?;
/// assert!(model.generate(200, 1)?.to_f64().iter().filter(|own| (3.0..7.0).contains(*own)).count() < 10);
/// let bounds = model.elbo([10.0, 5.0], 200)?;
/// assert!(bounds[0] > bounds[1] + 1.0);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Diffusion {
    hidden: Vec<usize>,
    steps: usize,
    training: Training,
}

impl Default for Diffusion {
    fn default() -> Self {
        Self { hidden: HIDDEN.to_vec(), steps: STEPS, training: Training::new(0.003) }
    }
}

impl Diffusion {
    denoiser_settings!();

    fn process(&self) -> Process {
        Process::Diffusion { steps: self.steps }
    }
}

/// A Bayesian flow network for continuous data (Graves et al., 2023). A normal belief about an example sharpens by Bayes's rule as
/// noisy copies of it arrive, and a network learns to guess the example from that belief. It trains in continuous time, on its ELBO.
///
/// ```
/// # use ppl_models::generative::BayesianFlowNetwork;
/// let x: Vec<f64> = (0..400).map(|i| f64::from(i % 2 * 10) + f64::from(i).sin()).collect();
/// let model = BayesianFlowNetwork::new().hidden([32, 32]).steps(100).epochs(400).seed(1).fit(&x)?;
/// assert!(model.generate(200, 1)?.to_f64().iter().filter(|own| (3.0..7.0).contains(*own)).count() < 10);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct BayesianFlowNetwork {
    hidden: Vec<usize>,
    steps: usize,
    final_sd: f64,
    training: Training,
}

impl Default for BayesianFlowNetwork {
    fn default() -> Self {
        Self { hidden: HIDDEN.to_vec(), steps: STEPS, final_sd: 0.01, training: Training::new(0.003) }
    }
}

impl BayesianFlowNetwork {
    denoiser_settings!();

    /// The sd of the last belief, as a share of the data's: the finest detail that it can learn. The default is 0.01.
    pub fn final_sd(self, final_sd: f64) -> Self {
        Self { final_sd, ..self }
    }

    fn process(&self) -> Process {
        Process::BayesianFlow { steps: self.steps, final_sd: self.final_sd }
    }
}

fn fit(process: Process, hidden: &[usize], training: &Training, x: &Rows) -> Result<Denoiser> {
    let (examples, seed) = (Examples::of(x)?, training.seed.unwrap_or_else(fresh_seed));
    let header = Header { process, hidden: hidden.to_vec(), input: examples.shape.clone(), seed };
    let (plan, table) = (header.plan(examples.len())?, Table::new(x, &examples.scaling)?);
    let mut trained = training.run(
        x.count(),
        seed,
        Model::new(|| ()),
        &loss(&header, &plan, &table, training.batch(x.count())),
    )?;
    examples.store(&mut trained.stored);
    Denoiser::new(header, trained, training.device.clone()).map_err(diverged)
}

#[model(crate = ppl_core)]
fn loss(header: &Header, plan: &Plan, table: &Table, batch: usize) {
    let (layers, len) = (Layers::optimized(Ok(plan.clone()), header.seed), plan.outputs());
    plate!("row", table.count(), batch = batch, |rows| {
        let [level, weight] = header.process.training(noise("time", &[batch]).normal_cdf());
        let (x, added) =
            (table.scaled(|x| rows.take(x)).reshape([batch, len]), noise("noise", &[batch, len]));
        let (signal, sd) = ((1.0 - level).sqrt().column(), level.sqrt().column());
        let error = velocity(&layers, signal * x + sd * added, level) - (signal * added - sd * x);
        factor!("x", -weight * error.square().sum_over(1));
    });
}
