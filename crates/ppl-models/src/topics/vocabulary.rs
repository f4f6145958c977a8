//! The words that a corpus or a model knows.

use std::path::Path;
use std::sync::Arc;

use ppl_core::Result;
use ppl_infer::internal::{Source, quoted};
use serde::{Deserialize, Serialize};

use crate::errors::{check_between, error};
use crate::names::Names;

pub(super) const MAX_WORDS: usize = 1 << 26;

/// Words, each with an id that counts from 0. Clones share them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vocabulary(Words);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Words {
    Named(Arc<Names>),
    Numbered(usize),
}

/// As files hold it.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum StoredVocabulary {
    Named(Vec<String>),
    Numbered(usize),
}

impl Vocabulary {
    /// These words, in the order of their ids. None may come twice.
    pub fn new(words: impl IntoIterator<Item: ToString>) -> Result<Self> {
        let names = Names::new(words);
        match names.repeat() {
            Some(id) => Err(error!(InvalidArgument, "word {id}, {}, has come before", quoted(&names[id]))),
            None => Self::of(names),
        }
    }

    /// The ids from 0 to `len - 1`, with no spelling but their digits.
    pub fn numbered(len: usize) -> Result<Self> {
        check_between("vocabulary", len, 0, MAX_WORDS).map(|()| Self(Words::Numbered(len)))
    }

    /// Reads a file with one word on each line, as goes with an LDA-C file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (source, text) = Source::read(path.as_ref())?;
        let names = Names::new(text.trim_end().lines().map(str::trim));
        if let Some(id) = names.get("") {
            return Err(
                source.at(id + 1, "it is empty, so the ids of later words are in doubt; fill or remove it")
            );
        }
        match names.repeat() {
            Some(id) => Err(source.at(id + 1, format!("the word {} has come before", quoted(&names[id])))),
            None => Self::of(names),
        }
    }

    /// The number of words.
    pub fn len(&self) -> usize {
        match &self.0 {
            Words::Named(names) => names.len(),
            Words::Numbered(len) => *len,
        }
    }

    /// Whether there are no words.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The word that has this id.
    pub fn word(&self, id: usize) -> Option<String> {
        (id < self.len()).then(|| self.spelling(id))
    }

    /// The id of a word.
    pub fn id(&self, word: &str) -> Option<usize> {
        match &self.0 {
            Words::Named(names) => names.get(word),
            Words::Numbered(len) => word.parse().ok().filter(|id| id < len),
        }
    }

    pub(super) fn of(names: Names) -> Result<Self> {
        check_between("vocabulary", names.len(), 0, MAX_WORDS).map(|()| Self(Words::Named(Arc::new(names))))
    }

    pub(super) fn is_numbered(&self) -> bool {
        matches!(self.0, Words::Numbered(_))
    }

    pub(super) fn spelling(&self, id: usize) -> String {
        match &self.0 {
            Words::Named(names) => names[id].to_owned(),
            Words::Numbered(_) => id.to_string(),
        }
    }

    /// For each word, its id in a `model`'s vocabulary; or `None` if ids stay as they are.
    pub(super) fn ids_in(&self, model: &Self) -> Result<Option<Vec<Option<u32>>>> {
        match (&self.0, &model.0) {
            (Words::Named(own), Words::Named(model)) if !Arc::ptr_eq(own, model) => {
                Ok(Some(own.list().iter().map(|word| model.get(word).map(|id| id as u32)).collect()))
            }
            (Words::Named(_), Words::Numbered(_)) => Err(error!(
                InvalidArgument,
                "the corpus has words, but the model knows only ids; fit it with a `Vocabulary` of words, or give the corpus as ids"
            )),
            _ => Ok(None),
        }
    }

    pub(super) fn stored(&self) -> StoredVocabulary {
        match &self.0 {
            Words::Named(names) => StoredVocabulary::Named(names.list().to_vec()),
            Words::Numbered(len) => StoredVocabulary::Numbered(*len),
        }
    }
}

impl StoredVocabulary {
    pub fn restore(self) -> Result<Vocabulary> {
        match self {
            Self::Named(words) => Vocabulary::new(words),
            Self::Numbered(len) => Vocabulary::numbered(len),
        }
    }
}
