//! Losses and metrics that the user writes. They see arrays row after row, where back ends keep
//! them output after output.

use std::sync::Arc;

use boskage_model::Link;
use boskage_runtime::{Result, bail};

use super::line_search::Descent;
use super::losses::logistic::Logistic;
use super::losses::softmax::Softmax;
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

/// Rows with their scores, as a user's own loss or metric is given them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Scored<'s> {
    pub(crate) labels: &'s [f64],
    pub(crate) scores: &'s [f64],
    pub(crate) weights: Option<&'s [f64]>,
    pub(crate) outputs: usize,
}

impl<'s> Scored<'s> {
    /// Row after row. A class is given as its position, and a survival time as its two bounds.
    pub fn labels(&self) -> &'s [f64] {
        self.labels
    }

    /// Row after row: margins for a loss, and predictions for a metric.
    pub fn scores(&self) -> &'s [f64] {
        self.scores
    }

    /// For a metric, the rows' weights, unless all are 1. A loss gets none, since the trainer
    /// applies them.
    pub fn weights(&self) -> Option<&'s [f64]> {
        self.weights
    }

    /// How many scores each row has.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.scores.len() / self.outputs
    }
}

/// Fills in a gradient and a hessian for each score.
pub type CustomLoss<'a> =
    Arc<dyn Fn(Scored<'_>, &mut [f64], &mut [f64]) -> Result<()> + Send + Sync + 'a>;

/// Of an array that lies column after column, the `chosen` rows one after another.
pub(crate) fn by_rows(
    columns: &[f64],
    rows: usize,
    chosen: impl Iterator<Item = usize>,
) -> Vec<f64> {
    let width = columns.len() / rows.max(1);
    chosen.flat_map(|row| (0..width).map(move |column| columns[column * rows + row])).collect()
}

/// A hessian that is negative by less than this share of the greatest, or of 1, counts as 0. The
/// rounding of a formula in single precision stays within that.
const HESSIAN_ROUNDING: f64 = 1e-6;

/// Calls the loss, and checks what it gives. The `margins` and both results are output-major.
pub(crate) fn derivatives(
    loss: &CustomLoss<'_>,
    targets: &Targets,
    margins: &[f64],
    out_gradients: &mut [f64],
    out_hessians: &mut [f64],
) -> Result<()> {
    let (rows, cells) = (targets.rows, margins.len());
    let Some(outputs) = cells.checked_div(rows) else { return Ok(()) };
    let [labels, scores] = [targets.labels(), margins].map(|all| by_rows(all, rows, 0..rows));
    let (mut gradients, mut hessians) = (vec![f64::NAN; cells], vec![f64::NAN; cells]);
    loss(
        Scored { labels: &labels, scores: &scores, weights: None, outputs },
        &mut gradients,
        &mut hessians,
    )?;
    let counts = |&row: &usize| targets.weights().is_none_or(|all| all[row] > 0.0);
    let counted = (0..rows).filter(counts).flat_map(|row| &hessians[row * outputs..][..outputs]);
    let smallest_hessian = -HESSIAN_ROUNDING * counted.copied().fold(1.0, f64::max);
    for row in (0..rows).filter(counts) {
        for output in 0..outputs {
            let (gradient, hessian) =
                (gradients[row * outputs + output], hessians[row * outputs + output]);
            if !(gradient.is_finite() && hessian.is_finite() && hessian >= smallest_hessian) {
                bail!(
                    Data,
                    "the custom loss gave row {row} the gradient {gradient:?} and the hessian \
                     {hessian:?}; both must be finite, and a hessian that can be negative needs a floor"
                );
            }
            out_gradients[output * rows + row] = gradient;
            out_hessians[output * rows + row] = hessian.max(0.0);
        }
    }
    Ok(())
}

/// Searches for all outputs' intercepts at once, from those that the classes imply, if any.
pub(crate) fn intercepts(
    loss: &CustomLoss<'_>,
    task: &Task,
    rows: WeightedRows<'_>,
) -> Result<Vec<f64>> {
    /// As a share of the gradients' sizes, what they may lack of cancelling.
    const ROUNDING: f64 = 1e-7;
    let (outputs, count) = (task.outputs(), rows.targets.rows);
    let like = match (&task.classes, outputs) {
        (None, _) => Loss::Precomputed,
        (_, 1) => Loss::Logistic(Logistic { positive_weight: 1.0 }),
        _ => Loss::Softmax(Softmax { class: 0.0, hessian_factor: 1.0 }),
    };
    let starts = Loss::intercepts(&vec![like; outputs], rows)?;
    let mut descents: Vec<Descent> = starts.into_iter().map(Descent::new).collect();
    let (mut gradients, mut hessians) = (vec![0.0; outputs * count], vec![0.0; outputs * count]);
    while descents.iter().any(|descent| descent.next().is_some()) {
        let margin = |cell: usize| {
            let (output, row) = (cell / count, cell % count);
            descents[output].finish() + rows.offsets.map_or(0.0, |all| all[row * outputs + output])
        };
        derivatives(
            loss,
            rows.targets,
            &Vec::from_iter((0..outputs * count).map(margin)),
            &mut gradients,
            &mut hessians,
        )?;
        for (output, descent) in descents.iter_mut().enumerate() {
            let [gradients, hessians] = [&gradients, &hessians].map(|all| &all[output * count..]);
            let sums = rows.sum(3, |row, sums| {
                sums.add(0, gradients[row.index]);
                sums.add(1, gradients[row.index].abs());
                sums.add(2, hessians[row.index]);
            })?;
            let cancels = sums[0].ratio(&sums[1]).abs() < ROUNDING;
            descent.observe(if cancels { 0.0 } else { sums[0].value() }, sums[2].value());
        }
    }
    Ok(descents.iter().map(Descent::finish).collect())
}
