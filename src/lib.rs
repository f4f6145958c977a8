//! Probabilistic programming in Rust.

#[doc(hidden)]
pub use ppl_core::{__capture, __private};
#[doc(inline)]
pub use ppl_core::{
    Array, Axis, Data, Element, ElementType, Error, ErrorKind, Flow, Handler, Model, Name, Ode, Result, Site,
    SiteKind, Support, Trace, TracedSite, Value, concat, concat_in, deterministic, dist, eval, factor,
    hmm_log_likelihood, model, observe, param, plate, sample, stack,
};
#[doc(inline)]
pub use ppl_infer::{
    AutoNormal, CancelToken, Draws, Guide, Hmc, Init, Metric, Nuts, Predictive, SiteDraws, Summary,
    SummaryRow, Svi, SviFit, Transition, Undefined, Warning,
};

/// What it takes to write a model and fit it: `use ppl::prelude::*;`.
pub mod prelude {
    pub use ppl_core::prelude::*;
    pub use ppl_infer::{AutoNormal, Draws, Hmc, Init, Metric, Nuts, Predictive, Svi};
}
