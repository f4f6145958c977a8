//! Our side of the `neural` suite: prints a JSON line for each case. The method is in `docs/neural.md`.

// The posteriors are those of the other benchmark, which uses more of these modules.
#[allow(dead_code)]
#[path = "../posteriordb/data.rs"]
mod data;
#[allow(dead_code)]
#[path = "../posteriordb/models/mod.rs"]
mod models;
mod networks;
mod posteriors;
#[path = "../support/uci.rs"]
mod uci;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::{CommandFactory, Parser, ValueEnum};
use ppl::{Device, Precision};
use serde::Serialize;
use serde_json::{Value as Json, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SOURCE: &str = "The data is not part of this repository. The posteriors come from \
    https://github.com/stan-dev/posteriordb, concrete and its splits from \
    https://github.com/yaringal/DropoutUncertaintyExps, and Fashion-MNIST from Debian's dataset-fashion-mnist.";

/// Times SVI and the VAE, scores Bayes by Backprop, and prints a JSON line for each case.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench neural --features flex --", after_help = SOURCE)]
struct Arguments {
    /// A folder that holds posteriordb/ and uci/
    dir: Option<PathBuf>,
    /// The cases to run, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "svi,vae,concrete,fashion")]
    cases: Vec<Case>,
    /// Where vae, fashion and chains run; the others use the native engine. It is in f32 unless it is native
    #[arg(long, default_value = "flex")]
    device: Device,
    /// A folder with the IDX files of Fashion-MNIST
    #[arg(long, default_value = "/usr/share/datasets/fashion-mnist")]
    images: PathBuf,
    /// The seed of every run
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The steps of SVI on radon
    #[arg(long, default_value_t = 20_000)]
    svi_steps: usize,
    /// The epochs of the VAE
    #[arg(long, default_value_t = 5)]
    vae_epochs: usize,
    /// The images in each of its batches
    #[arg(long, default_value_t = 200)]
    vae_batch: usize,
    /// The epochs of the classifier of Fashion-MNIST
    #[arg(long, default_value_t = 3)]
    fashion_epochs: usize,
    /// How many of the splits of concrete to use
    #[arg(long, default_value_t = 20)]
    splits: usize,
    /// The chains of logistic regression
    #[arg(long, default_value_t = 1024)]
    chains: usize,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Case {
    /// Mean-field SVI on radon
    Svi,
    /// The 784-400-20 VAE on Fashion-MNIST
    Vae,
    /// Bayes by Backprop with 50 hidden units on concrete
    Concrete,
    /// Bayes by Backprop, 784-400-400-10, on Fashion-MNIST
    Fashion,
    /// Many chains of NUTS at once on a logistic regression
    Chains,
}

#[derive(Serialize)]
struct Line {
    peer: &'static str,
    case: Case,
    device: String,
    #[serde(flatten)]
    figures: Json,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let Some(dir) = &arguments.dir else {
        return Ok(Arguments::command().print_help()?);
    };
    for &case in &arguments.cases {
        let device = match case {
            Case::Svi | Case::Concrete => Device::native(),
            _ if arguments.device.is_native() => arguments.device.clone(),
            _ => arguments.device.clone().with_precision(Precision::F32),
        };
        device.check()?;
        let figures = measure(case, dir, &device, arguments)?;
        println!("{}", json!(Line { peer: "ppl", case, device: device.to_string(), figures }));
    }
    Ok(())
}

fn measure(case: Case, dir: &Path, device: &Device, arguments: &Arguments) -> Result<Json> {
    let Arguments { ref images, seed, .. } = *arguments;
    match case {
        Case::Svi => posteriors::svi(dir, arguments.svi_steps, seed),
        Case::Chains => posteriors::chains(dir, arguments.chains, device, seed),
        Case::Vae => networks::vae(images, arguments.vae_epochs, arguments.vae_batch, device, seed),
        Case::Concrete => networks::concrete(dir, arguments.splits, seed),
        Case::Fashion => networks::fashion(images, arguments.fashion_epochs, device, seed),
    }
}

/// The result of `work`, and its seconds. Tracing and compiling count.
fn timed<T>(work: impl FnOnce() -> ppl::Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

fn mean(numbers: &[f64]) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len() as f64
}
