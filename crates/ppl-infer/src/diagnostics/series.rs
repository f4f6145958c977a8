//! The draws of one scalar, with the work that its statistics share.

use std::cmp::Ordering;
use std::ops::Range;

use super::Undefined;
use super::intervals::{self, Ranked};
use super::moments::{Moments, dot};
use super::split::SplitChains;

/// How draws relate to each other, which decides how much each is worth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Dependence {
    #[default]
    Markov,
    Independent,
    Weighted,
}

/// One scalar's draws. Sorting and splitting happen once, on demand, in buffers that the next scalar reuses.
#[derive(Default)]
pub(crate) struct Series {
    dependence: Dependence,
    values: Vec<f64>,
    chains: Vec<Range<usize>>,
    last_chain: Option<usize>,
    log_weights: Vec<f64>,
    /// Normalised; empty until needed.
    weights: Vec<f64>,
    /// Empty until needed.
    sorted: Vec<Ranked>,
    split: SplitChains,
    /// Whether the draws can be diagnosed, once that is known.
    verdict: Option<Result<(), Undefined>>,
}

impl Series {
    /// Empties the series. All draws must be added before any statistic is asked for.
    pub fn reset(&mut self, dependence: Dependence) {
        (self.dependence, self.last_chain, self.verdict) = (dependence, None, None);
        self.values.clear();
        self.chains.clear();
        self.log_weights.clear();
        self.weights.clear();
        self.sorted.clear();
    }

    /// Appends unweighted draws. Those of one chain must come together.
    pub fn extend(&mut self, chain: usize, values: impl Iterator<Item = f64>) {
        let start = self.len();
        self.values.extend(values);
        let continues = self.last_chain.replace(chain) == Some(chain);
        match self.chains.last_mut() {
            Some(last) if continues => last.end = self.values.len(),
            _ => self.chains.push(start..self.values.len()),
        }
    }

    /// Appends the draws whose weight is not zero.
    pub fn extend_weighted(&mut self, values: impl Iterator<Item = f64>, log_weights: &[f64]) {
        for (value, &log_weight) in values.zip(log_weights).filter(|(_, log_weight)| log_weight.is_finite()) {
            self.values.push(value);
            self.log_weights.push(log_weight);
        }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn moments(&mut self) -> Moments {
        let weighted = self.normalise_weights();
        Moments::of(&self.values, weighted.then_some(&self.weights))
    }

    /// NaN if there are no draws or one is NaN.
    pub fn quantile(&mut self, probability: f64) -> f64 {
        match (self.sort(), self.normalise_weights()) {
            (false, _) => f64::NAN,
            (true, false) => intervals::quantile(&self.sorted, probability),
            (true, true) => intervals::weighted_quantile(&self.sorted, &self.weights, probability),
        }
    }

    /// NaN if there are no draws or one is NaN.
    pub fn hdi(&mut self, mass: f64) -> (f64, f64) {
        match (self.sort(), self.normalise_weights()) {
            (false, _) => (f64::NAN, f64::NAN),
            (true, false) => intervals::hdi(&self.sorted, mass),
            (true, true) => intervals::weighted_hdi(&self.sorted, &self.weights, mass),
        }
    }

    pub fn r_hat(&mut self) -> Result<f64, Undefined> {
        self.check()?;
        match self.dependence {
            Dependence::Markov => self.split.r_hat(),
            Dependence::Independent | Dependence::Weighted => Err(Undefined::Independent),
        }
    }

    pub fn ess_bulk(&mut self) -> Result<f64, Undefined> {
        self.ess(|series| series.split.ess_bulk())
    }

    pub fn ess_tail(&mut self) -> Result<f64, Undefined> {
        self.ess(|series| {
            let [low, high] = [0.05, 0.95].map(|tail| intervals::quantile(&series.sorted, tail));
            series.split.ess_below(low).min(series.split.ess_below(high))
        })
    }

    pub fn ess_mean(&mut self) -> Result<f64, Undefined> {
        self.ess(|series| series.split.ess_mean())
    }

    pub fn mcse_mean(&mut self) -> Result<f64, Undefined> {
        let ess = self.ess_mean()?;
        Ok(self.moments().sd / ess.sqrt())
    }

    fn ess(&mut self, of_chains: impl FnOnce(&mut Self) -> f64) -> Result<f64, Undefined> {
        self.check()?;
        Ok(match self.dependence {
            Dependence::Markov => of_chains(self),
            Dependence::Independent => self.len() as f64,
            Dependence::Weighted => {
                self.normalise_weights();
                dot(&self.weights, &self.weights).recip()
            }
        })
    }

    /// Says whether the draws can be diagnosed, and splits them if they are Markov chains.
    fn check(&mut self) -> Result<(), Undefined> {
        if let Some(verdict) = self.verdict {
            return verdict;
        }
        let verdict = if !self.values.iter().all(|value| value.is_finite()) {
            Err(Undefined::NotFinite)
        } else if self.len() < 2 {
            Err(Undefined::TooFewDraws)
        } else if self.values.iter().all(|&value| value == self.values[0]) {
            Err(Undefined::Constant)
        } else if self.dependence == Dependence::Markov {
            self.sort();
            self.split.fill(&self.values, &self.chains, &self.sorted)
        } else {
            Ok(())
        };
        *self.verdict.insert(verdict)
    }

    /// Fills `sorted`, and says whether the draws have an order.
    fn sort(&mut self) -> bool {
        if self.sorted.is_empty() && !self.values.iter().any(|value| value.is_nan()) {
            self.sorted
                .extend(self.values.iter().zip(0..).map(|(&value, position)| Ranked { value, position }));
            self.sorted.sort_unstable_by(|a, b| a.value.partial_cmp(&b.value).unwrap_or(Ordering::Equal));
        }
        !self.sorted.is_empty()
    }

    /// Fills `weights`, and says whether there are any.
    fn normalise_weights(&mut self) -> bool {
        if self.weights.is_empty() {
            let largest = self.log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            self.weights.extend(self.log_weights.iter().map(|log_weight| (log_weight - largest).exp()));
            let total: f64 = self.weights.iter().sum();
            self.weights.iter_mut().for_each(|weight| *weight /= total);
        }
        !self.weights.is_empty()
    }
}
