//! Laplace approximations: a normal around one trained network, from the curvature of its likelihood.

mod blocks;
mod curvature;
mod evidence;
mod fit;
mod gaussian;
mod jacobian;

use ppl_core::Result;
use ppl_core::internal::fresh_seed;
use serde::{Deserialize, Serialize};

use self::blocks::Layout;
use self::fit::Fit;
pub(super) use self::gaussian::{Gaussian, Moments};
use super::fitting::{best_network, network_method};
use super::method::Method;
use super::posterior::{NOISE, Posterior};
use super::task::Task;
use super::{Architecture, Noise, WeightPrior};
use crate::errors::{check_count, check_positive, diverged};
use crate::matrix::Matrix;
use crate::rows::Rows;
use crate::stored::Stored;
use crate::training::{History, Trained, Training};

const FIRST_ROWS: usize = 16;

/// Trains one network, or takes one that is [`pretrained`](Architecture::pretrained), and puts a normal around its weights. The
/// precision is the generalised Gauss-Newton matrix plus the prior's (MacKay, 1992; Daxberger et al., 2021).
///
/// By default it covers the last layer, has Kronecker-factored curvature, and predicts by the linearised network. The prior's
/// precision, and a constant noise, are those of greatest evidence. A pretrained network is not trained further unless you set
/// [`epochs`](Self::epochs).
///
/// ```
/// # use ppl_models::neural::{Curvature, LaplaceNetwork, Network};
/// let x: Vec<f64> = (0..100).map(|i| f64::from(i) / 20.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (50.0 * x).sin()).collect();
///
/// let method = LaplaceNetwork::new(Network::new().dense(10).tanh().dense(1)).all_weights(true).curvature(Curvature::Full);
/// let regressor = method.epochs(2000).seed(1).regress(&x, &y)?;
/// println!("log evidence {:?} at a prior precision of {:?}", regressor.log_evidence(), regressor.prior_precision());
/// let doubt = regressor.predict([2.5, 8.0])?.epistemic_variance();
/// assert!(doubt.to_f64()[1] > 10.0 * doubt.to_f64()[0]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LaplaceNetwork {
    architecture: Architecture,
    noise: Noise,
    all_weights: bool,
    curvature: Curvature,
    predictive: LaplacePredictive,
    prior_precision: Option<f64>,
    probes: usize,
    training: Training,
}

/// How much of the Gauss-Newton matrix a [`LaplaceNetwork`] keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Curvature {
    /// Its diagonal. It is for any size, but ignores that weights make up for each other.
    Diagonal,
    /// For each layer, the Kronecker product of a factor for its inputs and one for its outputs, each at most 8,192 wide.
    Kronecker,
    /// All of it, for at most 8,192 weights. Its time grows with their cube.
    Full,
}

/// How a [`LaplaceNetwork`] predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LaplacePredictive {
    /// Weights are drawn, and go through the network. Over all weights this often fits badly, since the normal was made for the
    /// linearised network.
    MonteCarlo,
    /// The network is taken as linear in its weights (Immer et al., 2021). A regression's prediction is then exactly normal, and a
    /// classifier draws its logits. Over all weights it takes a backward pass for each output of each row.
    Linearized,
    /// As `Linearized`, but a classifier's probabilities are the softmax of `mean / sqrt(1 + π variance / 8)`, with no draws in them.
    Probit,
}

/// What a file says of the approximation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Expansion {
    /// The slot of the last layer, if only that is covered.
    last: Option<usize>,
    curvature: Curvature,
    pub predictive: LaplacePredictive,
    pub prior_precision: f64,
    pub log_evidence: f64,
}

impl LaplaceNetwork {
    /// The default settings, for this network.
    pub fn new(architecture: impl Into<Architecture>) -> Self {
        let architecture = architecture.into();
        Self {
            training: Training::new(architecture.learning_rate()),
            architecture,
            noise: Noise::default(),
            all_weights: false,
            curvature: Curvature::Kronecker,
            predictive: LaplacePredictive::Linearized,
            prior_precision: None,
            probes: 1024,
        }
    }

    /// Whether the normal covers every weight that is not frozen. By default it covers the last layer, which must be dense. With
    /// [`adapters`](Architecture::adapters) it always covers those.
    pub fn all_weights(self, all_weights: bool) -> Self {
        Self { all_weights, ..self }
    }

    /// The form of the precision. The default is [`Curvature::Kronecker`].
    pub fn curvature(self, curvature: Curvature) -> Self {
        Self { curvature, ..self }
    }

    /// How it predicts. The default is [`LaplacePredictive::Linearized`].
    pub fn predictive(self, predictive: LaplacePredictive) -> Self {
        Self { predictive, ..self }
    }

    /// Fixes the precision of each weight's normal prior, in training too. By default training has a precision of 1, and the
    /// approximation has the one of greatest evidence at the trained weights.
    pub fn prior_precision(self, prior_precision: f64) -> Self {
        Self { prior_precision: Some(prior_precision), ..self }
    }

    /// How many gradients make up a diagonal or Kronecker-factored curvature. The default is 1,024. It is exact if that allows one
    /// for each output of each row; otherwise each is of a batch with random signs, and the estimate is unbiased, with a relative
    /// error near `sqrt(2 / probes)`. A batch has at most 256 rows, so more rows can take more probes.
    pub fn probes(self, probes: usize) -> Self {
        Self { probes, ..self }
    }

    network_method!(trained);

    fn fit(&self, task: &Task) -> Result<Posterior> {
        check_count("probes", self.probes)?;
        self.prior_precision.map_or(Ok(()), |precision| check_positive("prior_precision", precision))?;
        let (seed, device) = (self.training.seed.unwrap_or_else(fresh_seed), &self.training.device);
        let point =
            |stored| Posterior::new(task, Method::Point, vec![stored], device, seed).map_err(diverged);
        // What cannot be done is refused before training, as far as a few rows show it.
        self.layout(&point(untrained(task, seed))?, &task.x.first(FIRST_ROWS))?;
        let Trained { mut stored, history } = self.train(task, seed)?;
        let point = point(stored.clone())?;
        let (layout, features) = self.layout(&point, &task.x)?;

        let fit = Fit::new(task, &point)?;
        let mut jacobian = jacobian::Jacobian::new(&point, &layout, &task.x, features);
        let spectrum = curvature::spectrum(&layout, &mut jacobian, &fit, self.probes, seed)?;
        let best = evidence::best(&fit, &spectrum.values, &layout.center(&point)?, self.prior_precision)?;
        if let Some(sds) = fit.learned_noise(best.sharpness) {
            stored.insert(NOISE, sds.into());
        }
        Gaussian::store(spectrum, &best, &mut stored);
        let expansion = Expansion {
            last: layout.last,
            curvature: self.curvature,
            predictive: self.predictive,
            prior_precision: best.prior_precision,
            log_evidence: best.log_evidence,
        };
        Ok(Posterior {
            history,
            ..Posterior::new(task, Method::Laplace(expansion), vec![stored], device, seed)?
        })
    }

    fn train(&self, task: &Task, seed: u64) -> Result<Trained> {
        if self.architecture.is_trained() && self.training.epochs.is_none() {
            return Ok(Trained { stored: untrained(task, seed), history: History::default() });
        }
        let prior = WeightPrior::normal(self.prior_precision.unwrap_or(1.0).sqrt().recip());
        self.training.fit(task, seed, &best_network(task, &task.plan, prior, self.training.batch, seed))
    }

    /// With the input of the last layer at each row of `x`, if only that layer is covered.
    fn layout(&self, point: &Posterior, x: &Rows) -> Result<(Layout, Option<Matrix>)> {
        let is_last = !self.all_weights && point.plan.adapted.is_empty();
        let (last, features) = is_last.then(|| point.last_layer(x)).transpose()?.unzip();
        Ok((Layout::new(&point.plan, last, self.curvature)?, features))
    }
}

fn untrained(task: &Task, seed: u64) -> Stored {
    let mut stored = Stored::default();
    task.plan.free().for_each(|slot| stored.insert(&slot.name, slot.initial(seed)));
    stored
}
