//! The choice of bound.

use ppl_core::{Error, ErrorKind, Result};

use crate::mcmc::{check_iterations, invalid};

const MAX_PARTICLES: usize = 1_000_000;

/// A lower bound on the log evidence, for [`Svi`](crate::Svi) to raise.
///
/// Gradients pass through the guide's draws where they can. For discrete sites and mixtures they come from the
/// score function, with a baseline, and row by row where the rows of a plate do not affect each other.
///
/// ```
/// # use ppl_infer::{AutoNormal, Elbo, Svi};
/// let steadier = Svi::new(AutoNormal::new()).objective(Elbo::new().particles(8));
/// let tighter = Svi::new(AutoNormal::new()).objective(Elbo::importance_weighted(8));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Elbo {
    pub(super) particles: usize,
    pub(super) analytic_kl: bool,
    /// The order of a Rényi bound, or none for the ELBO itself.
    pub(super) alpha: Option<f64>,
}

impl Elbo {
    /// The evidence lower bound, from one draw of the guide at each step.
    pub fn new() -> Self {
        Self { particles: 1, analytic_kl: true, alpha: None }
    }

    /// The bound of Burda, Grosse and Salakhutdinov (2016), which nears the evidence as `particles` grows.
    ///
    /// If all latents lie in one plate whose rows do not affect each other, each row has a bound of its own, and
    /// these are summed. With a subsampled plate nothing else is a valid bound, and anything else is an error.
    /// The particles of a step share the draws of blocked sites.
    ///
    /// The guide is fitted as a proposal, so its unweighted draws are wider than the posterior.
    pub fn importance_weighted(particles: usize) -> Self {
        Self::renyi(0.0, particles)
    }

    /// The Rényi bound of Li and Turner (2016). An `alpha` of 0 is [`importance_weighted`](Self::importance_weighted),
    /// and one near 1 is nearly the ELBO. It may be neither negative nor 1.
    pub fn renyi(alpha: f64, particles: usize) -> Self {
        Self { particles, analytic_kl: false, alpha: Some(alpha) }
    }

    /// The number of draws at each step. They are computed as one batch, unless control flow reads a value.
    pub fn particles(self, particles: usize) -> Self {
        Self { particles, ..self }
    }

    /// Whether a latent's divergence from its prior is computed exactly, wherever a formula is known and leaves
    /// the estimate unbiased. By default it is. Only the plain ELBO can do so.
    pub fn analytic_kl(self, analytic_kl: bool) -> Self {
        Self { analytic_kl, ..self }
    }

    pub(super) fn validate(&self) -> Result<()> {
        check_iterations("particles", self.particles)?;
        if self.particles > MAX_PARTICLES {
            let message = format!("`particles` is {}, but must be at most {MAX_PARTICLES}", self.particles);
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        match self.alpha {
            Some(alpha) if !(alpha >= 0.0 && alpha.is_finite()) || alpha == 1.0 => {
                Err(invalid("alpha", alpha, "finite, at least 0 and other than 1, which is `Elbo::new()`"))
            }
            Some(_) if self.analytic_kl => {
                Err(invalid("analytic_kl", true, "false for a bound that weighs its particles"))
            }
            _ => Ok(()),
        }
    }

    /// The settings, one to a line, in words that stored checkpoints are compared by.
    pub(super) fn describe(&self) -> Vec<String> {
        let bound = self.alpha.map_or("ELBO".to_owned(), |alpha| format!("Renyi bound with alpha {alpha}"));
        vec![bound, format!("particles {}", self.particles), format!("analytic_kl {}", self.analytic_kl)]
    }
}

impl Default for Elbo {
    fn default() -> Self {
        Self::new()
    }
}
