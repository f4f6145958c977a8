//! Normalising flows: a standard normal vector, pushed through layers that can be inverted.

mod layer;
mod spline;

use layer::{Layer, Weights};
use serde::{Deserialize, Serialize};

use super::{Dist, Distribution, Domain, Noise, Normal, Parameter};
use crate::error::{Result, error};
use crate::graph::Source;
use crate::{Name, Support, Value};

const MAX_WEIGHTS: usize = 1 << 26;
/// The most layers and bins, and the longest vector that is inverted one coordinate at a time.
const MAX_REPEATS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    AffineCoupling,
    Spline,
    InverseAutoregressive,
    MaskedAutoregressive,
}

/// The design of a normalising flow: a flexible distribution of vectors that has an exact density.
///
/// [`learned`](Self::learned) makes it a distribution to fit by SVI, and `AutoFlow` makes it a guide. In each layer a
/// network with one hidden layer reads some coordinates and bends the others. A last step shifts and scales each
/// coordinate. Before any fitting it is the standard normal, so give it data whose scale is near 1.
///
/// ```
/// # extern crate ppl_core as ppl;
/// use ppl::prelude::*;
///
/// #[model]
/// fn density(points: &[[f64; 2]]) {
///     let flow = NormalizingFlow::spline().layers(2).learned("flow", 2);
///     observe!("points", flow, points);
/// }
///
/// let log_density = density(&[[0.0, 0.0]]).trace()?.log_joint();
/// assert!((log_density + std::f64::consts::TAU.ln()).abs() < 1e-9);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct NormalizingFlow {
    kind: Kind,
    layers: usize,
    hidden: usize,
    bins: usize,
}

/// How files spell a design: `#[serde(with = "FlowDesign")]`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "NormalizingFlow")]
pub struct FlowDesign {
    kind: Kind,
    layers: usize,
    hidden: usize,
    bins: usize,
}

impl NormalizingFlow {
    fn of(kind: Kind) -> Self {
        Self { kind, layers: 4, hidden: 16, bins: 8 }
    }

    /// Each layer shifts and scales half of the coordinates, given the other half. Draws and densities take one pass.
    pub fn affine_coupling() -> Self {
        Self::of(Kind::AffineCoupling)
    }

    /// As [`affine_coupling`](Self::affine_coupling), but each coordinate first goes through a rational-quadratic
    /// spline from -4 to 4. It can make several modes, and bend a single coordinate.
    pub fn spline() -> Self {
        Self::of(Kind::Spline)
    }

    /// Each layer shifts and scales each coordinate, given those before it. A draw takes one pass, and in
    /// `AutoFlow` so does its density. Elsewhere a density takes a pass for each coordinate, of which there may then be 256.
    pub fn inverse_autoregressive() -> Self {
        Self::of(Kind::InverseAutoregressive)
    }

    /// The inverse of [`inverse_autoregressive`](Self::inverse_autoregressive): densities take one pass, which suits
    /// data, and draws one for each coordinate.
    pub fn masked_autoregressive() -> Self {
        Self::of(Kind::MaskedAutoregressive)
    }

    /// The number of layers, from 1 to 256. The default is 4.
    pub fn layers(self, layers: usize) -> Self {
        Self { layers, ..self }
    }

    /// The hidden units in each layer's network. The default is 16.
    pub fn hidden(self, hidden: usize) -> Self {
        Self { hidden, ..self }
    }

    /// The pieces of each spline, from 2 to 256. The default is 8.
    pub fn bins(self, bins: usize) -> Self {
        Self { bins, ..self }
    }

    /// The distribution of vectors of `len` numbers, whose weights are the `param!` called `name`.
    #[track_caller]
    pub fn learned(self, name: impl Into<Name>, len: usize) -> Dist {
        let weights = match self.initial_weights(len) {
            Ok(initial) => crate::site::param(name, initial, Support::real()),
            Err(error) => Value::failure(error),
        };
        self.with_weights(weights, len)
    }

    /// The distribution of vectors of `len` numbers with the given `weights`, such as fitted ones or a latent. They are
    /// one vector, as long as the [`initial_weights`](Self::initial_weights).
    #[track_caller]
    pub fn with_weights(self, weights: impl Into<Value>, len: usize) -> Dist {
        Flowed { design: self, weights: weights.into(), len }.into()
    }

    /// Weights that make the flow the standard normal in `len` dimensions, from which a fit can start.
    /// It is an error if a setting is out of range, or if there would be over 2²⁶ weights.
    pub fn initial_weights(self, len: usize) -> Result<Vec<f64>> {
        let mut weights = vec![0.0; self.weight_count(len)?];
        let layer = Layer::new(self, len);
        for (index, own) in weights.chunks_mut(layer.weight_count()).take(self.layers).enumerate() {
            Source::Normal.fill(&[0.0], index as u64, [&[], &[]], &mut own[..layer.hidden_weight_count()]);
        }
        Ok(weights)
    }

    fn weight_count(self, len: usize) -> Result<usize> {
        for (name, value, least, most) in [
            ("len", len, 1, 1 << 20),
            ("layers", self.layers, 1, MAX_REPEATS),
            ("hidden", self.hidden, 1, 1 << 20),
            ("bins", self.bins, 2, MAX_REPEATS),
        ] {
            if !(least..=most).contains(&value) {
                return Err(error!(
                    InvalidArgument,
                    "a flow's `{name}` is {value}, but must be from {least} to {most}"
                ));
            }
        }
        match self.layers * Layer::new(self, len).weight_count() + 2 * len {
            count if count <= MAX_WEIGHTS => Ok(count),
            count => Err(error!(
                TooLarge,
                "this flow would have {count} weights, past the limit of {MAX_WEIGHTS}; use fewer `layers` or \
                 `hidden` units, or an affine one"
            )),
        }
    }

    /// Maps vectors from noise to values, or if not `outward`, back. It also gives the log Jacobian of each.
    fn map(self, weights: Value, x: Value, outward: bool) -> Result<[Value; 2]> {
        let (mut shape, len) = (x.shape(), x.last_len());
        let (count, layer) = (self.weight_count(len)?, Layer::new(self, len));
        if weights.shape().iter().product::<usize>() != count {
            let given = weights.shape();
            return Err(error!(
                Shape,
                "this flow needs one vector of {count} weights, but they have shape {given:?}"
            ));
        }
        let mut weights = Weights::new(weights.flatten());
        let layers: Vec<_> = (0..self.layers).map(|_| layer.with(&mut weights)).collect();
        let (shift, log_scale) = (weights.next(&[len]), weights.next(&[len]));

        let mut x = x.reshape([x.size() / len, len]);
        let mut log_jacobian = Value::full([x.size() / len], 0.0);
        if !outward {
            (x, log_jacobian) = ((x - shift) * (-log_scale).exp(), log_jacobian - log_scale.sum());
        }
        for index in 0..self.layers {
            let [next, own] =
                layers[if outward { index } else { self.layers - 1 - index }].map(x, outward)?;
            (x, log_jacobian) = (next, log_jacobian + own);
        }
        if outward {
            (x, log_jacobian) = (shift + log_scale.exp() * x, log_jacobian + log_scale.sum());
        }
        let x = x.reshape(&shape);
        shape.pop();
        Ok([x, log_jacobian.reshape(shape)])
    }
}

/// The image of standard normal `noise` under a flow, and the log Jacobian of each vector.
pub fn push_flow(design: NormalizingFlow, weights: Value, noise: Value) -> [Value; 2] {
    design.map(weights, noise, true).unwrap_or_else(|error| [Value::failure(error); 2])
}

/// The design, in words that stored checkpoints are compared by.
pub fn describe_flow(design: NormalizingFlow) -> String {
    let kind = match design.kind {
        Kind::AffineCoupling => "affine_coupling()".to_owned(),
        Kind::Spline => format!("spline().bins({})", design.bins),
        Kind::InverseAutoregressive => "inverse_autoregressive()".to_owned(),
        Kind::MaskedAutoregressive => "masked_autoregressive()".to_owned(),
    };
    format!("NormalizingFlow::{kind}.layers({}).hidden({})", design.layers, design.hidden)
}

#[derive(Clone)]
struct Flowed {
    design: NormalizingFlow,
    weights: Value,
    len: usize,
}

impl Distribution for Flowed {
    fn name(&self) -> &str {
        "NormalizingFlow"
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        vec![Parameter::new("weights", &mut self.weights, Domain::Real).with_axes(1)]
    }

    fn support(&self) -> Support {
        Support::real().vector(self.len)
    }

    fn log_density(&self, x: Value) -> Value {
        self.design.map(self.weights, x, false).map_or_else(Value::failure, |[noise, log_jacobian]| {
            Normal::new(0.0, 1.0).log_density(noise).sum_over(-1) + log_jacobian
        })
    }

    fn draw(&self, noise: &mut Noise) -> Option<Value> {
        Some(push_flow(self.design, self.weights, noise.normal())[0])
    }
}
