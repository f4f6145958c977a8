//! The evidence of a model, and Bayes factors.

use std::f64::consts::LN_10;
use std::fmt;

use ppl_core::{Error, ErrorKind, Result};

use crate::diagnostics::Moments;
use crate::{Draws, Warning};

/// Past this a few terms decide an estimate, and its standard error is itself far too small.
pub(super) const MAX_ERROR: f64 = 0.5;

/// An estimate of a model's evidence, or marginal likelihood, from [`BridgeSampling`](crate::BridgeSampling) or
/// [`Draws::evidence`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelEvidence {
    /// Its logarithm.
    pub log: f64,
    /// The Monte Carlo standard error of that, if it can be estimated.
    pub se: Option<f64>,
    /// The reasons to distrust the draws that it comes from.
    pub warnings: Vec<Warning>,
}

/// How much likelier the data is under one model than under another, from [`ModelEvidence::over`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BayesFactor {
    /// Its logarithm, which is positive if the data favours the first.
    pub log: f64,
    /// The Monte Carlo standard error of that, if both estimates have one.
    pub se: Option<f64>,
    /// Those of both estimates.
    pub warnings: Vec<Warning>,
}

impl ModelEvidence {
    /// The Bayes factor of this model over the `other`. Unlike a posterior, it depends on the priors however much data there is.
    pub fn over(&self, other: &Self) -> BayesFactor {
        BayesFactor {
            log: self.log - other.log,
            se: self.se.zip(other.se).map(|(a, b)| a.hypot(b)),
            warnings: [&self.warnings[..], &other.warnings].concat(),
        }
    }
}

impl Draws {
    /// The [`log_evidence`](Self::log_evidence), with a standard error from the spread among the chains of a particle method.
    pub fn evidence(&self) -> Result<ModelEvidence> {
        let log = self.log_evidence().ok_or_else(|| {
            Error::new(
                ErrorKind::Unsupported,
                format!(
                    "draws by {} carry no evidence; use `BridgeSampling` on them, or `Smc`",
                    self.method()
                ),
            )
        })?;
        let shares: Vec<f64> = self.by_chain(&self.weights()).map(|weights| weights.iter().sum()).collect();
        let is_known = self.log_weights().is_some() && shares.len() > 1;
        let se = is_known.then(|| Moments::of(&shares, None).sd * (shares.len() as f64).sqrt());
        if se.is_some_and(|se| se > MAX_ERROR) {
            let message =
                "the chains disagree too much about the evidence to give it an error; use more particles";
            return Err(Error::new(ErrorKind::Numerical, message));
        }
        Ok(ModelEvidence { log, se, warnings: self.caveats().to_vec() })
    }
}

fn with_error(log: f64, se: Option<f64>) -> String {
    se.map_or_else(|| format!("{log:.3}"), |se| format!("{log:.3} ± {se:.3}"))
}

impl fmt::Display for ModelEvidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the log evidence is {}", with_error(self.log, self.se))?;
        super::write_warnings(f, &self.warnings)
    }
}

impl fmt::Display for BayesFactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, favoured) = (self.log.abs(), if self.log < 0.0 { "second" } else { "first" });
        let factor =
            if size < 4.0 * LN_10 { format!("{:.1}", size.exp()) } else { format!("10^{:.1}", size / LN_10) };
        write!(
            f,
            "the data is {factor} times as likely under the {favoured} model (log Bayes factor {})",
            with_error(self.log, self.se)
        )?;
        super::write_warnings(f, &self.warnings)
    }
}
