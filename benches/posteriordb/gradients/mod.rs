//! The time of single gradients: against code written by hand, between spellings, and as the data grows.

mod by_hand;
mod large;
mod recurrences;

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use ppl::CompiledModel;
use ppl::prelude::*;

use crate::data::{Data, Groups};
use crate::{Result, models};

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Figure {
    GradientOverHand,
    RecurrenceOverHand,
    LoopOverVector,
    TenfoldRowsTime,
    /// Of the whole process, so measure it alone.
    MemoryOverData,
}

impl Figure {
    /// The figure goes to standard output as a JSON line, and what it comes from to standard error.
    pub fn print(self, dir: &Path) -> Result<()> {
        let value = match self {
            Self::GradientOverHand => over_hand(dir)?,
            Self::RecurrenceOverHand => recurrences::over_hand()?,
            Self::LoopOverVector => loop_over_vector(dir)?,
            Self::TenfoldRowsTime => large::tenfold_time()?,
            Self::MemoryOverData => large::memory_over_data()?,
        };
        let name = self.to_possible_value().ok_or("the figure has no name")?;
        println!("{}", serde_json::json!({ "figure": name.get_name(), "value": value }));
        Ok(())
    }
}

/// Returns the log density at a position, and overwrites the gradient.
type Gradient<'a> = Box<dyn FnMut(&[f64], &mut [f64]) -> f64 + 'a>;

fn compiled<'a>(model: &Model<'a>) -> Result<(usize, Gradient<'a>)> {
    let mut compiled: CompiledModel<'a> = Nuts::new().threads(1).compile(model)?;
    Ok((compiled.dim(), Box::new(move |x, gradient| compiled.log_density(x, gradient).unwrap_or(f64::NAN))))
}

/// Fixed positions near 0, so that no result can be kept from one call to the next.
fn positions(dim: usize) -> Vec<Vec<f64>> {
    (0..16).map(|point| (0..dim).map(|i| 0.3 * ((point * dim + i + 1) as f64).sin()).collect()).collect()
}

/// The median nanoseconds for a call of each. They take turns, so that a busy machine slows both alike.
fn times(dim: usize, mut sides: [Gradient<'_>; 2]) -> [f64; 2] {
    const TURNS: usize = 31;
    const TURN: Duration = Duration::from_millis(20);
    let (positions, mut gradient, mut found) = (positions(dim), vec![0.0; dim], [const { Vec::new() }; 2]);
    let mut time = |side: &mut Gradient<'_>, calls: usize| {
        let start = Instant::now();
        positions
            .iter()
            .cycle()
            .take(calls)
            .for_each(|x| _ = black_box(side(black_box(x), black_box(&mut gradient))));
        start.elapsed()
    };
    let calls = sides
        .each_mut()
        .map(|side| (2..).map(|power| 1 << power).find(|&calls| time(side, calls) > TURN).unwrap_or(1));
    for which in (0..2 * TURNS).map(|turn| turn % 2) {
        found[which].push(1e9 * time(&mut sides[which], calls[which]).as_secs_f64() / calls[which] as f64);
    }
    found.map(|mut all| *all.select_nth_unstable_by(TURNS / 2, f64::total_cmp).1)
}

/// The time of the first over that of the second, which must compute the same function.
fn ratio(name: &str, dim: usize, mut sides: [Gradient<'_>; 2]) -> Result<f64> {
    for x in positions(dim) {
        let [ours, theirs] = sides.each_mut().map(|side| {
            let mut all = vec![0.0; dim + 1];
            all[dim] = side(&x, &mut all[..dim]);
            all
        });
        if !ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() <= 1e-9 * b.abs().max(1.0)) {
            return Err(format!("{name}: the two sides differ: {ours:?} against {theirs:?}").into());
        }
    }
    let [ours, theirs] = times(dim, sides);
    eprintln!("{name}: {ours:.0} ns against {theirs:.0} ns, or {:.2} times", ours / theirs);
    Ok(ours / theirs)
}

fn posterior<'a>(name: &str, data: &'a Data) -> Result<(usize, Gradient<'a>)> {
    let posterior =
        models::all().into_iter().find(|posterior| posterior.name == name).ok_or("no such posterior")?;
    compiled(&(posterior.model)(data)?)
}

fn over_hand(dir: &Path) -> Result<f64> {
    let mut worst: f64 = 0.0;
    for (name, by_hand) in by_hand::ALL {
        let data = Data::read(&dir.join(name).join("data.json"))?;
        let (dim, ours) = posterior(name, &data)?;
        worst = worst.max(ratio(name, dim, [ours, by_hand(&data)?])?);
    }
    Ok(worst)
}

#[model]
fn radon_in_loops(log_radon: &[f64], log_uranium: &[f64], floor: &[f64], county: Groups) {
    let beta = sample!(Normal::new(0.0, 10.0).expand([2]));
    let mu_alpha = sample!(Normal::new(0.0, 10.0));
    let sigma_alpha = sample!(HalfNormal::new(1.0));
    let sigma_y = sample!(HalfNormal::new(1.0));
    let mut alpha = Vec::new();
    for j in 0..county.count {
        alpha.push(mu_alpha + sigma_alpha * sample!(("alpha_raw", j), Normal::new(0.0, 1.0)));
    }
    for i in 0..log_radon.len() {
        let mean = alpha[county.of_row[i]] + beta.at(0) * log_uranium[i] + beta.at(1) * floor[i];
        observe!(("log_radon", i), Normal::new(mean, sigma_y), log_radon[i]);
    }
}

fn loop_over_vector(dir: &Path) -> Result<f64> {
    let name = "radon_all-radon_hierarchical_intercept_noncentered";
    let data = Data::read(&dir.join(name).join("data.json"))?;
    let [log_radon, log_uranium, floor] = data.vectors(["log_radon", "log_uppm", "floor_measure"], "N")?;
    let model = radon_in_loops(log_radon, log_uranium, floor, data.groups("county_idx", "N", "J")?);
    let (dim, in_loops) = compiled(&model)?;
    ratio("radon in loops", dim, [in_loops, posterior(name, &data)?.1])
}
