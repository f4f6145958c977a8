//! The loss of a small fit as a smooth function of its parameters: the mean over steps with fixed noise and rows.

use std::ops::Range;

use ppl_core::internal::{Evaluator, Staged, input, with_gradient};
use ppl_core::{Name, Result, Value};

use super::Elbo;
use super::problem::Problem;
use super::step::{Feed, Inputs, Stream};
use crate::optimizer::Pace;

/// Its methods take all the parameters' numbers, and give `None` for anything that is not finite.
pub(super) struct Probe<'a> {
    /// Gives the loss, and then its gradient.
    slopes: Evaluator<'a, 'a, ()>,
    /// Gives the gradient's derivative along a last input.
    bends: Evaluator<'a, 'a, ()>,
    feed: Feed,
    dim: usize,
}

impl<'a> Probe<'a> {
    /// Derivatives are in the parameters of these `names`, end to end.
    pub fn new(problem: &Problem<'a>, objective: Elbo, names: &[Name], seed: u64) -> Result<Self> {
        let stage = |twice: bool| {
            let (problem, names) = (problem.clone(), names.to_vec());
            let staged = Staged::new(true, &[], move || {
                let Inputs { keys, problem, free, baselines, .. } =
                    Inputs::new(&problem, objective.particles);
                let differentiate = |scalar: Value| -> Result<[Value; 2]> {
                    let mut results = with_gradient(scalar, &free.arrays)?;
                    let gradient = free.table.holding(results.split_off(1)).joined(&names);
                    Ok([results[0], gradient])
                };
                let [loss, slope] =
                    differentiate(-objective.estimate(&problem, &free, keys, &baselines)?.bound)?;
                Ok(match twice {
                    true => (vec![differentiate((slope * input(&slope.shape())).sum())?[1]], ()),
                    false => (vec![loss, slope], ()),
                })
            });
            staged.map(Staged::into_evaluator)
        };
        let feed = Feed::new(&problem.survey, objective.particles, Stream::Probe.of(seed));
        Ok(Self {
            bends: stage(true)?,
            slopes: stage(false)?,
            feed,
            dim: problem.survey.table.positions(names).len(),
        })
    }

    /// The loss of each of `steps`.
    pub fn losses(&mut self, numbers: &[f64], steps: Range<usize>) -> Option<Vec<f64>> {
        steps.map(|step| Some(mean(&mut self.slopes, &mut self.feed, numbers, step..step + 1)?[0])).collect()
    }

    pub fn gradient(&mut self, numbers: &[f64], steps: Range<usize>) -> Option<Vec<f64>> {
        Some(mean(&mut self.slopes, &mut self.feed, numbers, steps)?.split_off(1))
    }

    pub fn hessian(&mut self, numbers: &[f64], steps: Range<usize>) -> Option<Vec<f64>> {
        let (dim, mut columns) = (self.dim, Vec::new());
        let mut inputs = [numbers, &vec![0.0; dim]].concat();
        for position in numbers.len()..inputs.len() {
            inputs[position] = 1.0;
            columns.extend(mean(&mut self.bends, &mut self.feed, &inputs, steps.clone())?);
            inputs[position] = 0.0;
        }
        Some((0..dim * dim).map(|i| 0.5 * (columns[i] + columns[i % dim * dim + i / dim])).collect())
    }
}

/// The mean outputs over `steps`, with `inputs` after those that are fed.
fn mean(
    function: &mut Evaluator<'_, '_, ()>,
    feed: &mut Feed,
    inputs: &[f64],
    steps: Range<usize>,
) -> Option<Vec<f64>> {
    let (mut means, count) = (Vec::new(), steps.len() as f64);
    for step in steps {
        let point = [feed.at(step, Pace { rate: 0.0, weight: 0.0 }), inputs].concat();
        let (outputs, ()) = function.eval(&point).ok()?;
        means.resize(outputs.len(), 0.0);
        means.iter_mut().zip(outputs).for_each(|(mean, output)| *mean += output / count);
    }
    means.iter().all(|mean| mean.is_finite()).then_some(means)
}
