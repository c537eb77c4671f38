//! Training: one grower that holds all policy, over a [`Backend`] that holds the rows.
//!
//! A [`Problem`] is a [`Dataset`] made ready under some [`Params`]. A [`Fit`] adds rounds to it.
//! `docs/architecture.md` explains why the result is the same on every back end.

mod assessment;
pub mod backend;
pub mod binning;
mod collective;
pub mod cpu;
mod dataset;
mod fit;
pub mod fixed_point;
pub mod gain;
mod grower;
mod loss;
mod metric;
pub mod ordered;
mod params;
mod problem;
pub mod split;
mod targets;
mod weighted_sums;

pub use assessment::assess;
pub use backend::Backend;
pub use collective::{Alone, Collective, Member, RowNumbers};
pub use dataset::Dataset;
pub use fit::{Evaluation, Fit};
pub use loss::Loss;
pub use metric::{Metric, MetricInput};
pub use params::{Device, GrowPolicy, Objective, Parameter, Params, Settings};
pub use problem::{Problem, Rows};
