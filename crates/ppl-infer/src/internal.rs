//! Shared with `ppl-models`, which pins this version. Not part of the public API.

pub use crate::diagnostics::check_mass;
pub use crate::draws::made_by;
pub use crate::input::{
    Source, booleans_with_gaps, cell_error, labels_with_gaps, listed, quoted, share_of_numbers,
};
pub use crate::mcmc::{check_count as check_between, check_positive};
pub use crate::optimize::Climb;
pub use crate::particles::{effective_size, resample};
pub use crate::plot::reliability_plot;
