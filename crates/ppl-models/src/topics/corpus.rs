//! Documents as lists of word ids.

use std::borrow::{Borrow, Cow};

use ppl_core::Result;

use super::Vocabulary;
use crate::errors::error;
use crate::names::Names;

const MAX_TOKENS: usize = 1 << 30;

/// Documents over a [`Vocabulary`], in four bytes a token. It takes up to 2^30 tokens; [`OnlineLda`](super::OnlineLda) takes more,
/// a batch at a time. A [`Tokenizer`](super::Tokenizer) makes one from plain text.
///
/// ```
/// # use ppl_models::topics::Corpus;
/// let corpus = Corpus::from_tokens([vec!["rain", "wind", "rain"], vec![], vec!["wind", "sail"]])?;
/// assert_eq!((corpus.len(), corpus.tokens(), corpus.vocabulary().len()), (3, 5, 3));
/// assert_eq!(corpus.document(2), Some(vec![1, 2]));
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Corpus {
    pub(super) vocabulary: Vocabulary,
    pub(super) words: Vec<u32>,
    /// Where each document starts, and the last ends.
    starts: Vec<usize>,
    /// Whether tokens are in the order of their text.
    pub(super) is_ordered: bool,
}

impl Corpus {
    /// Documents of words, which are taken as they are. Ids go by first appearance.
    pub fn from_tokens(documents: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>) -> Result<Self> {
        let (mut names, mut corpus) = (Names::default(), Self::over(Vocabulary::numbered(0)?, true));
        for document in documents {
            for word in document {
                corpus.push(names.intern(word.as_ref()), 1)?;
            }
            corpus.end_document();
        }
        Ok(Self { vocabulary: Vocabulary::of(names)?, ..corpus })
    }

    /// Documents of the ids of words in `vocabulary`.
    pub fn from_ids(
        documents: impl IntoIterator<Item: IntoIterator<Item: Borrow<usize>>>,
        vocabulary: &Vocabulary,
    ) -> Result<Self> {
        let once = |id: &dyn Borrow<usize>| (*id.borrow(), 1);
        let counts = documents.into_iter().map(|document| document.into_iter().map(move |id| once(&id)));
        Ok(Self { is_ordered: true, ..Self::from_counts(counts, vocabulary)? })
    }

    /// Bags of words: for each document, pairs of an id and its count.
    pub fn from_counts(
        documents: impl IntoIterator<Item: IntoIterator<Item: Borrow<(usize, usize)>>>,
        vocabulary: &Vocabulary,
    ) -> Result<Self> {
        let mut corpus = Self::over(vocabulary.clone(), false);
        for (document, entries) in documents.into_iter().enumerate() {
            for (entry, pair) in entries.into_iter().enumerate() {
                let &(id, count) = pair.borrow();
                check_id(id, vocabulary, [document, entry])?;
                corpus.push(id, count)?;
            }
            corpus.end_document();
        }
        Ok(corpus)
    }

    /// The number of documents.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there are no documents.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of tokens in all documents.
    pub fn tokens(&self) -> usize {
        self.words.len()
    }

    /// The words that its ids stand for.
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// The word ids of a document.
    pub fn document(&self, index: usize) -> Option<Vec<usize>> {
        (index < self.len()).then(|| self.words_of(index).iter().map(|&id| id as usize).collect())
    }

    /// The documents whose positions pass the `test`, over the same vocabulary: a part to hold out, or a batch.
    #[must_use]
    pub fn filter(&self, mut test: impl FnMut(usize) -> bool) -> Self {
        self.rewritten(&self.vocabulary, (0..self.len()).filter(|&index| test(index)), Some)
    }

    /// Without the words that are in fewer than `min_documents`, or in more than `max_share` of all. Ids change, unless they
    /// are all that the vocabulary has.
    pub fn pruned(&self, min_documents: usize, max_share: f64) -> Result<Self> {
        if !(0.0..=1.0).contains(&max_share) {
            return Err(error!(InvalidArgument, "`max_share` is {max_share}, but must be from 0 to 1"));
        }
        let mut spread = vec![0; self.vocabulary.len()];
        self.documents().flat_map(bag).for_each(|(id, _)| spread[id] += 1);
        let is_kept = |id: usize| {
            spread[id] >= min_documents && spread[id] as f64 / self.len().max(1) as f64 <= max_share
        };
        if self.vocabulary.is_numbered() {
            return Ok(
                self.rewritten(&self.vocabulary, 0..self.len(), |id| is_kept(id as usize).then_some(id))
            );
        }
        let mut names = Names::default();
        let new_id = |id: usize| is_kept(id).then(|| names.intern(&self.vocabulary.spelling(id)) as u32);
        let ids: Vec<Option<u32>> = (0..spread.len()).map(new_id).collect();
        Ok(self.rewritten(&Vocabulary::of(names)?, 0..self.len(), |id| ids[id as usize]))
    }

    pub(super) fn over(vocabulary: Vocabulary, is_ordered: bool) -> Self {
        Self { vocabulary, words: Vec::new(), starts: vec![0], is_ordered }
    }

    pub(super) fn push(&mut self, id: usize, count: usize) -> Result<()> {
        match self.words.len().saturating_add(count) {
            len @ ..=MAX_TOKENS => self.words.resize(len, id as u32),
            _ => {
                return Err(error!(
                    TooLarge,
                    "document {} takes the corpus past the limit of 2^30 tokens; fit it in batches with `OnlineLda`",
                    self.len()
                ));
            }
        }
        Ok(())
    }

    pub(super) fn end_document(&mut self) {
        self.starts.push(self.words.len());
    }

    pub(super) fn span(&self, index: usize) -> std::ops::Range<usize> {
        self.starts[index]..self.starts[index + 1]
    }

    pub(super) fn words_of(&self, index: usize) -> &[u32] {
        &self.words[self.span(index)]
    }

    pub(super) fn documents(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.len()).map(|index| self.words_of(index))
    }

    /// In the ids of a model's `vocabulary`, and without the words that it lacks.
    pub(super) fn aligned(&self, vocabulary: &Vocabulary) -> Result<Cow<'_, Self>> {
        if let Some(ids) = self.vocabulary.ids_in(vocabulary)? {
            return Ok(Cow::Owned(self.rewritten(vocabulary, 0..self.len(), |id| ids[id as usize])));
        }
        for (document, words) in self.documents().enumerate() {
            (words.iter().enumerate())
                .try_for_each(|(entry, &id)| check_id(id as usize, vocabulary, [document, entry]))?;
        }
        Ok(Cow::Borrowed(self))
    }

    fn rewritten(
        &self,
        vocabulary: &Vocabulary,
        documents: impl Iterator<Item = usize>,
        new_id: impl Fn(u32) -> Option<u32>,
    ) -> Self {
        let mut corpus = Self::over(vocabulary.clone(), self.is_ordered);
        for index in documents {
            corpus.words.extend(self.words_of(index).iter().filter_map(|&id| new_id(id)));
            corpus.end_document();
        }
        corpus
    }
}

fn check_id(id: usize, vocabulary: &Vocabulary, [document, entry]: [usize; 2]) -> Result<()> {
    match vocabulary.len() {
        len if id < len => Ok(()),
        len => Err(error!(
            Index,
            "entry {entry} of document {document} is word {id}, but the vocabulary has {len} words, counted from 0"
        )),
    }
}

/// Each distinct word, in order of id, with its count.
pub(super) fn bag(words: &[u32]) -> Vec<(usize, f64)> {
    let mut sorted = words.to_vec();
    sorted.sort_unstable();
    sorted.chunk_by(|a, b| a == b).map(|run| (run[0] as usize, run.len() as f64)).collect()
}
