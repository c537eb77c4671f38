//! Metrics that the user writes.

use std::sync::Arc;

use boskage_runtime::{Result, ensure};

use super::scored_set::ScoredSet;
use crate::objective::Scored;
use crate::objective::scored::to_row_major;

#[derive(Clone)]
pub struct CustomMetric<'a> {
    pub name: String,
    pub higher_is_better: bool,
    pub measure: MetricFunction<'a>,
}

type MetricFunction<'a> = Arc<dyn Fn(Scored<'_>) -> Result<f64> + Send + Sync + 'a>;

/// Calls each metric. Rows of weight 0, such as those outside a fold, are left out, so that a metric
/// which ignores weights still scores the right rows.
pub(super) fn evaluate(metrics: &[CustomMetric<'_>], set: ScoredSet<'_>) -> Result<Vec<f64>> {
    if metrics.is_empty() {
        return Ok(Vec::new());
    }
    let ScoredSet { task, targets, margins, .. } = set;
    let gather = |columns: &[f64]| to_row_major(columns, targets.rows, targets.rows_with_weight());
    let labels = &gather(targets.labels());
    let scores = &gather(&task.predictions(margins));
    let weights = targets.weights().map(gather);
    let weights = weights.as_deref().filter(|weights| weights.iter().any(|&weight| weight != 1.0));
    let scored = Scored { labels, scores, weights, outputs: task.outputs() };

    let value = |CustomMetric { name, measure, .. }: &CustomMetric<'_>| {
        let value = measure(scored)?;
        ensure!(!value.is_nan(), Data, "the metric {name} gave NaN");
        Ok(value)
    };
    metrics.iter().map(value).collect()
}
