//! Computes the metrics of one evaluation set.

use std::ops::Range;

use boskage_collective::ShardContext;
use boskage_math::ExactSum;
use boskage_runtime::{Result, ThreadPool, ensure};

use super::custom::{self, CustomMetric};
use super::history::mean;
use super::ranking::RankingMetric;
use super::scored_set::ScoredSet;
use super::spec::{HostFunction, Method, MetricSpec, TermArgs};
use super::{MetricTerm, Term};
use crate::objective::{RiskSets, Targets, Task, TaskKind, WeightedRows};
use crate::params::{Metric, Settings};
use crate::sort::Shard;

/// What all the evaluation sets of a fit have in common.
#[derive(Clone, Copy)]
pub(crate) struct MetricContext<'m> {
    /// The user's own metrics. Their values come before those of the built-in `metrics`.
    pub custom: &'m [CustomMetric<'m>],
    pub metrics: &'m [Metric],
    pub task: &'m Task,
    pub settings: &'m Settings,
    pub context: &'m ShardContext,
    pub thread_pool: &'m ThreadPool,
}

/// An evaluation set's labels, and what has been prepared from them for each metric.
pub struct Evaluator {
    pub targets: Targets,
    /// What a back end sums over the rows, for all the metrics that are means.
    pub metric_terms: Vec<MetricTerm>,
    /// Over all shards.
    total_weight: ExactSum,
    /// One for each built-in metric.
    prepared: Vec<PreparedMetric>,
}

/// A [`Method`], applied to one set. The `terms` are indices in [`Evaluator::metric_terms`].
enum PreparedMetric {
    Mean { terms: Range<usize> },
    RootMean { terms: Range<usize> },
    VarianceExplained { terms: Range<usize>, label_variances: Vec<f64> },
    PartialLikelihood(RiskSets),
    PerQuery(RankingMetric),
    OnHost(HostFunction),
}

impl Evaluator {
    pub(crate) fn new(targets: Targets, context: MetricContext<'_>) -> Result<Self> {
        let MetricContext { task, settings, .. } = context;
        let rows = WeightedRows {
            targets: &targets,
            offsets: None,
            outputs: 0,
            output: 0,
            thread_pool: context.thread_pool,
            collective: &*context.context.collective,
        };
        let total_weight = rows.total_weight()?;
        ensure!(total_weight.value() > 0.0, Data, "it has no rows, or none with any weight");

        // A multiclass term reads all of a row's scores at once.
        let outputs = if task.kind() == TaskKind::Multiclass { 1 } else { task.outputs() };
        let mut metric_terms = Vec::new();
        let mut prepared = Vec::new();
        for &metric in context.metrics {
            metric.check_targets(&targets, task, settings)?;
            let mut add_terms = |build: fn(TermArgs<'_>) -> Term| {
                let first = metric_terms.len();
                for output in 0..outputs {
                    let term = build(TermArgs { setting: metric.setting, settings, output });
                    metric_terms.push(MetricTerm { term, output });
                }
                first..metric_terms.len()
            };
            prepared.push(match MetricSpec::for_task(metric.kind, task).method {
                Method::Mean(build) => PreparedMetric::Mean { terms: add_terms(build) },
                Method::RootMean(build) => PreparedMetric::RootMean { terms: add_terms(build) },
                Method::VarianceExplained => PreparedMetric::VarianceExplained {
                    terms: add_terms(|_| Term::SquaredError),
                    label_variances: (0..outputs)
                        .map(|output| label_variance(rows.of_output(output)))
                        .collect::<Result<_>>()?,
                },
                Method::PartialLikelihood => {
                    let [times, upper_bounds] = targets.labels_of(0);
                    let risk_sets = RiskSets::new(times, upper_bounds, context.shard(&targets))?;
                    PreparedMetric::PartialLikelihood(risk_sets)
                }
                Method::PerQuery(build) => PreparedMetric::PerQuery(RankingMetric {
                    kind: build(settings),
                    cutoff: metric.setting.map(|cutoff| cutoff as usize),
                    value_without_relevant: if metric.zero_without_relevant { 0.0 } else { 1.0 },
                }),
                Method::OnHost(function) => PreparedMetric::OnHost(function),
            });
        }
        Ok(Self { targets, metric_terms, total_weight, prepared })
    }

    /// A copy for a back end that holds only these `rows`. It has the terms to sum, but cannot give
    /// [`metric_values`](Self::metric_values).
    pub(crate) fn window(&self, rows: Range<usize>) -> Self {
        Self {
            targets: self.targets.window(rows),
            metric_terms: self.metric_terms.clone(),
            total_weight: ExactSum::default(),
            prepared: Vec::new(),
        }
    }

    /// Whether any metric is computed on the host, so that the margins must be fetched.
    pub(crate) fn needs_margins(&self, context: MetricContext<'_>) -> bool {
        use PreparedMetric::*;
        let is_on_host = |metric: &PreparedMetric| match metric {
            Mean { .. } | RootMean { .. } | VarianceExplained { .. } => false,
            PartialLikelihood(_) | PerQuery(_) | OnHost(_) => true,
        };
        !context.custom.is_empty() || self.prepared.iter().any(is_on_host)
    }

    /// The value of each metric over all shards, from this shard's sum of each term and, if they are
    /// [needed](Self::needs_margins), its output-major `margins`.
    pub(crate) fn metric_values(
        &self,
        context: MetricContext<'_>,
        mut term_sums: Vec<ExactSum>,
        margins: &[f64],
    ) -> Result<Vec<f64>> {
        context.context.collective.sum_exactly(&mut term_sums)?;
        let term_means = Vec::from_iter(term_sums.iter().map(|sum| sum.ratio(&self.total_weight)));
        let means_of = |terms: &Range<usize>| term_means[terms.clone()].iter().copied();
        let shard = context.shard(&self.targets);
        let set = ScoredSet { task: context.task, targets: &self.targets, margins, shard };

        let mut values = custom::evaluate(context.custom, set)?;
        for (metric, prepared) in context.metrics.iter().zip(&self.prepared) {
            let value = match prepared {
                PreparedMetric::Mean { terms } => mean(means_of(terms)),
                PreparedMetric::RootMean { terms } => mean(means_of(terms)).sqrt(),
                PreparedMetric::VarianceExplained { terms, label_variances } => {
                    let outputs = means_of(terms).zip(label_variances);
                    mean(outputs.map(|(error, &variance)| r_squared(error, variance)))
                }
                PreparedMetric::PartialLikelihood(risk_sets) => {
                    risk_sets.negative_log_likelihood(margins, shard)?
                }
                PreparedMetric::PerQuery(ranking_metric) => {
                    ranking_metric.evaluate(set).map_err(|error| error.within(metric))?
                }
                PreparedMetric::OnHost(function) => {
                    function(set, metric.setting).map_err(|error| error.within(metric))?
                }
            };
            ensure!(
                value.is_finite(),
                Data,
                "{metric} has overflowed; lower learning_rate, or scale the labels and weights down"
            );
            values.push(value);
        }
        Ok(values)
    }
}

impl<'m> MetricContext<'m> {
    fn shard(self, targets: &'m Targets) -> Shard<'m> {
        Shard { weights: targets.weights(), context: self.context, thread_pool: self.thread_pool }
    }
}

fn label_variance(rows: WeightedRows<'_>) -> Result<f64> {
    let mean = rows.mean(|row| row.label)?;
    rows.mean(|row| (row.label - mean) * (row.label - mean))
}

/// With constant labels it is 1 for a perfect model and else 0, as in scikit-learn.
fn r_squared(mean_squared_error: f64, label_variance: f64) -> f64 {
    if label_variance > 0.0 {
        1.0 - mean_squared_error / label_variance
    } else {
        f64::from(mean_squared_error == 0.0)
    }
}
