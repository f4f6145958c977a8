//! The topics of a corpus, by Gibbs sampling and by batch and online variational Bayes.
//!
//! The Reuters sample of Allen Riddell's `lda` package, <https://github.com/lda-project/lda>, has 395 stories in `reuters.ldac` and
//! their words in `reuters.tokens`. Run `cargo run --release --example topics -- reuters.ldac --vocabulary reuters.tokens`. A file
//! that is given no vocabulary is read as English text, with a document on each line.

mod support;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use plotters::prelude::*;
use ppl::models::topics::{Coherence, Corpus, Lda, Tokenizer, TopicModel, Vocabulary};
use support::{BLUE, Result};

const TOP: usize = 10;
/// The online fit goes through the corpus this often, in batches of about this many documents.
const PASSES: usize = 20;
const BATCH: usize = 64;

/// Fits topics in three ways, scores them on every fifth document, and writes topics.svg.
#[derive(Parser)]
struct Arguments {
    /// An LDA-C file, or text with a document on each line
    file: PathBuf,
    /// The words of an LDA-C file, one on each line
    #[arg(long)]
    vocabulary: Option<PathBuf>,
    /// The number of topics
    #[arg(long, default_value_t = 20)]
    topics: usize,
    /// The folder for the picture
    #[arg(long, default_value = "target/pictures")]
    out: PathBuf,
}

fn online(lda: &Lda, corpus: &Corpus) -> ppl::Result<TopicModel> {
    let (mut online, batches) =
        (lda.online(corpus.vocabulary(), corpus.len())?, corpus.len().div_ceil(BATCH));
    for batch in (0..batches).cycle().take(PASSES * batches) {
        online.update(&corpus.filter(|index| index % batches == batch))?;
    }
    online.model()
}

fn run(Arguments { file, vocabulary, topics, out }: Arguments) -> Result {
    let corpus = match vocabulary {
        Some(words) => Corpus::read_ldac(file, Some(&Vocabulary::read(words)?))?,
        None => Tokenizer::english().read_lines(file)?,
    };
    println!("{} documents, {} tokens, {} words\n", corpus.len(), corpus.tokens(), corpus.vocabulary().len());
    let (training, held_out) = (corpus.filter(|index| index % 5 < 4), corpus.filter(|index| index % 5 == 4));
    let lda = Lda::new(topics).seed(1);
    let models = [
        ("Gibbs", lda.fit(&training)?),
        ("batch VB", lda.fit_variational(&training)?),
        ("online VB", online(&lda, &training)?),
    ];

    println!("{}\n\nmethod     perplexity   UMass    NPMI     C_v", models[0].1);
    for (name, model) in &models {
        print!("{name:10} {:10.0}", model.perplexity(&held_out)?.value);
        for measure in [Coherence::umass(), Coherence::npmi(), Coherence::cv()] {
            print!(" {:7.3}", model.coherence(measure, TOP, &corpus)?.iter().sum::<f64>() / topics as f64);
        }
        println!();
    }
    draw(&support::picture_in(&out, "topics.svg")?, &models[0].1)
}

/// Each topic's likeliest words, on bars as long as their probabilities.
fn draw(path: &Path, model: &TopicModel) -> Result {
    let lists = model.top_words(TOP);
    let rows = lists.len().div_ceil(5);
    let canvas = SVGBackend::new(path, (1000, 230 * rows as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    for (topic, (words, area)) in lists.iter().zip(canvas.split_evenly((rows, 5))).enumerate() {
        area.draw(&Text::new(format!("topic {topic}"), (10, 10), ("sans-serif", 17)))?;
        for (top, (word, probability)) in (32..).step_by(19).zip(words) {
            let end = 10 + (175.0 * probability / words[0].1) as i32;
            area.draw(&Rectangle::new([(10, top), (end, top + 16)], BLUE.mix(0.25).filled()))?;
            area.draw(&Text::new(word.clone(), (14, top + 3), ("sans-serif", 15)))?;
        }
    }
    canvas.present()?;
    println!("Wrote {}", path.display());
    Ok(())
}

fn main() -> ExitCode {
    support::exit(run(Arguments::parse()))
}
