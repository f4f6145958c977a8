//! Fitted topics.

use std::fmt;
use std::path::Path;

use ppl_core::internal::printable;
use ppl_core::{Array, Data, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::Vocabulary;
use super::fitting::{MAX_TOPICS, prior};
use super::priors::{Prior, Priors};
use super::vocabulary::StoredVocabulary;
use crate::Accuracy;
use crate::accuracy::Convergence;
use crate::errors::{check_between, check_count, error};
use crate::logs::rescale;
use crate::rows::Rows;
use crate::stored::{Entries, Stored};

const KIND: &str = "topic model";
/// Every word keeps at least this probability in every topic, so that no document is impossible.
const LEAST: f64 = 1e-100;
const SHOWN_WORDS: usize = 10;

/// Topics, and the prior that documents mix them by. It prints each topic's likeliest words.
///
/// A [`Corpus`](super::Corpus) that it is asked about may have another vocabulary: words are matched by spelling, and those that
/// the model lacks are left out. A corpus that is only [numbered](Vocabulary::numbered) is taken to have the model's ids.
#[derive(Clone, Debug, PartialEq)]
pub struct TopicModel {
    pub(super) vocabulary: Vocabulary,
    /// Word by word, its probability in each topic.
    pub(super) words: Vec<f64>,
    pub(super) alpha: Prior,
    pub(super) eta: Option<Prior>,
    pub(super) objectives: Vec<f64>,
    pub(super) accuracy: Option<Accuracy>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    vocabulary: StoredVocabulary,
    convergence: Convergence,
    has_accuracy: bool,
}

impl TopicModel {
    /// Topics from elsewhere, of shape `[topic, word]` with rows that sum to 1. `alpha` is one number, or one for each topic.
    pub fn new(topics: impl Data, alpha: impl Data, vocabulary: &Vocabulary) -> Result<Self> {
        let rows = Rows::new("topics", topics)?.shaped(&[vocabulary.len()])?;
        rows.require(ErrorKind::InvalidParameter, |own| own >= 0.0, "must be a probability")?;
        check_between("topics", rows.count(), 1, MAX_TOPICS)?;
        let mut topics = rows.array().to_f64().into_owned();
        for (topic, row) in topics.chunks_exact_mut(rows.width()).enumerate() {
            rescale(row).map_err(|fault| error!(InvalidParameter, "row {topic} of `topics` {fault}"))?;
        }
        Ok(Self {
            vocabulary: vocabulary.clone(),
            words: transposed(&topics, rows.width()).into_iter().map(|own| own.max(LEAST)).collect(),
            alpha: prior("alpha", &alpha.to_array()?, rows.count(), "topics")?,
            eta: None,
            objectives: Vec::new(),
            accuracy: None,
        })
    }

    pub(super) fn fitted(
        vocabulary: &Vocabulary,
        words: Vec<f64>,
        Priors { alpha, eta, .. }: Priors,
    ) -> Self {
        Self {
            vocabulary: vocabulary.clone(),
            words,
            alpha,
            eta: Some(eta),
            objectives: Vec::new(),
            accuracy: None,
        }
    }

    /// The words that it knows.
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// The probability of each word in each topic, of shape `[topic, word]`.
    pub fn topics(&self) -> Array {
        let (topics, words) = (self.alpha.len(), self.vocabulary.len());
        Array::new([topics, words], transposed(&self.words, topics)).expect("each topic has each word")
    }

    /// For each topic, its `count` likeliest words with their probabilities.
    pub fn top_words(&self, count: usize) -> Vec<Vec<(String, f64)>> {
        let topics = self.alpha.len();
        let top = |topic: usize| {
            let probability = |id: usize| self.words[id * topics + topic];
            let mut ids: Vec<usize> = (0..self.vocabulary.len()).collect();
            let order = |a: &usize, b: &usize| probability(*b).total_cmp(&probability(*a)).then(a.cmp(b));
            if count < ids.len() {
                ids.select_nth_unstable_by(count, order);
                ids.truncate(count);
            }
            ids.sort_unstable_by(order);
            ids.into_iter().map(|id| (self.vocabulary.spelling(id), probability(id))).collect()
        };
        (0..topics).map(top).collect()
    }

    /// The prior of a document's proportions, with an entry for each topic.
    pub fn alpha(&self) -> &[f64] {
        &self.alpha.entries
    }

    /// The prior of a topic, with an entry for each word; none if the topics came from elsewhere.
    pub fn eta(&self) -> Option<&[f64]> {
        self.eta.as_ref().map(|eta| &eta.entries[..])
    }

    /// How the fit went. For Gibbs sampling it is the log probability of the words and their topics at every tenth sweep, which
    /// should level off. For batch variational Bayes it is the lower bound on the log evidence at each pass.
    pub fn objectives(&self) -> &[f64] {
        &self.objectives
    }

    /// Whether batch variational Bayes converged. The other methods have no such test.
    pub fn accuracy(&self) -> Option<Accuracy> {
        self.accuracy
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut stored = Stored::default();
        stored.insert("words", Array::new([self.vocabulary.len(), self.alpha.len()], self.words.clone())?);
        store_priors(&mut stored, &self.alpha, self.eta.as_ref());
        let convergence = Convergence::new(&self.objectives, self.accuracy.unwrap_or(Accuracy::Exact));
        let header = Header {
            vocabulary: self.vocabulary.stored(),
            convergence,
            has_accuracy: self.accuracy.is_some(),
        };
        stored.save(path.as_ref(), KIND, &header)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, |Header { vocabulary, convergence, has_accuracy }, stored| {
            let vocabulary = vocabulary.restore()?;
            let (words, alpha, eta) = restore_priors(&stored, "words", &vocabulary)?;
            if !words.iter().all(|own| (LEAST..1.001).contains(own)) {
                return Err(error!(Io, "its topics are damaged"));
            }
            let accuracy = has_accuracy.then(|| convergence.accuracy());
            Ok(Self { vocabulary, words, alpha, eta, objectives: convergence.objectives, accuracy })
        })
    }
}

impl fmt::Display for TopicModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = (self.alpha.len() - 1).to_string().len();
        for (topic, top) in self.top_words(SHOWN_WORDS).iter().enumerate() {
            write!(f, "{}{topic:digits$}:", if topic > 0 { "\n" } else { "" })?;
            top.iter().try_for_each(|(word, _)| write!(f, " {}", printable(word)))?;
        }
        Ok(())
    }
}

fn transposed(matrix: &[f64], columns: usize) -> Vec<f64> {
    (0..columns).flat_map(|column| matrix[column..].iter().step_by(columns).copied()).collect()
}

pub(super) fn store_priors(stored: &mut Stored, alpha: &Prior, eta: Option<&Prior>) {
    stored.insert("alpha", alpha.entries.clone().into());
    eta.into_iter().for_each(|eta| stored.insert("eta", eta.entries.clone().into()));
}

/// With the `table` of words by topics that they go with.
pub(super) fn restore_priors(
    stored: &Stored,
    table: &str,
    vocabulary: &Vocabulary,
) -> Result<(Vec<f64>, Prior, Option<Prior>)> {
    let (topics, words) = (stored.get("alpha")?.len(), vocabulary.len());
    check_count("topics", topics).and(check_count("vocabulary", words))?;
    let table = stored.checked(table, &[words, topics], Entries::Finite)?.to_f64().into_owned();
    if !table.iter().all(|own| (0.0..1e100).contains(own)) {
        return Err(error!(Io, "its topics are damaged"));
    }
    let eta = stored.get("eta").ok().map(|eta| prior("eta", eta, words, "words")).transpose()?;
    Ok((table, prior("alpha", stored.get("alpha")?, topics, "topics")?, eta))
}
