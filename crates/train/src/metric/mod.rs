//! Metrics: how good a model is on an evaluation set.
//!
//! `params/metric.rs` names each metric, `spec` describes it, and an [`Evaluator`] computes it. There
//! are two sorts:
//!
//! - Most are weighted means of a formula for each row, a [`Term`]. Back ends sum those where the
//!   margins are.
//! - The others, such as AUC and NDCG, depend on the order of the scores. They are computed on the
//!   host, as are the user's own metrics.
//!
//! `docs/adding-a-loss.md` shows how to add a metric.

mod ams;
mod assessment;
mod auc;
mod concordance;
mod curve;
mod custom;
mod evaluator;
pub(crate) mod history;
mod ranking;
mod scored_set;
mod spec;
mod term;
#[cfg(test)]
mod tests;

pub use self::assessment::assess;
pub use self::custom::CustomMetric;
pub use self::evaluator::Evaluator;
pub(crate) use self::evaluator::MetricContext;
pub use self::history::Evaluation;
pub use self::term::{MetricTerm, Term, TermInput};
