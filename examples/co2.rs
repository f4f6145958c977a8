//! A forecast of carbon dioxide at Mauna Loa, by a Gaussian process with a trend, a season and irregularities.
//!
//! The data is that of Keeling and Whorf (2004), as statsmodels ships it. Save its monthly means as CSV with the columns `year`,
//! `month` and `co2`, in which cells may be empty, and run `cargo run --release --example co2 -- FILE.csv`. The kernel has the
//! form of Rasmussen and Williams's *Gaussian Processes for Machine Learning*, section 5.4.3.

mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use plotters::style::BLACK;
use ppl::Table;
use ppl::models::gp::{GaussianProcess, Hyperparameter, Kernel};
use support::chart::{self, Chart};
use support::{BLUE, ORANGE, Result};

/// Fits all but the last years, forecasts those and ten more, and writes co2.svg.
#[derive(Parser)]
struct Arguments {
    /// A table with the columns year, month and co2
    file: PathBuf,
    /// The years that are held out
    #[arg(long, default_value_t = 5)]
    held_out: u8,
    /// The folder for the picture
    #[arg(long, default_value = "target/pictures")]
    out: PathBuf,
}

fn kernel() -> Kernel {
    let trend = Kernel::rbf(50.0).variance(2500.0).named("trend");
    let season = (Kernel::rbf(100.0).variance(4.0) * Kernel::periodic(1.0, Hyperparameter::fixed(1.0)))
        .named("season");
    let irregular = Kernel::rational_quadratic(1.0, 1.0).variance(0.25).named("irregular");
    trend + season + irregular + Kernel::rbf(0.1).variance(0.01).named("weather")
}

fn run(Arguments { file, held_out, out }: Arguments) -> Result {
    let all = Table::read_csv(file)?;
    let table = all.complete_rows(["co2"])?;
    println!("{} months, besides {} with no reading\n", table.len(), all.len() - table.len());
    let times = table
        .numbers("year")?
        .into_iter()
        .zip(table.numbers("month")?)
        .map(|(year, month)| year + (month - 0.5) / 12.0);
    let rows: Vec<(f64, f64)> = times.zip(table.numbers("co2")?).collect();
    let [first, last] = [f64::min, f64::max].map(|pick| rows.iter().map(|row| row.0).fold(f64::NAN, pick));
    let part = |is_test: bool| -> (Vec<f64>, Vec<f64>) {
        rows.iter().filter(|row| (row.0 > last - f64::from(held_out) + 0.01) == is_test).copied().unzip()
    };
    let ((x, y), (test_x, test_y)) = (part(false), part(true));

    let fit = GaussianProcess::new(kernel()).noise_variance(0.01).centered().restarts(2).fit(&x, &y)?;
    println!("{fit}\n");
    if !test_x.is_empty() {
        let test = fit.predict(&test_x)?;
        let squares: f64 = test.mean().iter().zip(&test_y).map(|(mean, y)| (mean - y).powi(2)).sum();
        let covered = test
            .noisy_interval(0.95)?
            .iter()
            .zip(&test_y)
            .filter(|&(&(low, high), y)| (low..high).contains(y))
            .count();
        let (error, months) = ((squares / test_y.len() as f64).sqrt(), test_y.len());
        println!(
            "Held out: a root mean square error of {error:.2} ppm, and {covered} of {months} months in the 95% band"
        );
    }

    let grid: Vec<f64> =
        (0..=1500).map(|step| first + (last + 10.0 - first) * f64::from(step) / 1500.0).collect();
    let forecast = fit.predict(&grid)?;
    let chart = Chart::new("Carbon dioxide at Mauna Loa", "year", "ppm")
        .band("95% band", BLUE, &grid, &forecast.noisy_interval(0.95)?)
        .line("mean", BLUE, &grid, forecast.mean())
        .dots("fitted", BLACK, &x, &y)
        .dots("held out", ORANGE, &test_x, &test_y);
    chart::write(&out, "co2.svg", &[chart])
}

fn main() -> ExitCode {
    support::exit(run(Arguments::parse()))
}
