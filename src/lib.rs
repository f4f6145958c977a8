//! Probabilistic programming: write a model as an ordinary function, and fit it with [`Nuts`], [`Svi`] or another
//! method. [`models`] has ready-made ones.
//!
//! ```
//! use ppl::prelude::*;
//!
//! #[model]
//! fn counts(visits: &[i32]) {
//!     let rate = sample!(Gamma::new(2.0, 1.0));
//!     observe!("visits", Poisson::new(rate), visits);
//! }
//!
//! let fit = Nuts::new().seed(1).run(&counts(&[3, 5, 4]))?;
//! println!("{}", fit.summary());
//! assert!((fit.site("rate")?.mean()[0] - 3.5).abs() < 0.1);
//! # Ok::<(), ppl::Error>(())
//! ```
//!
//! - A [`Model`] is written with [`macro@model`], [`sample!`], [`observe!`] and [`plate!`]. It computes with
//!   [`Value`]s and draws from the distributions in [`dist`].
//! - Its methods condition it, seed it and [`Trace`] it. A [`Handler`] of your own can do the like.
//! - [`Gibbs`] joins samplers and moves discrete latents. [`Smc`] finds several modes and the evidence. [`TraceMh`],
//!   [`Importance`] and [`ParticleFilter`] take programs whose sites are random. [`Map`] and [`Pathfinder`] are quick.
//! - Inference and [`Predictive`] give [`Draws`], which have a [`Summary`].
//! - [`Table`] reads data. [`LogLikelihood`] and [`Comparison`] compare models, and [`PredictiveCheck`] and [`Sensitivity`]
//!   criticise them. [`Plot`] draws, [`InferenceData`] writes reports and files for ArviZ, and a [`StoredRun`] outlasts its process.
//! - [`ModelCheck`] finds a model's mistakes before fitting, and [`Sbc`] tests a method on it.
//! - [`models`] has Bayesian networks, HMMs, CRFs, Kalman filters, classifiers, mixtures, topic models, Gaussian processes, A/B tests,
//!   bandits, Bayesian optimisation, uncertainty for deep networks, VAEs, flows, diffusions, and measures of calibration and outliers.
//! - Everything runs on the CPU in f64 unless it is given another [`Device`]. The Cargo features `flex`, `ndarray`, `wgpu`, `cuda`,
//!   `metal` and `vulkan` add burn's backends, and `ppl::burn_0_22` for its modules. The feature `png` adds plots as PNG.

#[cfg(feature = "burn-0-22")]
pub mod burn_0_22;

#[doc(hidden)]
pub use ppl_core::{__capture, __private};
#[doc(inline)]
pub use ppl_core::{
    Array, Axis, CheckedSite, Data, Device, Diagram, Element, ElementType, Error, ErrorKind, Flow, Handler,
    Model, Name, Ode, Params, Precision, Reparam, Result, Rows, Site, SiteKind, Support, Trace, TracedSite,
    Value, concat, concat_in, deterministic, dist, eval, factor, hmm_log_likelihood, model, observe, param,
    plate, sample, scan, stack,
};
#[doc(inline)]
pub use ppl_infer::{
    AutoDelta, AutoFlow, AutoLaplace, AutoLowRank, AutoMultivariateNormal, AutoNormal, BayesFactor,
    BridgeSampling, CancelToken, CheckReport, Chees, Comparison, ComparisonRow, CompiledModel, Conditional,
    Csv, Current, Dic, DiscreteGibbs, DivergenceReport, DivergentRegion, Draws, Elbo, EllipticalSlice, Elpd,
    Factor, Finding, FindingKind, Gibbs, GibbsKernel, Guide, Hmc, Importance, InferenceData, Init,
    LaplaceApproximation, LogLikelihood, LooPit, Map, Metric, Metropolis, Microcanonical, Mle, ModelCheck,
    ModelEvidence, Nuts, Optimizer, Optimum, ParetoK, ParticleFilter, ParticleGibbs, ParticleMarginalMh,
    Pathfinder, Plot, Predictive, PredictiveCheck, Resampling, RiemannianHmc, Sbc, SbcReport, Schedule,
    Sensitivity, SensitivityReport, SensitivityRow, Sghmc, Sgld, Shift, Shifts, SiteDraws, Slice, Smc,
    StanData, StoredRun, Summary, SummaryRow, Svgd, Svi, SviFit, SviRun, Table, TestStatistic, TraceMh,
    Transition, Undefined, Warning, Weighting,
};

/// Ready-made models: [`graphical`](models::graphical) and [`sequence`](models::sequence) models, Bayesian [`classifiers`](models::classifiers), Gaussian
/// [`mixtures`](models::mixtures), [`topics`](models::topics), Gaussian processes in [`gp`](models::gp), [`conjugate`](models::conjugate) families,
/// [`decisions`](models::decisions), Bayesian [`neural`](models::neural) networks, [`generative`](models::generative) models, the
/// [`calibration`](models::calibration) of probabilities, scores of [`outliers`](models::outliers), and readers for their data.
pub mod models {
    #[doc(inline)]
    pub use ppl_models::{
        Accuracy, calibration, classifiers, conjugate, datasets, decisions, generative, gp, graphical,
        mixtures, neural, outliers, sequence, topics,
    };
}

/// What it takes to write a model and fit it: `use ppl::prelude::*;`.
pub mod prelude {
    pub use ppl_core::prelude::*;
    pub use ppl_infer::{
        AutoDelta, AutoFlow, AutoLaplace, AutoLowRank, AutoMultivariateNormal, AutoNormal, BridgeSampling,
        CancelToken, Chees, Comparison, Conditional, Csv, DiscreteGibbs, Draws, Elbo, EllipticalSlice,
        Factor, Gibbs, Hmc, Importance, InferenceData, Init, LaplaceApproximation, Map, Metric, Metropolis,
        Microcanonical, Mle, ModelCheck, Nuts, Optimizer, ParticleFilter, ParticleGibbs, ParticleMarginalMh,
        Pathfinder, Plot, Predictive, Resampling, RiemannianHmc, Sbc, Schedule, Sensitivity, Sghmc, Sgld,
        Slice, Smc, StanData, StoredRun, Svgd, Svi, Table, TraceMh, Weighting,
    };
}

/// Runs the examples in the README and the guides.
#[cfg(doctest)]
mod guides {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/models.md")]
    struct Models;
    #[doc = include_str!("../docs/idioms.md")]
    struct Idioms;
    #[doc = include_str!("../docs/handlers.md")]
    struct Handlers;
    #[doc = include_str!("../docs/discrete.md")]
    struct Discrete;
    #[doc = include_str!("../docs/checking.md")]
    struct Checking;
    #[doc = include_str!("../docs/distributions.md")]
    struct Distributions;
    #[doc = include_str!("../docs/inference.md")]
    struct Inference;
    #[doc = include_str!("../docs/methods.md")]
    struct Methods;
    #[doc = include_str!("../docs/neural.md")]
    struct Neural;
    #[doc = include_str!("../docs/uncertainty.md")]
    struct Uncertainty;
    #[doc = include_str!("../docs/svi.md")]
    struct Variational;
    #[doc = include_str!("../docs/data.md")]
    struct DataIn;
    #[doc = include_str!("../docs/comparison.md")]
    struct Comparing;
    #[doc = include_str!("../docs/criticism.md")]
    struct Criticism;
    #[doc = include_str!("../docs/plots.md")]
    struct Plots;
    #[doc = include_str!("../docs/long-runs.md")]
    struct LongRuns;
    #[doc = include_str!("../docs/graphical.md")]
    struct Graphical;
    #[doc = include_str!("../docs/sequences.md")]
    struct Sequences;
    #[doc = include_str!("../docs/filters.md")]
    struct Filters;
    #[doc = include_str!("../docs/classifiers.md")]
    struct Classifiers;
    #[doc = include_str!("../docs/topics.md")]
    struct Topics;
    #[doc = include_str!("../docs/gaussian-processes.md")]
    struct GaussianProcesses;
    #[doc = include_str!("../docs/decisions.md")]
    struct Decisions;
    #[doc = include_str!("../docs/calibration.md")]
    struct Calibrating;
    #[cfg(feature = "flex")]
    #[doc = include_str!("../docs/devices.md")]
    struct Devices;
}
