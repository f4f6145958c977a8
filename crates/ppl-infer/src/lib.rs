//! Inference methods, draws and diagnostics. Use them through the `ppl-kit` package.

mod batch_size;
mod batches;
mod calibration;
mod check;
mod compare;
mod criticism;
mod curvature;
mod diagnostics;
mod draws;
mod errors;
mod files;
mod gibbs;
mod input;
mod intercept;
#[doc(hidden)]
pub mod internal;
mod long_run;
mod mcmc;
mod optimize;
mod optimizer;
mod options;
mod pareto_k;
mod particles;
mod plot;
mod posterior;
mod predictive;
mod programs;
mod report;
mod samplers;
mod summary;
mod svi;
mod text_table;
mod transition;
mod transport;

pub use calibration::{Sbc, SbcReport};
pub use check::{CheckReport, Finding, FindingKind, ModelCheck};
pub use compare::{
    BayesFactor, BridgeSampling, Comparison, ComparisonRow, Dic, Elpd, LogLikelihood, ModelEvidence,
    Weighting,
};
pub use criticism::{
    DivergenceReport, DivergentRegion, LooPit, PredictiveCheck, Sensitivity, SensitivityReport,
    SensitivityRow, Shift, Shifts, TestStatistic,
};
pub use diagnostics::Undefined;
pub use draws::{Draws, SiteDraws};
pub use gibbs::{
    Conditional, Current, DiscreteGibbs, EllipticalSlice, Gibbs, GibbsKernel, Metropolis, RiemannianHmc,
    Slice,
};
pub use input::{Csv, Factor, StanData, Table};
pub use long_run::StoredRun;
pub use mcmc::{CancelToken, Metric};
pub use optimize::{LaplaceApproximation, Map, Mle, Optimum, Pathfinder, Svgd};
pub use optimizer::{Optimizer, Schedule};
pub use pareto_k::ParetoK;
pub use particles::{Resampling, Smc};
pub use plot::Plot;
pub use posterior::{CompiledModel, Init};
pub use predictive::Predictive;
pub use programs::{Importance, ParticleFilter, ParticleGibbs, ParticleMarginalMh, TraceMh};
pub use report::InferenceData;
pub use samplers::{Chees, Hmc, Microcanonical, Nuts, Sghmc, Sgld};
pub use summary::{Summary, SummaryRow, Warning};
pub use svi::{
    AutoDelta, AutoFlow, AutoLaplace, AutoLowRank, AutoMultivariateNormal, AutoNormal, Elbo, Guide, Svi,
    SviFit, SviRun,
};
pub use transition::Transition;
