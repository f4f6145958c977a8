//! Finding the site or parameter that makes a step fail. Compiled code knows neither, so the step is traced again.

use ppl_core::internal::{explain_density, explain_parameters, read, run_at, with_gradient};
use ppl_core::{Error, ErrorKind, Result, Site};

use super::Settings;
use super::problem::Problem;
use super::step::Inputs;

/// Runs `check` on the sites of the guide and of the model, for each particle of the step with inputs `point`.
fn check_sites(
    problem: &Problem<'_>,
    particles: usize,
    point: &[f64],
    check: fn(&[Site]) -> Result<()>,
) -> Result<()> {
    let mut in_guide = false;
    let outcome = run_at(point, || {
        let Inputs { keys, problem, free, .. } = Inputs::new(problem, particles);
        (0..particles).try_for_each(|index| {
            let draw = problem.draw(&free, keys.all.map_or(keys.first, |all| all.at(index)))?;
            check(&draw.guide).inspect_err(|_| in_guide = true)?;
            check(&draw.model)
        })
    });
    outcome.map_err(|fault| match in_guide {
        true => reworded(&fault, fault.kind(), format!("in the guide, {}", fault.message())),
        false => fault,
    })
}

/// Another error at the site and line of `fault`.
pub(super) fn reworded(fault: &Error, kind: ErrorKind, message: String) -> Error {
    let error = fault.site().into_iter().fold(Error::new(kind, message), Error::at_site);
    fault.location().into_iter().fold(error, Error::at_location)
}

/// `error` from the compiled step, with its site and line if tracing meets it too.
pub(super) fn locate(problem: &Problem<'_>, settings: &Settings, point: &[f64], error: Error) -> Error {
    let again = check_sites(problem, settings.objective.particles, point, explain_parameters);
    again.err().filter(|again| again.kind() == error.kind() && error.site().is_none()).unwrap_or(error)
}

/// Why the loss or its gradient is not finite in the step with inputs `point`.
pub(super) fn explain(problem: &Problem<'_>, settings: &Settings, point: &[f64]) -> Error {
    let objective = settings.objective;
    let numerical = |message: String| Error::new(ErrorKind::Numerical, message);
    let fault = check_sites(problem, objective.particles, point, explain_density).and_then(|()| {
        run_at(point, || {
            let Inputs { keys, problem, free, baselines, .. } = Inputs::new(problem, objective.particles);
            let results =
                with_gradient(-objective.estimate(&problem, &free, keys, &baselines)?.bound, &free.arrays)?;
            let (loss, gradient) = (read(results[0])?.item()?, free.table.holding(results[1..].to_vec()));
            if !loss.is_finite() {
                return Ok(numerical(format!("each site's log density is finite, but the loss is {loss}")));
            }
            let mut steepest = (0.0_f64, &free.table.entries()[0].name);
            for entry in free.table.entries() {
                for &slope in read(gradient.of(entry))?.to_f64().iter() {
                    if slope.abs().total_cmp(&steepest.0.abs()).is_gt() {
                        steepest = (slope, &entry.name);
                    }
                }
            }
            let (slope, name) = steepest;
            Ok(numerical(match slope.is_finite() {
                true => format!(
                    "a number overflowed in {}; the steepest gradient is {slope:e}, in `{name}`",
                    settings.device.precision()
                ),
                false => format!("the loss is finite, but its gradient in `{name}` is {slope}"),
            })
            .at_site(name))
        })
    });
    fault.unwrap_or_else(|fault| fault)
}
