//! The level of the Nile, with its two variances sampled by NUTS through the Kalman filter.
//!
//! The data is the yearly flow at Aswan from 1871 to 1970, in Cobb (1978), as R and statsmodels ship it. Save it as CSV with the
//! columns `year` and `volume`, and run `cargo run --release --example nile -- FILE.csv`.

mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use plotters::style::BLACK;
use ppl::models::sequence::{KalmanEm, KalmanFilter, LinearStateSpace, StateSpace, Unknown};
use ppl::prelude::*;
use support::chart::{self, Chart};
use support::{BLUE, Result};

const PRIOR: [f64; 2] = [1000.0, 1e6];

/// Fits a level that wanders, and writes nile.svg.
#[derive(Parser)]
struct Arguments {
    /// A table with the columns year and volume, and a row for each year
    file: PathBuf,
    /// The folder for the picture
    #[arg(long, default_value = "target/pictures")]
    out: PathBuf,
}

#[model]
fn local_level(flow: &[f64]) {
    let drift = sample!(HalfNormal::new(100.0));
    let noise = sample!(HalfNormal::new(300.0));
    let level = LinearStateSpace::new(PRIOR[0], PRIOR[1], flow.len()).transition(1.0, drift.square());
    observe!("flow", level.observation(1.0, noise.square()), flow);
}

fn level(drift: f64, noise: f64) -> ppl::Result<StateSpace> {
    StateSpace::new(PRIOR[0], PRIOR[1])?.transition(1.0, drift * drift)?.observation(1.0, noise * noise)
}

fn run(Arguments { file, out }: Arguments) -> Result {
    let table = Table::read_csv(file)?;
    let (years, flow) = (table.numbers("year")?, table.numbers("volume")?);
    let best = KalmanEm::new([Unknown::ProcessCovariance, Unknown::ObservationCovariance])
        .fit(&level(100.0, 100.0)?, [&flow])?;
    let [drift, noise] = [best.model().process_covariance(), best.model().observation_covariance()]
        .map(|own| own.to_f64()[0].sqrt());
    println!("EM: drift {drift:.1}, noise {noise:.1} ({})\n", best.accuracy());

    let fit = Nuts::new().seed(1).run(&local_level(&flow))?;
    println!("{}", fit.summary());

    // A path for each draw of the variances, so that the band allows for not knowing them.
    let (some, mut paths) = (fit.thin(4)?, Vec::new());
    let (drifts, noises) = (some.site("drift")?.values()?, some.site("noise")?.values()?);
    for (seed, (&drift, &noise)) in (0..).zip(drifts.to_f64().iter().zip(&*noises.to_f64())) {
        paths.extend_from_slice(
            &KalmanFilter::new(&level(drift, noise)?)?.draw_paths(&flow, 1, seed)?.to_f64(),
        );
    }
    let levels =
        Draws::from_arrays([("level", Array::new([1, some.len(), flow.len()], paths)?)])?.site("level")?;
    let band: Vec<(f64, f64)> = levels.quantile(0.05)?.into_iter().zip(levels.quantile(0.95)?).collect();
    let chart = Chart::new("The level of the flow, with its 90% band", "year", "volume")
        .band("", BLUE, &years, &band)
        .line("", BLUE, &years, &levels.mean())
        .dots("", BLACK, &years, &flow);
    chart::write(&out, "nile.svg", &[chart])
}

fn main() -> ExitCode {
    support::exit(run(Arguments::parse()))
}
