//! Our side of the `sequence` suite: `benches/run sequence DATA_DIR`. Each command prints one JSON line.

#[path = "../examples/support/speech.rs"]
mod speech;
#[path = "../examples/support/tagging.rs"]
mod tagging;
#[path = "support/timing.rs"]
mod timing;

use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand};
use ppl::models::outliers::Detection;
use ppl::models::sequence::*;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};
use tagging::{Corpus, HmmTagger, features, tokens};
use timing::timed;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Rows = Vec<Vec<Option<f64>>>;

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Cargo passes this
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Times Baum-Welch on the problem that the peer wrote
    Hmm { problem: PathBuf, iterations: usize },
    /// Times the Kalman filter and smoother on the problem that the peer wrote
    Kalman { problem: PathBuf },
    /// Writes the CRF's features of both corpora, for the peer
    Features { data: PathBuf, out: PathBuf },
    /// Times the training of a CRF until it reaches an objective, and scores the one that the default settings give
    Crf { data: PathBuf, l1: f64, l2: f64, objective: f64 },
    /// The tagger, the digits and the globins
    Accuracies { data: PathBuf },
}

/// The matrices of a problem, in which `null` is a missing value.
fn matrices<const N: usize>(path: &Path) -> Result<[ppl::Array; N]> {
    let array = |rows: &Rows| {
        ppl::Array::new(
            [rows.len(), rows[0].len()],
            rows.iter().flatten().map(|x| x.unwrap_or(f64::NAN)).collect(),
        )
    };
    let arrays = serde_json::from_slice::<Vec<Rows>>(&std::fs::read(path)?)?
        .iter()
        .map(array)
        .collect::<ppl::Result<Vec<_>>>()?;
    Ok(arrays.try_into().map_err(|_| "the problem has other parts")?)
}

fn hmm(problem: &Path, iterations: usize) -> Result<Value> {
    let [y, initial, transitions, means, variances] = matrices(problem)?;
    let start =
        Hmm::new(initial.reshape([initial.len()])?, transitions, GaussianEmission::new(means, variances)?)?;
    let (fit, seconds) =
        timed(|| BaumWelch::new().max_iterations(iterations).tolerance(0.0).refit(&start, [&y]))?;
    Ok(
        json!({"seconds": seconds, "iterations": fit.objectives().len(), "answers": [fit.log_likelihood(), fit.hmm().emission().means().to_f64()[0]]}),
    )
}

fn kalman(problem: &Path) -> Result<Value> {
    let [y, prior, transition, process, observation, noise] = matrices(problem)?;
    let model = StateSpace::new(vec![0.0; prior.shape()[0]], prior)?
        .transition(transition, process)?
        .observation(observation, noise)?;
    let (smoothed, seconds) = timed(|| KalmanFilter::new(&model)?.smooth(&y))?;
    let answers = [0, smoothed.steps() / 2]
        .map(|step| [smoothed.mean(step), smoothed.covariance(step)].concat())
        .concat();
    let answers = [vec![smoothed.log_likelihood()], answers].concat();
    Ok(json!({"seconds": seconds, "answers": answers}))
}

fn corpora(data: &Path) -> Result<[Corpus; 2]> {
    Ok([Corpus::read(&data.join("pos/en_ewt_dev.tsv"))?, Corpus::read(&data.join("pos/en_ewt_test.tsv"))?])
}

fn crf(data: &Path, method: Crf, objective: f64) -> Result<Value> {
    let [train, test] = corpora(data)?;
    let sentences: Vec<_> = train.words.iter().map(|words| tokens(words)).collect();
    let path = method.clone().tolerance(1e-9).fit(&sentences, &train.tags)?;
    let iterations = 1 + path
        .objectives()
        .iter()
        .position(|&own| own <= objective)
        .ok_or("it never reaches the peer's objective")?;
    let (_, seconds) =
        timed(|| method.clone().tolerance(0.0).max_iterations(iterations).fit(&sentences, &train.tags))?;
    let (usual, least) = (method.fit(&sentences, &train.tags)?, path.objectives().last());
    Ok(
        json!({"seconds": seconds, "iterations": iterations, "least": least, "accuracy": test.score(|words| usual.decode(&tokens(words)))?}),
    )
}

/// Of the globins, against a shuffle of each and the members of two other families.
fn profile_auroc(folder: &Path) -> Result<f64> {
    let profile =
        ProfileHmm::new(Alphabet::Protein, NamedSequence::read_stockholm(folder.join("globins4.sto"))?)?;
    let (globins, mut rng) = (
        NamedSequence::read_fasta(folder.join("globins45.fa"))?,
        rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1),
    );
    let mut others = Vec::new();
    for globin in &globins {
        let mut residues: Vec<char> = globin.residues.chars().collect();
        residues.shuffle(&mut rng);
        others.push(profile.score(String::from_iter(residues))?);
    }
    for protein in [
        NamedSequence::read_stockholm(folder.join("fn3.sto"))?,
        NamedSequence::read_stockholm(folder.join("Pkinase.sto"))?,
    ]
    .concat()
    {
        others.push(profile.score(protein)?);
    }
    let scores = globins.iter().map(|globin| profile.score(globin)).collect::<ppl::Result<Vec<f64>>>()?;
    Ok(Detection::new(others, scores)?.auroc())
}

fn accuracies(data: &Path) -> Result<Value> {
    let ([train, test], digits) = (corpora(data)?, speech::recognize(&data.join("digits"), 1)?);
    let tagger = HmmTagger::fit(&train)?;
    Ok(json!({
        "hmm_tagger_accuracy": test.score(|words| tagger.tag(words))?,
        "digits_accuracy": digits.iter().filter(|[said, heard]| said == heard).count() as f64 / digits.len() as f64,
        "profile_auroc": profile_auroc(&data.join("proteins"))?,
    }))
}

fn main() -> Result<()> {
    let line = match Arguments::parse().command {
        Command::Hmm { problem, iterations } => hmm(&problem, iterations)?,
        Command::Kalman { problem } => kalman(&problem)?,
        Command::Features { data, out } => {
            let both = corpora(&data)?
                .map(|own| (own.words.iter().map(|words| features(words)).collect::<Vec<_>>(), own.tags));
            std::fs::write(out, serde_json::to_vec(&both)?)?;
            json!({"sentences": both[0].1.len()})
        }
        Command::Crf { data, l1, l2, objective } => crf(&data, Crf::new().l1(l1).l2(l2), objective)?,
        Command::Accuracies { data } => accuracies(&data)?,
    };
    println!("{line}");
    Ok(())
}
