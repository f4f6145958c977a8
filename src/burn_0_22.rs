//! burn 0.22's modules, inside models by [`module!`], or under a ready-made posterior by [`architecture`]. It comes with the feature of any burn device.
//!
//! This is the only place where burn's types appear, so that a later burn can be added beside it.
//!
//! ```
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

use burn::module::Module;
use burn::tensor::Tensor;
#[doc(inline)]
pub use ppl_core::burn_0_22::{Inputs, ModuleWeights, Network, Outputs, Prior, burn, module};

use crate::Result;
use crate::models::neural::Architecture;

/// A module and its `forward` function, for any method of [`models::neural`](crate::models::neural).
///
/// The first axis of the input and of the output runs over the rows, and no row may affect another. A vector of data arrives
/// as one column. Weights that are frozen stay so, and the module itself is never changed.
///
/// ```
/// use ppl::burn_0_22::burn::nn::{Linear, LinearConfig};
/// use ppl::burn_0_22::{architecture, burn};
/// use ppl::models::neural::LaplaceNetwork;
///
/// let layer = LinearConfig::new(1, 1).init(&burn::tensor::Device::default());
/// let method = LaplaceNetwork::new(architecture(&layer, Linear::forward::<2>)?).epochs(300).learning_rate(0.05);
/// let regressor = method.seed(1).regress([0.0, 1.0, 2.0, 3.0], [0.1, 0.9, 2.1, 2.9])?;
/// let doubt = regressor.predict([1.5, 10.0])?.epistemic_variance();
/// assert!(doubt.to_f64()[1] > 10.0 * doubt.to_f64()[0]);
/// # Ok::<(), ppl::Error>(())
/// ```
pub fn architecture<M: Module + 'static, const INPUT: usize, const OUTPUT: usize>(
    module: &M,
    forward: impl Fn(&M, Tensor<INPUT>) -> Tensor<OUTPUT> + Send + Sync + 'static,
) -> Result<Architecture> {
    ppl_core::internal::erase_burn_0_22(module, forward).map(Architecture::__of_module)
}
