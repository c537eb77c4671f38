//! Metrics that the user writes.

use std::sync::Arc;

use boskage_runtime::{Result, ThreadPool};

use crate::objective::scored::to_row_major;
use crate::objective::{GpuScored, Scored, Targets, Task};

#[derive(Clone)]
pub struct CustomMetric<'a> {
    pub name: String,
    pub higher_is_better: bool,
    pub measure: MetricFunction<'a>,
    /// The same metric for arrays on a GPU, if it takes those.
    pub measure_on_gpu: Option<GpuMetric<'a>>,
}

type MetricFunction<'a> = Arc<dyn Fn(Scored<'_>) -> Result<f64> + Send + Sync + 'a>;

pub type GpuMetric<'a> = Arc<dyn Fn(GpuScored) -> Result<f64> + Send + Sync + 'a>;

/// Calls each metric that a back end has not `measured`. Rows of weight 0, such as those outside a fold, are
/// left out, so that a metric which ignores weights still scores the right rows.
pub(super) fn evaluate(
    metrics: &[CustomMetric<'_>],
    mut measured: Vec<Option<f64>>,
    task: &Task,
    targets: &Targets,
    margins: &[f64],
    thread_pool: &ThreadPool,
) -> Result<Vec<f64>> {
    measured.resize(metrics.len(), None);
    if let Some(values) = measured.iter().copied().collect() {
        return Ok(values);
    }
    let (labels, weights) = targets.for_custom_metrics();
    let scores =
        &to_row_major(&task.predictions(margins), targets.rows, targets.rows_with_weight());
    let scored = Scored {
        labels: &labels,
        scores,
        weights: weights.as_deref(),
        outputs: task.width(),
        thread_pool,
    };
    let value = |(metric, value): (&CustomMetric<'_>, Option<f64>)| {
        value.map_or_else(|| (metric.measure)(scored), Ok)
    };
    metrics.iter().zip(measured).map(value).collect()
}

impl Targets {
    /// The row-major labels of the rows that have weight, and their weights unless all are 1.
    pub fn for_custom_metrics(&self) -> (Vec<f64>, Option<Vec<f64>>) {
        let gather = |columns: &[f64]| to_row_major(columns, self.rows, self.rows_with_weight());
        let is_uneven = |weights: &Vec<f64>| weights.iter().any(|&weight| weight != 1.0);
        (gather(self.labels()), self.weights().map(gather).filter(is_uneven))
    }
}
