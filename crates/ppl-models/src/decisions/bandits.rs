//! Thompson sampling: play the arm that is best under one draw from the posterior.

use std::path::Path;

use ppl_core::internal::fresh_seed;
use ppl_core::{Data, Error, Result};
use serde::{Deserialize, Serialize};

use super::Arm;
use super::arm::StoredArm;
use crate::conjugate::{BayesianRegression, ConjugateBeta, Packed};
use crate::errors::{check_between, error};
use crate::logs::first_largest;
use crate::passes::check_result;
use crate::random::{Rng, stream};
use crate::stored::Stored;

const MAX_ARMS: usize = 1 << 24;

/// The source of each round's draws. Files hold it as it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Rounds {
    seed: u64,
    played: usize,
}

#[derive(Serialize, Deserialize)]
struct Header<A> {
    rounds: Rounds,
    arms: A,
}

impl Rounds {
    fn new() -> Self {
        Self { seed: fresh_seed(), played: 0 }
    }

    /// The arm with the largest of the `draws`. A round that fails does not count.
    fn play(&mut self, draws: impl FnOnce(&mut Rng) -> Result<Vec<f64>>) -> Result<usize> {
        let draws = draws(&mut stream(self.seed, self.played))?;
        check_between("arms", draws.len(), 1, MAX_ARMS)?;
        self.played = self.played.wrapping_add(1);
        Ok(first_largest(&draws))
    }
}

/// Replaces the belief in one `arm`.
fn learn<T>(arms: &mut [T], arm: usize, update: impl FnOnce(&T) -> Result<T>) -> Result<()> {
    let count = arms.len();
    let own = arms
        .get_mut(arm)
        .ok_or_else(|| error!(Index, "there is no arm {arm} among {count}, counted from 0"))?;
    *own =
        update(own).map_err(|cause| Error::new(cause.kind(), format!("arm {arm}: {}", cause.message())))?;
    Ok(())
}

macro_rules! seed_and_file {
    ($kind:literal, $stored:ty, $store:expr, $restore:expr) => {
        /// Makes the choices the same each time.
        pub fn seed(mut self, seed: u64) -> Self {
            self.rounds.seed = seed;
            self
        }

        /// Writes the whole state as a safetensors file, atomically.
        pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
            let arms: $stored = $store(self);
            Stored::default().save(path.as_ref(), $kind, &Header { rounds: self.rounds, arms })
        }

        /// Reads what [`save`](Self::save) wrote. It goes on exactly as it would have.
        pub fn load(path: impl AsRef<Path>) -> Result<Self> {
            Stored::load(path.as_ref(), $kind, |Header { rounds, arms }: Header<$stored>, _| {
                Ok(Self { rounds, ..$restore(arms)? })
            })
        }
    };
}

/// A bandit whose arms each have a reward of their own: Bernoulli, Poisson or normal, by the family of the prior. Rewards may come
/// late and in any order.
///
/// ```
/// # use ppl_models::decisions::Bandit;
/// let mut bandit = Bandit::bernoulli(3)?.seed(1);
/// let mut plays = [0; 3];
/// for round in 0..300 {
///     let arm = bandit.choose();
///     bandit.update(arm, f64::from(round % 10 < [1, 8, 3][arm]))?;
///     plays[arm] += 1;
/// }
/// assert!(plays[1] > 250);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Bandit {
    arms: Vec<Arm>,
    rounds: Rounds,
}

impl Bandit {
    /// So many arms with rewards of 0 or 1, under flat priors.
    pub fn bernoulli(arms: usize) -> Result<Self> {
        Self::new(ConjugateBeta::new(1.0, 1.0)?, arms)
    }

    /// So many arms with one `prior`. For normal rewards it is a [`ConjugateNormal`](crate::conjugate::ConjugateNormal), or if their sd
    /// is unknown a [`NormalInverseGamma`](crate::conjugate::NormalInverseGamma).
    pub fn new(prior: impl Into<Arm>, arms: usize) -> Result<Self> {
        check_between("arms", arms, 1, MAX_ARMS).and_then(|()| Self::with_priors(vec![prior.into(); arms]))
    }

    /// An arm for each prior. They are all of probabilities, of rates of events, or of means.
    pub fn with_priors(priors: impl IntoIterator<Item: Into<Arm>>) -> Result<Self> {
        let arms: Vec<Arm> = priors.into_iter().map(Into::into).collect();
        check_between("arms", arms.len(), 1, MAX_ARMS)?;
        match arms.iter().position(|arm| !arm.is_like(&arms[0])) {
            Some(arm) => Err(error!(
                InvalidArgument,
                "arm {arm} is not of the kind of arm 0; use probabilities, rates of events, or means"
            )),
            None => Ok(Self { arms, rounds: Rounds::new() }),
        }
    }

    /// The arm to play, counted from 0. Each is chosen with the probability that it is the best.
    pub fn choose(&mut self) -> usize {
        self.rounds
            .play(|rng| Ok(self.arms.iter().map(|arm| arm.marginal().draw(rng)).collect()))
            .expect("there is an arm")
    }

    /// Learns from a reward. After an error nothing has changed.
    pub fn update(&mut self, arm: usize, reward: f64) -> Result<()> {
        learn(&mut self.arms, arm, |own| own.rewarded(reward))
    }

    /// The posterior of each. An [`AbTest`](super::AbTest) of them says when to stop.
    pub fn arms(&self) -> &[Arm] {
        &self.arms
    }

    seed_and_file!(
        "bandit",
        Vec<StoredArm>,
        |this: &Self| this.arms.iter().map(Arm::stored).collect(),
        |arms: Vec<StoredArm>| Self::with_priors(
            arms.iter().map(StoredArm::restore).collect::<Result<Vec<_>>>()?
        )
    );
}

/// A bandit in which each arm's reward is linear in a context, such as a visitor's features, with coefficients of its own.
///
/// ```
/// # use ppl_models::conjugate::{BayesianRegression, NoiseVariance};
/// # use ppl_models::decisions::ContextualBandit;
/// let mut bandit = ContextualBandit::new(&BayesianRegression::ridge(1, 0.1, NoiseVariance::known(0.01))?, 2)?.seed(1);
/// for round in 0..40 {
///     let context = f64::from(round).sin();
///     let arm = bandit.choose(context)?;
///     bandit.update(arm, context, [context, -context][arm])?;
/// }
/// assert_eq!([bandit.choose(1.0)?, bandit.choose(-1.0)?], [0, 1]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct ContextualBandit {
    arms: Vec<BayesianRegression>,
    rounds: Rounds,
}

impl ContextualBandit {
    /// So many arms, each of whose regressions starts as `prior`.
    pub fn new(prior: &BayesianRegression, arms: usize) -> Result<Self> {
        check_between("arms", arms, 1, MAX_ARMS).and(check_result(&[arms, prior.pack().len()]))?;
        Ok(Self { arms: vec![prior.clone(); arms], rounds: Rounds::new() })
    }

    /// The arm to play in one `context`, counted from 0.
    pub fn choose(&mut self, context: impl Data) -> Result<usize> {
        let context = context.to_array()?;
        let draw = |arm: &BayesianRegression, rng: &mut Rng| match arm.draw_means(&context, rng)?[..] {
            [mean] => Ok(mean),
            _ => Err(error!(Shape, "`context` has shape {:?}, but needs to be one row", context.shape())),
        };
        self.rounds.play(|rng| self.arms.iter().map(|arm| draw(arm, rng)).collect())
    }

    /// Learns from the reward of an arm in a context. After an error nothing has changed.
    pub fn update(&mut self, arm: usize, context: impl Data, reward: f64) -> Result<()> {
        learn(&mut self.arms, arm, |own| own.update(context, reward))
    }

    /// The posterior of each.
    pub fn arms(&self) -> &[BayesianRegression] {
        &self.arms
    }

    seed_and_file!(
        "contextual bandit",
        Vec<Vec<f64>>,
        |this: &Self| this.arms.iter().map(Packed::pack).collect(),
        |arms: Vec<Vec<f64>>| -> Result<Self> {
            check_between("arms", arms.len(), 1, MAX_ARMS)?;
            Ok(Self {
                arms: arms.iter().map(|own| Packed::unpack(own)).collect::<Result<_>>()?,
                rounds: Rounds::new(),
            })
        }
    );
}

/// A bandit whose arms are rows of features, which may change from round to round. One regression serves all of them.
///
/// ```
/// # use ppl_models::conjugate::{BayesianRegression, NoiseVariance};
/// # use ppl_models::decisions::LinearBandit;
/// let mut bandit = LinearBandit::new(BayesianRegression::ridge(2, 0.1, NoiseVariance::known(0.01))?).seed(1);
/// bandit.update([1.0, 0.0], 0.2)?;
/// bandit.update([0.0, 1.0], 0.9)?;
/// assert_eq!(bandit.choose([[1.0, 0.2], [0.1, 1.5], [0.5, 0.5]])?, 1);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct LinearBandit {
    regression: BayesianRegression,
    rounds: Rounds,
}

impl LinearBandit {
    /// From the prior of the regression of a reward on its arm's features.
    pub fn new(prior: BayesianRegression) -> Self {
        Self { regression: prior, rounds: Rounds::new() }
    }

    /// The row to play, of `features` of shape `[arm, column]`.
    pub fn choose(&mut self, features: impl Data) -> Result<usize> {
        self.rounds.play(|rng| self.regression.draw_means(features, rng))
    }

    /// Learns from the reward of the arm that has these `features`. After an error nothing has changed.
    pub fn update(&mut self, features: impl Data, reward: f64) -> Result<()> {
        self.regression.update(features, reward).map(|updated| self.regression = updated)
    }

    /// The posterior.
    pub fn regression(&self) -> &BayesianRegression {
        &self.regression
    }

    seed_and_file!("linear bandit", Vec<f64>, |this: &Self| this.regression.pack(), |numbers: Vec<f64>| {
        Packed::unpack(&numbers).map(Self::new)
    });
}
