//! A Bayesian convolutional network on Fashion-MNIST, and the pictures that it is most and least sure of.
//!
//! The data is by Zalando Research. Install Debian's `dataset-fashion-mnist`, or get the four files from
//! <https://github.com/zalandoresearch/fashion-mnist> and pass their folder as `--images`. Then run
//! `cargo run --release --features flex --example bnn_images -- --device flex:f32`.

mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ppl::models::datasets::Mnist;
use ppl::models::neural::{BayesByBackprop, Conv, Network};
use support::{FASHION_MNIST, Options, Result, pick, write_grid};

const COLUMNS: usize = 16;

/// Classifies images, and writes bnn_images.png: two rows of the surest, then two of the least sure.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// A folder with the IDX files of Fashion-MNIST or MNIST, gzipped or not
    #[arg(long, default_value = FASHION_MNIST)]
    images: PathBuf,
    /// The passes through the training images
    #[arg(long, default_value_t = 3)]
    epochs: usize,
}

fn main() -> ExitCode {
    support::exit(run(&Arguments::parse()))
}

fn run(Arguments { options, images, epochs }: &Arguments) -> Result {
    let path = options.picture("bnn_images.png")?;
    let Mnist { train, test, .. } = Mnist::read(images)?;

    let network = Network::new().conv(Conv::new(8, 5).stride(2).padding(2)).relu();
    let network = network.conv(Conv::new(16, 3).stride(2).padding(1)).relu().dense(10);
    let method = BayesByBackprop::new(network).epochs(*epochs).device(options.device.clone());
    let classifier = method.seed(options.seed).classify(&train.images, &train.labels)?;

    let prediction = classifier.draws(10).predict(&test.images)?;
    println!("Test accuracy {:.3}", prediction.accuracy(&test.labels)?);
    println!("Test log-likelihood {:.3}", prediction.mean_log_likelihood(&test.labels)?);

    let confidence = ppl::eval(|| ppl::Value::from(prediction.probabilities()).largest_over(1))?;
    let (confidence, mut order) = (confidence.to_f64(), (0..test.labels.len()).collect::<Vec<_>>());
    order.sort_by(|&a, &b| confidence[b].total_cmp(&confidence[a]));
    let shown = order.iter().take(2 * COLUMNS).chain(order.iter().rev().take(2 * COLUMNS));
    write_grid(&path, &pick(&test.images, shown.copied())?, COLUMNS)
}
