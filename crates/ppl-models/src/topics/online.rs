//! Online variational Bayes (Hoffman, Blei and Bach, 2010).

use std::path::Path;

use ppl_core::{Array, Result};
use serde::{Deserialize, Serialize};

use super::model::{restore_priors, store_priors};
use super::priors::Priors;
use super::variational::MeanField;
use super::vocabulary::StoredVocabulary;
use super::{Corpus, TopicModel, Vocabulary};
use crate::errors::{check_count, error};
use crate::stored::Stored;

const KIND: &str = "stream of topics";

/// A fit that takes documents a batch at a time and keeps none of them. [`Lda::online`](super::Lda::online) starts one.
///
/// ```
/// # use ppl_models::topics::{Corpus, Lda, Vocabulary};
/// let vocabulary = Vocabulary::new(["rain", "wind", "goal", "team"])?;
/// let mut online = Lda::new(2).seed(1).online(&vocabulary, 1000)?;
/// for _ in 0..50 {
///     online.update(&Corpus::from_tokens([["rain", "wind", "rain"], ["goal", "team", "goal"]])?)?;
/// }
/// assert!(online.model()?.top_words(1).iter().all(|top| top[0].1 > 0.6));
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct OnlineLda {
    vocabulary: Vocabulary,
    field: MeanField,
    course: Course,
}

/// Files hold it as it is.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Course {
    documents: usize,
    delay: f64,
    decay: f64,
    updates: usize,
}

#[derive(Serialize, Deserialize)]
struct Header {
    vocabulary: StoredVocabulary,
    course: Course,
    learns: [bool; 2],
}

impl Course {
    fn checked(self) -> Result<Self> {
        let Self { documents, delay, decay, .. } = self;
        check_count("documents", documents)?;
        match (1.0..=1e9).contains(&delay) && (0.0..=1.0).contains(&decay) {
            true => Ok(self),
            false => Err(error!(
                InvalidArgument,
                "`delay` is {delay} and `decay` is {decay}, but they must be from 1 to 1e9 and from 0 to 1"
            )),
        }
    }
}

impl OnlineLda {
    pub(super) fn new(vocabulary: Vocabulary, field: MeanField, documents: usize) -> Result<Self> {
        Ok(Self {
            vocabulary,
            field,
            course: Course { documents, delay: 10.0, decay: 0.7, updates: 0 }.checked()?,
        })
    }

    /// Gives batch `t`, counted from 0, the weight `(delay + t)^-decay`. The defaults are 10 and 0.7. A `decay` over 0.5 converges,
    /// and a smaller one follows topics that drift.
    pub fn schedule(self, delay: f64, decay: f64) -> Result<Self> {
        Ok(Self { course: Course { delay, decay, ..self.course }.checked()?, ..self })
    }

    /// Learns from a batch, ideally of a hundred documents or more in no special order. Words that the vocabulary lacks are left
    /// out, and a batch with none that it has changes nothing.
    pub fn update(&mut self, batch: &Corpus) -> Result<()> {
        let batch = batch.aligned(&self.vocabulary)?;
        if batch.tokens() == 0 {
            return Ok(());
        }
        let Course { documents, delay, decay, updates } = self.course;
        let (pass, rate) = (self.field.pass(&batch), (delay + updates as f64).powf(-decay));
        let weight = rate * documents as f64 / batch.len() as f64;
        self.field
            .counts
            .iter_mut()
            .zip(&pass.counts)
            .for_each(|(own, new)| *own = (1.0 - rate) * *own + weight * new);
        let Priors { eta, learns, .. } = &self.field.priors;
        let topics = if learns[1] { self.field.word_counts().evidence(eta) } else { eta.evidence() };
        self.field.priors.learn(&[pass.documents, topics], rate);
        self.course.updates = updates.saturating_add(1);
        Ok(())
    }

    /// How many batches it has learned from.
    pub fn updates(&self) -> usize {
        self.course.updates
    }

    /// The topics so far. It is an error before any token has been seen.
    pub fn model(&self) -> Result<TopicModel> {
        match self.course.updates {
            0 => Err(error!(
                InvalidArgument,
                "the stream has had no tokens of its vocabulary yet; call `update`"
            )),
            _ => Ok(TopicModel::fitted(&self.vocabulary, self.field.mean(), self.field.priors.clone())),
        }
    }

    /// Writes the whole state as a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (mut stored, MeanField { counts, priors }) = (Stored::default(), &self.field);
        stored.insert("counts", Array::new([priors.eta.len(), priors.alpha.len()], counts.clone())?);
        store_priors(&mut stored, &priors.alpha, Some(&priors.eta));
        let header =
            Header { vocabulary: self.vocabulary.stored(), course: self.course, learns: priors.learns };
        stored.save(path.as_ref(), KIND, &header)
    }

    /// Reads what [`save`](Self::save) wrote. It goes on exactly as it would have.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, |Header { vocabulary, course, learns }, stored| {
            let vocabulary = vocabulary.restore()?;
            let (counts, alpha, eta) = restore_priors(&stored, "counts", &vocabulary)?;
            let eta = eta.ok_or_else(|| error!(Io, "the array `eta` is missing"))?;
            let field = MeanField { counts, priors: Priors { alpha, eta, learns } };
            Ok(Self { vocabulary, field, course: course.checked()? })
        })
    }
}
