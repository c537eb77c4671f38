//! Objectives that the user writes, as a function from margins to gradients and hessians.

use std::sync::Arc;

use boskage_model::Link;
use boskage_runtime::{Result, ensure};

use super::line_search::LineSearch;
use super::losses::logistic::Logistic;
use super::losses::softmax::Softmax;
use super::scored::{Scored, to_row_major};
use super::spec::{Labels, Outputs};
use super::{
    ForestSupport, GradientSource, LabelRange, Loss, ObjectiveSpec, Targets, Task, TaskKind,
    WeightedRows,
};
use crate::params::MetricKind;

/// For labels that are numbers.
pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::ANY),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Custom,
    link: Link::Identity,
    model_link: None,
    metrics: &[MetricKind::Rmse, MetricKind::Mae, MetricKind::R2],
    forest: ForestSupport::None,
};

pub(super) const BINARY_SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Binary,
    labels: Labels::Classes,
    link: Link::Sigmoid,
    metrics: &[MetricKind::LogLoss, MetricKind::Error, MetricKind::Rmse],
    ..SPEC
};

pub(super) const MULTICLASS_SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Multiclass,
    labels: Labels::Classes,
    outputs: Outputs::PerClass,
    link: Link::Softmax,
    metrics: &[MetricKind::MulticlassLogLoss, MetricKind::MulticlassError],
    ..SPEC
};

/// Fills in a gradient and a hessian for each score, row-major.
pub type CustomLoss<'a> =
    Arc<dyn Fn(Scored<'_>, &mut [f64], &mut [f64]) -> Result<()> + Send + Sync + 'a>;

/// A hessian counts as 0 if it is negative by less than this fraction of the largest hessian, or of 1.
/// That allows for the rounding of a formula in single precision.
const HESSIAN_TOLERANCE: f64 = 1e-6;

/// Calls the loss, and checks what it gives. The `margins`, `gradients` and `hessians` are output-major.
/// The derivatives of rows of weight 0 are neither checked nor copied.
pub(crate) fn derivatives(
    loss: &CustomLoss<'_>,
    targets: &Targets,
    margins: &[f64],
    gradients: &mut [f64],
    hessians: &mut [f64],
) -> Result<()> {
    let rows = targets.rows;
    if rows == 0 {
        return Ok(());
    }
    let outputs = margins.len() / rows;
    let labels = &to_row_major(targets.labels(), rows, 0..rows);
    let scores = &to_row_major(margins, rows, 0..rows);
    // An entry that the loss does not fill stays NaN, and is refused.
    let mut given_gradients = vec![f64::NAN; margins.len()];
    let mut given_hessians = vec![f64::NAN; margins.len()];
    let scored = Scored { labels, scores, weights: None, outputs };
    loss(scored, &mut given_gradients, &mut given_hessians)?;

    let hessians_of = |row: usize| &given_hessians[row * outputs..][..outputs];
    let largest = targets.rows_with_weight().flat_map(hessians_of).copied().fold(1.0, f64::max);
    let min_hessian = -HESSIAN_TOLERANCE * largest;
    for row in targets.rows_with_weight() {
        for output in 0..outputs {
            let gradient = given_gradients[row * outputs + output];
            let hessian = given_hessians[row * outputs + output];
            ensure!(
                gradient.is_finite() && hessian.is_finite() && hessian >= min_hessian,
                Data,
                "the custom loss gave row {row} the gradient {gradient:?} and the hessian \
                 {hessian:?}; both must be finite, and a hessian that can be negative needs a floor"
            );
            gradients[output * rows + row] = gradient;
            hessians[output * rows + row] = hessian.max(0.0);
        }
    }
    Ok(())
}

/// The intercept of each output: the margin at which its gradients sum to 0. One call of the loss serves
/// the searches of all outputs.
pub(crate) fn intercepts(
    loss: &CustomLoss<'_>,
    task: &Task,
    rows: WeightedRows<'_>,
) -> Result<Vec<f64>> {
    /// A sum of gradients counts as 0 if it is below this fraction of the sum of their magnitudes.
    const GRADIENT_TOLERANCE: f64 = 1e-7;
    let (outputs, row_count) = (task.outputs(), rows.targets.rows);
    let starts = starting_intercepts(task, rows)?;
    let mut searches = Vec::from_iter(starts.into_iter().map(LineSearch::new));
    let mut gradients = vec![0.0; outputs * row_count];
    let mut hessians = vec![0.0; outputs * row_count];
    while !searches.iter().all(LineSearch::is_done) {
        let mut margins = Vec::with_capacity(outputs * row_count);
        for (output, search) in searches.iter().enumerate() {
            let offset = |row| rows.offsets.map_or(0.0, |offsets| offsets[row * outputs + output]);
            margins.extend((0..row_count).map(|row| search.point() + offset(row)));
        }
        derivatives(loss, rows.targets, &margins, &mut gradients, &mut hessians)?;

        for (output, search) in searches.iter_mut().enumerate() {
            let sums = rows.sum(3, |row, sums| {
                let index = output * row_count + row.index;
                sums.add(0, gradients[index]);
                sums.add(1, gradients[index].abs());
                sums.add(2, hessians[index]);
            })?;
            let (gradient, magnitude, hessian) = (&sums[0], &sums[1], &sums[2]);
            let is_zero = gradient.ratio(magnitude).abs() < GRADIENT_TOLERANCE;
            search.update(if is_zero { 0.0 } else { gradient.value() }, hessian.value());
        }
    }
    Ok(searches.iter().map(LineSearch::point).collect())
}

/// A classifier starts from the intercepts of the log loss, and any other task from 0.
fn starting_intercepts(task: &Task, rows: WeightedRows<'_>) -> Result<Vec<f64>> {
    let log_loss = match (&task.classes, task.outputs()) {
        (None, outputs) => return Ok(vec![0.0; outputs]),
        (Some(_), 1) => Loss::Logistic(Logistic { positive_weight: 1.0 }),
        (Some(_), _) => Loss::Softmax(Softmax { class: 0.0, hessian_factor: 1.0 }),
    };
    Loss::intercepts(&vec![log_loss; task.outputs()], rows)
}
