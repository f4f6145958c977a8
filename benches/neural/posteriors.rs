//! The cases on posteriordb. The settings match `benches/peers/numpyro_posteriors.py`.

use std::path::Path;

use ppl::prelude::*;
use serde_json::{Value as Json, json};

use crate::data::Data;
use crate::{Result, mean, models, timed};

const RADON: &str = "radon_all-radon_hierarchical_intercept_noncentered";
const WELLS: &str = "wells_data-wells_dae_model";

fn with_model(dir: &Path, name: &str, work: impl FnOnce(&Model<'_>) -> Result<Json>) -> Result<Json> {
    let posterior = models::all().into_iter().find(|posterior| posterior.name == name);
    let data = Data::read(&dir.join("posteriordb").join(name).join("data.json"))?;
    work(&(posterior.ok_or_else(|| format!("no model is named {name}"))?.model)(&data)?)
}

/// The ELBO is the mean over the last tenth of the steps.
pub fn svi(dir: &Path, steps: usize, seed: u64) -> Result<Json> {
    with_model(dir, RADON, |model| {
        let svi = Svi::new(AutoNormal::new()).optimizer(Optimizer::adam(0.01)).steps(steps);
        let (fit, seconds) = timed(|| svi.progress(false).seed(seed).run(model))?;
        let losses = fit.losses();
        Ok(
            json!({"seconds": seconds, "steps": losses.len(), "elbo": -mean(&losses[losses.len() * 9 / 10..])}),
        )
    })
}

pub fn chains(dir: &Path, count: usize, device: &Device, seed: u64) -> Result<Json> {
    with_model(dir, WELLS, |model| {
        let nuts = Nuts::new().chains(count).warmup(300).draws(200).init(Init::uniform(2.0));
        let (fit, seconds) = timed(|| nuts.device(device.clone()).progress(false).seed(seed).run(model))?;
        let mut least = f64::INFINITY;
        for name in fit.site_names() {
            for ess in fit.site(name)?.ess_bulk() {
                least = least.min(ess.ok_or_else(|| format!("`{name}` has no effective sample size"))?);
            }
        }
        Ok(json!({"seconds": seconds, "chains": count, "min_ess_bulk": least}))
    })
}
