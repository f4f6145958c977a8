//! Bayesian optimisation, by ask and tell.

mod acquisition;
mod proposal;
mod space;
mod surrogate;
mod trial;

use std::path::Path;
use std::sync::Arc;

use ppl_core::Result;
use ppl_core::internal::fresh_seed;
use ppl_infer::internal::quoted;
use serde::{Deserialize, Serialize};

pub use acquisition::Acquisition;
pub use space::Dimension;
pub use trial::{Outcome, Trial};

use self::acquisition::Rule;
use self::space::Range;
use self::surrogate::Surrogate;
use crate::errors::{check_between, error};
use crate::logs::first_largest;
use crate::names::Names;
use crate::random::stream;
use crate::stored::Stored;

const KIND: &str = "Bayesian optimisation";
const MAX_DIMENSIONS: usize = 200;
/// Each `ask` fits an exact Gaussian process to the trials.
const MAX_TRIALS: usize = 5000;
/// How many of the best trials are searched around.
const LEADERS: usize = 4;

/// Finds the best settings of an objective that is costly to evaluate, with a Gaussian process as its surrogate. You [`ask`](Self::ask)
/// for a trial, run it as you like, and [`tell`](Self::tell) its value. Noise in the values is learned.
///
/// It takes up to 200 dimensions and 5,000 trials, and suits up to about 20 and a few hundred.
///
/// ```
/// # use ppl_models::decisions::{BayesianOptimization, Dimension};
/// let space = [Dimension::real("rate", 1e-5, 1.0).log(), Dimension::integer("layers", 1, 8)];
/// let mut tuner = BayesianOptimization::minimize(space)?.seed(1);
/// for _ in 0..20 {
///     let trial = tuner.ask()?;
///     let loss = (trial.get("rate")?.log10() + 3.0).powi(2) + (trial.get("layers")? - 3.0).powi(2);
///     tuner.tell(trial.id(), loss)?;
/// }
/// let best = tuner.best().unwrap();
/// assert!(best.get("layers")? == 3.0 && (best.get("rate")? / 1e-3 - 1.0).abs() < 0.3);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct BayesianOptimization {
    ranges: Arc<[Range]>,
    settings: Settings,
    trials: Vec<Trial>,
}

/// Files hold it as it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Settings {
    maximizes: bool,
    acquisition: Rule,
    initial_trials: usize,
    seed: u64,
}

#[derive(Serialize, Deserialize)]
struct Header {
    dimensions: Vec<Range>,
    settings: Settings,
    /// The values of each, its objective, and whether it has ended.
    trials: Vec<(Vec<f64>, Option<f64>, bool)>,
}

impl BayesianOptimization {
    /// For an objective of which less is better.
    pub fn minimize(space: impl IntoIterator<Item = Dimension>) -> Result<Self> {
        Self::over(space.into_iter().map(|own| own.0).collect(), false)
    }

    /// For an objective of which more is better.
    pub fn maximize(space: impl IntoIterator<Item = Dimension>) -> Result<Self> {
        Self::over(space.into_iter().map(|own| own.0).collect(), true)
    }

    fn over(ranges: Arc<[Range]>, maximizes: bool) -> Result<Self> {
        check_between("dimensions", ranges.len(), 1, MAX_DIMENSIONS)?;
        ranges.iter().try_for_each(Range::check)?;
        if let Some(repeat) = Names::new(ranges.iter().map(|range| &range.name)).repeat() {
            return Err(error!(DuplicateSite, "two dimensions are named {}", quoted(&ranges[repeat].name)));
        }
        let initial_trials = (2 * ranges.len() + 2).clamp(5, 20);
        let settings = Settings {
            maximizes,
            acquisition: Rule::ExpectedImprovement,
            initial_trials,
            seed: fresh_seed(),
        };
        Ok(Self { ranges, settings, trials: Vec::new() })
    }

    /// How trials are chosen. The default is expected improvement.
    pub fn acquisition(mut self, acquisition: Acquisition) -> Self {
        self.settings.acquisition = acquisition.0;
        self
    }

    /// How many trials fill a Latin hypercube before the surrogate is used. The default is twice the dimensions plus 2, from 5 to 20.
    pub fn initial_trials(mut self, initial_trials: usize) -> Self {
        self.settings.initial_trials = initial_trials;
        self
    }

    /// Makes the trials the same each time.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// The next trial. It keeps away from those that are pending, or with Thompson sampling is drawn apart from them. While there is
    /// another point, it repeats one only if that failed once or the objective seems noisy.
    pub fn ask(&mut self) -> Result<Trial> {
        Ok(self.ask_batch(1)?.remove(0))
    }

    /// Several trials to run side by side, for the cost of one fit.
    pub fn ask_batch(&mut self, count: usize) -> Result<Vec<Trial>> {
        self.check_settings().and(self.check_room(count))?;
        let (mut next, start) = (self.clone(), self.trials.len());
        let is_modelled = start + count > self.settings.initial_trials && self.valued().nth(1).is_some();
        let surrogate = is_modelled.then(|| self.surrogate()).transpose()?;
        for _ in 0..count {
            let values = next.propose(surrogate.as_ref())?;
            next.push(values);
        }
        *self = next;
        Ok(self.trials[start..].to_vec())
    }

    /// Gives the objective of a pending trial.
    pub fn tell(&mut self, id: usize, value: f64) -> Result<()> {
        match value.abs() < 1e300 {
            true => self.pending_mut(id).map(|trial| trial.outcome = Outcome::Value(value)),
            false => Err(error!(
                InvalidArgument,
                "the value of trial {id} is {value:?}, but must be finite and under 1e300 in size; if it failed, call `fail`"
            )),
        }
    }

    /// Says that a pending trial gave no value. A second surrogate learns where trials fail, and the search keeps away from there.
    pub fn fail(&mut self, id: usize) -> Result<()> {
        self.pending_mut(id).map(|trial| trial.outcome = Outcome::Failed)
    }

    /// Adds a trial of your own choosing, with a value for each dimension, such as one that was run before. It is then pending.
    pub fn add(&mut self, values: impl AsRef<[f64]>) -> Result<Trial> {
        let values = values.as_ref();
        if values.len() != self.ranges.len() {
            return Err(error!(
                Shape,
                "there are {} values for {} dimensions",
                values.len(),
                self.ranges.len()
            ));
        }
        self.check_room(1)?;
        self.ranges.iter().zip(values).try_for_each(|(range, &value)| range.check_value(value))?;
        Ok(self.push(values.to_vec()).clone())
    }

    /// All trials, in the order of their ids.
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// The trial with the best value. With noise that is the luckiest, so prefer [`recommend`](Self::recommend).
    pub fn best(&self) -> Option<&Trial> {
        let cost = |trial: &Trial| trial.outcome.value().map_or(f64::INFINITY, |value| -self.sign() * value);
        self.valued().min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }

    /// The trial that the surrogate believes to be best, and the objective that it expects there.
    pub fn recommend(&self) -> Result<(&Trial, f64)> {
        if self.best().is_none() {
            return Err(error!(InvalidArgument, "no trial has a value yet; call `tell`"));
        }
        let surrogate = self.surrogate()?;
        let best = first_largest(&surrogate.means);
        Ok((
            self.valued().nth(best).expect("each mean is of a trial"),
            surrogate.unscaled(surrogate.means[best]),
        ))
    }

    /// Writes the whole state as a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check_settings()?;
        let trials = self
            .trials
            .iter()
            .map(|own| (own.values.clone(), own.outcome.value(), own.outcome != Outcome::Pending))
            .collect();
        Stored::default().save(
            path.as_ref(),
            KIND,
            &Header { dimensions: self.ranges.to_vec(), settings: self.settings, trials },
        )
    }

    /// Reads what [`save`](Self::save) wrote. It goes on exactly as it would have, and trials that were pending still are.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, |Header { dimensions, settings, trials }, _| {
            let mut this = Self { settings, ..Self::over(dimensions.into(), settings.maximizes)? };
            for (values, value, has_ended) in trials {
                let id = this.add(values)?.id;
                match value {
                    Some(value) => this.tell(id, value)?,
                    None if has_ended => this.fail(id)?,
                    None => {}
                }
            }
            this.check_settings().map(|()| this)
        })
    }

    fn sign(&self) -> f64 {
        if self.settings.maximizes { 1.0 } else { -1.0 }
    }

    fn valued(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(|trial| trial.outcome.value().is_some())
    }

    fn on_unit_cube(&self) -> Vec<(Vec<f64>, Outcome)> {
        self.trials.iter().map(Trial::on_unit_cube).collect()
    }

    fn surrogate(&self) -> Result<Surrogate> {
        Surrogate::new(&self.on_unit_cube(), self.sign())
    }

    /// It depends on nothing but the settings and the trials, which is what makes resuming exact.
    fn propose(&self, surrogate: Option<&Surrogate>) -> Result<Vec<f64>> {
        let (Settings { seed, initial_trials, acquisition, .. }, id, width) =
            (self.settings, self.trials.len(), self.ranges.len());
        let mut rng = stream(seed, id + 1);
        let points = match surrogate {
            Some(surrogate) if id >= initial_trials => {
                let trials = self.on_unit_cube();
                let mut valued: Vec<(&Trial, &f64)> = self.valued().zip(&surrogate.means).collect();
                valued.sort_by(|a, b| b.1.total_cmp(a.1));
                let leaders: Vec<&[f64]> =
                    valued.iter().take(LEADERS).map(|(trial, _)| &trials[trial.id].0[..]).collect();
                proposal::ranked(
                    &surrogate.appraisal(&trials, Acquisition(acquisition))?,
                    &self.ranges,
                    &leaders,
                    &mut rng,
                )?
            }
            _ => {
                let planned = (id < initial_trials)
                    .then(|| proposal::spread_out(id, initial_trials, width, &mut stream(seed, 0)));
                planned.into_iter().chain(proposal::anywhere(width, &mut rng)).collect()
            }
        };
        let values = |point: &Vec<f64>| -> Vec<f64> {
            point.iter().zip(&*self.ranges).map(|(&own, range)| range.value_at(own)).collect()
        };
        let is_noisy = surrogate.is_some_and(Surrogate::is_noisy);
        Ok(points
            .iter()
            .map(values)
            .find(|own| self.is_informative(own, is_noisy))
            .unwrap_or_else(|| values(&points[0])))
    }

    /// A point that has been tried tells more only if it failed once, or if its values vary.
    fn is_informative(&self, values: &[f64], is_noisy: bool) -> bool {
        let outcomes: Vec<Outcome> =
            self.trials.iter().filter(|own| own.values == values).map(|own| own.outcome).collect();
        match outcomes[..] {
            [] | [Outcome::Failed] => true,
            [.., Outcome::Pending] => false,
            [.., a, b] if a == b => false,
            _ => is_noisy,
        }
    }

    fn push(&mut self, values: Vec<f64>) -> &Trial {
        self.trials.push_mut(Trial {
            id: self.trials.len(),
            ranges: Arc::clone(&self.ranges),
            values,
            outcome: Outcome::Pending,
        })
    }

    fn pending_mut(&mut self, id: usize) -> Result<&mut Trial> {
        let count = self.trials.len();
        match self.trials.get_mut(id) {
            Some(trial) if trial.outcome == Outcome::Pending => Ok(trial),
            Some(_) => Err(error!(
                InvalidArgument,
                "trial {id} has ended already; to run it again, `add` its values"
            )),
            None => Err(error!(Index, "there is no trial {id} among {count}, counted from 0")),
        }
    }

    fn check_settings(&self) -> Result<()> {
        check_between("initial_trials", self.settings.initial_trials, 0, MAX_TRIALS)
            .and(Acquisition(self.settings.acquisition).check())
    }

    fn check_room(&self, count: usize) -> Result<()> {
        check_between("trials", self.trials.len().saturating_add(count), 0, MAX_TRIALS)
    }
}
