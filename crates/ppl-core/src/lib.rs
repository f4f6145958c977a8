//! Values, distributions, handlers and the native engine. Use them through the `ppl-kit` package.

mod array;
#[cfg(feature = "burn-0-22")]
pub mod burn_0_22;
mod chain;
mod data;
mod device;
mod diagram;
#[cfg(test)]
mod differentiated;
pub mod dist;
mod elimination;
mod engine;
mod error;
mod families;
mod files;
mod foreign;
mod graph;
mod handler;
mod linalg;
mod macros;
mod model;
mod name;
mod ode;
mod params;
mod passes;
#[cfg(test)]
mod random_graphs;
mod run;
mod scan;
mod site;
mod special;
mod staging;
mod summation;
mod support;
mod survey;
#[cfg(feature = "burn-0-22")]
mod tensors;
mod trace;
mod value;

pub use array::{Array, Element, ElementType};
pub use chain::hmm_log_likelihood;
pub use data::Data;
pub use device::{Device, Precision};
pub use diagram::Diagram;
pub use error::{Error, ErrorKind, Result};
pub use handler::{Flow, Handler, Reparam};
#[doc(hidden)]
pub use macros::capture as __capture;
pub use model::Model;
pub use name::Name;
pub use ode::Ode;
pub use params::Params;
pub use ppl_macros::model;
pub use site::{Rows, Site, SiteKind};
pub use support::Support;
pub use survey::CheckedSite;
pub use trace::{Trace, TracedSite};
pub use value::{Axis, Value, concat, concat_in, eval, stack};

/// What it takes to write a model.
pub mod prelude {
    pub use crate::dist::families::*;
    pub use crate::dist::{Adjacency, Dist, DistributionExt, NormalizingFlow, Transform};
    pub use crate::handler::Reparam;
    pub use crate::params::Params;
    pub use crate::value::concat;
    pub use crate::{
        Array, Device, Model, Ode, Precision, Support, Value, concat_in, hmm_log_likelihood, stack,
    };
    pub use crate::{deterministic, factor, observe, param, plate, sample, scan};
    pub use ppl_macros::model;
}

/// What the site macros expand to. Not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::scan::scan;
    pub use crate::site::{
        Observation, PlateGuard, Table, batched_plate, deterministic, factor, observe, param, plate, sample,
        streamed_plate,
    };
}

/// Shared with the other `ppl` crates, which pin this version. Not part of the public API.
#[doc(hidden)]
pub mod internal {
    /// Dense linear algebra on row-major slices.
    pub mod linalg {
        pub use crate::linalg::*;
    }

    /// The recursions on chains of discrete states.
    pub mod chain {
        pub use crate::chain::{Chain, Gradient, Links, Pattern, Recursion, choose, predict, relate};
    }

    /// The special functions that `libm` lacks.
    pub mod special {
        pub use crate::special::*;
    }

    pub use crate::array::unravel;
    #[cfg(feature = "burn-0-22")]
    pub use crate::burn_0_22::erased::erase as erase_burn_0_22;
    pub use crate::diagram::dot_label;
    pub use crate::dist::bound::is_missing_value;
    pub use crate::dist::flow::{FlowDesign, describe_flow, push_flow};
    pub use crate::elimination::{Couplings, Elimination, Least};
    pub use crate::engine::exponentiate;
    pub use crate::error::{EvalError, unknown_site};
    pub use crate::families::{
        apply_custom, at_callers_line, failure, is_penalty, outside_plates, penalty, widen_into,
    };
    pub use crate::files::{Format, io_error, write_atomically};
    pub use crate::foreign::{Foreign, ForeignWeight};
    pub use crate::graph::{CompileOptions, Custom, Workspace, mix};
    pub use crate::handler::{Assignments, RowChooser, centered_like, record, with_rows};
    pub use crate::name::printable;
    pub use crate::params::{PARAMS_FORMAT, set_param};
    pub use crate::run::{expect_gradient, fresh_seed, key_from, recovering};
    pub use crate::scan::in_scan;
    pub use crate::site::{close_lane, mark_own_handlers, open_lane};
    pub use crate::staging::*;
    pub use crate::summation::{discrete_advice, is_enumerated, is_summed_out, sum_site, summing};
    pub use crate::survey::{
        Faults, Survey, Use, loop_pattern, role_word, tolerant, unsummed_advice, with_distinct_names,
    };
}
