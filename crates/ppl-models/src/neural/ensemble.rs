//! Deep ensembles.

use ppl_core::Result;

use super::fitting::{best_network, network_method, prior_and_members};
use super::method::Method;
use super::posterior::Posterior;
use super::task::Task;
use super::{Architecture, Noise, WeightPrior};
use crate::training::Training;

/// Trains several networks from different starts, and mixes their predictions (Lakshminarayanan et al., 2017). Each is a mode of
/// a posterior. The first has its prior centred on 0, so alone it is an ordinary network with weight decay. The others' priors are
/// centred on their own starts (Pearce et al., 2020), or a long training would bring them all to one function.
///
/// A module's first member starts from its weights as they are, and the others from each array of them shuffled.
///
/// ```
/// # use ppl_models::neural::{Ensemble, Network, Noise};
/// // The noise grows with x.
/// let x: Vec<f64> = (0..200).map(|i| f64::from(i) / 100.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x + 0.3 * x * (1e4 * x * x).sin()).collect();
///
/// let ensemble = Ensemble::new(Network::new().dense(8).tanh().dense(2)).noise(Noise::input_dependent());
/// let prediction = ensemble.epochs(300).seed(1).regress(&x, &y)?.predict([0.3, 1.8])?;
/// let noise = prediction.aleatoric_variance();
/// assert!(noise.to_f64()[1] > 5.0 * noise.to_f64()[0]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Ensemble {
    architecture: Architecture,
    noise: Noise,
    prior: WeightPrior,
    members: usize,
    training: Training,
}

impl Ensemble {
    /// The default settings, for this network.
    pub fn new(architecture: impl Into<Architecture>) -> Self {
        let architecture = architecture.into();
        let training = Training::new(architecture.learning_rate());
        Self { architecture, noise: Noise::default(), prior: WeightPrior::default(), members: 5, training }
    }

    prior_and_members!(5);
    network_method!(trained);

    fn fit(&self, task: &Task) -> Result<Posterior> {
        self.prior.check()?;
        let training = &self.training;
        training.check_members_differ(task, self.members)?;
        training.members(task, self.members, Method::Point, |plan, seed| {
            training.fit(task, seed, &best_network(task, plan, self.prior, training.batch, seed))
        })
    }
}
