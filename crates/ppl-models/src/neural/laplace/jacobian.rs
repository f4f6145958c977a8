//! Gradients of a network's outputs in the covered weights.

use ppl_core::Result;
use ppl_core::internal::linalg::matmul;
use ppl_core::internal::{Evaluator, Staged, input, widen_into, with_gradient};

use super::blocks::Layout;
use crate::matrix::Matrix;
use crate::neural::Layers;
use crate::neural::posterior::Posterior;
use crate::passes::overflow;
use crate::rows::Rows;

pub(super) struct Jacobian<'a> {
    point: &'a Posterior,
    layout: &'a Layout,
    x: &'a Rows,
    /// The input of the last layer for each row, and a 1 for its bias, if no other layer is covered.
    pub features: Option<Matrix>,
    compiled: Option<Compiled<'a>>,
}

struct Compiled<'a> {
    batch: usize,
    evaluator: Evaluator<'a, 'a, ()>,
    /// The weights, the rows and the factors.
    inputs: Vec<f64>,
}

impl<'a> Jacobian<'a> {
    /// `features` are the last layer's input, if the layout is of that.
    pub fn new(point: &'a Posterior, layout: &'a Layout, x: &'a Rows, features: Option<Matrix>) -> Self {
        let features = features.map(|features| {
            let bias = (layout.slots.len() > 1).then_some(&1.0);
            let rows = (0..features.rows).flat_map(|row| features.row(row).iter().chain(bias));
            Matrix::owning(features.rows, rows.copied().collect())
        });
        Self { point, layout, x, features, compiled: None }
    }

    /// Sets `gradient` to that of a sum: the outputs of the rows from `first` on, each times one of `factors`.
    pub fn pull(&mut self, first: usize, factors: &[f64], gradient: &mut [f64]) -> Result<()> {
        let outputs = self.point.plan.outputs();
        let (rows, len) = (factors.len() / outputs, self.layout.len);
        if let Some(features) = &self.features {
            let own = &features.data[first * features.columns..][..rows * features.columns];
            matmul(gradient, own, factors, [features.columns, rows, outputs], [true, false]);
            return Ok(());
        }
        let compiled = match self.compiled.take().filter(|compiled| compiled.batch == rows) {
            Some(compiled) => compiled,
            None => self.compile(rows)?,
        };
        let Compiled { evaluator, inputs, .. } = self.compiled.insert(compiled);
        let (x, rest) = inputs[len..].split_at_mut(rows * self.x.width());
        widen_into(self.x.array(), first * self.x.width(), x);
        self.point.scaling.apply(x);
        rest.copy_from_slice(factors);
        gradient.copy_from_slice(&evaluator.eval(inputs)?.0[1..]);
        if gradient.iter().all(|x| x.is_finite()) { Ok(()) } else { Err(overflow(first)) }
    }

    fn compile(&self, batch: usize) -> Result<Compiled<'a>> {
        let (point, plan) = (self.point, &self.point.plan);
        let mut inputs = self.layout.center(point)?;
        let staged = Staged::on(&point.device, true, &inputs, move || {
            let mut weights = Vec::new();
            let layers = Layers::new(Ok(plan.clone()), |slot| *weights.push_mut(input(&slot.shape)));
            let (x, factors) =
                (input(&[&[batch], &plan.input[..]].concat()), input(&[batch, plan.outputs()]));
            Ok((with_gradient((layers.outputs(x) * factors).sum(), &weights)?, ()))
        })?;
        inputs.resize(staged.input_len(), 0.0);
        Ok(Compiled { batch, evaluator: staged.into_evaluator(), inputs })
    }
}
