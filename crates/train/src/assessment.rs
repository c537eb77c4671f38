//! Metrics for a model that is already trained.

use boskage_model::{Forest, Model, Output, Request};
use boskage_runtime::{Result, Workers, ensure};

use crate::targets::Labels;
use crate::weighted_sums::WeightedRows;
use crate::{Alone, Dataset, Loss, Metric, Params, Rows, Settings, cpu};

/// What `data` would have scored as an evaluation set. With no `metrics`, all that suit the model.
pub fn assess(
    model: &Model,
    forest: &Forest,
    data: &Dataset<'_>,
    metrics: &[Metric],
    workers: &Workers,
) -> Result<Vec<(Metric, f64)>> {
    let mut params = Params::new();
    model.params.iter().try_for_each(|(name, value)| params.set(name, value.clone()))?;
    let (settings, classes) = (Settings::new(&params)?, model.classes.as_ref());
    let loss = Loss::new(&settings, classes.map_or(0, |classes| classes.len()))?;
    metrics.iter().try_for_each(|metric| metric.check(settings.objective, loss))?;
    let metrics = if metrics.is_empty() { loss.metrics() } else { metrics };

    let labels = Labels::new(data, classes.is_some())?.encode(
        classes,
        (settings.objective, loss),
        workers,
    )?;
    let (weights, outputs) = (data.weights(), model.outputs());
    let weighted = WeightedRows {
        labels: &labels,
        weights,
        offsets: None,
        outputs,
        workers,
        collective: &Alone,
    };
    let weight = weighted.total_weight()?;
    ensure!(
        weight.value() > 0.0,
        Data,
        "there are no rows to evaluate on, or none with any weight"
    );

    let request = Request::new(model, &data.table, Output::Margin, None, data.offsets())?;
    let margins = request.run(forest, workers)?;
    let rows =
        Rows { features: request.features, labels, weights: data.weights.clone(), offsets: None };
    let sums = cpu::measure_margins(&margins, &rows, loss.link(), metrics, workers)?;
    metrics
        .iter()
        .zip(&sums)
        .map(|(&metric, sum)| Ok((metric, metric.finish(sum, &weight)?)))
        .collect()
}
