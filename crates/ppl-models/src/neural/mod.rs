//! Bayesian neural networks.
//!
//! A [`Network`] is an architecture. [`BayesByBackprop`] and [`NutsNetwork`] each find a posterior over its
//! weights, and give a [`Regressor`] or a [`Classifier`]. Its [`Layers`] also go inside a model of your own.

mod backprop;
mod classification;
mod layers;
mod network;
mod nuts;
mod plan;
mod posterior;
mod prior;
mod regression;
mod task;

pub use backprop::BayesByBackprop;
pub use classification::{ClassPrediction, Classifier};
pub use layers::Layers;
pub(crate) use layers::noise;
pub(crate) use network::Layer;
pub use network::{Conv, Network};
pub use nuts::NutsNetwork;
pub(crate) use plan::Plan;
pub use prior::WeightPrior;
pub use regression::{RegressionPrediction, Regressor};
