//! The metrics that no back end computes. The host fetches the margins for them.

use boskage_model::{Distribution, Link, best_class};
use boskage_runtime::{Result, ensure};

use super::auc::{Area, Auc, Averaging};
use super::curve::{ByClass, CurveRows, steps};
use super::history::mean;
use crate::objective::{Task, TaskKind, WeightedRows};
use crate::params::Settings;
use crate::sort::Shard;
use crate::sort::bucket_sort::SampleSorter;

#[derive(Clone, Copy)]
pub(super) enum HostMetricKind {
    Crps,
    Brier,
    F1,
    Ks,
    Gini,
}

/// One of them, prepared for the labels.
pub(super) enum HostMetric {
    Crps(Distribution),
    /// The squared error of the probabilities. It is summed over classes, and averaged over labels.
    Brier,
    /// The mean F1 score of the labels, or of the classes that occur or are predicted.
    F1 {
        threshold: f64,
    },
    /// The Kolmogorov-Smirnov statistic: the largest gap between the two classes' distributions of scores.
    Ks(Auc),
    /// The normalised Gini coefficient: `2 AUC - 1`, as a fraction of that of the labels' own order.
    ///
    /// A label counts as its `share` of the largest one, so each pair of rows weighs the difference of its
    /// labels. That is the area between the Lorenz curve and the diagonal.
    Gini {
        auc: Auc,
        shares: Vec<f64>,
        best: f64,
    },
}

/// What a metric reads of an evaluation set.
#[derive(Clone, Copy)]
pub(super) struct HostSet<'s> {
    pub task: &'s Task,
    pub rows: WeightedRows<'s>,
    pub shard: Shard<'s>,
}

pub(super) fn distribution_of(task: &Task, settings: &Settings) -> Distribution {
    let family = task.link.family().expect("the metric suits the task");
    Distribution { family, df: settings.student_t_df }
}

impl HostMetric {
    /// `setting` is the number after `@` in its name.
    pub(super) fn new(
        kind: HostMetricKind,
        setting: Option<f64>,
        settings: &Settings,
        HostSet { task, rows, shard }: HostSet<'_>,
    ) -> Result<Self> {
        let roc = |labels: &[f64]| Auc::new(Area::Roc, Averaging::Outputs, &[labels], shard);
        let labels = rows.targets.column(0);
        Ok(match kind {
            HostMetricKind::Crps => Self::Crps(distribution_of(task, settings)),
            HostMetricKind::Brier => Self::Brier,
            HostMetricKind::F1 => {
                ensure!(
                    setting.is_none() || task.link == Link::Sigmoid,
                    Parameter,
                    "only a probability of two classes has a threshold; drop it"
                );
                Self::F1 { threshold: setting.unwrap_or(0.5) }
            }
            HostMetricKind::Ks => Self::Ks(roc(labels)?),
            HostMetricKind::Gini => {
                let largest =
                    rows.iter().map(|(row, _)| row.label).fold(f64::MIN_POSITIVE, f64::max);
                let largest = rows.collective.share(largest)?.into_iter().fold(0.0, f64::max);
                let shares = Vec::from_iter(labels.iter().map(|label| label / largest));
                let auc = roc(&shares)?;
                let area =
                    auc.evaluate(&[&shares], &shares, &mut SampleSorter::default(), shard)?;
                Self::Gini { auc, shares, best: 2.0 * area - 1.0 }
            }
        })
    }

    /// The value over all shards, from this shard's output-major `margins`.
    pub(super) fn evaluate(
        &self,
        margins: &[f64],
        sorter: &mut SampleSorter,
        HostSet { task, rows, shard }: HostSet<'_>,
    ) -> Result<f64> {
        let (count, is_multiclass) = (rows.targets.rows, task.kind() == TaskKind::Multiclass);
        match self {
            Self::Crps(distribution) => rows.mean(|row| {
                distribution.crps([margins[row.index], margins[count + row.index]], row.label)
            }),
            Self::Brier => {
                let (probabilities, mut total) = (task.predictions(margins), 0.0);
                for output in 0..task.outputs() {
                    total += rows.of_output(output).mean(|row| {
                        let outcome = if is_multiclass {
                            f64::from(row.label == output as f64)
                        } else {
                            row.label
                        };
                        let error = probabilities[output * count + row.index] - outcome;
                        error * error
                    })?;
                }
                Ok(if is_multiclass { total } else { total / task.outputs() as f64 })
            }
            Self::F1 { .. } if is_multiclass => f1_of_classes(margins, task.outputs(), rows),
            Self::F1 { threshold } => {
                f1_of_labels(&task.predictions(margins), *threshold, task, rows)
            }
            Self::Ks(Auc { rows: with_weight, curves, .. }) => {
                let set = CurveRows { rows: with_weight, labels: &[rows.targets.column(0)], shard };
                let bands =
                    curves[0].trace(set, margins, sorter, |band| Vec::from_iter(steps(band)))?;
                let (totals, mut above) = (curves[0].totals, ByClass::default());
                let gaps = bands.into_iter().flatten().map(|step| {
                    above = above + step;
                    above.positive as f64 / totals.positive as f64
                        - above.negative as f64 / totals.negative as f64
                });
                Ok(gaps.map(f64::abs).fold(0.0, f64::max))
            }
            Self::Gini { auc, shares, best } => {
                // A probability can round to 1 where margins still differ.
                let means = task.link.family().map(|_| task.predictions(margins));
                let area =
                    auc.evaluate(&[shares], means.as_deref().unwrap_or(margins), sorter, shard)?;
                Ok(if *best > 0.0 { (2.0 * area - 1.0) / best } else { 0.0 })
            }
        }
    }
}

fn f1_of_labels(
    predictions: &[f64],
    threshold: f64,
    task: &Task,
    rows: WeightedRows<'_>,
) -> Result<f64> {
    let of_output = |output: usize| {
        let [hits, either] = rows.of_output(output).sum_each(|row| {
            let predicted =
                f64::from(predictions[output * rows.targets.rows + row.index] > threshold);
            [predicted * row.label, predicted + row.label]
        })?;
        Ok(if either.value() > 0.0 { 2.0 * hits.ratio(&either) } else { 0.0 })
    };
    Ok(mean((0..task.outputs()).map(of_output).collect::<Result<Vec<_>>>()?.into_iter()))
}

fn f1_of_classes(margins: &[f64], classes: usize, rows: WeightedRows<'_>) -> Result<f64> {
    let sums = rows.sum(2 * classes, |row, sums| {
        let of_row =
            Vec::from_iter(margins[row.index..].iter().step_by(rows.targets.rows).copied());
        let (actual, predicted) = (row.label as usize, best_class(&of_row) as usize);
        sums.add(actual, f64::from(actual == predicted));
        sums.add(classes + actual, 1.0);
        sums.add(classes + predicted, 1.0);
    })?;
    let (hits, either) = sums.split_at(classes);
    let present = hits.iter().zip(either).filter(|(_, either)| either.value() > 0.0);
    Ok(mean(Vec::from_iter(present.map(|(hits, either)| 2.0 * hits.ratio(either))).into_iter()))
}
