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
    /// What the data suggests for each of its numbers.
    typical: Vec<f64>,
}

#[derive(Clone)]
enum Prior {
    Given(Dist),
    /// With the centre of each number's logarithm, and its sd.
    LogNormal(Vec<f64>, f64),
}

impl Free {
    /// Of the vector of its numbers.
    pub fn log_prior(&self, numbers: Value) -> Value {
        match &self.prior {
            None => 0.0.into(),
            Some(Prior::Given(prior)) => prior.log_prob(numbers).sum(),
            Some(Prior::LogNormal(centres, sd)) => LogNormal::new(centres, *sd).log_prob(numbers).sum(),
        }
    }
}

pub(super) struct Search<'p> {
    problem: &'p Problem,
    start: Vec<f64>,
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

impl<'p> Search<'p> {
    pub fn new(problem: &'p Problem, noise: &Hyperparameter) -> Self {
        let (kernel, width) = (&problem.covariance.kernel, problem.covariance.width);
        let columns: Vec<[f64; 2]> =
            (0..width).map(|column| moments(problem.x[column..].iter().step_by(width).copied())).collect();
        let ([variance, square], slots) = (moments(problem.y.iter().copied()), kernel.slots());
        let scaled = slots.iter().filter(|slot| slot.role == Role::Variance && !slot.own.is_fixed).count();
        let typical = |Slot { part, role, own, .. }: &Slot<'_>| {
            let seen = part.columns(width);
            let total = |which: usize, entry: usize| match own.numbers().len() {
                1 => seen.iter().map(|&column| columns[column][which]).sum(),
                len => len as f64 * columns[seen[entry]][which],
            };
            let each = |(entry, &given): (usize, &f64)| match (role, part.form) {
                (Role::Variance, Form::White) => NOISE_SHARE * variance,
                (Role::Variance, Form::Linear) => square / scaled as f64 / total(1, entry),
                (Role::Variance, _) => square / scaled as f64,
                (Role::Period, _) => given,
                (Role::Alpha, _) | (_, Form::Periodic) => 1.0,
                (Role::LengthScale, _) => f64::sqrt(total(0, entry)),
            };
            own.numbers().iter().enumerate().map(each).collect()
        };
        let all = slots.iter().map(|slot| (slot.name.clone(), slot.own, Some(slot.role), typical(slot)));
        let mut search = Self { problem, start: Vec::new(), free: Vec::new(), ranges: Vec::new() };
        for (name, own, role, typical) in
            all.chain([("noise".to_owned(), noise, None, vec![NOISE_SHARE * variance])])
        {
            let place = search.start.len()..search.start.len() + typical.len();
            search.start.extend(if own.is_default { &typical[..] } else { own.numbers() });
            if !own.is_fixed {
                for (at, &typical) in place.clone().zip(&typical) {
                    let (start, deeper) = (search.start[at], if role.is_none() { 0.01 } else { 1.0 });
                    let wide = [start.min(typical) * deeper / REACH, start.max(typical) * REACH];
                    let [lower, upper] = own.bounds.unwrap_or(wide).map(f64::ln);
                    search.ranges.push((at, lower.midpoint(upper), 0.5 * (upper - lower)));
                }
                search.free.push(Free {
                    name,
                    place,
                    bounds: own.bounds,
                    prior: own.prior.clone().map(Prior::Given),
                    role,
                    typical,
                });
            }
        }
        search
    }

    /// Gives a prior to each hyperparameter that has none.
    pub fn complete_priors(&mut self) {
        for Free { prior, role, place, .. } in &mut self.free {
            let sd = if matches!(role, None | Some(Role::Variance)) { 2.0 } else { 1.0 };
            prior.get_or_insert_with(|| {
                Prior::LogNormal(self.start[place.clone()].iter().map(|own| own.ln()).collect(), sd)
            });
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
        for Free { place, role, typical, .. } in self.free.iter().filter(|_| index > 0) {
            let decades: f64 = match (role, index) {
                (Some(Role::Period), _) => continue,
                (Some(Role::LengthScale), 1..=4) => 0.6 * (1.0 - index as f64),
                (_, 1..=4) => 0.0,
                (Some(Role::LengthScale), _) => rng.random_range(-2.0..0.5),
                (None, _) => rng.random_range(-3.0..0.5),
                _ => rng.random_range(-1.0..1.0),
            };
            theta[place.clone()]
                .iter_mut()
                .zip(typical)
                .for_each(|(own, typical)| *own = typical * 10_f64.powf(decades));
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
