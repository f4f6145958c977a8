//! The mean-field approximation, of which batch and online fits are two schedules.

use ppl_core::internal::exponentiate;
use ppl_core::internal::linalg::{add_scaled, dot};
use ppl_core::internal::special::digamma;
use rand::RngExt;
use rayon::prelude::*;

use super::Corpus;
use super::corpus::bag;
use super::priors::{Evidence, Prior, Priors, WordCounts};
use crate::random::Rng;

const MAX_ITERATIONS: usize = 100;
/// A document has settled once its topics' counts move by less than this on average.
const TOLERANCE: f64 = 1e-3;
/// Documents that are worked on side by side. Their counts are added in order, so threads change nothing.
const BATCH: usize = 256;
/// How far a log weight may lie below the largest. A product of two such weights is still a normal number.
const DEPTH: f64 = 300.0;

/// The posterior of each topic is a Dirichlet of `eta` plus these expected counts.
#[derive(Clone, Debug)]
pub(super) struct MeanField {
    /// Word by word.
    pub counts: Vec<f64>,
    pub priors: Priors,
}

/// What one pass over some documents found.
pub(super) struct Pass {
    /// Word by word.
    pub counts: Vec<f64>,
    pub documents: Evidence,
    /// Of the topics of all tokens.
    pub entropy: f64,
}

/// The optimum for one document.
struct Local {
    bag: Vec<(usize, f64)>,
    /// Of each topic: a word's responsibilities are its own weights times these, normalised.
    weights: Vec<f64>,
}

/// From logarithms, up to a factor.
fn to_weights(logs: &mut [f64]) {
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    logs.iter_mut().for_each(|log| *log = (*log - top).max(-DEPTH));
    exponentiate(logs);
}

impl MeanField {
    /// Nearly flat topics, which differ enough to move apart.
    pub fn new(priors: Priors, rng: &mut Rng) -> Self {
        let counts = (0..priors.alpha.len() * priors.eta.len()).map(|_| rng.random_range(0.8..1.2)).collect();
        Self { counts, priors }
    }

    pub fn word_counts(&self) -> WordCounts<'_, f64> {
        let topics = self.priors.alpha.len();
        WordCounts { counts: &self.counts, stride: topics, topics }
    }

    pub fn mean(&self) -> Vec<f64> {
        let mut mean = vec![0.0; self.counts.len()];
        self.word_counts().add_mean(&self.priors.eta, 1.0, &mut mean);
        mean
    }

    /// Every document starts afresh, which escapes poor optima and stores nothing for it.
    pub fn pass(&self, corpus: &Corpus) -> Pass {
        let (alpha, table) = (&self.priors.alpha, self.word_weights(corpus));
        let topics = alpha.len();
        let mut pass =
            Pass { counts: vec![0.0; self.counts.len()], documents: alpha.evidence(), entropy: 0.0 };
        let (mut held, mut shares) = (vec![0.0; topics], vec![0.0; topics]);
        for start in (0..corpus.len()).step_by(BATCH) {
            let batch = (start..corpus.len().min(start + BATCH)).into_par_iter();
            let locals: Vec<Local> =
                batch.map(|index| Local::settle(corpus.words_of(index), alpha, &table)).collect();
            for Local { bag, weights } in locals {
                held.fill(0.0);
                for (word, count) in bag {
                    let own = &table[word * topics..][..topics];
                    let total = dot(own, &weights);
                    shares
                        .iter_mut()
                        .zip(own)
                        .zip(&weights)
                        .for_each(|((share, a), b)| *share = a * b / total);
                    add_scaled(&mut held, count, &shares);
                    add_scaled(&mut pass.counts[word * topics..], count, &shares);
                    pass.entropy += count * total.ln();
                }
                pass.documents.add_row(alpha, &held);
                pass.entropy -= cross(&held, &weights);
            }
        }
        pass.entropy -= cross(&pass.counts, &table);
        pass
    }

    /// `exp E[ln p(word | topic)]` up to a factor for each word, for the words that the `corpus` has.
    fn word_weights(&self, corpus: &Corpus) -> Vec<f64> {
        let (eta, topics) = (&self.priors.eta, self.priors.alpha.len());
        let totals: Vec<f64> =
            self.word_counts().totals().iter().map(|total| digamma(total + eta.total)).collect();
        let (mut table, mut is_used) = (vec![0.0; self.counts.len()], vec![false; eta.len()]);
        corpus.words.iter().for_each(|&word| is_used[word as usize] = true);
        table.par_chunks_mut(topics).enumerate().filter(|(word, _)| is_used[*word]).for_each(
            |(word, row)| {
                for ((log, count), total) in row.iter_mut().zip(&self.counts[word * topics..]).zip(&totals) {
                    *log = digamma(count + eta.entries[word]) - total;
                }
                to_weights(row);
            },
        );
        table
    }
}

fn cross(counts: &[f64], weights: &[f64]) -> f64 {
    counts
        .iter()
        .zip(weights)
        .filter(|(count, _)| **count > 0.0)
        .map(|(count, weight)| count * weight.ln())
        .sum()
}

impl Local {
    fn settle(words: &[u32], alpha: &Prior, table: &[f64]) -> Self {
        let (topics, bag) = (alpha.len(), bag(words));
        let (mut weights, mut pulls, mut held) = (vec![1.0; topics], vec![0.0; topics], vec![0.0; topics]);
        for _ in 0..MAX_ITERATIONS {
            pulls.fill(0.0);
            for &(word, count) in &bag {
                let own = &table[word * topics..][..topics];
                add_scaled(&mut pulls, count / dot(own, &weights), own);
            }
            let mut change = 0.0;
            for topic in 0..topics {
                let count = pulls[topic] * weights[topic];
                change += (count - std::mem::replace(&mut held[topic], count)).abs();
                weights[topic] = digamma(alpha.entries[topic] + count);
            }
            to_weights(&mut weights);
            if change < TOLERANCE * topics as f64 {
                break;
            }
        }
        Self { bag, weights }
    }
}
