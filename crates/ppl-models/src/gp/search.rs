//! Climbing the marginal likelihood.

use std::ops::Range;

use ppl_core::dist::{Dist, DistributionExt, LogNormal};
use ppl_core::internal::linalg::add_scaled;
use ppl_core::internal::{Staged, input, with_gradient};
use ppl_core::{Result, Value};
use ppl_infer::internal::Climb;
use rand::RngExt;

use super::Hyperparameter;
use super::kernel::{Form, Role, Slot};
use super::problem::Problem;
use crate::Accuracy;
use crate::errors::error;
use crate::random::stream;

/// How far past its start and the scale of the data a hyperparameter may go.
const REACH: f64 = 1e5;
/// The share of the targets' variance that noise starts at.
const NOISE_SHARE: f64 = 0.1;
/// How many starts are looked at besides those that are climbed from.
const SCREENED: usize = 8;
/// A climb is judged by what it has gained in so many steps.
const PATIENCE: usize = 3;

/// A hyperparameter that is learned.
#[derive(Clone)]
pub(super) struct Free {
    pub name: String,
    /// In `theta`.
    pub place: Range<usize>,
    pub bounds: Option<[f64; 2]>,
    prior: Option<Prior>,
    /// None for the noise.
    role: Option<Role>,
}

#[derive(Clone)]
enum Prior {
    Given(Dist),
    /// With the centre and the sd of each number's logarithm.
    LogNormal(Vec<f64>, Vec<f64>),
}

impl Free {
    /// Of the vector of its numbers.
    pub fn log_prior(&self, numbers: Value) -> Value {
        match &self.prior {
            None => 0.0.into(),
            Some(Prior::Given(prior)) => prior.log_prob(numbers).sum(),
            Some(Prior::LogNormal(centres, sds)) => LogNormal::new(centres, sds).log_prob(numbers).sum(),
        }
    }
}

pub(super) struct Search<'p> {
    problem: &'p Problem,
    start: Vec<f64>,
    /// What the data suggests for each number.
    typical: Vec<f64>,
    pub free: Vec<Free>,
    /// For each coordinate: its place in `theta`, and the centre and the half-width of its logarithm's range.
    ranges: Vec<(usize, f64, f64)>,
}

fn moments(numbers: impl Iterator<Item = f64> + Clone) -> [f64; 2] {
    let count = numbers.clone().count() as f64;
    let mean = numbers.clone().sum::<f64>() / count;
    let variance = numbers.map(|own| (own - mean).powi(2)).sum::<f64>() / count;
    let or = |own: f64, other: f64| if own > 1e-200 { own } else { other };
    let square = or(variance + mean * mean, 1.0);
    [if variance > 1e-24 * square { variance } else { square }, square]
}

/// Sets each variance that is `chosen` so that its part of the kernel has an equal share of the targets' mean `square`, given the
/// other factors of that part.
fn scale_variances(
    problem: &Problem,
    [variance, square]: [f64; 2],
    chosen: fn(&Hyperparameter) -> bool,
    theta: &mut [f64],
) -> Result<()> {
    let (slots, mut start) = (problem.covariance.kernel.slots(), 0);
    let count = slots.iter().filter(|slot| slot.role == Role::Variance && !slot.own.is_fixed).count();
    for Slot { part, role, own, .. } in &slots {
        let place = start..start + own.numbers().len();
        start = place.end;
        if *role == Role::Variance && chosen(own) {
            let (mut slopes, rows) = (vec![0.0; theta.len()], problem.y.len() as f64);
            problem.covariance.add_variance_gradient(theta, &problem.x, |_| rows.recip(), &mut slopes)?;
            let share = if part.form == Form::White { NOISE_SHARE * variance } else { square / count as f64 }
                / place.len() as f64;
            place
                .filter(|&at| (share / slopes[at]).is_normal())
                .for_each(|at| theta[at] = share / slopes[at]);
        }
    }
    Ok(())
}

/// Sets each length scale to the spread of its columns, and those that have no units to 1.
fn scale_lengths(Problem { covariance, x, .. }: &Problem, theta: &mut [f64]) {
    let (width, mut places) = (covariance.width, theta.iter_mut());
    let variances: Vec<f64> =
        (0..width).map(|column| moments(x[column..].iter().step_by(width).copied())[0]).collect();
    for Slot { part, role, own, .. } in covariance.kernel.slots() {
        let (seen, len) = (part.columns(width), own.numbers().len());
        for (entry, place) in places.by_ref().take(len).enumerate() {
            *place = match role {
                Role::Variance | Role::Period => continue,
                _ if role == Role::Alpha || part.form == Form::Periodic => 1.0,
                _ if len == 1 => seen.iter().map(|&column| variances[column]).sum::<f64>().sqrt(),
                _ => (len as f64 * variances[seen[entry]]).sqrt(),
            };
        }
    }
}

impl<'p> Search<'p> {
    pub fn new(problem: &'p Problem, noise: &Hyperparameter) -> Result<Self> {
        let (kernel, scales) = (&problem.covariance.kernel, moments(problem.y.iter().copied()));
        let mut start = kernel.numbers();
        scale_variances(problem, scales, |own| own.is_default, &mut start)?;
        let mut typical = start.clone();
        scale_variances(problem, scales, |own| !own.is_fixed, &mut typical)?;
        scale_lengths(problem, &mut typical);
        typical.push(NOISE_SHARE * scales[0]);
        start.push(if noise.is_default { NOISE_SHARE * scales[0] } else { noise.numbers()[0] });

        let (mut free, mut ranges, mut end) = (Vec::new(), Vec::new(), 0);
        let all = kernel.slots().into_iter().map(|slot| (slot.name, slot.own, Some(slot.role)));
        for (name, own, role) in all.chain([("noise".to_owned(), noise, None)]) {
            let place = end..end + own.numbers().len();
            end = place.end;
            if own.is_fixed {
                continue;
            }
            for at in place.clone() {
                let deeper = if role.is_none() { 0.01 } else { 1.0 };
                let wide = [start[at].min(typical[at]) * deeper / REACH, start[at].max(typical[at]) * REACH];
                let [lower, upper] = own.bounds.unwrap_or(wide).map(f64::ln);
                ranges.push((at, lower.midpoint(upper), 0.5 * (upper - lower)));
            }
            free.push(Free {
                name,
                place,
                bounds: own.bounds,
                prior: own.prior.clone().map(Prior::Given),
                role,
            });
        }
        Ok(Self { problem, start, typical, free, ranges })
    }

    /// Gives a prior to each hyperparameter that has none. A start may be a placeholder, so it spans the scale of the data too.
    pub fn complete_priors(&mut self) {
        for Free { prior, role, place, .. } in &mut self.free {
            let sd = if matches!(role, None | Some(Role::Variance)) { 2.0 } else { 1.0 };
            let logs = place.clone().map(|at| [self.start[at].ln(), self.typical[at].ln()]);
            let (centres, sds) = logs
                .map(|[start, typical]| (start.midpoint(typical), sd + 0.5 * (start - typical).abs()))
                .unzip();
            prior.get_or_insert(Prior::LogNormal(centres, sds));
        }
    }

    fn theta(&self, position: &[f64]) -> Vec<f64> {
        let mut theta = self.start.clone();
        self.ranges
            .iter()
            .zip(position)
            .for_each(|(&(at, centre, half), own)| theta[at] = (centre + half * (own / half).tanh()).exp());
        theta
    }

    fn position(&self, theta: &[f64]) -> Vec<f64> {
        let inside = |&(at, centre, half): &(usize, f64, f64)| {
            half * ((theta[at].ln() - centre) / half).clamp(-0.98, 0.98).atanh()
        };
        self.ranges.iter().map(inside).collect()
    }

    /// The first is the start. The others go from long length scales to short ones, and then at random. Periods stay.
    fn candidate(&self, index: usize) -> Vec<f64> {
        let (mut theta, mut rng) = (self.start.clone(), stream(0, index));
        for Free { place, role, .. } in self.free.iter().filter(|_| index > 0) {
            let decades: f64 = match (role, index) {
                (Some(Role::Period), _) => continue,
                (Some(Role::LengthScale), 1..=4) => 0.6 * (1.0 - index as f64),
                (_, 1..=4) => 0.0,
                (Some(Role::LengthScale), _) => rng.random_range(-2.0..0.5),
                (None, _) => rng.random_range(-3.0..0.5),
                _ => rng.random_range(-1.0..1.0),
            };
            place.clone().for_each(|at| theta[at] = self.typical[at] * 10_f64.powf(decades));
        }
        self.position(&theta)
    }

    /// The log prior, and then its gradient.
    fn priors(&self) -> Result<Staged<'static, ()>> {
        let (free, len) = (self.free.clone(), self.start.len());
        Staged::new(true, &self.start, move || {
            let theta = input(&[len]);
            let log: Value = free.iter().map(|free| free.log_prior(theta.slice(free.place.clone()))).sum();
            Ok((with_gradient(log, &[theta])?, ()))
        })
    }

    /// The best end of so many `runs`.
    pub fn best(&self, runs: usize, max_iterations: usize, tolerance: f64) -> Result<(Vec<f64>, Accuracy)> {
        if self.free.is_empty() {
            return Ok((self.start.clone(), Accuracy::Exact));
        }
        let priors = self.priors()?;
        let mut priors = priors.evaluator();
        let mut look = |index: usize| {
            let theta = self.theta(&self.candidate(index));
            match priors.eval(&theta)?.0[0] {
                prior if prior.is_finite() => Ok(prior + self.problem.solve(&theta)?.log_evidence),
                _ => Err(error!(InvalidArgument, "a hyperparameter starts where its prior has no density")),
            }
        };
        let heights: Vec<Result<f64>> = (0..runs + SCREENED).map(&mut look).collect();
        let mut order: Vec<(usize, f64)> = heights
            .iter()
            .enumerate()
            .filter_map(|(index, own)| Some((index, *own.as_ref().ok()?)))
            .collect();
        // Given several runs, the user's start has one.
        order.sort_by(|a, b| (b.0 == 0 && runs > 1).cmp(&(a.0 == 0 && runs > 1)).then(b.1.total_cmp(&a.1)));

        let mut objective = |position: &[f64], slopes: &mut [f64]| {
            let (theta, mut gradient) = (self.theta(position), vec![0.0; self.start.len()]);
            let Ok((prior, ())) = priors.eval(&theta) else { return f64::NEG_INFINITY };
            let height = prior[0] + self.problem.height(&theta, &mut gradient);
            add_scaled(&mut gradient, 1.0, &prior[1..]);
            for ((slope, &(at, _, half)), own) in slopes.iter_mut().zip(&self.ranges).zip(position) {
                *slope = gradient[at] * theta[at] / (own / half).cosh().powi(2);
            }
            height
        };
        let mut best: Option<(f64, Vec<f64>, Accuracy)> = None;
        for &(index, _) in order.iter().take(runs) {
            let mut climb = Climb::new(&mut objective, self.candidate(index), Vec::new())?;
            let mut path = vec![climb.height()];
            let accuracy = Accuracy::iterate(max_iterations, tolerance, || {
                if !(climb.height().is_finite() && climb.step()?) {
                    return Ok(0.0);
                }
                path.push(climb.height());
                Ok(path.iter().nth_back(PATIENCE).map_or(f64::INFINITY, |before| climb.height() - before))
            })?;
            if climb.height() > best.as_ref().map_or(f64::NEG_INFINITY, |best| best.0) {
                best = Some((climb.height(), self.theta(climb.position()), accuracy));
            }
        }
        let failure = || {
            heights.into_iter().find_map(Result::err).unwrap_or_else(|| {
                error!(Numerical, "the gradient overflows at every start; rescale the data")
            })
        };
        best.map(|(_, theta, accuracy)| (theta, accuracy)).ok_or_else(failure)
    }
}
