//! Metrics, and which objectives each can evaluate. Their names are in `params/metric.rs`.
//!
//! A metric that is a weighted mean over rows is a [`Term`], which back ends sum where the margins
//! are. The others sort the rows, and are computed on the host.

mod ams;
mod assessment;
mod auc;
mod concordance;
mod curve;
mod custom;
mod evaluator;
pub(crate) mod history;
mod ranking;
mod term;
#[cfg(test)]
mod tests;

use boskage_model::Link;
use boskage_runtime::{Result, ensure, short_list};

pub use self::assessment::assess;
pub use self::custom::CustomMetric;
pub use self::evaluator::Evaluator;
pub(crate) use self::evaluator::MetricContext;
pub use self::history::Evaluation;
pub use self::term::{MetricTerm, Term, TermInput};
use crate::objective::{Task, TaskKind};
use crate::params::{Metric, MetricKind};

impl MetricKind {
    fn can_evaluate(self, task: &Task) -> bool {
        use MetricKind::*;
        let task_kind = task.kind();
        let has_one_score = task.outputs() == 1;
        let has_own_labels = !matches!(task_kind, TaskKind::Multiclass | TaskKind::Survival);
        match self {
            LogLoss | KullbackLeibler | Focal => task.link == Link::Sigmoid,
            Hinge => task_kind == TaskKind::Binary,
            Auc | AucPr | AveragePrecision => {
                task_kind != TaskKind::Survival && task.link != Link::Sorted
            }
            MulticlassLogLoss | MulticlassError | AucMu => task_kind == TaskKind::Multiclass,
            Ams | Ndcg | Map | Precision => has_own_labels && has_one_score,
            // Each of these is the loss of one objective, and means nothing for any other.
            CrossEntropyLambda | CoxNll | AftNll => task.spec.metrics.contains(&self),
            IntervalAccuracy => AftNll.can_evaluate(task),
            Concordance => {
                task_kind == TaskKind::Survival
                    || (task_kind == TaskKind::Regression && has_one_score)
            }
            _ => has_own_labels && task.link != Link::Softplus,
        }
    }
}

impl Metric {
    pub(crate) fn check(self, task: &Task) -> Result<()> {
        ensure!(
            self.kind.can_evaluate(task),
            Parameter,
            "metric {self} cannot judge the objective {}; some that can are {}",
            task.objective,
            short_list(Self::usual(task))
        );
        Ok(())
    }

    /// The objective's own metric, and then a few others that people look at beside it.
    pub(crate) fn usual(task: &Task) -> Vec<Self> {
        task.spec
            .metrics
            .iter()
            .map(|&kind| Self { kind, setting: None, zero_without_relevant: false })
            .collect()
    }
}
