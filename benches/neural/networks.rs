//! The cases with networks. The VAE's settings match `benches/peers/numpyro_vae.py`.

use std::path::Path;

use ppl::models::datasets::Mnist;
use ppl::models::generative::Vae;
use ppl::models::neural::{BayesByBackprop, Network};
use ppl::prelude::*;
use serde_json::{Value as Json, json};

use crate::uci::Uci;
use crate::{Result, mean, timed};

const TEST_DRAWS: usize = 10;

pub fn vae(images: &Path, epochs: usize, batch: usize, device: &Device, seed: u64) -> Result<Json> {
    let Mnist { train, test, .. } = Mnist::read(images)?;
    let vae = Vae::new(20).hidden([400]).data_scale(255.0).epochs(epochs).batch(batch).learning_rate(1e-3);
    let (vae, seconds) = timed(|| vae.device(device.clone()).progress(false).seed(seed).fit(&train.images))?;
    let elbo = mean(&vae.elbo(&test.images, TEST_DRAWS)?);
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

/// Scores the first `count` splits.
pub fn concrete(dir: &Path, count: usize, seed: u64) -> Result<Json> {
    let data = Uci::read(dir, "concrete")?;
    let splits = &data.splits;
    if !(1..=splits.len()).contains(&count) {
        return Err(format!("--splits must be from 1 to {}", splits.len()).into());
    }
    let method = BayesByBackprop::new(Network::new().dense(50).relu().dense(1)).progress(false).seed(seed);
    let score = |test_rows: &Vec<usize>| {
        let part = |test: bool| data.part(|row| test_rows.contains(&row) == test);
        let ((x, y), (test_x, test_y)) = (part(false), part(true));
        method.regress(x, y)?.predict(test_x)?.mean_log_likelihood(test_y)
    };
    let (scores, seconds) = timed(|| splits[..count].iter().map(score).collect::<ppl::Result<Vec<f64>>>())?;
    Ok(json!({"seconds": seconds, "log_likelihood": mean(&scores), "splits": scores}))
}
