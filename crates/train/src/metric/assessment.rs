//! Evaluates a model that is already trained.

use boskage_collective::ShardContext;
use boskage_math::ExactSum;
use boskage_model::{Link, Model, ModelCache, Output, PredictOptions, PredictRequest};
use boskage_runtime::{Result, ThreadPool, ensure};

use super::{Evaluator, Measurement, MetricContext};
use crate::dataset::Dataset;
use crate::objective::{Targets, Task};
use crate::params::{Metric, Params, Settings};

/// The values that `data` would have had as an evaluation set after the last round. With no `metrics`,
/// those that are usual for the model's objective are computed.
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
    let (rows, outputs) = (data.table.rows(), model.outputs());
    let label_columns = data.label_columns();
    let settings = &Settings::new(&Params::of_model(model)?)?;
    let task = &Task::new(settings, model.classes.clone(), label_columns)?.inherit_from(model);
    ensure!(
        task.outputs() == outputs,
        Data,
        "the labels have {label_columns} columns, but the model has {outputs} outputs"
    );
    data.check_target_names(&model.target_names)?;
    metrics.iter().try_for_each(|metric| metric.check(task))?;
    let metrics = &if metrics.is_empty() { Metric::usual(task) } else { metrics.to_vec() };
    let has_weight = (0..rows).any(|row| data.has_weight(row));
    ensure!(has_weight, Data, "there are no rows to evaluate on, or none with any weight");

    let ensure_memory = |numbers_per_row: usize| {
        let bytes = rows.saturating_mul(numbers_per_row * size_of::<f64>());
        thread_pool.ensure_memory(bytes, format_args!("evaluating on {rows} rows"))
    };
    // The labels, a weight, and the margins in two layouts.
    ensure_memory(data.labels.len() + 2 * outputs + 1)?;
    let shard = &ShardContext::single_process(rows);
    let context =
        MetricContext { custom: &[], metrics, task, settings, context: shard, thread_pool };
    let targets = Targets::new(data, task, thread_pool)?;
    // A metric that sorts the rows needs room for that too.
    let sorts_rows = metrics.iter().any(|metric| metric.sorts_rows(task));
    ensure_memory(if sorts_rows { 3 * outputs + 5 } else { 2 * outputs })?;
    let evaluator = Evaluator::new(targets, context)?;

    let margins = predict_margins(model, cache, data, thread_pool)?;
    let term_sums = sum_terms(&margins, task.link, &evaluator, thread_pool)?;
    let values = evaluator.metric_values(context, Measurement::of_terms(term_sums), &margins)?;
    Ok(metrics.iter().copied().zip(values).collect())
}

/// Output-major, as a back end would hold them.
fn predict_margins(
    model: &Model,
    cache: &ModelCache,
    data: &Dataset<'_>,
    thread_pool: &ThreadPool,
) -> Result<Vec<f64>> {
    let outputs = model.outputs();
    let options = PredictOptions::new(model, Output::Margin, None)?;
    let offsets = data.offsets_for(outputs);
    let offsets = offsets.as_deref().map(Vec::as_slice);
    let request = PredictRequest::new(options, cache, &data.table, offsets, thread_pool)?;
    let row_major = request.run(cache, thread_pool)?;
    let of_output = |output| row_major[output..].iter().step_by(outputs);
    Ok((0..outputs).flat_map(of_output).copied().collect())
}
