//! Metrics: how good a model is on an evaluation set.
//!
//! `params/metric.rs` names each metric, `spec` describes it, and an [`Evaluator`] computes it. There
//! are three sorts:
//!
//! - Most are weighted means of a formula for each row, a [`Term`]. Back ends sum those where the
//!   margins are.
//! - Others, such as AUC and NDCG, depend on the order of the scores. Each is prepared for the labels
//!   once. A back end may then compute it itself, or leave it to the host, like the user's own metrics.
//! - A few are always computed `on_host`.
//!
//! `docs/adding-a-loss.md` shows how to add a metric.

pub mod ams;
mod assessment;
pub mod auc;
pub mod concordance;
pub mod curve;
mod custom;
mod evaluator;
pub(crate) mod history;
mod measurement;
mod on_host;
pub mod ranking;
mod sorting;
mod spec;
mod term;
#[cfg(test)]
mod tests;

pub use self::assessment::{Assessment, SumTerms};
pub use self::custom::{CustomMetric, GpuMetric};
pub use self::evaluator::Evaluator;
pub(crate) use self::evaluator::MetricContext;
pub use self::history::Evaluation;
pub use self::measurement::Measurement;
pub use self::sorting::SortingMetric;
pub use self::term::{MetricTerm, Term, TermInput};
