//! A variational autoencoder of Fashion-MNIST: new pictures, and old ones through the code and back.
//!
//! The data is by Zalando Research. Install Debian's `dataset-fashion-mnist`, or get the four files from
//! <https://github.com/zalandoresearch/fashion-mnist> and pass their folder as `--images`. Then run
//! `cargo run --release --features flex --example vae -- --device flex:f32`.

mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ppl::models::datasets::Mnist;
use ppl::models::generative::Vae;
use ppl::prelude::*;
use support::{FASHION_MNIST, Options, Result, pick, write_grid};

const COLUMNS: usize = 16;
/// Importance sampling is costly, so only this many test images are scored.
const SCORED: usize = 200;

/// Trains a VAE, and writes vae_samples.png, vae_reconstructions.png and the model itself.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// A folder with the IDX files of Fashion-MNIST or MNIST, gzipped or not
    #[arg(long, default_value = FASHION_MNIST)]
    images: PathBuf,
    /// The passes through the training images
    #[arg(long, default_value_t = 5)]
    epochs: usize,
}

fn main() -> ExitCode {
    support::exit(run(&Arguments::parse()))
}

fn run(Arguments { options, images, epochs }: &Arguments) -> Result {
    let weights = options.picture("vae.safetensors")?;
    let Mnist { train, test, .. } = Mnist::read(images)?;

    let vae = Vae::new(20).data_scale(255.0).epochs(*epochs).device(options.device.clone());
    let vae = vae.seed(options.seed).fit(&train.images)?;
    vae.save(weights)?;

    let scored = pick(&test.images, 0..SCORED.min(test.labels.len()))?;
    let mean = |scores: Vec<f64>| scores.iter().sum::<f64>() / scores.len() as f64;
    println!("Test ELBO {:.1}", mean(vae.elbo(&scored, 10)?));
    println!("Test log evidence, by 100 importance draws, {:.1}", mean(vae.log_evidence(&scored, 100)?));

    write_grid(&options.picture("vae_samples.png")?, &vae.generate(6 * COLUMNS, options.seed)?, COLUMNS)?;
    let originals = pick(&test.images, 0..COLUMNS)?;
    let copies = vae.reconstruct(&originals)?;
    write_grid(
        &options.picture("vae_reconstructions.png")?,
        &ppl::eval(|| concat([originals, copies]))?,
        COLUMNS,
    )
}
