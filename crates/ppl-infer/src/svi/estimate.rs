//! Estimating a bound from particles, in such a way that its gradient is unbiased too.

use ppl_core::internal::vectorize;
use ppl_core::{Error, ErrorKind, Result, Value, stack};

use super::Elbo;
use super::draw::Draw;
use super::particle::{Particle, Score, plain_particle};
use super::problem::Problem;
use super::table::Free;
use super::weighted::weighted_particle;

/// The key of the first particle and, if there are more, a vector of all their keys.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    pub first: Value,
    pub all: Option<Value>,
}

/// The running means of the costs that score functions are multiplied by.
pub(super) struct Baselines {
    /// One for each group in the survey.
    pub means: Vec<Value>,
    /// 0 until there has been a step to take a mean from.
    pub ready: Value,
}

pub(super) struct Estimate {
    /// Its value estimates the bound, and its gradient the bound's gradient.
    pub bound: Value,
    /// This step's mean cost in each group that has one.
    pub costs: Vec<(usize, Value)>,
}

impl Elbo {
    pub(super) fn estimate(
        &self,
        problem: &Problem<'_>,
        free: &Free,
        keys: Keys,
        baselines: &Baselines,
    ) -> Result<Estimate> {
        let (count, mut costs) = (self.particles as f64, Vec::new());
        let Particle { plain, log_weights, factor, scores } = self.all_particles(problem, free, keys)?;
        let weighted = self.alpha.map(|alpha| {
            factor / (1.0 - alpha) * (((1.0 - alpha) * log_weights).log_sum_exp_over(0) - count.ln())
        });
        let mut bound = plain.mean() + weighted.map_or(0.0.into(), Value::sum);
        for Score { group, log_density, cost } in scores {
            let (log_density, cost) = match weighted {
                Some(weighted) => (log_density.sum_over(0), weighted),
                None => (log_density / count, cost),
            };
            let advantage = if weighted.is_none() && self.particles > 1 {
                // Each particle's baseline is the mean of the others.
                (cost - cost.mean_over(0)) * (count / (count - 1.0))
            } else {
                let message =
                    "this batch's guide has discrete sites, and the one that the run started with had none";
                let &mean =
                    baselines.means.get(group).ok_or_else(|| Error::new(ErrorKind::Unsupported, message))?;
                costs.push((group, cost.mean()));
                baselines.ready * (cost - mean)
            };
            bound += ((log_density - log_density.detach()) * advantage.detach()).sum();
        }
        Ok(Estimate { bound, costs })
    }

    /// The draw of the particle that has `key`.
    ///
    /// Weighted particles share the noise of blocked sites. Otherwise each row would favour the particle whose
    /// noise suits it, as if it had a draw to itself, and the result would not be a bound.
    pub(super) fn draw(&self, problem: &Problem<'_>, free: &Free, keys: Keys, key: Value) -> Result<Draw> {
        let shared = keys.all.filter(|_| self.alpha.is_some()).map(|all| all.at(0));
        problem.draw_with_noise(free, key, shared.unwrap_or(key))
    }

    fn all_particles(&self, problem: &Problem<'_>, free: &Free, keys: Keys) -> Result<Particle> {
        let particle = |key| {
            let draw = self.draw(problem, free, keys, key)?;
            match self.alpha {
                Some(_) => weighted_particle(&draw),
                None => plain_particle(&draw, self.analytic_kl, &problem.survey.baselines),
            }
        };
        let mut first = particle(keys.first)?;
        let values = first.values();
        let stacked = match keys.all {
            None => values.iter().map(|value| stack([value])).collect(),
            Some(all) => match vectorize(&values, keys.first, all)? {
                Some(stacked) => stacked,
                None => {
                    let mut each = vec![values];
                    for index in 1..self.particles {
                        each.push(particle(all.at(index))?.values());
                    }
                    (0..each[0].len()).map(|i| stack(each.iter().map(|values| values[i]))).collect()
                }
            },
        };
        first.arrays().zip(stacked).for_each(|(single, all)| *single = all);
        Ok(first)
    }
}
