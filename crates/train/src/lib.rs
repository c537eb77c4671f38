//! Training: one grower that holds all policy, over a [`Backend`] that holds the rows.
//!
//! A [`Problem`] is a [`Dataset`] made ready under some [`Params`]. A [`BoostingState`] adds rounds to it, for
//! as long as its [`BoostingLoop`] goes on. `docs/architecture.md` explains why the result is the same on
//! every back end.

mod assessment;
pub mod backend;
mod binned;
pub mod binning;
mod checksum;
pub mod column_search;
mod constraints;
mod continuation;
mod course;
mod custom;
mod dataset;
mod defaults;
mod descent;
mod dropout;
mod fingerprint;
mod fit;
pub mod fixed_point;
mod folds;
mod formula;
pub mod gain;
mod gradients;
mod grower;
mod history;
mod leaves;
mod loss;
pub mod memory;
mod metric;
pub mod moments;
pub mod ordered;
mod params;
mod problem;
pub mod quantiles;
mod random;
mod refit;
mod resumption;
pub mod sampling;
mod shards;
pub mod split;
mod spread;
mod targets;
mod task;
mod weighted_sums;

pub use assessment::assess;
pub use backend::Backend;
pub use binned::Batches;
pub use course::BoostingLoop;
pub use custom::{CustomLoss, CustomMetric, Scored};
pub use dataset::Dataset;
pub use defaults::{choose_params, fit_to_units};
pub use fingerprint::{fingerprint, hash_rounds};
pub use fit::BoostingState;
pub use folds::{Fold, Folds};
pub use history::Evaluation;
pub use loss::Loss;
pub use metric::{Evaluator, Input, Metric, MetricTerm, Term};
pub use params::{Device, Gpus, GrowPolicy, Objective, Parameter, Params, Settings};
pub use problem::{Inputs, Problem, ScoredTable, Start};
pub use refit::refit;
pub use resumption::{Saved, first_round};
pub use shards::check_shards;
pub use spread::MultiDeviceBackend;
pub use targets::Targets;
pub use task::{Task, TaskKind};
