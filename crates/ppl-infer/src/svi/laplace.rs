//! The curvature of the log density at its mode.

use ppl_core::internal::linalg::cholesky;
use ppl_core::internal::{Staged, coarsest_precision, input, with_gradient};
use ppl_core::{Array, Error, ErrorKind, Precision, Result, Value};

use super::auto::{Auto, LOC};
use super::problem::Problem;

/// A coordinate is taken to be unidentified if the others account for all but this much of its curvature.
fn least_pivot(precision: Precision) -> f64 {
    if precision == Precision::F32 { 1e-4 } else { 1e-9 }
}

/// The relative step of a central difference, near the cube root of the rounding error.
fn relative_step(precision: Precision) -> f64 {
    if precision == Precision::F32 { 5e-3 } else { 1e-5 }
}

/// The Cholesky factor of the Hessian of the negative log density, with the parameters at `numbers`.
pub(super) fn curvature(problem: &Problem<'_>, auto: &Auto, numbers: &[f64]) -> Result<Array> {
    let dim = auto.dim();
    let (columns, precision) = match differentiated(problem, numbers, dim) {
        Err(error) if error.kind() == ErrorKind::Unsupported => differenced(problem, numbers)?,
        exact => (exact?, Precision::F64),
    };
    let entry = |row: usize, column: usize| 0.5 * (columns[row * dim + column] + columns[column * dim + row]);
    let factor = |side: usize| {
        let mut matrix: Vec<f64> = (0..side * side).map(|i| entry(i / side, i % side)).collect();
        let definite = cholesky(&mut matrix, side);
        (definite && (0..side).all(|i| matrix[i * (side + 1)].powi(2) > least_pivot(precision) * entry(i, i)))
            .then_some(matrix)
    };
    if let Some(lower) = factor(dim) {
        return Array::new([dim, dim], lower);
    }
    let culprit = (1..dim).collect::<Vec<_>>().partition_point(|&side| factor(side).is_some());
    let message = "the Hessian at the point found is not positive definite, so there is no Laplace approximation; \
                   either that is not yet the mode, and needs more steps, or the density has no peak along this \
                   site, which needs a tighter prior or another guide";
    Err(auto.owner(culprit).into_iter().fold(Error::new(ErrorKind::Numerical, message), Error::at_site))
}

/// The gradient in the latents of the negative log density, or if `twice`, its derivative along a last input.
fn slopes<'a>(problem: &Problem<'a>, numbers: &[f64], twice: bool) -> Result<Staged<'a, Precision>> {
    let problem = problem.clone();
    Staged::new(true, numbers, move || {
        let free = problem.survey.table.inputs();
        let slope = |objective: Value| -> Result<Value> {
            Ok(free.table.holding(with_gradient(objective, &free.arrays)?.split_off(1)).get(&LOC.into()))
        };
        let first = slope(-problem.draw(&free, 0.0.into())?.log_ratio()?)?;
        Ok((
            vec![if twice { slope((first * input(&first.shape())).sum())? } else { first }],
            coarsest_precision()?,
        ))
    })
}

fn differentiated(problem: &Problem<'_>, numbers: &[f64], dim: usize) -> Result<Vec<f64>> {
    let staged = slopes(problem, numbers, true)?;
    let (mut evaluator, mut point, mut columns) =
        (staged.evaluator(), [numbers, &vec![0.0; dim]].concat(), Vec::new());
    for position in numbers.len()..point.len() {
        point[position] = 1.0;
        columns.extend_from_slice(evaluator.eval(&point)?.0);
        point[position] = 0.0;
    }
    Ok(columns)
}

/// For models with an operation that has no second derivative.
fn differenced(problem: &Problem<'_>, numbers: &[f64]) -> Result<(Vec<f64>, Precision)> {
    let staged = slopes(problem, numbers, false)?;
    let precision = *staged.description();
    let (mut evaluator, mut point, mut columns) = (staged.evaluator(), numbers.to_vec(), Vec::new());
    for position in problem.survey.table.entry(&LOC.into()).map_or(0..0, |entry| entry.range.clone()) {
        let step = relative_step(precision) * numbers[position].abs().max(1.0);
        point[position] = numbers[position] - step;
        let below = evaluator.eval(&point)?.0.to_vec();
        point[position] = numbers[position] + step;
        columns.extend(
            evaluator.eval(&point)?.0.iter().zip(below).map(|(above, below)| (above - below) / (2.0 * step)),
        );
        point[position] = numbers[position];
    }
    Ok((columns, precision))
}
