//! Documents under fixed topics: their proportions, and how well they are predicted.

use ppl_core::internal::linalg::dot;
use ppl_core::internal::mix;
use ppl_core::{Array, Result};
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::corpus::bag;
use super::{Corpus, TopicModel};
use crate::errors::error;
use crate::passes::check_result;
use crate::random::stream;

const MAX_ITERATIONS: usize = 200;
/// A document has settled once a pass moves less than this share of its tokens.
const TOLERANCE: f64 = 1e-5;

/// How well topics predict the words of documents.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Perplexity {
    /// `exp(-log_likelihood / tokens)`. Less is better, and guessing gives the size of the vocabulary.
    pub value: f64,
    /// The log probability of the tokens that were predicted.
    pub log_likelihood: f64,
    /// How many were predicted.
    pub tokens: usize,
    /// How many were left out, because the model lacks their words.
    pub unknown: usize,
}

impl TopicModel {
    /// The expected share of each topic in each document, of shape `[document, topic]`. One with no known word gets the prior's.
    ///
    /// It uses the zero-order collapsed update of Asuncion et al. (2009), which needs no seed.
    pub fn proportions(&self, corpus: &Corpus) -> Result<Array> {
        let (corpus, shape) = (corpus.aligned(&self.vocabulary)?, [corpus.len(), self.alpha.len()]);
        check_result(&shape)?;
        let mut all = vec![0.0; shape[0] * shape[1]];
        (all.par_chunks_mut(shape[1]).enumerate())
            .for_each(|(index, row)| row.copy_from_slice(&self.fold_in(corpus.words_of(index))));
        Array::new(shape, all)
    }

    /// The perplexity of held-out documents, by completing them: half of each one's tokens give its proportions, and the others are
    /// predicted. The halves depend on nothing but the document's words, so models over one vocabulary face the same test.
    pub fn perplexity(&self, corpus: &Corpus) -> Result<Perplexity> {
        let known = corpus.aligned(&self.vocabulary)?;
        let complete = |index: usize| {
            let mut words = known.words_of(index).to_vec();
            words.sort_unstable();
            let seed = words.iter().fold(0, |seed, &word| mix(seed, word.into()));
            words.shuffle(&mut stream(seed, 0));
            let (seen, hidden) = words.split_at(words.len() / 2);
            let proportions = self.fold_in(seen);
            (hidden.iter().map(|&word| dot(self.row(word as usize), &proportions).ln()).sum(), hidden.len())
        };
        let each: Vec<(f64, usize)> = (0..known.len()).into_par_iter().map(complete).collect();
        let (log_likelihood, tokens) = each.iter().fold((0.0, 0), |all, own| (all.0 + own.0, all.1 + own.1));
        let unknown = corpus.tokens() - known.tokens();
        match tokens {
            0 => Err(error!(
                InvalidArgument,
                "the corpus has no tokens to predict, besides {unknown} that the model lacks"
            )),
            _ => Ok(Perplexity {
                value: (-log_likelihood / tokens as f64).exp(),
                log_likelihood,
                tokens,
                unknown,
            }),
        }
    }

    fn row(&self, word: usize) -> &[f64] {
        &self.words[word * self.alpha.len()..][..self.alpha.len()]
    }

    fn fold_in(&self, words: &[u32]) -> Vec<f64> {
        let (bag, alpha) = (bag(words), &self.alpha.entries);
        let topics = alpha.len();
        let (mut held, mut weights) = (vec![0.0; topics], vec![0.0; topics]);
        let mut shares = vec![0.0; bag.len() * topics];
        for iteration in 0..MAX_ITERATIONS {
            // In the first pass the words do not see each other, so that the first few cannot decide for the rest.
            let (heard, mut change) = (f64::from(iteration > 0), 0.0);
            for (&(word, count), shares) in bag.iter().zip(shares.chunks_exact_mut(topics)) {
                for (topic, (weight, own)) in weights.iter_mut().zip(self.row(word)).enumerate() {
                    *weight = own * (alpha[topic] + heard * f64::max(held[topic] - shares[topic], 0.0));
                }
                let scale = weights.iter().sum::<f64>().recip();
                for ((share, held), weight) in shares.iter_mut().zip(&mut held).zip(&weights) {
                    let moved = count * (weight * scale - *share);
                    (*share, *held, change) = (weight * scale, *held + moved, change + moved.abs());
                }
            }
            if change <= TOLERANCE * words.len() as f64 {
                break;
            }
        }
        let total = self.alpha.total + words.len() as f64;
        held.iter().zip(alpha).map(|(held, alpha)| (held.max(0.0) + alpha) / total).collect()
    }
}
