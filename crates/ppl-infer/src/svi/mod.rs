//! Stochastic variational inference.

mod adam;
mod fit;
mod guide;
mod mean_field;

use std::f64::consts::PI;

use ppl_core::internal::{EvalError, fresh_seed};
use ppl_core::{ErrorKind, Model, Result};
use rand::SeedableRng;

pub use fit::SviFit;
pub use guide::{AutoNormal, Guide};

use crate::mcmc::{ChainRng, LogDensity, check_iterations, check_positive};
use crate::posterior::{Params, Posterior, Selection};
use adam::Adam;
use mean_field::MeanField;

/// After this many steps in a row with no finite gradient, the fit has failed.
const MOST_SKIPPED: usize = 100;

/// Stochastic variational inference: fits a guide to the posterior by raising the ELBO with Adam.
/// The model's `param!` sites are fitted along with it.
///
/// The learning rate falls to zero along a cosine, and the result is the mean of the last quarter of the steps.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::{AutoNormal, Svi};
/// #[model]
/// fn mean(y: &[f64]) {
///     let mu = sample!(Normal::new(0.0, 1.0));
///     observe!("y", Normal::new(mu, 1.0), y);
/// }
///
/// let approx = Svi::new(AutoNormal::new()).seed(1).run(&mean(&[1.0, 2.0, 3.0]))?;
/// assert!(approx.converged());
/// assert!((approx.sample(4000)?.site("mu")?.mean()[0] - 1.5).abs() < 0.05);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Svi<'g> {
    guide: Guide<'g>,
    steps: usize,
    learning_rate: f64,
    seed: Option<u64>,
}

impl<'g> Svi<'g> {
    /// The default settings, for this guide.
    pub fn new(guide: impl Into<Guide<'g>>) -> Self {
        Self { guide: guide.into(), steps: 20_000, learning_rate: 0.05, seed: None }
    }

    /// The number of steps, one gradient each. The default is 20,000.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// About how far an unconstrained coordinate can move in one of the first steps. The default is 0.05.
    pub fn learning_rate(self, learning_rate: f64) -> Self {
        Self { learning_rate, ..self }
    }

    /// Makes the fit, and the draws from it, reproducible.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Fits the guide to the posterior of `model`.
    pub fn run<'a, T: 'a>(&self, model: &Model<'a, T>) -> Result<SviFit<'a>>
    where
        'g: 'a,
    {
        check_iterations("steps", self.steps)?;
        check_positive("learning_rate", self.learning_rate)?;
        check_positive("init_scale", self.guide.0.init_scale)?;
        let seed = self.seed.unwrap_or_else(fresh_seed);
        self.fit(Posterior::new(model, Params::Learned, &Selection::default(), seed)?, seed)
    }

    fn fit<'a>(&self, posterior: Posterior<'a>, seed: u64) -> Result<SviFit<'a>> {
        let (mut rng, mut density, dim) =
            (ChainRng::seed_from_u64(seed), posterior.density(), posterior.dim());
        let mut x = posterior.start(&self.guide.0.init, &mut density, &mut rng)?;
        let random =
            posterior.blocks().iter().flat_map(|block| std::iter::repeat_n(block.random, block.len()));
        let mut guide = MeanField::new(x.clone(), self.guide.0.init_scale, random.collect());

        let (mut slope, mut gradient) = (vec![0.0; dim], vec![0.0; 2 * dim]);
        let (mut adam, mut tail) = (Adam::new(2 * dim), fit::Tail::new(2 * dim));
        let (mut losses, mut skipped_in_a_row) = (Vec::new(), 0);
        for step in 0..self.steps {
            let log_guide = guide.draw(&mut x, &mut rng);
            let log_joint = match density.eval(&x, &mut slope) {
                Err(EvalError::Fatal(error)) => return Err(error),
                outcome => outcome.unwrap_or(f64::NAN),
            };
            guide.elbo_gradient(&x, &slope, &mut gradient);
            // Adam squares the gradient.
            if !log_joint.is_finite() || !gradient.iter().all(|g| (g * g).is_finite()) {
                skipped_in_a_row += 1;
                if skipped_in_a_row == MOST_SKIPPED.min(self.steps) {
                    let context = format!("at step {step}, SVI had failed {skipped_in_a_row} times in a row");
                    let advice = "Correct the model, or lower `learning_rate` or the guide's `init_scale`";
                    return Err(posterior.explain(&x, &mut density, ErrorKind::Numerical, &context, advice));
                }
                continue;
            }
            skipped_in_a_row = 0;
            let progress = step as f64 / self.steps as f64;
            adam.ascend(
                &mut guide.parameters,
                &gradient,
                self.learning_rate * 0.5 * (1.0 + (PI * progress).cos()),
            );
            losses.push(log_guide - log_joint);
            if step >= self.steps * 3 / 4 {
                tail.add(&guide.parameters, &gradient, log_joint - log_guide);
            }
        }
        drop(density);
        Ok(SviFit::new(posterior, guide, &tail, self.steps, losses, seed))
    }
}
