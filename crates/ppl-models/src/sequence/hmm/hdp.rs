//! The sticky HDP-HMM, by the blocked Gibbs sampler of Fox, Sudderth, Jordan and Willsky (2011).

use ppl_core::dist::{Dirichlet, Dist, Gamma, InverseWishart};
use ppl_core::internal::chain::{Links, Recursion};
use ppl_core::internal::fresh_seed;
use ppl_core::{Array, Model, Result, Value, sample};
use rand::RngExt;

use super::batch::Batch;
use super::inference::draw_path;
use super::{BaumWelch, Hmm};
use crate::errors::{check_between, check_count, check_prior, check_weight, error};
use crate::logs::first_largest;
use crate::matrix::Matrix;
use crate::mixtures::{Component, Covariance, Moments, k_means};
use crate::random::stream;
use crate::sequence::series::collect;
use crate::sequence::trellis::Trellis;
use crate::sequence::{
    CategoricalEmission, Emission, GaussianEmission, Observations, PoissonEmission, Random, Series,
};

const MAX_STATES: usize = 1000;
/// A state counts as used if it has this share of the steps.
const USED: f64 = 0.01;
/// How many observations the prior on a Gaussian mean is worth, and the share of the data's variance that a state's expects.
const NORMAL_PRIOR: [f64; 2] = [0.05, 0.5];
/// On each symbol.
const SYMBOL_PRIOR: f64 = 0.5;

/// A hidden Markov model that learns how many states it needs. The priors on the emissions are weak, and scaled by the data.
///
/// A short series often supports a small extra state, so read [`HdpFit::state_counts`] for how sure the number is.
///
/// ```
/// # use ppl_models::sequence::{GaussianEmission, Hmm, StickyHdpHmm};
/// let truth = Hmm::new([1.0, 0.0], [[0.97, 0.03], [0.03, 0.97]], GaussianEmission::new([0.0, 4.0], [1.0, 1.0])?)?;
/// let y = truth.simulate(400, 1)?.observations;
/// let fit = StickyHdpHmm::new().max_states(8).seed(1).fit_gaussian([&y])?;
/// let means = fit.hmm().emission().means().to_f64().into_owned(); // the most used states come first
/// assert!(((means[0] - means[1]).abs() - 4.0).abs() < 0.5);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct StickyHdpHmm {
    max_states: usize,
    alpha: f64,
    gamma: f64,
    stickiness: f64,
    warmup: usize,
    draws: usize,
    seed: Option<u64>,
}

/// What [`StickyHdpHmm`] found.
#[derive(Clone, Debug)]
pub struct HdpFit<E> {
    state_counts: Vec<usize>,
    hmm: Hmm<E>,
}

impl<E: Emission> HdpFit<E> {
    /// The most probable number of states that have at least 1% of the steps.
    pub fn states(&self) -> usize {
        self.hmm.states()
    }

    /// That number in each draw. If it reaches `max_states`, raise that, and if it drifts, raise the `warmup`.
    pub fn state_counts(&self) -> &[usize] {
        &self.state_counts
    }

    /// A model with that many states, the most used first. It is fitted to the paths of the most likely draw that has them.
    pub fn hmm(&self) -> &Hmm<E> {
        &self.hmm
    }
}

impl Default for StickyHdpHmm {
    fn default() -> Self {
        Self { max_states: 20, alpha: 1.0, gamma: 1.0, stickiness: 10.0, warmup: 500, draws: 500, seed: None }
    }
}

impl StickyHdpHmm {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where the infinite model is cut off, up to 1,000. The default is 20.
    pub fn max_states(self, max_states: usize) -> Self {
        Self { max_states, ..self }
    }

    /// How alike the rows of transitions are. The default is 1.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// How readily new states are used. The default is 1.
    pub fn gamma(self, gamma: f64) -> Self {
        Self { gamma, ..self }
    }

    /// The prior count that is added to staying in a state. The default is 10, and 0 is the plain HDP-HMM.
    pub fn stickiness(self, stickiness: f64) -> Self {
        Self { stickiness, ..self }
    }

    /// The sweeps that are discarded. The default is 500.
    pub fn warmup(self, warmup: usize) -> Self {
        Self { warmup, ..self }
    }

    /// The sweeps that are kept. The default is 500.
    pub fn draws(self, draws: usize) -> Self {
        Self { draws, ..self }
    }

    /// Makes the result the same each time.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// For numbers or vectors, with a normal-inverse-Wishart prior on each state.
    pub fn fit_gaussian(
        &self,
        sequences: impl IntoIterator<Item: Into<Series>>,
    ) -> Result<HdpFit<GaussianEmission>> {
        let series = collect(sequences)?;
        let width = series[0].steps([None, Some(0)], 0, 0)?.width;
        self.run(&series, |states| GaussianEmission::unfitted(states, width, Covariance::Full), draw_normals)
    }

    /// For `symbols` that count from 0.
    pub fn fit_categorical(
        &self,
        symbols: usize,
        sequences: impl IntoIterator<Item: Into<Series>>,
    ) -> Result<HdpFit<CategoricalEmission>> {
        let blank = |states| Ok(CategoricalEmission::unfitted(states, symbols)?.pseudo_count(SYMBOL_PRIOR));
        self.run(&collect(sequences)?, blank, |observations, owners, states, random| {
            let mut counts = vec![SYMBOL_PRIOR; states * symbols];
            observations
                .values()
                .iter()
                .zip(owners)
                .for_each(|(&symbol, state)| counts[state * symbols + symbol as usize] += 1.0);
            CategoricalEmission::new(draw(random, || {
                Dirichlet::new(Value::from(&counts).reshape([states, symbols])).into()
            })?)
        })
    }

    /// For one count at each step, with an exponential prior on each rate.
    pub fn fit_poisson(
        &self,
        sequences: impl IntoIterator<Item: Into<Series>>,
    ) -> Result<HdpFit<PoissonEmission>> {
        self.run(
            &collect(sequences)?,
            |states| PoissonEmission::unfitted(states, 1),
            |observations, owners, states, random| {
                let (mut shapes, mut rates) =
                    (vec![1.0; states], vec![observations.spread()[0][0].max(0.01).recip(); states]);
                for (count, &state) in observations.values().iter().zip(owners) {
                    (shapes[state], rates[state]) = (shapes[state] + count, rates[state] + 1.0);
                }
                PoissonEmission::new(draw(random, || Gamma::new(&shapes, &rates).into())?)
            },
        )
    }

    /// `posterior` draws the emissions of so many states, given the state of each observation.
    fn run<E: Emission>(
        &self,
        series: &[Series],
        blank: impl Fn(usize) -> Result<E>,
        posterior: impl Fn(&Observations, &[usize], usize, &mut Random) -> Result<E>,
    ) -> Result<HdpFit<E>> {
        check_prior("alpha", self.alpha)
            .and(check_prior("gamma", self.gamma))
            .and(check_count("draws", self.draws))?;
        check_weight("stickiness", self.stickiness)
            .and(check_prior("stickiness", self.stickiness.max(1.0)))?;
        check_between("max_states", self.max_states, 1, MAX_STATES)?;
        let (states, seed) = (self.max_states, self.seed.unwrap_or_else(fresh_seed));
        let (batch, mut random) =
            (Batch::new(&Hmm::ergodic(blank(1)?)?, series)?.for_fitting()?, Random(stream(seed, 0)));
        let (observations, steps) = (&batch.observations, batch.steps());
        let (mut owners, _) = k_means(
            &observations.standardized(),
            observations.values().len() / observations.len(),
            states,
            &mut random.0,
        );
        let (mut shares, mut counts) = (vec![1.0 / states as f64; states], vec![0.0; (states + 1) * states]);
        let (mut trellis, mut recursion, mut state_counts) =
            (Trellis::default(), Recursion::default(), Vec::new());
        let mut best: Vec<Option<(f64, Vec<usize>)>> = vec![None; states + 1];
        for sweep in 0..self.warmup.saturating_add(self.draws) {
            batch.emit(&posterior(observations, &owners, states, &mut random)?, &mut trellis)?;
            trellis.finish();
            let rows = self.draw_transitions(&mut shares, &counts, &mut random)?;
            let (transitions, initial) = rows.split_at(states * states);
            let logs: Vec<f64> = transitions.iter().map(|weight| weight.ln()).collect();
            let (mut path, mut log_likelihood) = (Vec::with_capacity(steps), 0.0);
            counts.fill(0.0);
            for own in &batch.sequences {
                let chain = trellis.chain(
                    initial,
                    Links { logs: Some(&logs), ..Links::dense(states, transitions) },
                    own.clone(),
                );
                log_likelihood += recursion.forward(chain);
                if log_likelihood == f64::NEG_INFINITY {
                    return Err(batch.impossible(own.start + recursion.dead_end().min(own.len() - 1)));
                }
                path.extend(draw_path(&recursion, chain, &mut random.0));
                [states]
                    .iter()
                    .chain(&path[own.clone()])
                    .zip(&path[own.clone()])
                    .for_each(|(from, to)| counts[from * states + to] += 1.0);
            }
            owners = batch.present.iter().map(|&step| path[step]).collect();
            if sweep >= self.warmup {
                let used = used_states(&path, states).len();
                state_counts.push(used);
                if best[used].as_ref().is_none_or(|known| log_likelihood > known.0) {
                    best[used] = Some((log_likelihood, path));
                }
            }
        }
        let votes: Vec<f64> = (0..=states)
            .map(|count| state_counts.iter().filter(|&&own| own == count).count() as f64)
            .collect();
        let (_, path) = best.swap_remove(first_largest(&votes)).expect("some draw has the commonest count");
        // A step in a state that is hardly used goes with the step before it, and its observation is left out.
        let (used, mut last) = (used_states(&path, states), 0);
        let mut relabel = |state: &usize| {
            last = used.iter().position(|own| own == state).unwrap_or(last);
            last
        };
        let labels: Vec<Vec<usize>> =
            batch.sequences.iter().map(|own| path[own.clone()].iter().map(&mut relabel).collect()).collect();
        let width = observations.values().len() / observations.len();
        let mut kept = vec![f64::NAN; steps * width];
        for (&step, value) in batch
            .present
            .iter()
            .zip(observations.values().chunks(width))
            .filter(|(step, _)| used.contains(&path[**step]))
        {
            kept[step * width..][..width].copy_from_slice(value);
        }
        let of = |own: &std::ops::Range<usize>| {
            Array::new([own.len(), width], kept[own.start * width..own.end * width].to_vec())
        };
        let series = batch.sequences.iter().map(of).collect::<Result<Vec<_>>>()?;
        let fit = BaumWelch::new().transition_prior(self.alpha / used.len() as f64).seed(seed).fit_labeled(
            &Hmm::ergodic(blank(used.len())?)?,
            series,
            labels,
        )?;
        Ok(HdpFit { state_counts, hmm: fit.hmm().clone() })
    }

    /// Draws the `shares` that all rows are about, and then each row. The last row, as in `counts`, is of the first step.
    fn draw_transitions(
        &self,
        shares: &mut Vec<f64>,
        counts: &[f64],
        random: &mut Random,
    ) -> Result<Vec<f64>> {
        let states = shares.len();
        let stay = |entry: usize| if entry / states == entry % states { self.stickiness } else { 0.0 };
        // Each transition sits at a new table with some chance, and each table that stickiness did not fill is a draw of the shares.
        let mut tables = vec![self.gamma / states as f64; states];
        for (entry, &count) in counts.iter().enumerate() {
            let shared = self.alpha * shares[entry % states];
            let is_drawn =
                |seated: &usize| random.uniform() * (*seated as f64 + shared + stay(entry)) <= shared;
            tables[entry % states] += (0..count as usize).filter(is_drawn).count() as f64;
        }
        *shares = draw(random, || Dirichlet::new(&tables).into())?.to_f64().into_owned();
        let concentration = |(entry, count): (usize, &f64)| {
            (self.alpha * shares[entry % states] + stay(entry) + count).max(1e-100)
        };
        let rows = Array::new([states + 1, states], counts.iter().enumerate().map(concentration).collect())?;
        Ok(draw(random, || Dirichlet::new(&rows).into())?.to_f64().into_owned())
    }
}

/// The most used first.
fn used_states(path: &[usize], states: usize) -> Vec<usize> {
    let (mut counts, mut order) = (vec![0; states], (0..states).collect::<Vec<_>>());
    path.iter().for_each(|&state| counts[state] += 1);
    order.sort_by_key(|&state| std::cmp::Reverse(counts[state]));
    order.truncate(
        counts.iter().filter(|&&count| f64::from(count) >= USED * path.len() as f64).count().max(1),
    );
    order
}

fn draw(random: &mut Random, distribution: impl Fn() -> Dist + Send + Sync) -> Result<Array> {
    let model = Model::new(|| sample!("draw", distribution())).seed(random.0.random());
    ppl_core::eval(|| model.call())
}

fn draw_normals(
    observations: &Observations,
    owners: &[usize],
    states: usize,
    random: &mut Random,
) -> Result<GaussianEmission> {
    let ([centre, variances], [worth, share]) = (observations.spread(), NORMAL_PRIOR);
    let (width, mut groups) = (centre.len(), vec![Vec::new(); states]);
    observations.values().chunks(width).zip(owners).for_each(|(row, &state)| groups[state].extend(row));
    let (mut freedoms, mut scales, mut centres) = (Vec::new(), Vec::new(), Vec::new());
    for rows in groups {
        let count = (rows.len() / width) as f64;
        let Moments { mean, scatter, .. } = match rows.is_empty() {
            true => Moments::new(Covariance::Full, centre, &[1.0]),
            false => Moments::new(Covariance::Full, &rows, &vec![1.0; rows.len() / width]),
        };
        let gap = Matrix::vector(&mean) - &Matrix::vector(centre);
        let prior = Matrix::from_fn(
            width,
            width,
            |row, column| if row == column { share * variances[row] } else { 0.0 },
        );
        scales.extend(
            (gap.square() * (worth * count / (worth + count))
                + &prior
                + &Matrix::new(width, width, &scatter))
                .data,
        );
        centres.push((gap * (count / (worth + count)) + &Matrix::vector(centre), worth + count));
        freedoms.push(width as f64 + 2.0 + count);
    }
    let covariances = draw(random, || {
        InverseWishart::new(&freedoms, Value::from(&scales).reshape([states, width, width])).into()
    })?;
    let normal = |((centre, worth), covariance): ((Matrix, f64), &[f64])| {
        let own = Component::new(Covariance::Full, 0.0, centre.data.to_vec(), covariance.to_vec());
        let own = own.ok_or_else(|| {
            error!(Numerical, "a covariance is not positive definite; rescale the data, or drop a column")
        })?;
        let noise: Vec<f64> = (0..width).map(|_| random.normal() / worth.sqrt()).collect();
        Ok(Component { mean: own.point(&noise).collect(), ..own })
    };
    Ok(GaussianEmission::of(
        centres
            .into_iter()
            .zip(covariances.to_f64().chunks(width * width))
            .map(normal)
            .collect::<Result<_>>()?,
    ))
}
