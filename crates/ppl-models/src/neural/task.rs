//! What a network is fitted to: checked, scaled data and the likelihood of its targets.

use ppl_core::prelude::*;
use ppl_core::{Data, Result};

use super::noise::{FIRST_NOISE, NoiseForm, residual_sds, sd_of};
use super::posterior::{NETWORK, NOISE};
use super::{Architecture, Layers, Noise, Plan};
use crate::classes::checked_labels;
use crate::errors::{check_positive, error};
use crate::passes::Passes;
use crate::rows::Rows;
use crate::scaling::{Scaling, Table};

pub(super) struct Task {
    pub architecture: Architecture,
    pub plan: Plan,
    pub x: Rows,
    pub scaling: Scaling,
    pub inputs: Table,
    /// Scaled numbers of shape `[row, target]`, or a class for each row.
    pub targets: Array,
    pub real: Option<Real>,
}

/// The targets of a regression.
pub(super) struct Real {
    pub scaling: Scaling,
    /// That of one row.
    pub shape: Vec<usize>,
    pub noise: NoiseForm,
    /// The sd of each, once it is scaled.
    pub sds: Vec<f64>,
    /// Where a constant noise starts.
    first_noise: Vec<f64>,
}

/// Declares a constant noise, given its name.
type DeclareNoise = fn(&str, &Real) -> Value;

impl Task {
    pub fn regression(
        architecture: &Architecture,
        Noise(noise): Noise,
        x: impl Data,
        y: impl Data,
    ) -> Result<Self> {
        let (x, y) = (Rows::new("x", x)?, Rows::new("y", y)?);
        let (plan, y) = (architecture.plan(NETWORK, x.shape())?, y.counted(x.count())?);
        let needed = y.width() * noise.outputs_per_target();
        if plan.outputs() != needed {
            let (output, shape) = (&plan.output, y.array().shape());
            let each = match noise {
                NoiseForm::InputDependent => ", and each target needs a mean and a noise",
                _ if plan.outputs() == 2 * needed => ", and the noise is not `Noise::input_dependent()`",
                _ => "",
            };
            let end = if plan.module.is_some() {
                format!("{needed} outputs")
            } else {
                format!("`.dense({needed})`")
            };
            return Err(error!(
                Shape,
                "the network's output has shape {output:?}, but `y` has shape {shape:?}{each}; end the network with {end}"
            ));
        }
        if let NoiseForm::Fixed(sd) = noise {
            check_positive("sd", sd)?;
        }
        let own = Scaling::standardizing(&y, y.width())?;
        let earlier = architecture.fitted.as_ref().and_then(|fitted| fitted.targets.clone());
        let scaling = match earlier.filter(|earlier| earlier.spread().len() == y.width()) {
            Some(earlier) => earlier,
            None if architecture.standardizes() => own.clone(),
            None => Scaling::none(y.width()),
        };
        let sds: Vec<f64> = own.spread().iter().zip(scaling.spread()).map(|(own, unit)| own / unit).collect();
        let targets = scaling.applied(&y)?.reshape([y.count(), y.width()])?;
        let first_noise = sds.iter().map(|sd| FIRST_NOISE * sd).collect();
        let real = Real { scaling, shape: y.array().shape()[1..].to_vec(), noise, sds, first_noise };
        let mut task = Self::new(architecture, plan, x, targets, Some(real))?;
        if architecture.is_pretrained && task.learns_constant_noise() {
            task.start_noise_at_residuals()?;
        }
        Ok(task)
    }

    /// A short training at a low rate would not get there from the usual start.
    fn start_noise_at_residuals(&mut self) -> Result<()> {
        let mut outputs = Vec::new();
        let body = |_, x| Layers::new(Ok(self.plan.clone()), |slot| Value::from(slot.initial(0))).outputs(x);
        self.probe(&self.x, 1, body, |output| outputs.extend(output))?;
        let residuals = residual_sds(&outputs, &self.targets.to_f64(), self.plan.outputs());
        let is_adapted = !self.architecture.is_trained();
        for (first, residual) in self.real.iter_mut().flat_map(|real| &mut real.first_noise).zip(residuals) {
            // Adapters have most of a new task's residuals yet to explain.
            *first = if is_adapted { first.min(residual) } else { residual };
        }
        Ok(())
    }

    /// Runs `body` on some rows `count` times, before there is a posterior.
    pub fn probe(
        &self,
        x: &Rows,
        count: usize,
        body: impl Fn(Value, Value) -> Value + Send + Sync,
        mut take: impl FnMut(&[f64]),
    ) -> Result<()> {
        let passes =
            Passes { device: &Device::native(), seed: 0, count, width: self.plan.width, shared_noise: true };
        passes.run(x, &self.scaling, body, |_, _, output| take(output))
    }

    pub fn classification(
        architecture: &Architecture,
        noise: Noise,
        x: impl Data,
        labels: impl Data,
    ) -> Result<Self> {
        if noise != Noise::default() {
            return Err(error!(
                InvalidArgument,
                "`noise` is a setting of `regress`; a classifier's noise is in its probabilities"
            ));
        }
        let x = Rows::new("x", x)?;
        let plan = architecture.plan(NETWORK, x.shape())?;
        if plan.outputs() < 2 {
            return Err(error!(
                Shape,
                "the network has 1 output, but needs one for each of 2 or more classes"
            ));
        }
        let labels = checked_labels(labels, x.count(), plan.outputs())?;
        Self::new(architecture, plan, x, labels.into(), None)
    }

    fn new(
        architecture: &Architecture,
        plan: Plan,
        x: Rows,
        targets: Array,
        real: Option<Real>,
    ) -> Result<Self> {
        let scaling = match &architecture.fitted {
            Some(fitted) => fitted.inputs.clone(),
            None if architecture.standardizes() => Scaling::standardizing(&x, plan.input_columns())?,
            None => Scaling::none(plan.input_columns()),
        };
        Ok(Self {
            architecture: architecture.clone(),
            plan,
            inputs: Table::new(&x, &scaling)?,
            x,
            scaling,
            targets,
            real,
        })
    }

    pub fn learns_constant_noise(&self) -> bool {
        self.real.as_ref().is_some_and(|real| real.noise == NoiseForm::Constant)
    }

    /// The [`likelihood`](Self::likelihood) as SVI sees it: a constant noise is a parameter.
    pub fn observe(&self, layers: Layers, batch: usize) {
        let noise = |name: &str, real: &Real| param!(name, &real.first_noise, Support::positive());
        self.likelihood(layers, batch.min(self.inputs.count()), noise).call();
    }

    /// Observes the targets, `batch` rows at a time.
    #[model(crate = ppl_core)]
    pub fn likelihood(&self, layers: Layers, batch: usize, declare_noise: DeclareNoise) {
        let sds = self.real.as_ref().and_then(|real| match real.noise {
            NoiseForm::Constant => Some(declare_noise(NOISE, real)),
            NoiseForm::Fixed(sd) => Some(sd / Value::from(real.scaling.spread())),
            NoiseForm::InputDependent => None,
        });
        plate!("row", self.inputs.count(), batch = batch, |rows| {
            let output = layers.outputs(self.inputs.scaled(|x| rows.take(x))).named(["row"]);
            let distribution = match (self.real.as_ref().map(|real| real.sds.len()), sds) {
                (Some(width), Some(sds)) => Normal::new(output, sds).expand([width]),
                (Some(width), None) => {
                    Normal::new(output.slice_in(1, ..width), sd_of(output.slice_in(1, width..)))
                        .expand([width])
                }
                (None, _) => Categorical::from_logits(output).into(),
            };
            observe!("y", distribution, rows.take(&self.targets));
        });
    }
}
