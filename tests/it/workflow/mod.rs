//! The workflow around a fit.

mod arviz;
mod comparison;
mod criticism;
mod damage;
mod evidence;
mod files;
mod labels;
mod long_runs;
mod pictures;
#[cfg(unix)]
mod processes;
#[path = "../../../benches/workflow/reference.rs"]
mod reference;
mod tables;

use std::path::{Path, PathBuf};

use ppl::prelude::*;

use crate::common::{data_dir, fixture};

const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
/// Each would do harm if it were taken for anything but text.
const SCHOOLS: [&str; 8] = [
    "<script>alert(1)</script>",
    "=1+2",
    "St. Paul's, \"Upper\"",
    "1990",
    "Åland",
    "a;=b",
    "</text></svg><img src=x>",
    "&amp;",
];

/// Centred.
#[model]
fn schools() {
    let (mu, tau) = (sample!("mu", Normal::new(0.0, 5.0)), sample!("tau", HalfCauchy::new(5.0)));
    plate!("school", 8, {
        observe!("y", Normal::new(sample!("theta", Normal::new(mu, tau)), ERRORS), EFFECTS)
    });
}

/// Its posterior and its evidence are known.
#[model]
fn level(prior_sd: f64, y: &[f64]) {
    observe!("y", Normal::new(sample!("mu", Normal::new(0.0, prior_sd)), 1.0), y);
}

/// The posterior mean and variance of [`level`].
fn level_posterior(prior_sd: f64, y: &[f64]) -> (f64, f64) {
    let variance = 1.0 / (y.len() as f64 + prior_sd.powi(-2));
    (variance * y.iter().sum::<f64>(), variance)
}

/// In the order of their names.
fn files_in(dir: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> =
        std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// The bits of each element in each chain.
fn bits(fit: &Draws) -> Vec<(String, Vec<Vec<u64>>)> {
    let of_row = |row: &ppl::SummaryRow| {
        let site = fit.site(&row.name).unwrap();
        let of_chain =
            |chain| site.chain_values(chain).unwrap().to_f64().iter().map(|own| own.to_bits()).collect();
        (row.name.to_string(), (0..fit.chain_count()).map(of_chain).collect())
    };
    fit.summary().rows().iter().map(of_row).collect()
}

#[track_caller]
fn assert_identical(found: &Draws, expected: &Draws) {
    assert_eq!(
        (found.chain_lengths(), found.chain_indices()),
        (expected.chain_lengths(), expected.chain_indices())
    );
    assert!(bits(found) == bits(expected), "the draws of {} differ", found.method());
    assert!(
        format!("{:?}", found.transitions()) == format!("{:?}", expected.transitions()),
        "the transitions differ"
    );
    let facts = |fit: &Draws| {
        (
            fit.method().to_owned(),
            fit.seed(),
            fit.gradients(),
            fit.interrupted(),
            fit.log_weights().map(<[f64]>::to_vec),
        )
    };
    assert_eq!(facts(found), facts(expected));
}

#[test]
fn the_tutorial_shows_the_code_of_its_example() {
    let mut example =
        include_str!("../../../examples/tutorial.rs").lines().map(str::trim).collect::<Vec<_>>();
    example.retain(|line| !line.is_empty());
    let blocks: Vec<&str> = include_str!("../../../docs/tutorial.md").split("```rust\n").skip(1).collect();
    assert!(blocks.len() > 5);
    for block in blocks {
        let lines: Vec<&str> = block
            .lines()
            .take_while(|&line| line != "```")
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        assert!(example.windows(lines.len()).any(|own| own == lines), "the example lacks {lines:#?}");
    }
}
