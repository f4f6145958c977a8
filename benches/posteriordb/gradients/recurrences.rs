//! An ARMA, a hidden Markov and an ODE likelihood on made-up data, as models and by hand. Their priors are flat.

use std::f64::consts::TAU;

use ppl::prelude::*;

use super::by_hand::sigmoid;
use super::{Gradient, compiled, ratio};
use crate::Result;

const STEPS: usize = 200;
const ODE_STEP: f64 = 0.02;

pub fn over_hand() -> Result<f64> {
    let y: Vec<f64> = (0..STEPS).map(|t| (t as f64 * 0.7).sin() + (t as f64 * 0.13).cos()).collect();
    let pairs: [(_, _, Gradient<'_>); 3] = [
        ("ARMA", arma(&y), Box::new(|x, gradient| arma_by_hand(&y, x, gradient))),
        ("hidden Markov", regimes(&y), regimes_by_hand(&y)),
        ("ODE", populations(), Box::new(populations_by_hand)),
    ];
    let mut worst: f64 = 0.0;
    for (name, model, by_hand) in pairs {
        let (dim, ours) = compiled(&model)?;
        worst = worst.max(ratio(name, dim, [ours, by_hand])?);
    }
    Ok(worst)
}

fn four() -> [Value; 4] {
    let x = sample!("x", Flat::new().expand([4]));
    [0, 1, 2, 3].map(|k| x.at(k))
}

#[model]
fn arma(y: &[f64]) {
    let [mu, phi, theta, log_scale] = four();
    let mut forecast = mu;
    for t in 0..y.len() {
        observe!(("y", t), Normal::new(forecast, log_scale.exp()), y[t]);
        forecast = mu + phi * y[t] + theta * (y[t] - forecast);
    }
}

fn arma_by_hand(y: &[f64], x: &[f64], gradient: &mut [f64]) -> f64 {
    let (mu, phi, theta, precision) = (x[0], x[1], x[2], (-2.0 * x[3]).exp());
    let (mut forecast, mut slopes, mut by, mut squares) = (mu, [1.0, 0.0, 0.0], [0.0; 3], 0.0);
    for &y in y {
        let error = y - forecast;
        squares += error * error;
        for (k, direct) in [1.0, y, error].into_iter().enumerate() {
            by[k] += error * slopes[k];
            slopes[k] = direct - theta * slopes[k];
        }
        forecast = mu + phi * y + theta * error;
    }
    let count = y.len() as f64;
    gradient[..3].copy_from_slice(&by.map(|by| by * precision));
    gradient[3] = squares * precision - count;
    -0.5 * squares * precision - count * (x[3] + 0.5 * TAU.ln())
}

#[model]
fn regimes(y: &[f64]) {
    let [low, high, leave_low, leave_high] = four();
    let [a, b] = [leave_low, leave_high].map(Value::sigmoid);
    let transitions = [stack([1.0 - a, a]), stack([b, 1.0 - b])];
    observe!("y", HiddenMarkov::new([0.5, 0.5], transitions, Normal::new([low, high], 1.0), y.len()), y);
}

/// The scaled forward and backward recursions.
fn regimes_by_hand(y: &[f64]) -> Gradient<'_> {
    let (mut filtered, mut relative) = (vec![[0.0; 2]; y.len()], vec![[0.0; 2]; y.len()]);
    Box::new(move |x, gradient| {
        let (a, b) = (sigmoid(x[2]), sigmoid(x[3]));
        let (mut lp, mut predicted) = (-0.5 * y.len() as f64 * TAU.ln(), [0.5; 2]);
        for t in 0..y.len() {
            let emitted = [0, 1].map(|k| (-0.5 * (y[t] - x[k]).powi(2)).exp());
            let total = predicted[0] * emitted[0] + predicted[1] * emitted[1];
            lp += total.ln();
            relative[t] = emitted.map(|density| density / total);
            filtered[t] = [0, 1].map(|k| predicted[k] * relative[t][k]);
            let [low, high] = filtered[t];
            predicted = [low * (1.0 - a) + high * b, low * a + high * (1.0 - b)];
        }
        let (mut by, mut later) = ([0.0; 4], [1.0; 2]);
        for t in (0..y.len()).rev() {
            (0..2).for_each(|k| by[k] += filtered[t][k] * later[k] * (y[t] - x[k]));
            let [low, high] = [0, 1].map(|k| relative[t][k] * later[k]);
            if t > 0 {
                by[2] += filtered[t - 1][0] * (high - low);
                by[3] += filtered[t - 1][1] * (low - high);
            }
            later = [(1.0 - a) * low + a * high, b * low + (1.0 - b) * high];
        }
        gradient.copy_from_slice(&[by[0], by[1], by[2] * a * (1.0 - a), by[3] * b * (1.0 - b)]);
        lp
    })
}

#[model]
fn populations() {
    let [birth, eaten, death, fed] = four();
    let rates = Ode::new(|_, z| {
        let (prey, predators) = (z.at(0), z.at(1));
        [prey * (birth - eaten * predators), predators * (fed * prey - death)]
    });
    factor!("total", rates.fixed_step(ODE_STEP).solve([1.0, 0.5], 0.0, [STEPS as f64 * ODE_STEP]).sum());
}

/// Runge-Kutta steps on the state and its derivatives in the four parameters.
fn populations_by_hand(x: &[f64], gradient: &mut [f64]) -> f64 {
    type State = [[f64; 5]; 2];
    let rates = |[prey, predators]: State| -> State {
        let (growth, decline) = (x[0] - x[1] * predators[0], x[3] * prey[0] - x[2]);
        let meetings = prey[0] * predators[0];
        let mut rates = [
            [prey[0] * growth, prey[0], -meetings, 0.0, 0.0],
            [predators[0] * decline, 0.0, 0.0, -predators[0], meetings],
        ];
        for k in 1..5 {
            rates[0][k] += growth * prey[k] - x[1] * prey[0] * predators[k];
            rates[1][k] += decline * predators[k] + x[3] * predators[0] * prey[k];
        }
        rates
    };
    let moved = |from: State, share: f64, along: State| -> State {
        std::array::from_fn(|i| std::array::from_fn(|k| from[i][k] + share * ODE_STEP * along[i][k]))
    };
    let mut state = [[1.0, 0.0, 0.0, 0.0, 0.0], [0.5, 0.0, 0.0, 0.0, 0.0]];
    for _ in 0..STEPS {
        let first = rates(state);
        let second = rates(moved(state, 0.5, first));
        let third = rates(moved(state, 0.5, second));
        let fourth = rates(moved(state, 1.0, third));
        for (weight, along) in [(1.0, first), (2.0, second), (2.0, third), (1.0, fourth)] {
            state = moved(state, weight / 6.0, along);
        }
    }
    (0..4).for_each(|k| gradient[k] = state[0][k + 1] + state[1][k + 1]);
    state[0][0] + state[1][0]
}
