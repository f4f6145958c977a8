//! burn 0.22's modules inside models. No other module of the core shows burn's types.

pub(crate) mod erased;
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
