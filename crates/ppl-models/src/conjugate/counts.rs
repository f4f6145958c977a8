//! The families of counts: Beta-Binomial, Gamma-Poisson and Dirichlet-Multinomial.

use ppl_core::dist::{Beta, BetaBinomial, Dirichlet, DirichletMultinomial, Gamma, NegativeBinomial};
use ppl_core::internal::linalg::add_scaled;
use ppl_core::internal::special::log_beta;
use ppl_core::{Data, ErrorKind, Result};

use super::data::{check_positives, counts, matched, positives};
use super::file::{Packed, evidence_and_file, getters};
use crate::errors::error;

/// `ln Γ(start + count) - ln Γ(start) - ln count!`, with no large terms to cancel.
fn log_ways(start: f64, count: f64) -> f64 {
    -log_beta(start, count + 1.0) - (start + count).ln()
}

/// The Beta-Binomial family: a probability of success, learned from trials.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_models::conjugate::ConjugateBeta;
/// let rate = ConjugateBeta::new(1.0, 1.0)?.update(3, 10)?;
/// assert_eq!((rate.alpha(), rate.beta()), (4.0, 8.0));
/// assert!((rate.log_evidence().exp() - 1.0 / 11.0).abs() < 1e-12);
/// assert!((rate.predictive(6).mean().item() - 2.0).abs() < 1e-12);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ConjugateBeta {
    alpha: f64,
    beta: f64,
    log_evidence: f64,
}

impl ConjugateBeta {
    /// A beta prior. 1 and 1 make it flat.
    pub fn new(alpha: f64, beta: f64) -> Result<Self> {
        check_positives([("alpha", alpha), ("beta", beta)]).map(|()| Self { alpha, beta, log_evidence: 0.0 })
    }

    /// The posterior after a count of `successes`, or a vector of them. `trials` is one for each, or one for all: 1 for yes and no.
    pub fn update(&self, successes: impl Data, trials: impl Data) -> Result<Self> {
        let successes = counts("successes", successes, 1)?;
        let trials = matched("trials", counts("trials", trials, 1)?, "successes", successes.len())?;
        let mut next = *self;
        for (entry, (won, all)) in successes.into_iter().zip(trials).enumerate() {
            if won > all {
                return Err(error!(
                    OutsideSupport,
                    "entry {entry} has {won} successes in {all} trials; there cannot be more successes than trials"
                ));
            }
            next.log_evidence += log_ways(next.alpha, won) + log_ways(next.beta, all - won)
                - log_ways(next.alpha + next.beta, all);
            (next.alpha, next.beta) = (next.alpha + won, next.beta + (all - won));
        }
        next.checked()
    }

    /// Of the probability.
    pub fn posterior(&self) -> Beta {
        Beta::new(self.alpha, self.beta)
    }

    /// Of the successes in so many new `trials`.
    pub fn predictive(&self, trials: usize) -> BetaBinomial {
        BetaBinomial::new(trials, self.alpha, self.beta)
    }

    getters! {
        /// The prior's, plus the successes.
        alpha;
        /// The prior's, plus the failures.
        beta;
    }
    evidence_and_file!();
}

impl Packed for ConjugateBeta {
    const KIND: &str = "beta posterior";

    fn pack(&self) -> Vec<f64> {
        vec![self.alpha, self.beta, self.log_evidence]
    }

    fn parse(numbers: &[f64]) -> Option<Result<Self>> {
        let &[alpha, beta, log_evidence] = numbers.as_array()?;
        Some(Self::new(alpha, beta).map(|own| Self { log_evidence, ..own }))
    }
}

/// The Gamma-Poisson family: a rate of events, learned from counts.
///
/// ```
/// # use ppl_models::conjugate::ConjugateGamma;
/// let rate = ConjugateGamma::new(2.0, 1.0)?.update([3, 5, 4], 1.0)?;
/// assert_eq!((rate.shape(), rate.rate()), (14.0, 4.0));
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ConjugateGamma {
    shape: f64,
    rate: f64,
    log_evidence: f64,
}

impl ConjugateGamma {
    /// A gamma prior, as if `shape` events had been seen in an exposure of `rate`.
    pub fn new(shape: f64, rate: f64) -> Result<Self> {
        check_positives([("shape", shape), ("rate", rate)]).map(|()| Self { shape, rate, log_evidence: 0.0 })
    }

    /// The posterior after a count of `events`, or a vector of them. The `exposure`, such as a time, is one for each or one for all.
    pub fn update(&self, events: impl Data, exposure: impl Data) -> Result<Self> {
        let events = counts("events", events, 1)?;
        let exposures = matched(
            "exposure",
            positives("exposure", exposure, ErrorKind::InvalidArgument)?,
            "events",
            events.len(),
        )?;
        let observe = |Self { shape, rate, log_evidence }, (count, exposure): (f64, f64)| Self {
            shape: shape + count,
            rate: rate + exposure,
            log_evidence: log_evidence + log_ways(shape, count)
                - shape * (exposure / rate).ln_1p()
                - count * (rate / exposure).ln_1p(),
        };
        events.into_iter().zip(exposures).fold(*self, observe).checked()
    }

    /// Of the rate of events.
    pub fn posterior(&self) -> Gamma {
        Gamma::new(self.shape, self.rate)
    }

    /// Of the events in a new `exposure`.
    pub fn predictive(&self, exposure: f64) -> NegativeBinomial {
        NegativeBinomial::from_gamma(self.shape, self.rate / exposure)
    }

    getters! {
        /// The prior's, plus the events.
        shape;
        /// The prior's, plus the exposure.
        rate;
    }
    evidence_and_file!();
}

impl Packed for ConjugateGamma {
    const KIND: &str = "gamma posterior";

    fn pack(&self) -> Vec<f64> {
        vec![self.shape, self.rate, self.log_evidence]
    }

    fn parse(numbers: &[f64]) -> Option<Result<Self>> {
        let &[shape, rate, log_evidence] = numbers.as_array()?;
        Some(Self::new(shape, rate).map(|own| Self { log_evidence, ..own }))
    }
}

/// The Dirichlet-Multinomial family: the probabilities of some categories, learned from their counts.
///
/// ```
/// # use ppl_models::conjugate::ConjugateDirichlet;
/// let shares = ConjugateDirichlet::new([1.0, 1.0, 1.0])?.update([5, 0, 2])?;
/// assert_eq!(shares.mean(), [0.6, 0.1, 0.3]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct ConjugateDirichlet {
    concentrations: Vec<f64>,
    log_evidence: f64,
}

impl ConjugateDirichlet {
    /// A Dirichlet prior over two or more categories.
    pub fn new(concentrations: impl Data) -> Result<Self> {
        match positives("concentrations", concentrations, ErrorKind::InvalidParameter)? {
            own if own.len() < 2 => Err(error!(
                Shape,
                "`concentrations` has {} entries, but needs one for each of two or more categories",
                own.len()
            )),
            concentrations => Ok(Self { concentrations, log_evidence: 0.0 }),
        }
    }

    /// The posterior after a vector with a count for each category, or rows of them. Each is one multinomial observation.
    pub fn update(&self, observed: impl Data) -> Result<Self> {
        let mut next = self.clone();
        for row in
            counts("observed", observed, self.concentrations.len())?.chunks_exact(self.concentrations.len())
        {
            let each: f64 =
                next.concentrations.iter().zip(row).map(|(&own, &count)| log_ways(own, count)).sum();
            next.log_evidence += each - log_ways(next.concentrations.iter().sum(), row.iter().sum());
            add_scaled(&mut next.concentrations, 1.0, row);
        }
        next.checked()
    }

    /// Of the probabilities.
    #[track_caller]
    pub fn posterior(&self) -> Dirichlet {
        Dirichlet::new(&self.concentrations)
    }

    /// Of the counts in so many new `trials`.
    #[track_caller]
    pub fn predictive(&self, trials: usize) -> DirichletMultinomial {
        DirichletMultinomial::new(trials, &self.concentrations)
    }

    /// The probability of each category in the next trial.
    pub fn mean(&self) -> Vec<f64> {
        let total: f64 = self.concentrations.iter().sum();
        self.concentrations.iter().map(|own| own / total).collect()
    }

    /// The prior's, plus the counts.
    pub fn concentrations(&self) -> &[f64] {
        &self.concentrations
    }

    evidence_and_file!();
}

impl Packed for ConjugateDirichlet {
    const KIND: &str = "Dirichlet posterior";

    fn pack(&self) -> Vec<f64> {
        [&self.concentrations[..], &[self.log_evidence]].concat()
    }

    fn parse(numbers: &[f64]) -> Option<Result<Self>> {
        let (&log_evidence, concentrations) = numbers.split_last()?;
        Some(Self::new(concentrations).map(|own| Self { log_evidence, ..own }))
    }
}
