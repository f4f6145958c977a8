//! Fitting a hidden Markov model by EM.

use ppl_core::Result;
use ppl_core::internal::chain::{Gradient, Recursion};
use ppl_core::internal::fresh_seed;
use ppl_core::internal::linalg::add_scaled;
use rayon::prelude::*;

use super::Hmm;
use super::batch::Batch;
use super::starts::start;
use crate::accuracy::{Accuracy, iteration_options};
use crate::errors::{check_count, check_prior, error};
use crate::random::stream;
use crate::sequence::series::{collect, in_sequence};
use crate::sequence::trellis::Trellis;
use crate::sequence::{Emission, Random, Series};

/// A state that expects fewer observations keeps its emissions.
const LEAST_COUNT: f64 = 1e-200;

/// Fits an [`Hmm`] to any number of sequences by EM. Transitions of probability 0 stay so, and a row that gets no counts stays as
/// it was.
///
/// ```
/// # use ppl_models::{mixtures::Covariance, sequence::{BaumWelch, GaussianEmission, Hmm}};
/// let truth = Hmm::new([0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], GaussianEmission::new([0.0, 3.0], [1.0, 1.0])?)?;
/// let sequences = [truth.simulate(400, 1)?.observations, truth.simulate(300, 2)?.observations];
///
/// let blank = Hmm::ergodic(GaussianEmission::unfitted(2, 1, Covariance::Diagonal)?)?;
/// let fit = BaumWelch::new().seed(1).fit(&blank, &sequences)?;
/// let means = fit.hmm().emission().means();
/// assert!(fit.accuracy().is_settled() && ((means.to_f64()[0] - means.to_f64()[1]).abs() - 3.0).abs() < 0.3);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct BaumWelch {
    transition_prior: Option<f64>,
    emission_prior: Option<f64>,
    learns_transitions: bool,
    learns_emissions: bool,
    restarts: usize,
    max_iterations: usize,
    tolerance: f64,
    seed: Option<u64>,
}

/// What [`BaumWelch`] found.
#[derive(Clone, Debug)]
pub struct HmmFit<E> {
    hmm: Hmm<E>,
    /// The collapsed states that have only a few steps, whose likelihood means nothing.
    collapses: usize,
    log_likelihood: f64,
    objectives: Vec<f64>,
    accuracy: Accuracy,
}

impl Default for BaumWelch {
    fn default() -> Self {
        Self {
            transition_prior: None,
            emission_prior: None,
            learns_transitions: true,
            learns_emissions: true,
            restarts: 4,
            max_iterations: 500,
            tolerance: 1e-7,
            seed: None,
        }
    }
}

impl BaumWelch {
    /// Maximum likelihood, with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// A count that is added to each possible transition and first state: a Dirichlet prior.
    pub fn transition_prior(self, count: f64) -> Self {
        Self { transition_prior: Some(count), ..self }
    }

    /// So many imagined observations for each state, spread like all the data. They draw a rare state towards the whole, and keep
    /// its variance from collapsing.
    pub fn emission_prior(self, count: f64) -> Self {
        Self { emission_prior: Some(count), ..self }
    }

    /// With `false`, the transitions and the first state's probabilities stay as they are.
    pub fn learn_transitions(self, learns_transitions: bool) -> Self {
        Self { learns_transitions, ..self }
    }

    /// With `false`, the emissions stay as they are.
    pub fn learn_emissions(self, learns_emissions: bool) -> Self {
        Self { learns_emissions, ..self }
    }

    /// How many times [`fit`](Self::fit) runs, in parallel. The best is kept, of those in which the fewest states have shrunk onto a
    /// few steps. The default is 4.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts, ..self }
    }

    iteration_options!(
        "500",
        "It has converged once an iteration gains no more than this for each step. The default is 1e-7."
    );

    /// Makes the result the same each time.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Fits a model like `hmm`, whose emissions start afresh: from k-means, from random stretches of the data, or from equal pieces
    /// of each sequence if the chain only runs forward. A single sequence is given as `[&y]`.
    pub fn fit<E: Emission>(
        &self,
        hmm: &Hmm<E>,
        sequences: impl IntoIterator<Item: Into<Series>>,
    ) -> Result<HmmFit<E>> {
        check_count("restarts", self.restarts)?;
        let (batch, seed) = (self.batch(hmm, sequences)?, self.seed.unwrap_or_else(fresh_seed));
        let run = |restart: usize| {
            let mut hmm = hmm.clone();
            if self.learns_emissions {
                start(&mut hmm, &batch, restart, &mut Random(stream(seed, restart)))?;
            }
            self.climb(hmm, &batch, None)
        };
        let merit = |fit: &HmmFit<E>| (std::cmp::Reverse(fit.collapses), fit.objectives.last().copied());
        let better = |best: Result<HmmFit<E>>, other: Result<HmmFit<E>>| {
            if other.as_ref().ok().map(merit) > best.as_ref().ok().map(merit) { other } else { best }
        };
        (0..self.restarts).into_par_iter().map(run).reduce_with(better).expect("there is a run")
    }

    /// One run, from the parameters that `hmm` has.
    pub fn refit<E: Emission>(
        &self,
        hmm: &Hmm<E>,
        sequences: impl IntoIterator<Item: Into<Series>>,
    ) -> Result<HmmFit<E>> {
        self.climb(hmm.clone(), &self.batch(hmm, sequences)?, None)
    }

    /// Supervised fitting, from the `states` of each step of each sequence. The likelihood is that of both together.
    pub fn fit_labeled<E: Emission>(
        &self,
        hmm: &Hmm<E>,
        sequences: impl IntoIterator<Item: Into<Series>>,
        states: impl IntoIterator<Item: AsRef<[usize]>>,
    ) -> Result<HmmFit<E>> {
        let (batch, states, mut hmm) =
            (self.batch(hmm, sequences)?, states.into_iter().collect::<Vec<_>>(), hmm.clone());
        if states.len() != batch.sequences.len() {
            return Err(error!(
                Shape,
                "there are {} sequences, but states for {}",
                batch.sequences.len(),
                states.len()
            ));
        }
        if let Some((index, (own, steps))) = states
            .iter()
            .zip(&batch.sequences)
            .enumerate()
            .find(|(_, (own, steps))| own.as_ref().len() != steps.len())
        {
            return Err(in_sequence(index, states.len())(error!(
                Shape,
                "there are {} steps, but {} states",
                steps.len(),
                own.as_ref().len()
            )));
        }
        let labels: Vec<usize> = states.iter().flat_map(|own| own.as_ref()).copied().collect();
        if let Some(step) = labels.iter().position(|&state| state >= hmm.states()) {
            return Err(batch.at(
                step,
                &error!(Index, "the state is {}, but the model has {}", labels[step], hmm.states()),
            ));
        }
        let mut random = Random(stream(self.seed.unwrap_or_else(fresh_seed), 0));
        for state in 0..hmm.states() {
            let weights: Vec<f64> =
                batch.present.iter().map(|&step| f64::from(labels[step] == state)).collect();
            if self.learns_emissions && weights.contains(&1.0) {
                hmm.emission.start(state, &batch.observations, &weights, &mut random)?;
            }
        }
        self.climb(hmm, &batch, Some(&labels))
    }

    fn batch<E: Emission>(
        &self,
        hmm: &Hmm<E>,
        sequences: impl IntoIterator<Item: Into<Series>>,
    ) -> Result<Batch> {
        check_prior("transition_prior", self.transition_prior.unwrap_or(1.0))
            .and(check_prior("emission_prior", self.emission_prior.unwrap_or(1.0)))?;
        Batch::new(hmm, &collect(sequences)?)?.for_fitting()
    }

    fn climb<E: Emission>(&self, hmm: Hmm<E>, batch: &Batch, labels: Option<&[usize]>) -> Result<HmmFit<E>> {
        let (trellis, recursion) = Default::default();
        let mut run = Run {
            settings: self,
            hmm,
            batch,
            labels,
            trellis,
            recursion,
            initial: Vec::new(),
            links: Vec::new(),
            posterior: Vec::new(),
        };
        let ([mut log_likelihood, mut objective], mut objectives) = (run.expect()?, Vec::new());
        let accuracy = Accuracy::iterate(self.max_iterations, self.tolerance, || {
            let before = objective;
            run.maximize()?;
            [log_likelihood, objective] = run.expect()?;
            objectives.push(objective);
            Ok((objective - before).abs() / batch.steps() as f64)
        })?;
        let few = (3 * run.hmm.emission.width() + 3).max(batch.steps() / 50) as f64;
        let has_collapsed = |&(state, row): &(usize, &[f64])| {
            run.hmm.emission.is_collapsed(state) && row.iter().sum::<f64>() < few
        };
        let collapses = run.posterior.chunks(batch.steps()).enumerate().filter(has_collapsed).count();
        Ok(HmmFit { hmm: run.hmm, collapses, log_likelihood, objectives, accuracy })
    }
}

struct Run<'r, E> {
    settings: &'r BaumWelch,
    hmm: Hmm<E>,
    batch: &'r Batch,
    labels: Option<&'r [usize]>,
    trellis: Trellis,
    recursion: Recursion,
    /// The expected counts, with the priors'. Those of driven links are by step.
    initial: Vec<f64>,
    links: Vec<f64>,
    /// `[state, step]`.
    posterior: Vec<f64>,
}

impl<E: Emission> Run<'_, E> {
    /// Returns the log likelihood, and the same with the priors.
    fn expect(&mut self) -> Result<[f64; 2]> {
        let (Hmm { dynamics, emission }, steps) = (&self.hmm, self.batch.steps());
        self.batch.emit(emission, &mut self.trellis)?;
        let mut log_prior = emission.log_prior();
        if let Some(count) = self.settings.emission_prior {
            log_prior += count / self.batch.observations.len() as f64
                * self.trellis.logs.iter().filter(|log| log.is_finite()).sum::<f64>();
        }
        for (state, row) in self.trellis.logs.chunks_mut(steps).enumerate() {
            row.iter_mut()
                .zip(self.labels.unwrap_or_default())
                .filter(|own| *own.1 != state)
                .for_each(|(log, _)| *log = f64::NEG_INFINITY);
        }
        self.trellis.finish();

        let driven = dynamics.drive(&self.batch.inputs)?;
        let (logs, stride) =
            if dynamics.inputs > 0 { (&driven.logs, dynamics.weights.len()) } else { (&dynamics.logs, 0) };
        let count = self.settings.transition_prior.unwrap_or(0.0);
        let mut imagine = |log: f64, count: f64| {
            log_prior += if log.is_finite() { count * log } else { 0.0 };
            if log.is_finite() { count } else { 0.0 }
        };
        self.initial = dynamics.initial.iter().map(|weight| imagine(weight.ln(), count)).collect();
        self.links =
            logs.iter().map(|&log| imagine(log, count / (logs.len() / dynamics.logs.len()) as f64)).collect();
        self.posterior.resize(self.trellis.logs.len(), 0.0);

        let mut log_likelihood = 0.0;
        for own in &self.batch.sequences {
            let chain =
                self.trellis.chain(&dynamics.initial, dynamics.links_from(&driven, own.start), own.clone());
            log_likelihood += self.recursion.forward(chain);
            if log_likelihood == f64::NEG_INFINITY {
                return Err(self.batch.impossible(own.start + self.recursion.dead_end().min(own.len() - 1)));
            }
            let (links, log_emissions) =
                (&mut self.links[own.start * stride..], &mut self.posterior[own.start..]);
            self.recursion.backward(
                chain,
                &mut Gradient { initial: &mut self.initial, links, stride, in_logs: true, log_emissions },
            );
        }
        Ok([log_likelihood, log_likelihood + log_prior])
    }

    fn maximize(&mut self) -> Result<()> {
        let Hmm { dynamics, emission } = &mut self.hmm;
        let share_out = |counts: &[f64], weights: &mut [f64]| {
            let total: f64 = counts.iter().sum();
            weights
                .iter_mut()
                .zip(counts)
                .filter(|_| self.settings.learns_transitions && total > LEAST_COUNT)
                .for_each(|(weight, count)| *weight = count / total);
        };
        share_out(&self.initial, &mut dynamics.initial);
        if dynamics.inputs > 0 && self.settings.learns_transitions {
            dynamics.fit_driven(&self.batch.inputs, &self.links)?;
        } else {
            let (links, mut weights) = (dynamics.links(), dynamics.weights.clone());
            (0..links.states).for_each(|from| {
                share_out(&self.links[links.leaving(from)], &mut weights[links.leaving(from)])
            });
            dynamics.set_weights(weights);
        }
        for (state, row) in self.posterior.chunks(self.batch.steps()).enumerate() {
            let mut weights = self.batch.observed(row);
            if let Some(count) = self.settings.emission_prior {
                let even = vec![1.0 / weights.len() as f64; weights.len()];
                add_scaled(weights.to_mut(), count, &even);
            }
            if self.settings.learns_emissions && weights.iter().any(|&weight| weight > LEAST_COUNT) {
                let in_state = |cause: ppl_core::Error| {
                    ppl_core::Error::new(cause.kind(), format!("in state {state}, {cause}"))
                };
                emission.fit(state, &self.batch.observations, &weights).map_err(in_state)?;
            }
        }
        Ok(())
    }
}

impl<E: Emission> HmmFit<E> {
    /// The fitted model.
    pub fn hmm(&self) -> &Hmm<E> {
        &self.hmm
    }

    /// Of all the sequences under it.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// After each iteration, the log likelihood plus the log priors. It never falls.
    pub fn objectives(&self) -> &[f64] {
        &self.objectives
    }

    /// Whether it converged.
    pub fn accuracy(&self) -> Accuracy {
        self.accuracy
    }

    /// The states whose variance is at its floor, as on a few or repeated values.
    pub fn collapsed(&self) -> Vec<usize> {
        (0..self.hmm.states()).filter(|&state| self.hmm.emission.is_collapsed(state)).collect()
    }
}
