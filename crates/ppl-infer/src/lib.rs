//! Inference methods, draws and diagnostics. Use them through the `ppl-kit` package.

mod diagnostics;
mod draws;
mod files;
mod mcmc;
mod summary;
mod transition;

pub use diagnostics::Undefined;
pub use draws::{Draws, SiteDraws};
pub use summary::{Summary, SummaryRow, Warning};
pub use transition::Transition;

pub use mcmc::{CancelToken, Metric};
