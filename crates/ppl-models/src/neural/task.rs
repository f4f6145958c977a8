//! What a network is fitted to: checked, scaled data and the likelihood of its targets.

use ppl_core::prelude::*;
use ppl_core::{Data, Result};

use super::posterior::{NETWORK, NOISE};
use super::{Layers, Network, Plan};
use crate::classes::checked_labels;
use crate::errors::error;
use crate::rows::Rows;
use crate::scaling::{Scaling, Table};

pub(super) struct Task {
    pub network: Network,
    pub plan: Plan,
    pub scaling: Scaling,
    pub inputs: Table,
    /// Standardised numbers of shape `[row, output]`, or a class for each row.
    targets: Array,
    /// How the targets of a regression were standardised, and the shape of one.
    pub real: Option<(Scaling, Vec<usize>)>,
}

impl Task {
    pub fn regression(network: &Network, x: impl Data, y: impl Data) -> Result<Self> {
        let (x, y) = (Rows::new("x", x)?, Rows::new("y", y)?);
        let (plan, y) = (Plan::new(network, NETWORK, x.shape())?, y.counted(x.count())?);
        if plan.outputs() != y.width() {
            let (output, shape, width) = (&plan.output, y.array().shape(), y.width());
            return Err(error!(
                Shape,
                "the network's output has shape {output:?}, but `y` has shape {shape:?}; \
                 end the network with `.dense({width})`"
            ));
        }
        let scaling = Scaling::standardizing(&y, y.width())?;
        let targets = scaling.applied(&y)?.reshape([y.count(), y.width()])?;
        Self::new(network, plan, &x, targets, Some((scaling, y.array().shape()[1..].to_vec())))
    }

    pub fn classification(network: &Network, x: impl Data, labels: impl Data) -> Result<Self> {
        let x = Rows::new("x", x)?;
        let plan = Plan::new(network, NETWORK, x.shape())?;
        if plan.outputs() < 2 {
            return Err(error!(
                Shape,
                "the network has 1 output, but needs one for each of 2 or more classes"
            ));
        }
        let labels = checked_labels(labels, x.count(), plan.outputs())?;
        Self::new(network, plan, &x, labels.into(), None)
    }

    fn new(
        network: &Network,
        plan: Plan,
        x: &Rows,
        targets: Array,
        real: Option<(Scaling, Vec<usize>)>,
    ) -> Result<Self> {
        let scaling = Scaling::standardizing(x, Scaling::columns_of_input(x.shape()))?;
        Ok(Self { network: network.clone(), plan, inputs: Table::new(x, &scaling)?, scaling, targets, real })
    }

    /// Observes the targets, `batch` rows at a time. For a regression, `noise` declares the sd of each output.
    #[model(crate = ppl_core)]
    pub fn likelihood(&self, layers: Layers, batch: usize, noise: fn(&str, usize) -> Value) {
        let outputs = self.plan.outputs();
        let noise = self.real.as_ref().map(|_| noise(NOISE, outputs));
        plate!("row", self.inputs.count(), batch = batch, |rows| {
            let output = layers.forward(self.inputs.scaled(|x| rows.take(x)));
            let output = output.reshape([output.size() / outputs, outputs]).named(["row"]);
            let distribution = match noise {
                Some(noise) => Normal::new(output, noise).expand([outputs]),
                None => Categorical::from_logits(output).into(),
            };
            observe!("y", distribution, rows.take(&self.targets));
        });
    }
}
