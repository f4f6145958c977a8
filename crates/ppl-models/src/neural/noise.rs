//! The noise of a regression.

use ppl_core::Value;
use serde::{Deserialize, Serialize};

/// The sd of the noise at first, in units of the targets' sd. From higher up, the noise can come to explain
/// everything before the network has learned anything.
pub(super) const FIRST_NOISE: f64 = 0.3;
/// The least sd of residuals, on the scale of training, for a network that passes through every target.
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

    /// An sd that the network gives for each row. It then has two outputs for each target: first all the means, and then a
    /// number `r` for each sd, which is `0.15 (r + sqrt(r² + 4))`. Noise under a hundredth of the targets' sd is slow to learn.
    pub fn input_dependent() -> Self {
        Self(NoiseForm::InputDependent)
    }
}

impl NoiseForm {
    pub fn outputs_per_target(self) -> usize {
        if self == Self::InputDependent { 2 } else { 1 }
    }
}

/// It falls only as one over the output. A softplus falls exponentially, and makes a network far too sure of an unusual row.
pub(super) fn sd_of(output: impl Into<Value>) -> Value {
    let output = output.into();
    // Opposite outputs give reciprocal factors, so nothing need cancel.
    let is_large = output.gt(0.0);
    let large = 0.5 * (is_large.select(output, -output) + (output.square() + 4.0).sqrt());
    FIRST_NOISE * is_large.select(large, large.recip())
}

/// The derivative of the logarithm of [`sd_of`].
pub(super) fn log_sd_slope(output: f64) -> f64 {
    output.hypot(2.0).recip()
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
