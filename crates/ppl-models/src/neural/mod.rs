//! Uncertainty for neural networks.
//!
//! Each method takes an [`Architecture`], which is a [`Network`] or a burn module, and finds a posterior over its weights:
//! [`Ensemble`], [`McDropout`], [`Swag`], [`LaplaceNetwork`], [`BayesByBackprop`], [`FunctionSpaceVi`] and [`NutsNetwork`]. All give a
//! [`Regressor`] or a [`Classifier`], and all work on low-rank [`adapters`](Architecture::adapters).
//!
//! A network's [`Layers`] also go inside a model of your own.

mod architecture;
mod backprop;
mod class_prediction;
mod classification;
mod dropout;
mod ensemble;
mod fitting;
mod function_space;
mod laplace;
mod last_layer;
mod layers;
mod method;
mod network;
mod noise;
mod nuts;
mod plan;
mod posterior;
mod prior;
mod regression;
mod regression_prediction;
mod slot;
mod swag;
mod task;
mod trained;

pub use architecture::Architecture;
pub use backprop::BayesByBackprop;
pub use class_prediction::ClassPrediction;
pub use classification::Classifier;
pub use dropout::McDropout;
pub use ensemble::Ensemble;
pub use function_space::FunctionSpaceVi;
pub use laplace::{Curvature, LaplaceNetwork, LaplacePredictive};
pub use layers::Layers;
pub(crate) use layers::noise;
pub(crate) use network::Layer;
pub use network::{Conv, Network};
pub use noise::Noise;
pub use nuts::NutsNetwork;
pub(crate) use plan::Plan;
pub use prior::WeightPrior;
pub use regression::Regressor;
pub use regression_prediction::RegressionPrediction;
pub use swag::Swag;
