//! How often the top words of a topic turn up together.

use std::ops::Range;

use ppl_core::Result;
use ppl_core::internal::linalg::{add_scaled, dot};
use ppl_infer::internal::quoted;
use rustc_hash::FxHashMap;

use super::{Corpus, TopicModel};
use crate::errors::{check_between, check_count, error};

/// Added to the probability of a pair, so that one that never occurs has a finite score. It is gensim's.
const SMOOTHING: f64 = 1e-12;
const MAX_WORDS: usize = 1000;

/// A measure of whether a topic's words belong together, from how they occur in a reference corpus. More is better.
/// The definitions are those of Röder, Both and Hinneburg (2015).
///
/// ```
/// # use ppl_models::topics::{Coherence, Corpus};
/// let corpus = Corpus::from_tokens([["rain", "wind"], ["rain", "wind"], ["goal", "team"]])?;
/// let scores = Coherence::npmi().score([["rain", "wind"], ["rain", "goal"]], &corpus)?;
/// assert!(scores[0] > 0.99 && scores[1] < -0.9);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Coherence {
    measure: Measure,
    window: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Measure {
    UMass,
    Npmi,
    Cv,
}

impl Coherence {
    /// The mean log probability that a document has a word, given that it has one that is higher in the list. It is at most 0.
    pub fn umass() -> Self {
        Self { measure: Measure::UMass, window: usize::MAX }
    }

    /// The mean normalised pointwise mutual information of pairs, in windows of 10 tokens. It is from -1 to 1.
    pub fn npmi() -> Self {
        Self { measure: Measure::Npmi, window: 10 }
    }

    /// C_v: the mean cosine between a word's NPMI with each word and the topic's, in windows of 110 tokens. It is at most 1.
    pub fn cv() -> Self {
        Self { measure: Measure::Cv, window: 110 }
    }

    /// The tokens in a sliding window. A shorter document is one window. So is every document of a corpus of counts, such as an
    /// LDA-C file's, whose order is lost.
    pub fn window(self, window: usize) -> Self {
        Self { window, ..self }
    }

    /// The score of each topic, given as 2 to 1,000 words with the likeliest first. Each must occur in the `corpus`.
    pub fn score(
        &self,
        topics: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>,
        corpus: &Corpus,
    ) -> Result<Vec<f64>> {
        check_count("window", self.window)?;
        let mut lists = Vec::new();
        for (topic, words) in topics.into_iter().enumerate() {
            let id = |word: &str| corpus.vocabulary.id(word).ok_or_else(|| never_occurs(word, topic));
            lists.push(words.into_iter().map(|word| id(word.as_ref())).collect::<Result<Vec<usize>>>()?);
        }
        self.score_ids(&lists, corpus, |id| corpus.vocabulary.spelling(id))
    }

    fn score_ids(
        &self,
        topics: &[Vec<usize>],
        corpus: &Corpus,
        spell: impl Fn(usize) -> String,
    ) -> Result<Vec<f64>> {
        let (runs, windows) = self.windows_with(topics.iter().flatten().copied(), corpus);
        let score = |(topic, ids): (usize, &Vec<usize>)| {
            check_between(&format!("words of topic {topic}"), ids.len(), 2, MAX_WORDS)?;
            match ids.iter().find(|id| runs[id].is_empty()) {
                Some(&id) => Err(never_occurs(&spell(id), topic)),
                None => Ok(self
                    .of(ids.len(), |a, b| overlap(&runs[&ids[a]], &runs[&ids[b]]) as f64 / windows as f64)),
            }
        };
        topics.iter().enumerate().map(score).collect()
    }

    /// For each of the `words`, the runs of windows that have it; and the number of windows.
    fn windows_with(
        &self,
        words: impl Iterator<Item = usize>,
        corpus: &Corpus,
    ) -> (FxHashMap<usize, Vec<Range<usize>>>, usize) {
        let mut runs: FxHashMap<usize, Vec<Range<usize>>> = words.map(|id| (id, Vec::new())).collect();
        let (size, mut first) = (if corpus.is_ordered { self.window } else { usize::MAX }, 0);
        for document in corpus.documents().filter(|document| !document.is_empty()) {
            let count = 1 + document.len().saturating_sub(size);
            for (place, &id) in document.iter().enumerate() {
                let Some(own) = runs.get_mut(&(id as usize)) else { continue };
                let run = first + (place + 1).saturating_sub(size)..first + count.min(place + 1);
                match own.last_mut() {
                    Some(last) if last.end >= run.start => last.end = run.end,
                    _ => own.push(run),
                }
            }
            first += count;
        }
        (runs, first)
    }

    /// From the share of windows that have `both` of two of the `len` words.
    fn of(&self, len: usize, both: impl Fn(usize, usize) -> f64) -> f64 {
        let alone: Vec<f64> = (0..len).map(|word| both(word, word)).collect();
        let npmi = |a: usize, b: usize| match both(a, b) {
            // Where the formula is 0 over 0, its limit.
            1.0 => 1.0,
            both => ((both + SMOOTHING) / (alone[a] * alone[b])).ln() / -(both + SMOOTHING).ln(),
        };
        let over_pairs = |score: &dyn Fn(usize, usize) -> f64| {
            (1..len).flat_map(|a| (0..a).map(move |b| score(a, b))).sum::<f64>()
                / (len * (len - 1) / 2) as f64
        };
        match self.measure {
            Measure::UMass => {
                over_pairs(&|lower, higher| ((both(lower, higher) + SMOOTHING) / alone[higher]).ln())
            }
            Measure::Npmi => over_pairs(&npmi),
            Measure::Cv => {
                let vectors: Vec<Vec<f64>> =
                    (0..len).map(|a| (0..len).map(|b| npmi(a, b)).collect()).collect();
                let mut all = vec![0.0; len];
                vectors.iter().for_each(|own| add_scaled(&mut all, 1.0, own));
                let cosine =
                    |own: &Vec<f64>| dot(own, &all) / (dot(own, own) * dot(&all, &all)).sqrt().max(SMOOTHING);
                vectors.iter().map(cosine).sum::<f64>() / len as f64
            }
        }
    }
}

fn never_occurs(word: &str, topic: usize) -> ppl_core::Error {
    error!(
        InvalidArgument,
        "the word {} of topic {topic} never occurs in the corpus; score fewer words, or use a larger corpus",
        quoted(word)
    )
}

/// The length that two sorted lists of runs share.
fn overlap(mut a: &[Range<usize>], mut b: &[Range<usize>]) -> usize {
    let mut shared = 0;
    while let ([first, after_first @ ..], [second, after_second @ ..]) = (a, b) {
        shared += first.end.min(second.end).saturating_sub(first.start.max(second.start));
        if first.end < second.end { a = after_first } else { b = after_second }
    }
    shared
}

impl TopicModel {
    /// The coherence of each topic's `top` words, usually 10, in a reference `corpus`, usually the one it was fitted to.
    pub fn coherence(&self, measure: Coherence, top: usize, corpus: &Corpus) -> Result<Vec<f64>> {
        check_between("top", top, 2, MAX_WORDS).and(check_count("window", measure.window))?;
        let lists = self.top_words(top);
        if corpus.vocabulary.ids_in(&self.vocabulary)?.is_some() {
            return measure.score(lists.iter().map(|list| list.iter().map(|(word, _)| word)), corpus);
        }
        let ids = |list: &Vec<(String, f64)>| {
            list.iter().filter_map(|(word, _)| self.vocabulary.id(word)).collect()
        };
        measure
            .score_ids(&lists.iter().map(ids).collect::<Vec<_>>(), corpus, |id| self.vocabulary.spelling(id))
    }
}
