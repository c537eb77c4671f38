//! Training: histogram-based gradient boosting (Friedman 2001; Chen and Guestrin 2016; Ke et al. 2017).
//!
//! All policy is here. The rows themselves are held by a [`Backend`], which the `cpu` and `cuda` crates
//! implement. `docs/architecture.md` explains why every back end trains the same bytes.
//!
//! The modules are layers. Each uses only those listed before it:
//!
//! | Module | Holds |
//! |---|---|
//! | `params` | The table of parameters, and the names of objectives and metrics |
//! | [`fixed_point`] | Gradients as integers, which makes every sum exact |
//! | [`sort`] | Sorting and quantiles over all shards |
//! | [`binning`] | The bins of each column |
//! | `derive` | The features that are derived from dates, text and combinations of columns |
//! | `dataset` | A table with its labels, and the file of a binned one |
//! | [`objective`] | Objectives, their losses and their labels |
//! | [`metric`] | Metrics and their history |
//! | [`split`] | The gain of a split, and the reference search for the best one |
//! | [`backend`] | The traits that a device implements |
//! | [`setup`] | The checks and preparation that turn a [`Dataset`] into a [`Problem`] |
//! | [`tree`] | Growing one tree, and fitting its leaves |
//! | `additive` | The additive model that boosting may start from |
//! | [`linear`] | A linear model in place of trees |
//! | `boosting` | The loop over rounds, early stopping, DART and refitting |
//! | [`auto`] | Choosing the objective and the parameters that the user has not set |

mod additive;
pub mod auto;
pub mod backend;
pub mod binning;
mod boosting;
mod dataset;
mod derive;
pub mod fixed_point;
pub mod linear;
pub mod metric;
pub mod objective;
mod params;
pub mod setup;
pub mod sort;
pub mod split;
pub mod tree;

pub use auto::{choose_params, rescale_defaults, resolve_auto_columns};
pub use backend::Backend;
pub use boosting::{BoostingLoop, BoostingState, RoundRunner, SavedCheckpoint, first_round, refit};
pub use dataset::{Batches, Dataset, Queries};
pub use metric::{
    Assessment, CustomMetric, Evaluation, Evaluator, Measurement, MetricTerm, Term, TermInput,
};
pub use objective::{CustomLoss, Loss, Scored, Targets, Task, TaskKind};
pub use params::{
    Device, GpuId, Gpus, GrowPolicy, Metric, Objective, Parameter, Params, Precision, Settings,
    Vendor, blend_members,
};
pub use setup::{
    Context, Fold, Folds, Inputs, Problem, ScoredTable, Start, check_shards, fingerprint,
    hash_rounds,
};
