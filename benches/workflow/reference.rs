//! Our diagnostics of ArviZ's example draws, beside ArviZ's own.

use std::path::Path;

use ppl::{Array, Comparison, Draws, Elpd, LogLikelihood};
use serde_json::Value as Json;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What is compared, with our number and ArviZ's.
pub type Pair = (String, f64, f64);

const FITS: [&str; 2] = ["centered_eight", "non_centered_eight"];

fn read(path: &Path) -> Result<Json> {
    let text =
        std::fs::read_to_string(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    Ok(serde_json::from_str(&text)?)
}

/// All the numbers in it, in order. Anything else is NaN, which no comparison passes.
fn numbers(json: &Json) -> Vec<f64> {
    match json {
        Json::Array(entries) => entries.iter().flat_map(numbers).collect(),
        Json::Bool(truth) => vec![f64::from(*truth)],
        _ => vec![json.as_f64().unwrap_or(f64::NAN)],
    }
}

/// By way of Stan CSV, which is how another sampler's statistics come in.
fn draws(fit: &Json) -> Result<Draws> {
    let (dir, mut files) = (tempfile::tempdir()?, Vec::new());
    let sites = fit["posterior"]
        .as_object()
        .ok_or("no posterior")?
        .iter()
        .map(|(name, draws)| (name.as_str(), draws));
    let (names, columns): (Vec<&str>, Vec<&Json>) =
        [("energy__", &fit["energy"]), ("divergent__", &fit["diverging"])].into_iter().chain(sites).unzip();
    for chain in 0..numbers(&fit["chains"])[0] as usize {
        files.push(dir.path().join(format!("{chain}.csv")));
        let (mut out, columns) = (
            csv::Writer::from_path(&files[chain])?,
            columns.iter().map(|own| numbers(&own[chain])).collect::<Vec<_>>(),
        );
        out.write_record(&names)?;
        (0..columns[0].len())
            .try_for_each(|draw| out.write_record(columns.iter().map(|own| own[draw].to_string())))?;
        out.flush()?;
    }
    Ok(Draws::read_stan_csv_verbatim(files)?)
}

/// Every figure of `expected.json` in the folder `diagnostics`, but for the stacking weights, which come second. The relative
/// ESS shows in the figures of LOO.
pub fn pairs(data: &Path) -> Result<[Vec<Pair>; 2]> {
    let (expected, mut pairs, mut scores) =
        (read(&data.join("diagnostics/expected.json"))?, Vec::new(), Vec::<(&str, Elpd)>::new());
    let mut add = |what: String, ours: &[f64], theirs: &Json| {
        let theirs = numbers(theirs);
        assert_eq!(ours.len(), theirs.len(), "{what}");
        pairs.extend(ours.iter().zip(theirs).map(|(&ours, theirs)| (what.clone(), ours, theirs)));
    };
    for name in FITS {
        let (fit, expected) = (read(&data.join(format!("diagnostics/{name}.json")))?, &expected[name]);
        let (draws, defined) = (draws(&fit)?, |own: Option<f64>| own.unwrap_or(f64::NAN));
        let summary = draws.summary();
        for (parameter, expected) in expected["parameters"].as_object().ok_or("no parameters")? {
            let row = summary
                .rows()
                .iter()
                .find(|row| row.name.to_string() == *parameter)
                .ok_or("a parameter is missing")?;
            let site = draws.site(parameter)?;
            let figures = [
                ("mean", Some(row.mean)),
                ("sd", Some(row.sd)),
                ("rhat", row.r_hat),
                ("ess_bulk", row.ess_bulk),
                ("ess_tail", row.ess_tail),
                ("mcse_mean", row.mcse_mean),
                ("ess_mean", site.ess_mean()[0]),
                ("mcse_sd", row.mcse_sd),
            ];
            figures.into_iter().for_each(|(figure, ours)| {
                add(format!("{name} {parameter} {figure}"), &[defined(ours)], &expected[figure])
            });
            add(format!("{name} {parameter} hdi"), &[row.hdi.0, row.hdi.1], &expected["hdi_89"]);
        }
        add(
            format!("{name} bfmi"),
            &draws.bfmi().into_iter().map(defined).collect::<Vec<_>>(),
            &expected["bfmi"],
        );
        add(format!("{name} divergences"), &[draws.divergences() as f64], &expected["divergences"]);
        let shape = [draws.chain_count(), draws.chain_lengths()[0], numbers(&fit["observed"]).len()];
        let pointwise =
            LogLikelihood::from_array(&draws, &Array::new(shape, numbers(&fit["log_likelihood"]))?)?;
        let loo = pointwise.loo()?;
        add(format!("{name} loo pareto_k"), loo.pareto_k().unwrap_or_default(), &expected["loo"]["pareto_k"]);
        for (kind, own) in [("loo", &loo), ("waic", &pointwise.waic()?)] {
            for (figure, ours) in [
                ("elpd", &[own.elpd()][..]),
                ("p", &[own.p()]),
                ("se", &[own.se()]),
                ("elpd_pointwise", own.pointwise()),
            ] {
                add(format!("{name} {kind} {figure}"), ours, &expected[kind][figure]);
            }
        }
        scores.push((name, loo));
    }
    let mut weights = Vec::new();
    for row in Comparison::new(scores)?.rows() {
        add(format!("{} elpd_diff", row.name), &[row.difference], &expected["elpd_diff"][&row.name]);
        add(format!("{} elpd_diff_se", row.name), &[row.difference_se], &expected["elpd_diff_se"][&row.name]);
        weights.push((row.name.clone(), row.stacking, numbers(&expected["stacking_weights"][&row.name])[0]));
    }
    Ok([pairs, weights])
}

/// The pair with the largest relative difference, and that. It is infinite for a NaN.
pub fn worst(pairs: &[Pair]) -> Option<(&Pair, f64)> {
    let error = |&(_, ours, theirs): &Pair| match ((ours - theirs) / theirs).abs() {
        _ if ours == theirs => 0.0,
        error if error.is_nan() => f64::INFINITY,
        error => error,
    };
    pairs.iter().map(|pair| (pair, error(pair))).max_by(|a, b| a.1.total_cmp(&b.1))
}
