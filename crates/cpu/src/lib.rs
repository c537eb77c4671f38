//! The CPU back end: the histogram method of XGBoost (`hist`) and LightGBM, on integer sums.
//!
//! The trainer decides what to grow, and this crate does the work that touches rows. That work is
//! cut in two ways, so that each piece fits in a core's cache:
//!
//! - Rows are cut into *blocks*. Each block has its own margins, gradients and row lists, so a thread
//!   takes a block through a step without touching any other.
//! - Columns are cut into *tiles*. One thread builds, subtracts and scans a node's histogram for one
//!   tile. A histogram has a *cell* for each bin of each column.
//!
//! A tree learns from the *selected* rows. The others, which were sampled out or have weight 0, are
//! *idle*: they follow every split, so that their margins stay current, but enter no histogram.
//!
//! Start at [`CpuBackend`]. A round goes through these modules in turn:
//!
//! | Module | Step |
//! |---|---|
//! | `bin_matrix` | Once: bins the table, bundles features and lays out the tiles |
//! | `sampling` | Selects the rows |
//! | `gradients` | Computes their gradients and hessians, and rounds them to integers |
//! | `histogram` | Builds and subtracts histograms. Most of a fit's time is spent here |
//! | `split_search` | Finds the best splits, and shares that work among the threads |
//! | `row_partition` | Sends each node's rows to its children |
//! | `residuals`, `linear_leaves` | Finds what quantile leaves and linear leaves are fitted to |
//! | `margins`, `validation`, `metrics` | Adds trees to the margins, and sums the metrics' terms |
//!
//! Hot functions are `#[inline(always)]` because [`Simd`](boskage_math::Simd) enables an instruction
//! set only for the code that is inlined into its call.

mod backend;
mod bin_matrix;
mod block_state;
mod blocks;
mod gradients;
mod histogram;
mod linear_leaves;
mod margins;
mod metrics;
mod packed;
mod residuals;
mod row_partition;
mod sampling;
mod split_search;
mod validation;

pub use crate::backend::{CpuBackend, Tuning};
pub use crate::metrics::sum_metric_terms;
