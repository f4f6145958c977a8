//! Stochastic weight averaging, and a normal fitted to the weights that it averages.

use std::collections::VecDeque;

use ppl_core::internal::mix;
use ppl_core::{Array, Model, Params, Result};
use ppl_infer::Optimizer;

use super::fitting::{best_network, network_method, prior_and_members};
use super::method::{DEVIATIONS, LOC, Method, SCALE};
use super::posterior::{NOISE, Posterior};
use super::slot::Slot;
use super::task::Task;
use super::{Architecture, Noise, Plan, WeightPrior};
use crate::errors::{check_between, check_count, check_positive};
use crate::passes::check_result;
use crate::stored::Stored;
use crate::training::{History, Trained, Training};

/// Trains a network, lets an optimiser wander on from there, and fits a normal to snapshots of its weights (Maddox et al., 2019).
/// With several [`members`](Self::members) it is MultiSWAG, and [`mean_only`](Self::mean_only) makes it SWA.
///
/// The spread comes from the noise of the batches and the rate of the [`explorer`](Self::explorer), not from the likelihood, so
/// choose it on held-out data.
///
/// ```
/// # use ppl_models::neural::{Network, Swag};
/// let x: Vec<f64> = (0..100).map(|i| f64::from(i) / 20.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (50.0 * x).sin()).collect();
///
/// let method = Swag::new(Network::new().dense(10).tanh().dense(1)).members(2).batch(20).epochs(200);
/// assert!(method.seed(1).regress(&x, &y)?.predict(&x)?.mean_log_likelihood(&y)? > 0.5);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Swag {
    architecture: Architecture,
    noise: Noise,
    prior: WeightPrior,
    members: usize,
    explorer: Optimizer,
    snapshots: usize,
    thin: usize,
    rank: usize,
    scale: f64,
    is_mean_only: bool,
    training: Training,
}

impl Swag {
    /// The default settings, for this network.
    pub fn new(architecture: impl Into<Architecture>) -> Self {
        let architecture = architecture.into();
        let rate = architecture.learning_rate();
        Self {
            architecture,
            noise: Noise::default(),
            prior: WeightPrior::default(),
            members: 1,
            explorer: Optimizer::adam(0.3 * rate),
            snapshots: 30,
            thin: 50,
            rank: 20,
            scale: 1.0,
            is_mean_only: false,
            training: Training::new(rate),
        }
    }

    /// What moves the weights between snapshots. The default is Adam at a constant 0.003, or 0.0003 for weights that are pretrained.
    /// The loss is a sum over all rows, so divide a rate for SGD by their number.
    pub fn explorer(self, explorer: Optimizer) -> Self {
        Self { explorer, ..self }
    }

    /// How many snapshots are taken after training. The default is 30.
    pub fn snapshots(self, snapshots: usize) -> Self {
        Self { snapshots, ..self }
    }

    /// The steps from one snapshot to the next. The default is 50.
    pub fn thin(self, thin: usize) -> Self {
        Self { thin, ..self }
    }

    /// How many of the last snapshots make up the correlated half of the covariance; the other half is diagonal. The default is 20.
    /// With 0 it is all diagonal.
    pub fn rank(self, rank: usize) -> Self {
        Self { rank, ..self }
    }

    /// Multiplies the sds of the normal. The default is 1.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Whether to keep only the mean of the snapshots, which is SWA (Izmailov et al., 2018). One member then has no epistemic
    /// uncertainty. By default the normal is kept.
    pub fn mean_only(self, is_mean_only: bool) -> Self {
        Self { is_mean_only, ..self }
    }

    prior_and_members!(1);
    network_method!(trained);

    fn kept(&self) -> usize {
        if self.is_mean_only { 0 } else { self.rank.min(self.snapshots) }
    }

    fn fit(&self, task: &Task) -> Result<Posterior> {
        self.prior.check()?;
        check_between("snapshots", self.snapshots, 2, usize::MAX)?;
        check_count("thin", self.thin).and(check_positive("scale", self.scale))?;
        check_result(&[self.kept(), task.plan.free().map(Slot::size).sum()])?;
        self.training.check_members_differ(task, self.members)?;
        let method = if self.is_mean_only { Method::Point } else { Method::Swag { rank: self.kept() } };
        self.training.members(task, self.members, method, |plan, seed| self.member(task, plan, seed))
    }

    fn member(&self, task: &Task, plan: &Plan, seed: u64) -> Result<Trained> {
        let model = best_network(task, plan, self.prior, self.training.batch, seed);
        let svi = self.training.svi(mix(seed, u64::MAX), Model::new(|| ())).optimizer(self.explorer.clone());
        let svi = svi.steps(self.snapshots.saturating_mul(self.thin));
        let trained = self.training.fit(task, seed, &model)?;
        let mut run = svi.init_params(&trained.stored.0).start(&model)?;
        let mut tracks: Vec<_> = plan.free().map(|slot| Track::new(&slot.name, self.kept())).collect();
        let mut noise = task.learns_constant_noise().then(|| Track::new(NOISE, 0));
        for _ in 0..self.snapshots {
            run.advance(self.thin)?;
            let params = run.params()?;
            tracks.iter_mut().chain(&mut noise).for_each(|track| track.add(&params));
            if self.training.cancel.is_cancelled() {
                break;
            }
        }
        let mut stored = Stored::default();
        for (slot, track) in plan.free().zip(&tracks) {
            self.store(slot, track, &mut stored)?;
        }
        noise.into_iter().for_each(|noise| stored.insert(NOISE, noise.mean.into()));
        let history = History::joined([trained.history, History::of(&run.finish()?)].iter());
        Ok(Trained { stored, history })
    }

    fn store(&self, slot: &Slot, track: &Track, stored: &mut Stored) -> Result<()> {
        if self.is_mean_only {
            stored.insert(&slot.name, slot.array(track.mean.clone()));
            return Ok(());
        }
        let share = if self.kept() == 0 { 1.0 } else { 0.5 };
        let factor = |count: usize| self.scale * (share / (count.max(2) - 1) as f64).sqrt();
        let sds = track.squares.iter().map(|squares| squares.sqrt() * factor(track.count));
        stored.insert(&slot.part(LOC), slot.array(track.mean.clone()));
        stored.insert(&slot.part(SCALE), slot.array(sds.collect()));
        if self.kept() > 0 {
            let pairs = track.last.iter().flat_map(|snapshot| snapshot.iter().zip(&track.mean));
            let mut deviations: Vec<f64> =
                pairs.map(|(x, mean)| (x - mean) * factor(track.last.len())).collect();
            // A run that was cancelled has fewer.
            deviations.resize(self.kept() * slot.size(), 0.0);
            stored.insert(&slot.part(DEVIATIONS), Array::new([self.kept(), slot.size()], deviations)?);
        }
        Ok(())
    }
}

/// The snapshots of one parameter.
#[derive(Default)]
struct Track<'a> {
    name: &'a str,
    count: usize,
    mean: Vec<f64>,
    /// Summed, about the mean.
    squares: Vec<f64>,
    last: VecDeque<Vec<f64>>,
    kept: usize,
}

impl<'a> Track<'a> {
    fn new(name: &'a str, kept: usize) -> Self {
        Self { name, kept, ..Self::default() }
    }

    fn add(&mut self, params: &Params) {
        let snapshot = params.get(self.name).expect("the model declares it").to_f64();
        self.count += 1;
        self.mean.resize(snapshot.len(), 0.0);
        self.squares.resize(snapshot.len(), 0.0);
        for ((mean, squares), x) in self.mean.iter_mut().zip(&mut self.squares).zip(&*snapshot) {
            let before = x - *mean;
            *mean += before / self.count as f64;
            *squares += before * (x - *mean);
        }
        self.last.push_front(snapshot.into_owned());
        self.last.truncate(self.kept);
    }
}
