//! The efficiency and accuracy of a run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ppl::{Array, Draws, SiteDraws};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::read_json;

/// The summaries of a long, trusted run.
#[derive(Deserialize)]
pub struct Reference {
    #[serde(skip)]
    path: PathBuf,
    parameters: BTreeMap<String, Estimate>,
}

#[derive(Deserialize)]
struct Estimate {
    mean: f64,
    mcse_mean: f64,
    sd: Option<f64>,
    q05: Option<f64>,
    q95: Option<f64>,
}

impl Estimate {
    /// The worst error of the sd and the 5% and 95% quantiles, in standard errors. Each is the mean of a function
    /// of the draws, whose error in the reference is ours, scaled by the two effective sizes.
    fn spread_z(&self, fit: &Draws, site: &SiteDraws) -> Result<Option<f64>> {
        let Self { mean, sd: Some(sd), q05: Some(low), q95: Some(high), .. } = *self else { return Ok(None) };
        let (values, their_ess) = (site.values()?, (sd / self.mcse_mean).powi(2));
        let z = |function: &dyn Fn(f64) -> f64, expected: f64| -> Result<f64> {
            let terms = values.to_f64().iter().map(|&x| function(x)).collect();
            let terms = Array::new([fit.chain_count(), fit.len() / fit.chain_count()], terms)?;
            let terms = Draws::from_arrays([(site.names()[0].clone(), terms)])?.site(&site.names()[0])?;
            let error = defined(&terms, terms.mcse_mean())?[0].hypot(terms.sd()[0] / their_ess.sqrt());
            Ok((terms.mean()[0] - expected).abs() / error)
        };
        let tails = z(&|x| f64::from(x < low), 0.05)?.max(z(&|x| f64::from(x > high), 0.05)?);
        Ok(Some(z(&|x| (x - mean).powi(2), sd * sd)?.max(tails)))
    }
}

impl Reference {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let reference = Self { path: path.to_owned(), ..read_json(path)? };
        match reference.parameters.is_empty() {
            true => Err(format!("{}: the key `parameters` is empty", path.display()).into()),
            false => Ok(Some(reference)),
        }
    }

    /// The draws of a parameter such as `sigma` or `beta[1]`, whose index counts from 1.
    fn draws(&self, fit: &Draws, parameter: &str) -> Result<SiteDraws> {
        let site = match parameter.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            Some((stem, index)) => {
                let index = index.parse::<usize>().ok().and_then(|index| index.checked_sub(1));
                index.and_then(|index| fit.site((stem, index)).ok())
            }
            None => fit.site(parameter).ok(),
        };
        let unknown = || format!("{}: the key `{parameter}` is no scalar of the model", self.path.display());
        Ok(site.filter(|site| site.shape().is_empty()).ok_or_else(unknown)?)
    }
}

/// All are `None` for a run that failed.
#[derive(Default, Serialize)]
pub struct Figures {
    sample_s: Option<f64>,
    gradients: Option<u64>,
    min_ess_bulk: Option<f64>,
    ess_per_s: Option<f64>,
    ns_per_gradient: Option<u64>,
    divergences: Option<usize>,
    pub max_z: Option<f64>,
    /// As `max_z`, for the sds and the 5% and 95% quantiles.
    pub max_spread_z: Option<f64>,
}

impl Figures {
    /// Scores the parameters of `reference`, or else every site but the `derived` ones.
    pub fn of(fit: &Draws, seconds: f64, reference: Option<&Reference>, derived: &[&str]) -> Result<Self> {
        let (mut sites, mut max_z, mut spread_zs) = (Vec::new(), None, Vec::new());
        if let Some(reference) = reference {
            for (parameter, estimate) in &reference.parameters {
                let site = reference.draws(fit, parameter)?;
                let error = defined(&site, site.mcse_mean())?[0].hypot(estimate.mcse_mean);
                let z = (site.mean()[0] - estimate.mean).abs() / error;
                max_z = Some(z.max(max_z.unwrap_or(0.0)));
                spread_zs.extend(estimate.spread_z(fit, &site)?);
                sites.push(site);
            }
        } else {
            for name in fit.site_names().filter(|name| !derived.contains(&name.stem())) {
                sites.push(fit.site(name)?);
            }
        }
        let mut ess = f64::INFINITY;
        for site in &sites {
            ess = defined(site, site.ess_bulk())?.into_iter().fold(ess, f64::min);
        }
        Ok(Self {
            sample_s: Some(rounded(seconds, 4)),
            gradients: Some(fit.gradients()),
            min_ess_bulk: Some(rounded(ess, 1)),
            ess_per_s: Some(format!("{:.3e}", ess / seconds).parse()?),
            ns_per_gradient: Some((1e9 * seconds / fit.gradients() as f64).round() as u64),
            divergences: Some(fit.divergences()),
            max_z: max_z.map(|z| rounded(z, 2)),
            max_spread_z: spread_zs.into_iter().reduce(f64::max).map(|z| rounded(z, 2)),
        })
    }
}

/// A diagnostic of each element. A run that lacks one has failed.
fn defined(site: &SiteDraws, diagnostics: Vec<Option<f64>>) -> Result<Vec<f64>> {
    let undefined = |name| format!("the draws of `{name}` are constant or not finite").into();
    diagnostics
        .into_iter()
        .zip(site.names())
        .map(|(figure, name)| figure.ok_or_else(|| undefined(name)))
        .collect()
}

pub fn rounded(number: f64, decimals: i32) -> f64 {
    let scale = 10_f64.powi(decimals);
    (number * scale).round() / scale
}
