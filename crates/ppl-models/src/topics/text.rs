//! From plain text to tokens.

use std::path::Path;

use ppl_core::Result;
use ppl_infer::internal::Source;
use rustc_hash::FxHashSet;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::Corpus;

/// Articles, pronouns, prepositions, conjunctions, auxiliaries and a few adverbs.
const ENGLISH: &str = "a an the this that these those some any each every all both either neither no other another such \
    i me my mine we us our ours you your yours he him his she her hers it its they them their theirs itself himself herself \
    themselves who whom whose which what when where why how about above across after against along among around at before \
    behind below between by down during for from in into of off on onto out over since through to toward under until up upon \
    with within without and as because but if nor or so than though although unless whether while yet am is are was were be \
    been being do does did has have had having can could may might must shall should will would not also again just more most \
    much many only quite still then there here too very isn't aren't wasn't weren't don't doesn't didn't can't cannot couldn't \
    won't wouldn't shouldn't mustn't hasn't haven't hadn't";

/// Splits text at Unicode's word boundaries, in lower case. It drops punctuation, numbers, short words and stop words.
/// Chinese, Japanese and Thai need a segmenter of their own, and then [`Corpus::from_tokens`].
///
/// ```
/// # use ppl_models::topics::Tokenizer;
/// let tokenizer = Tokenizer::english().stop_words(["said"]);
/// assert_eq!(tokenizer.tokens("The Café opened in 1997, she said."), ["café", "opened"]);
/// assert_eq!(tokenizer.corpus(["Rain and wind.", "More rain!"])?.tokens(), 3);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tokenizer {
    stop_words: FxHashSet<String>,
    min_length: usize,
}

impl Default for Tokenizer {
    fn default() -> Self {
        Self { stop_words: FxHashSet::default(), min_length: 2 }
    }
}

fn folded(text: &str) -> String {
    text.nfkc().map(|c| if c == '’' { '\'' } else { c }).collect::<String>().to_lowercase()
}

impl Tokenizer {
    /// With no stop words.
    pub fn new() -> Self {
        Self::default()
    }

    /// With the function words of English as stop words.
    pub fn english() -> Self {
        Self::new().stop_words(ENGLISH.split_whitespace())
    }

    /// Drops these words too, and their contractions: `we` drops `we're`.
    pub fn stop_words(mut self, words: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.stop_words.extend(words.into_iter().map(|word| folded(word.as_ref())));
        self
    }

    /// The fewest characters in a word. The default is 2.
    pub fn min_length(self, min_length: usize) -> Self {
        Self { min_length, ..self }
    }

    /// The words of one text.
    pub fn tokens(&self, text: &str) -> Vec<String> {
        let is_kept = |word: &&str| {
            word.chars().any(char::is_alphabetic)
                && word.chars().count() >= self.min_length
                && !self.stop_words.contains(*word)
                && !word.split_once('\'').is_some_and(|(stem, _)| self.stop_words.contains(stem))
        };
        folded(text).unicode_words().filter(is_kept).map(str::to_owned).collect()
    }

    /// A document for each text, even if no word of it is left.
    pub fn corpus(&self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Corpus> {
        Corpus::from_tokens(texts.into_iter().map(|text| self.tokens(text.as_ref())))
    }

    /// A document for each line of a file that is not blank.
    pub fn read_lines(&self, path: impl AsRef<Path>) -> Result<Corpus> {
        self.corpus(Source::read(path.as_ref())?.1.split(['\n', '\r']).filter(|line| !line.trim().is_empty()))
    }

    /// A document for each file.
    pub fn read_files(&self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Corpus> {
        let mut failure = None;
        let read = |path: &Path| Source::read(path).map(|(_, text)| text);
        let texts = paths
            .into_iter()
            .map_while(|path| read(path.as_ref()).map_err(|cause| failure = Some(cause)).ok());
        let corpus = self.corpus(texts);
        failure.map_or(corpus, Err)
    }
}
