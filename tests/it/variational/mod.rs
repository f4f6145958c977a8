//! Variational inference, held against closed forms.

mod batches;
mod bounds;
mod files;
mod guides;
pub mod on_device;
mod optimizers;
mod refusals;
mod ridges;
mod skips;
mod stopping;

use ppl::prelude::*;
use ppl::{Guide, SviFit};

/// The log evidence of [`conjugate`].
const EVIDENCE: f64 = -5.949_96;

/// The posterior of `mu` is Normal(1.5, 0.5).
#[model]
fn conjugate() -> Value {
    let mu = sample!(Normal::new(0.0, 1.0));
    observe!("y", Normal::new(mu, 1.0), [1.0, 2.0, 3.0]);
    mu
}

#[model]
fn normal_guide() {
    sample!("mu", Normal::new(param!("center", 0.0), param!("spread", 1.0, Support::positive())));
}

fn seeded<'g>(guide: impl Into<Guide<'g>>) -> Svi<'g> {
    Svi::new(guide).seed(1)
}

fn numbers(fit: &SviFit<'_>, name: &str) -> Vec<f64> {
    fit.center(name).unwrap().to_f64().into_owned()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance);
    assert!(near && found.len() == expected.len(), "{found:?} against {expected:?}");
}

/// A default fit averages 5,000 one-draw gradients, which leaves an error of about sd / 70; 20,000 draws add
/// sd / 140.
#[track_caller]
fn assert_normal(draws: &Draws, site: &str, mean: f64, sd: f64) {
    let site = draws.site(site).unwrap();
    assert_near(&[site.mean()[0], site.sd()[0]], &[mean, sd], 0.065 * sd);
}

/// One estimate of the bound, and of its gradient in the real parameter `name`, at the initial parameters.
fn first_step<'a, T: 'a>(svi: Svi<'a>, model: &Model<'a, T>, name: &str) -> (f64, Vec<f64>) {
    let mut run = svi.optimizer(Optimizer::sgd(1.0)).start(model).unwrap();
    let before = run.params().unwrap();
    run.advance(1).unwrap();
    let after = run.params().unwrap();
    let [before, after] = [&before, &after].map(|params| params.get(name).unwrap().to_f64());
    (-run.losses()[0], after.iter().zip(&*before).map(|(after, before)| after - before).collect())
}
