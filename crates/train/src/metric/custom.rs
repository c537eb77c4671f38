//! Metrics that the user writes.

use std::sync::Arc;

use boskage_runtime::{Result, ensure};

use crate::objective::custom::by_rows;
use crate::objective::{Scored, Targets, Task};

#[derive(Clone)]
pub struct CustomMetric<'a> {
    pub name: String,
    pub higher_is_better: bool,
    pub measure: MetricFunction<'a>,
}

type MetricFunction<'a> = Arc<dyn Fn(Scored<'_>) -> Result<f64> + Send + Sync + 'a>;

/// A metric sees only the rows that have weight, so that it may ignore weights.
pub(crate) fn measure(
    metrics: &[CustomMetric<'_>],
    targets: &Targets,
    task: &Task,
    margins: &[f64],
) -> Result<Vec<f64>> {
    if metrics.is_empty() {
        return Ok(Vec::new());
    }
    let counts = |&row: &usize| targets.weights().is_none_or(|all| all[row] > 0.0);
    let pick = |columns: &[f64]| by_rows(columns, targets.rows, (0..targets.rows).filter(counts));
    let (labels, scores) = (&pick(targets.labels()), &pick(&task.predictions(margins)));
    let weights = targets.weights().map(pick).filter(|all| all.iter().any(|&weight| weight != 1.0));
    let scored = Scored { labels, scores, weights: weights.as_deref(), outputs: task.outputs() };
    let value = |CustomMetric { name, measure, .. }: &CustomMetric<'_>| {
        let value = measure(scored)?;
        ensure!(!value.is_nan(), Data, "the metric {name} gave NaN");
        Ok(value)
    };
    metrics.iter().map(value).collect()
}
