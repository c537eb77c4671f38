//! Metrics for a model that is already trained.

use boskage_collective::ShardContext;
use boskage_math::ExactSum;
use boskage_model::{Link, Model, ModelCache, Output, PredictOptions, PredictRequest};
use boskage_runtime::{Result, ThreadPool, ensure};

use super::{Evaluator, MetricContext};
use crate::dataset::Dataset;
use crate::objective::{Targets, Task};
use crate::params::{Metric, Params, Settings};

/// What `data` would have scored as an evaluation set. With no `metrics`, the usual ones.
///
/// `sum_terms` is a back end's loop over the rows: it sums the metrics' terms for the given margins.
pub fn assess(
    model: &Model,
    cache: &ModelCache,
    data: &Dataset<'_>,
    metrics: &[Metric],
    thread_pool: &ThreadPool,
    sum_terms: impl Fn(&[f64], Link, &Evaluator, &ThreadPool) -> Result<Vec<ExactSum>>,
) -> Result<Vec<(Metric, f64)>> {
    let (settings, rows) = (&Settings::new(&Params::of_model(model)?)?, data.table.rows());
    let task =
        &Task::new(settings, model.classes.clone(), data.label_columns())?.inherit_from(model);
    let (given, outputs) = (data.label_columns(), model.outputs());
    ensure!(
        task.outputs() == outputs,
        Data,
        "the labels have {given} columns, but the model has {outputs} outputs"
    );
    data.check_target_names(&model.target_names)?;
    metrics.iter().try_for_each(|metric| metric.check(task))?;
    let metrics = &if metrics.is_empty() { Metric::usual(task) } else { metrics.to_vec() };
    let metric_context = MetricContext {
        custom: &[],
        metrics,
        task,
        settings,
        context: &ShardContext::single_process(rows),
        thread_pool,
    };
    let has_weight = (0..rows).any(|row| data.has_weight(row));
    ensure!(has_weight, Data, "there are no rows to evaluate on, or none with any weight");
    let ensure_numbers = |each: usize| {
        let bytes = rows.saturating_mul(each * size_of::<f64>());
        thread_pool.ensure_memory(bytes, format_args!("evaluating on {rows} rows"))
    };
    ensure_numbers(data.labels.len() + 2 * outputs + 1)?;
    let evaluator =
        Evaluator::new(Targets::new(data, task, metric_context.thread_pool)?, metric_context)?;
    // The margins, in two layouts. A metric that sorts them needs room for that too.
    ensure_numbers(if evaluator.needs_margins(metric_context) {
        3 * outputs + 5
    } else {
        2 * outputs
    })?;

    let options = PredictOptions::new(model, Output::Margin, None)?;
    let offsets = data.offsets_for(outputs);
    let offsets = offsets.as_deref().map(Vec::as_slice);
    let by_row =
        PredictRequest::new(options, cache, &data.table, offsets)?.run(cache, thread_pool)?;
    let margins = Vec::from_iter(
        (0..outputs).flat_map(|output| by_row[output..].iter().step_by(outputs).copied()),
    );
    let sums = sum_terms(&margins, task.link, &evaluator, thread_pool)?;
    Ok(metrics
        .iter()
        .copied()
        .zip(evaluator.metric_values(metric_context, sums, &margins)?)
        .collect())
}
