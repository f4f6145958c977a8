//! The settings of latent Dirichlet allocation, and its fits to a whole corpus.

use ppl_core::internal::fresh_seed;
use ppl_core::{Array, Data, Result};

use super::priors::{Prior, Priors};
use super::variational::MeanField;
use super::{Corpus, OnlineLda, TopicModel, Vocabulary, gibbs};
use crate::Accuracy;
use crate::accuracy::iteration_options;
use crate::errors::{check_between, check_count, check_prior, error};
use crate::random::{Rng, stream};

pub(super) const MAX_TOPICS: usize = 1 << 16;
/// The most topics times words.
const MAX_CELLS: usize = 1 << 29;

/// Latent Dirichlet allocation. Each document mixes the topics in proportions from a Dirichlet with concentrations `alpha`, and
/// each topic mixes the words in proportions from one with `eta`. Both priors are learned unless you give them.
///
/// ```
/// # use ppl_models::topics::{Corpus, Lda};
/// let texts = ["rain wind cloud rain wind", "goal team match goal team"].repeat(10);
/// let corpus = Corpus::from_tokens(texts.iter().map(|text| text.split(' ')))?;
/// let model = Lda::new(2).seed(1).fit(&corpus)?;
///
/// let new = model.proportions(&Corpus::from_tokens([["cloud", "rain", "wind"]])?)?;
/// let weather = usize::from(new.to_f64()[1] > 0.5);
/// assert!(["rain", "wind"].contains(&&*model.top_words(3)[weather][0].0));
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Lda {
    topics: usize,
    given: [Option<Result<Array>>; 2],
    learns: [Option<bool>; 2],
    sweeps: usize,
    max_iterations: usize,
    tolerance: f64,
    seed: Option<u64>,
}

impl Lda {
    /// For so many topics, up to 65,536.
    pub fn new(topics: usize) -> Self {
        let (given, learns) = Default::default();
        Self { topics, given, learns, sweeps: 1000, max_iterations: 200, tolerance: 1e-4, seed: None }
    }

    /// Fixes the prior of the documents' proportions: one number, or one for each topic. Otherwise it starts at 0.1.
    pub fn alpha(mut self, alpha: impl Data) -> Self {
        self.given[0] = Some(alpha.to_array());
        self
    }

    /// Fixes the prior of the topics: one number, or one for each word. Otherwise it starts at 0.01.
    pub fn eta(mut self, eta: impl Data) -> Self {
        self.given[1] = Some(eta.to_array());
        self
    }

    /// Whether `alpha` is learned, for each topic by itself. One that is given is then where it starts.
    pub fn learn_alpha(mut self, learn: bool) -> Self {
        self.learns[0] = Some(learn);
        self
    }

    /// Whether `eta` is learned, as one factor on all words. Learned apart, a word that training lacks would have none.
    pub fn learn_eta(mut self, learn: bool) -> Self {
        self.learns[1] = Some(learn);
        self
    }

    /// How often Gibbs sampling visits each token. The default is 1,000.
    pub fn sweeps(self, sweeps: usize) -> Self {
        Self { sweeps, ..self }
    }

    iteration_options!(
        "200",
        "Variational Bayes has converged once a pass moves its bound by no more than this for each token. The default is 1e-4."
    );

    /// Makes the result the same each time.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Fits by collapsed Gibbs sampling, which usually finds the best topics. They are averaged over the last fifth of the sweeps.
    pub fn fit(&self, corpus: &Corpus) -> Result<TopicModel> {
        check_count("sweeps", self.sweeps)?;
        let mut priors = self.priors_for(corpus)?;
        let (words, objectives) = gibbs::sample(corpus, &mut priors, self.sweeps, self.rng());
        Ok(TopicModel { objectives, ..TopicModel::fitted(corpus.vocabulary(), words, priors) })
    }

    /// Fits by batch variational Bayes, on all cores.
    pub fn fit_variational(&self, corpus: &Corpus) -> Result<TopicModel> {
        let (mut field, mut objectives) =
            (MeanField::new(self.priors_for(corpus)?, &mut self.rng()), Vec::<f64>::new());
        let accuracy = Accuracy::iterate(self.max_iterations, self.tolerance, || {
            let pass = field.pass(corpus);
            field.counts = pass.counts;
            let evidence = [pass.documents, field.word_counts().evidence(&field.priors.eta)];
            let bound = evidence[0].log + evidence[1].log + pass.entropy;
            field.priors.learn(&evidence, 1.0);
            let change = objectives.last().map_or(f64::INFINITY, |last| (bound - last).abs());
            objectives.push(bound);
            Ok(change / corpus.tokens() as f64)
        })?;
        let model = TopicModel::fitted(corpus.vocabulary(), field.mean(), field.priors);
        Ok(TopicModel { objectives, accuracy: Some(accuracy), ..model })
    }

    /// Starts online variational Bayes, for a stream that stands for so many `documents`. A rough number will do: it sets how far
    /// the data outweighs the prior.
    pub fn online(&self, vocabulary: &Vocabulary, documents: usize) -> Result<OnlineLda> {
        OnlineLda::new(
            vocabulary.clone(),
            MeanField::new(self.priors(vocabulary)?, &mut self.rng()),
            documents,
        )
    }

    fn rng(&self) -> Rng {
        stream(self.seed.unwrap_or_else(fresh_seed), 0)
    }

    fn priors_for(&self, corpus: &Corpus) -> Result<Priors> {
        match corpus.tokens() {
            0 => Err(error!(InvalidArgument, "the corpus has no tokens in its {} documents", corpus.len())),
            _ => self.priors(corpus.vocabulary()),
        }
    }

    fn priors(&self, vocabulary: &Vocabulary) -> Result<Priors> {
        let (topics, words) = (self.topics, vocabulary.len());
        check_between("topics", topics, 1, MAX_TOPICS).and(check_count("vocabulary", words))?;
        if topics * words > MAX_CELLS {
            return Err(error!(
                TooLarge,
                "{topics} topics of {words} words are past the limit of 2^29 probabilities; drop rare words with `Corpus::pruned`"
            ));
        }
        let given =
            |which: usize, default: f64| self.given[which].clone().unwrap_or_else(|| Ok(default.into()));
        Ok(Priors {
            alpha: prior("alpha", &given(0, 0.1)?, topics, "topics")?,
            eta: prior("eta", &given(1, 0.01)?, words, "words")?,
            learns: [0, 1].map(|which| self.learns[which].unwrap_or(self.given[which].is_none())),
        })
    }
}

/// From one number, or one for each of `len` `things`.
pub(super) fn prior(name: &str, given: &Array, len: usize, things: &str) -> Result<Prior> {
    let entries = given.to_f64();
    match given.shape() {
        [] => check_prior(name, entries[0]).map(|()| Prior::new(vec![entries[0]; len])),
        &[own] if own == len => {
            let wrong = entries.iter().position(|&own| check_prior(name, own).is_err());
            wrong.map_or(Ok(()), |entry| check_prior(&format!("{name}[{entry}]"), entries[entry]))?;
            Ok(Prior::new(entries.into_owned()))
        }
        shape => Err(error!(
            Shape,
            "`{name}` has shape {shape:?}, but needs one number, or one for each of {len} {things}"
        )),
    }
}
