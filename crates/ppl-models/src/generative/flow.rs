//! Density estimation with the core's normalising flows.

use std::path::Path;

use ppl_core::internal::{FlowDesign, fresh_seed, push_flow};
use ppl_core::prelude::*;
use ppl_core::{Data, Result};
use serde::{Deserialize, Serialize};

use super::common::{Examples, trained_settings};
use crate::errors::diverged;
use crate::passes::Passes;
use crate::random::{normals, stream};
use crate::rows::Rows;
use crate::scaling::{Scaling, Table};
use crate::stored::{Entries, Stored};
use crate::training::{History, Training, training_settings};

const KIND: &str = "flow";
const WEIGHTS: &str = "weights";

/// Fits a [`NormalizingFlow`] to examples by maximum likelihood. Of the generative models, it alone has an exact density.
///
/// ```
/// # use ppl_core::dist::NormalizingFlow;
/// # use ppl_models::generative::FlowDensity;
/// // Points near a parabola.
/// let x: Vec<[f64; 2]> = (0..500).map(f64::from).map(|i| [i.sin(), i.sin().powi(2) + 0.1 * (i * i).sin()]).collect();
///
/// let flow = FlowDensity::new(NormalizingFlow::affine_coupling()).epochs(200).seed(1).fit(&x)?;
/// let logs = flow.log_density([[0.5, 0.25], [0.5, 0.75]])?;
/// assert!(logs[0] > logs[1] + 3.0);
/// assert_eq!(flow.generate(5, 1)?.shape(), [5, 2]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FlowDensity {
    flow: NormalizingFlow,
    training: Training,
}

impl FlowDensity {
    /// The default settings, for a flow of this design.
    pub fn new(flow: NormalizingFlow) -> Self {
        Self { flow, training: Training::new(0.02) }
    }

    training_settings!("0.02");

    /// Trains on `x`, whose first axis runs over the examples. Each feature is standardised first, so they may be in any units.
    pub fn fit(&self, x: impl Data) -> Result<TrainedFlow> {
        let x = Rows::new("x", x)?;
        let (examples, seed) = (Examples::of(&x)?, self.training.seed.unwrap_or_else(fresh_seed));
        let table = Table::new(&x, &examples.scaling)?;
        let mut trained =
            self.training.run(x.count(), seed, Model::new(|| ()), &self.model(&table, examples.len()))?;
        examples.store(&mut trained.stored);
        let header = Header { flow: self.flow, input: examples.shape, seed };
        let flow = TrainedFlow::restore(header, trained.stored).map_err(diverged)?;
        Ok(TrainedFlow { history: trained.history, device: self.training.device.clone(), ..flow })
    }

    #[model(crate = ppl_core)]
    fn model(&self, table: &Table, len: usize) {
        let (flow, batch) = (self.flow.learned(WEIGHTS, len), self.training.batch(table.count()));
        plate!("row", table.count(), batch = batch, |rows| {
            observe!("x", flow.clone(), table.scaled(|x| rows.take(x)).reshape([batch, len]));
        });
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Header {
    #[serde(with = "FlowDesign")]
    flow: NormalizingFlow,
    input: Vec<usize>,
    seed: u64,
}

/// What [`FlowDensity::fit`] gives. Every array has a first axis that runs over the examples.
#[derive(Clone, Debug)]
pub struct TrainedFlow {
    header: Header,
    examples: Examples,
    stored: Stored,
    history: History,
    device: Device,
}

impl TrainedFlow {
    fn restore(header: Header, stored: Stored) -> Result<Self> {
        let examples = Examples::restore(&header.input, &stored)?;
        stored.checked(WEIGHTS, &[header.flow.initial_weights(examples.len())?.len()], Entries::Finite)?;
        Ok(Self { header, examples, stored, history: History::default(), device: Device::native() })
    }

    trained_settings!();

    /// The log density of each example, in the units of the data.
    pub fn log_density(&self, x: impl Data) -> Result<Vec<f64>> {
        let (x, len) = (self.examples.checked(x)?, self.examples.len());
        let logs = self.map(&x, &self.examples.scaling, |x| {
            self.header.flow.with_weights(self.stored.value(WEIGHTS), len).log_prob(x)
        })?;
        let log_jacobian = self.examples.log_jacobian();
        Ok(logs.iter().map(|log| log + log_jacobian).collect())
    }

    /// `count` new examples.
    pub fn generate(&self, count: usize, seed: u64) -> Result<Array> {
        self.examples.generated(count, || {
            let len = self.examples.len();
            let noise =
                Rows::new("noise", Array::new([count, len], normals(count * len, &mut stream(seed, 0)))?)?;
            self.map(&noise, &Scaling::dividing_by(1.0), |noise| {
                push_flow(self.header.flow, self.stored.value(WEIGHTS), noise)[0]
            })
        })
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.stored.save(path.as_ref(), KIND, &self.header)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, Self::restore)
    }

    /// `body` of the rows as flat vectors, end to end.
    fn map(
        &self,
        rows: &Rows,
        scaling: &Scaling,
        body: impl Fn(Value) -> Value + Send + Sync,
    ) -> Result<Vec<f64>> {
        let (len, mut all) = (self.examples.len(), Vec::new());
        // No row has more numbers on the way than the flow has weights.
        let width = self.stored.get(WEIGHTS)?.len();
        let passes =
            Passes { device: &self.device, seed: self.header.seed, count: 1, width, shared_noise: false };
        passes.run(
            rows,
            scaling,
            |_, x| body(x.reshape([x.size() / len, len])),
            |_, _, own| all.extend_from_slice(own),
        )?;
        Ok(all)
    }
}
