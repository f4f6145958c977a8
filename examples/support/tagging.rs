//! Tagged sentences, and two taggers.

use std::collections::HashMap;
use std::path::Path;

use ppl::models::sequence::{BaumWelch, CategoricalEmission, Hmm, Token};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Corpus {
    pub words: Vec<Vec<String>>,
    pub tags: Vec<Vec<String>>,
}

impl Corpus {
    /// A word, a tab and a tag on each line, and an empty line after each sentence.
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)
            .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        let (lines, mut corpus) = (
            text.trim_start_matches('\u{feff}').lines().zip(1..).collect::<Vec<_>>(),
            Self { words: Vec::new(), tags: Vec::new() },
        );
        for sentence in
            lines.split(|(line, _)| line.trim().is_empty()).filter(|sentence| !sentence.is_empty())
        {
            let pair = |&(line, number): &(&str, usize)| match line.trim().split('\t').collect::<Vec<_>>()[..]
            {
                [word, tag] => Ok((word.trim().to_owned(), tag.trim().to_owned())),
                _ => Err(format!("{}, line {number}: expected a word, a tab and a tag", path.display())),
            };
            let (words, tags) = sentence.iter().map(pair).collect::<std::result::Result<_, _>>()?;
            corpus.words.push(words);
            corpus.tags.push(tags);
        }
        if corpus.words.is_empty() {
            Err(format!("{} has no sentences", path.display()).into())
        } else {
            Ok(corpus)
        }
    }

    /// The share of its words that `tag` gets right.
    pub fn score<'t>(&self, tag: impl Fn(&[String]) -> ppl::Result<Vec<&'t str>>) -> Result<f64> {
        let mut right = 0;
        for (words, truth) in self.words.iter().zip(&self.tags) {
            right += tag(words)?.iter().zip(truth).filter(|(own, truth)| *own == truth).count();
        }
        Ok(right as f64 / self.tags.iter().map(Vec::len).sum::<usize>() as f64)
    }
}

/// Such as `Xx` or `d.d`.
fn shape(word: &str) -> String {
    let class = |c: char| {
        if c.is_uppercase() {
            'X'
        } else if c.is_alphabetic() {
            'x'
        } else if c.is_numeric() {
            'd'
        } else {
            c
        }
    };
    let mut classes: Vec<char> = word.chars().map(class).collect();
    classes.dedup();
    classes.into_iter().take(4).collect()
}

fn ending(word: &str, letters: usize) -> &str {
    &word[word.char_indices().nth_back(letters - 1).map_or(0, |(place, _)| place)..]
}

/// The names of each word's features, for a CRF.
pub fn features(words: &[String]) -> Vec<Vec<String>> {
    let lower: Vec<String> = words.iter().map(|word| word.to_lowercase()).collect();
    let of = |(place, word): (usize, &String)| {
        let near = |offset: isize| lower.get(place.wrapping_add_signed(offset)).map_or("", String::as_str);
        let own = [
            format!("word={word}"),
            format!("shape={}", shape(&words[place])),
            format!("before={}", near(-1)),
            format!("after={}", near(1)),
        ];
        let affixes = (1..=3).flat_map(|letters| {
            [
                format!("end{letters}={}", ending(word, letters)),
                format!("start{letters}={}", String::from_iter(word.chars().take(letters))),
            ]
        });
        own.into_iter().chain(affixes).chain(["bias".to_owned()]).collect()
    };
    lower.iter().enumerate().map(of).collect()
}

pub fn tokens(words: &[String]) -> Vec<Token> {
    features(words).into_iter().map(Token::from_iter).collect()
}

/// An HMM whose states are the tags. A word that was seen less than twice is known only by its shape and ending.
pub struct HmmTagger {
    symbols: HashMap<String, usize>,
    tags: Vec<String>,
    hmm: Hmm<CategoricalEmission>,
}

/// What a word may be known as, from the most exact.
fn guises(word: &str) -> [String; 6] {
    let lower = word.to_lowercase();
    let like = |letters: usize| format!("{} {}", shape(word), ending(&lower, letters));
    [
        word.to_owned(),
        if shape(word) == "Xx" { word.to_owned() } else { lower.clone() },
        like(3),
        like(2),
        format!("{} ", shape(word)),
        String::new(),
    ]
}

impl HmmTagger {
    pub fn fit(corpus: &Corpus) -> Result<Self> {
        // Each guise becomes a symbol if enough of the words that no better one covers have it.
        let (mut symbols, mut left) =
            (HashMap::new(), corpus.words.iter().flatten().map(|word| guises(word)).collect::<Vec<_>>());
        for (level, least) in [(0, 2), (2, 10), (3, 10), (4, 5)] {
            let mut counts = HashMap::new();
            left.iter().for_each(|own| *counts.entry(own[level].clone()).or_insert(0) += 1);
            for own in left.extract_if(.., |own| counts[&own[level]] >= least) {
                let next = 1 + symbols.len();
                symbols.entry(own[level].clone()).or_insert(next);
            }
        }
        symbols.insert(String::new(), 0);
        let mut tags = corpus.tags.concat();
        tags.sort();
        tags.dedup();
        let states = corpus
            .tags
            .iter()
            .map(|own| own.iter().map(|tag| tags.partition_point(|other| other < tag)).collect::<Vec<_>>());
        let blank =
            Hmm::ergodic(CategoricalEmission::unfitted(tags.len(), symbols.len())?.pseudo_count(0.01))?;
        let fit = BaumWelch::new().transition_prior(0.5).fit_labeled(
            &blank,
            corpus.words.iter().map(|words| encode(&symbols, words)),
            states,
        )?;
        Ok(Self { symbols, tags, hmm: fit.hmm().clone() })
    }

    pub fn tag(&self, words: &[String]) -> ppl::Result<Vec<&str>> {
        Ok(self
            .hmm
            .viterbi(encode(&self.symbols, words))?
            .states
            .into_iter()
            .map(|state| &*self.tags[state])
            .collect())
    }
}

fn encode(symbols: &HashMap<String, usize>, words: &[String]) -> Vec<usize> {
    words
        .iter()
        .filter_map(|word| guises(word).iter().find_map(|guise| symbols.get(guise).copied()))
        .collect()
}
