//! The metrics that sort all of a set's rows together, and so cannot be summed shard by shard.

use boskage_runtime::Result;

use super::ams::Ams;
use super::auc::{Auc, Averaging};
use super::concordance::Concordance;
use crate::objective::{RiskSets, Targets, Task};
use crate::sort::Shard;
use crate::sort::bucket_sort::SampleSorter;

/// One of them, prepared for the labels.
pub enum SortingMetric {
    Auc(Auc),
    Ams(Ams),
    Concordance(Concordance),
    PartialLikelihood(Box<RiskSets>),
}

impl SortingMetric {
    /// The value over all shards, from this shard's output-major `margins`.
    pub(super) fn evaluate(
        &self,
        task: &Task,
        targets: &Targets,
        margins: &[f64],
        sorter: &mut SampleSorter,
        shard: Shard,
    ) -> Result<f64> {
        let labels = &targets.labels_by_output(task.outputs());
        match self {
            Self::Auc(auc) if auc.averaging == Averaging::OneVsRest => {
                auc.evaluate(labels, &task.predictions(margins), sorter, shard)
            }
            Self::Auc(auc) => auc.evaluate(labels, margins, sorter, shard),
            Self::Ams(ams) => ams.evaluate(labels[0], margins, sorter, shard),
            Self::Concordance(concordance) => concordance.evaluate(margins, shard),
            Self::PartialLikelihood(risk_sets) => risk_sets.negative_log_likelihood(margins, shard),
        }
    }
}
