//! The cases with networks. The VAE's settings match `benches/peers/numpyro_vae.py`.

use std::path::Path;

use ppl::models::datasets::Mnist;
use ppl::models::generative::Vae;
use ppl::models::neural::{BayesByBackprop, Network};
use ppl::prelude::*;
use serde_json::{Value as Json, json};

use crate::data::read_json;
use crate::{Result, mean, timed};

const TEST_DRAWS: usize = 10;
const CONCRETE_ROWS: usize = 1030;
const CONCRETE_COLUMNS: usize = 9;

pub fn vae(images: &Path, epochs: usize, batch: usize, device: &Device, seed: u64) -> Result<Json> {
    let Mnist { train, test, .. } = Mnist::read(images)?;
    let vae = Vae::new(20).hidden([400]).data_scale(255.0).epochs(epochs).batch(batch).learning_rate(1e-3);
    let (vae, seconds) = timed(|| vae.device(device.clone()).progress(false).seed(seed).fit(&train.images))?;
    let elbo = mean(&vae.elbo(&test.images, TEST_DRAWS)?.to_f64());
    Ok(json!({"seconds": seconds, "steps": vae.losses().len(), "elbo": elbo}))
}

pub fn fashion(images: &Path, epochs: usize, device: &Device, seed: u64) -> Result<Json> {
    let Mnist { train, test, .. } = Mnist::read(images)?;
    let network = Network::new().dense(400).relu().dense(400).relu().dense(10);
    let method =
        BayesByBackprop::new(network).init_scale(0.003).epochs(epochs).batch(200).learning_rate(2e-3);
    let method = method.device(device.clone()).progress(false).seed(seed);
    let (classifier, seconds) = timed(|| method.classify(&train.images, &train.labels))?;
    let steps = classifier.losses().len();
    let prediction = classifier.draws(TEST_DRAWS).predict(&test.images)?;
    let (accuracy, score) =
        (prediction.accuracy(&test.labels)?, prediction.mean_log_likelihood(&test.labels)?);
    Ok(json!({"seconds": seconds, "steps": steps, "accuracy": accuracy, "log_likelihood": score}))
}

fn concrete_rows(path: &Path) -> Result<Vec<Vec<f64>>> {
    let read = || -> Result<_> {
        let text = std::fs::read(path)?;
        let rows: Vec<Vec<f64>> =
            csv::Reader::from_reader(&text[..]).deserialize().collect::<csv::Result<_>>()?;
        match (rows.len(), rows.first().map_or(0, Vec::len)) {
            // What is left of a last number would still parse.
            (CONCRETE_ROWS, CONCRETE_COLUMNS) if !text.ends_with(b"\n") => {
                Err("its last line is cut off".into())
            }
            (CONCRETE_ROWS, CONCRETE_COLUMNS) => Ok(rows),
            (count, width) => {
                Err(format!("it has {count} rows of {width}, not {CONCRETE_ROWS} of {CONCRETE_COLUMNS}")
                    .into())
            }
        }
    };
    read().map_err(|error| format!("cannot read {}: {error}", path.display()).into())
}

/// The test rows of each split.
fn concrete_splits(path: &Path) -> Result<Vec<Vec<usize>>> {
    let splits: Vec<Vec<usize>> = read_json(path)?;
    let Some(split) =
        splits.iter().position(|rows| rows.iter().max().is_none_or(|&row| row >= CONCRETE_ROWS))
    else {
        return Ok(splits);
    };
    let path = path.display();
    Err(format!("cannot read {path}: split {split} needs one or more rows, all below {CONCRETE_ROWS}").into())
}

/// Scores the first `count` splits.
pub fn concrete(dir: &Path, count: usize, seed: u64) -> Result<Json> {
    let rows = concrete_rows(&dir.join("uci/concrete.csv"))?;
    let splits = concrete_splits(&dir.join("uci/concrete_test_rows.json"))?;
    if !(1..=splits.len()).contains(&count) {
        return Err(format!("--splits must be from 1 to {}", splits.len()).into());
    }
    let method = BayesByBackprop::new(Network::new().dense(50).relu().dense(1)).progress(false).seed(seed);
    let score = |test_rows: &Vec<usize>| {
        let part = |test: bool| -> (Vec<&[f64]>, Vec<f64>) {
            let own = rows.iter().enumerate().filter(|(i, _)| test_rows.contains(i) == test);
            own.filter_map(|(_, row)| row.split_last()).map(|(&y, x)| (x, y)).unzip()
        };
        let ((x, y), (test_x, test_y)) = (part(false), part(true));
        method.regress(x, y)?.predict(test_x)?.mean_log_likelihood(test_y)
    };
    let (scores, seconds) = timed(|| splits[..count].iter().map(score).collect::<ppl::Result<Vec<f64>>>())?;
    Ok(json!({"seconds": seconds, "log_likelihood": mean(&scores), "splits": scores}))
}
