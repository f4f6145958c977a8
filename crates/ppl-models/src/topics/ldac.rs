//! Blei's LDA-C format: a line for each document, with its number of distinct words and then `id:count` for each.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use ppl_core::internal::{io_error, write_atomically};
use ppl_core::{Error, Result};
use ppl_infer::internal::{Source, quoted};

use super::corpus::bag;
use super::vocabulary::MAX_WORDS;
use super::{Corpus, Vocabulary};
use crate::errors::check_count;

type DecodedLines = std::io::Lines<BufReader<DecodeReaderBytes<File, Vec<u8>>>>;

/// The documents of an LDA-C file, a batch at a time. It ends at the first error.
#[derive(Debug)]
pub struct LdacBatches {
    source: Source,
    /// Until the end.
    lines: Option<DecodedLines>,
    line: usize,
    vocabulary: Vocabulary,
    size: usize,
}

/// # LDA-C files
///
/// Each line is a document: its number of distinct words, and `id:count` for each, with ids from 0. An empty document is `0`, and
/// blank lines are skipped.
impl Corpus {
    /// Reads a whole file. Without a `vocabulary`, words are numbered up to the largest id in it.
    pub fn read_ldac(path: impl AsRef<Path>, vocabulary: Option<&Vocabulary>) -> Result<Self> {
        let known = vocabulary.cloned().map_or_else(|| Vocabulary::numbered(MAX_WORDS), Ok)?;
        let mut corpus = Self::stream_ldac(path, &known, usize::MAX)?.read()?;
        if vocabulary.is_none() {
            corpus.vocabulary =
                Vocabulary::numbered(corpus.words.iter().max().map_or(0, |&id| id as usize + 1))?;
        }
        Ok(corpus)
    }

    /// Reads a file `size` documents at a time, and holds no more than those.
    pub fn stream_ldac(path: impl AsRef<Path>, vocabulary: &Vocabulary, size: usize) -> Result<LdacBatches> {
        let path = path.as_ref();
        check_count("size", size)?;
        let file = File::open(path).map_err(|cause| io_error("read", path, cause))?;
        let lines = Some(BufReader::new(DecodeReaderBytes::new(file)).lines());
        Ok(LdacBatches { source: Source::file(path), lines, line: 0, vocabulary: vocabulary.clone(), size })
    }

    /// Writes the counts, atomically. The order of the tokens is not kept.
    pub fn write_ldac(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), |out| {
            self.documents().map(bag).try_for_each(|bag| {
                write!(out, "{}", bag.len())?;
                bag.iter().try_for_each(|(id, count)| write!(out, " {id}:{count}"))?;
                writeln!(out)
            })
        })
    }
}

impl LdacBatches {
    fn read(&mut self) -> Result<Corpus> {
        let mut corpus = Corpus::over(self.vocabulary.clone(), false);
        while corpus.len() < self.size
            && let Some(text) = self.lines.as_mut().and_then(Iterator::next)
        {
            self.line += 1;
            let added = text.map_err(|cause| self.fault(cause)).and_then(|text| self.add(&text, &mut corpus));
            added.inspect_err(|_| self.lines = None)?;
        }
        Ok(corpus)
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        self.source.at(self.line, cause)
    }

    fn add(&self, text: &str, corpus: &mut Corpus) -> Result<()> {
        let mut fields =
            text.split(|c: char| c.is_whitespace() || c == ',' || c == ';').filter(|own| !own.is_empty());
        let Some(first) = fields.next() else { return Ok(()) };
        let stated: usize = first.parse().map_err(|_| {
            self.fault(format!("it starts with {}, not with its number of `id:count` pairs", quoted(first)))
        })?;
        let mut pairs = Vec::new();
        for field in fields {
            // gensim writes a count that is a float as `2.0`.
            let whole = |count: &str| count.strip_suffix(".0").unwrap_or(count).parse::<usize>().ok();
            let pair =
                field.split_once(':').and_then(|(id, count)| id.parse::<usize>().ok().zip(whole(count)));
            let (id, count) = pair
                .ok_or_else(|| self.fault(format!("{} is not `id:count` in whole numbers", quoted(field))))?;
            if id >= self.vocabulary.len() {
                let len = self.vocabulary.len();
                return Err(self.fault(format!(
                    "`{field}` is of word {id}, but the vocabulary has {len} words, counted from 0"
                )));
            }
            pairs.push((id, count));
        }
        if pairs.len() != stated {
            return Err(self.fault(format!("it states {stated} words, but has {}", pairs.len())));
        }
        let at_line = |cause: Error| Error::new(cause.kind(), self.fault(&cause).message());
        pairs.into_iter().try_for_each(|(id, count)| corpus.push(id, count)).map_err(at_line)?;
        corpus.end_document();
        Ok(())
    }
}

impl Iterator for LdacBatches {
    type Item = Result<Corpus>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.read()).filter(|batch| !batch.as_ref().is_ok_and(Corpus::is_empty))
    }
}
