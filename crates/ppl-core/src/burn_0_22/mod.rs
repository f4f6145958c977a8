//! burn 0.22's modules inside models. It comes with the feature of any burn device.
//!
//! This is the only place where burn's types appear, so that a later burn can be added beside it.
//!
//! ```
//! # extern crate ppl_core as ppl;
//! use ppl::burn_0_22::burn::nn::{Linear, LinearConfig};
//! use ppl::burn_0_22::{burn, module};
//! use ppl::prelude::*;
//!
//! #[model]
//! fn regression(layer: &Linear, x: &[[f64; 2]], y: &[f64]) {
//!     let net = module!("net", layer, Normal::new(0.0, 1.0));
//!     let mean = net.call(x, Linear::forward::<2>).flatten();
//!     observe!("y", Normal::new(mean, 0.1), y);
//! }
//!
//! let layer = LinearConfig::new(2, 1).init(&burn::tensor::Device::default());
//! let trace = regression(&layer, &[[1.0, 2.0], [3.0, 4.0]], &[0.5, 1.5]).seed(1).trace()?;
//! assert_eq!(trace.site("net.weight")?.value().shape(), [2, 1]);
//! # Ok::<(), ppl::Error>(())
//! ```

mod forward;
mod network;
mod signature;
mod weights;

pub use burn;

#[doc(inline)]
pub use crate::__module as module;
pub use network::{Network, Prior};
pub use signature::{Inputs, Outputs};
pub use weights::ModuleWeights;

/// Brings a burn `Module` into a model or guide, and returns a [`Network`] to call it through.
///
/// Each trainable weight becomes the site `name.path`, such as `enc.hidden.weight`, outside any plates.
/// With two arguments the sites are `param!`s that start from the module's weights, and
/// [`ModuleWeights::module`] gives the trained module. With a [`Prior`] as the third, they are `sample!`s.
#[doc(hidden)]
#[macro_export]
macro_rules! __module {
    ($name:expr, $module:expr $(,)?) => {
        $crate::burn_0_22::Network::__with_parameters($name, $module)
    };
    ($name:expr, $module:expr, $prior:expr $(,)?) => {
        $crate::burn_0_22::Network::__with_prior($name, $module, $prior)
    };
    ($($other:tt)*) => {
        ::core::compile_error!("expected `module!(name, &module)` or `module!(name, &module, prior)`")
    };
}
