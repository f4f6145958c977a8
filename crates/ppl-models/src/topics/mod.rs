//! Topic models: latent Dirichlet allocation by collapsed Gibbs sampling, and by batch and online variational Bayes.
//!
//! Make a [`Corpus`], fit it with [`Lda`], and ask the [`TopicModel`] about its topics and about any documents.

mod coherence;
mod corpus;
mod fitting;
mod folding;
mod gibbs;
mod ldac;
mod model;
mod online;
mod priors;
mod text;
mod variational;
mod vocabulary;

pub use coherence::Coherence;
pub use corpus::Corpus;
pub use fitting::Lda;
pub use folding::Perplexity;
pub use ldac::LdacBatches;
pub use model::TopicModel;
pub use online::OnlineLda;
pub use text::Tokenizer;
pub use vocabulary::Vocabulary;
