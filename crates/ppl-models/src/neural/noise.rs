//! The noise of a regression.

use ppl_core::Value;
use serde::{Deserialize, Serialize};

/// The least sd that a network can give, on the scale that it is trained on.
const LEAST_SD: f64 = 1e-6;

/// The normal noise around a regression's curve. The default is [`constant`](Self::constant).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Noise(pub(super) NoiseForm);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum NoiseForm {
    #[default]
    Constant,
    Fixed(f64),
    InputDependent,
}

impl Noise {
    /// One learned sd for each target.
    pub fn constant() -> Self {
        Self(NoiseForm::Constant)
    }

    /// A known sd, in the units of the targets.
    pub fn fixed(sd: f64) -> Self {
        Self(NoiseForm::Fixed(sd))
    }

    /// An sd that the network gives for each row. It then has two outputs for each target: first all the means, and then the
    /// numbers whose softplus are the sds.
    pub fn input_dependent() -> Self {
        Self(NoiseForm::InputDependent)
    }
}

impl NoiseForm {
    pub fn outputs_per_target(self) -> usize {
        if self == Self::InputDependent { 2 } else { 1 }
    }
}

pub(super) fn sd_of(output: impl Into<Value>) -> Value {
    output.into().softplus() + LEAST_SD
}

/// The root mean square of each of `width` columns of residuals.
pub(super) fn residual_sds(outputs: &[f64], targets: &[f64], width: usize) -> Vec<f64> {
    let of_column = |column| {
        let squares =
            outputs.iter().zip(targets).skip(column).step_by(width).map(|(output, y)| (y - output).powi(2));
        (squares.sum::<f64>() / (targets.len() / width) as f64).sqrt().max(LEAST_SD)
    };
    (0..width).map(of_column).collect()
}
