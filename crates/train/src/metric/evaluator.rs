//! Computes the metrics of one evaluation set.

use std::ops::Range;
use std::sync::Mutex;

use boskage_collective::ShardContext;
use boskage_math::{ExactSum, ln};
use boskage_runtime::{Result, ThreadPool, ensure};

use super::ams::Ams;
use super::auc::{Area, Auc, Averaging};
use super::concordance::Concordance;
use super::custom::{self, CustomMetric};
use super::history::mean;
use super::on_host::{HostMetric, HostSet, distribution_of};
use super::ranking::{QueryMetric, QueryMetrics, RankingMetric};
use super::spec::{Method, MetricSpec, TermArgs};
use super::{Measurement, MetricTerm, SortingMetric, Term};
use crate::objective::ranking::RelevanceGain;
use crate::objective::{RiskSets, Targets, Task, TaskKind, WeightedRows};
use crate::params::{Metric, Settings};
use crate::sort::Shard;
use crate::sort::bucket_sort::SampleSorter;

/// `nll@factor` tries this many factors above 1, in equal ratios.
const SPREAD_STEPS: u32 = 4;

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
    /// The rows that have weight, unless all do.
    pub rows_with_weight: Option<Vec<u32>>,
    /// What a back end sums over the rows, for all the metrics that are means.
    pub metric_terms: Vec<MetricTerm>,
    pub query_metrics: Option<QueryMetrics>,
    pub sorting_metrics: Vec<SortingMetric>,
    /// Over all shards.
    total_weight: ExactSum,
    /// One for each built-in metric.
    prepared: Vec<PreparedMetric>,
    /// It is kept between rounds, because fresh memory costs as much as the work on it.
    sorter: Mutex<SampleSorter>,
}

/// A [`Method`], applied to one set. The `terms` are indices in [`Evaluator::metric_terms`].
enum PreparedMetric {
    Mean {
        terms: Range<usize>,
    },
    RootMean {
        terms: Range<usize>,
    },
    VarianceExplained {
        terms: Range<usize>,
        label_variances: Vec<f64>,
    },
    LowestMean {
        terms: Range<usize>,
    },
    OnHost(HostMetric),
    /// An index in [`Evaluator::query_metrics`].
    PerQuery(usize),
    /// The next of the [`Evaluator::sorting_metrics`].
    Sorting,
}

impl Evaluator {
    pub(crate) fn new(targets: Targets, context: MetricContext<'_>) -> Result<Self> {
        let MetricContext { task, settings, .. } = context;
        let set @ HostSet { rows, .. } = context.host_set(&targets);
        let total_weight = rows.total_weight()?;
        ensure!(total_weight.value() > 0.0, Data, "it has no rows, or none with any weight");

        // A multiclass term reads all of a row's scores at once.
        let outputs = if task.kind() == TaskKind::Multiclass { 1 } else { task.width() };
        let mut metric_terms = Vec::new();
        let (mut ranking_metrics, mut sorting_metrics) = (Vec::new(), Vec::new());
        let mut prepared = Vec::new();
        let (shard, labels) = (context.shard(&targets), &targets.labels_by_output(task.outputs()));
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
            let mut add_sorting = |sorting_metric: Result<SortingMetric>| -> Result<_> {
                sorting_metrics.push(sorting_metric.map_err(|error| error.within(metric))?);
                Ok(PreparedMetric::Sorting)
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
                Method::Likelihood => {
                    let (first, distribution) =
                        (metric_terms.len(), distribution_of(task, settings));
                    let steps = if metric.setting.is_some() { SPREAD_STEPS } else { 0 };
                    let log_ratio = ln(metric.setting.unwrap_or(1.0)) / f64::from(SPREAD_STEPS);
                    let terms = (0..=steps)
                        .map(|step| Term::nll(distribution, f64::from(step) * log_ratio));
                    metric_terms.extend(terms.map(|term| MetricTerm { term, output: 0 }));
                    PreparedMetric::LowestMean { terms: first..metric_terms.len() }
                }
                Method::OnHost(kind) => {
                    let on_host = HostMetric::new(kind, metric.setting, settings, set);
                    PreparedMetric::OnHost(on_host.map_err(|error| error.within(metric))?)
                }
                Method::PerQuery(kind) => {
                    let counts_as_perfect =
                        kind != QueryMetric::Auc && !metric.zero_without_relevant;
                    ranking_metrics.push(RankingMetric {
                        kind,
                        cutoff: metric.setting.map(|cutoff| cutoff as usize),
                        value_without_relevant: f64::from(counts_as_perfect),
                    });
                    PreparedMetric::PerQuery(ranking_metrics.len() - 1)
                }
                Method::AreaUnder(area) => {
                    let is_multiclass = task.kind() == TaskKind::Multiclass;
                    let averaging =
                        if is_multiclass { Averaging::OneVsRest } else { Averaging::Outputs };
                    add_sorting(Auc::new(area, averaging, labels, shard).map(SortingMetric::Auc))?
                }
                Method::PairwiseArea => add_sorting(
                    Auc::new(Area::Roc, Averaging::OneVsOne, labels, shard).map(SortingMetric::Auc),
                )?,
                Method::Significance => {
                    add_sorting(Ams::new(labels[0], metric.setting, shard).map(SortingMetric::Ams))?
                }
                Method::ConcordanceIndex => {
                    // If the model predicts a time, a later time is a lower risk.
                    let risk_sign = if task.spec.predicts_hazard() { 1.0 } else { -1.0 };
                    let concordance = Concordance::new(targets.labels_of(0), risk_sign, shard);
                    add_sorting(concordance.map(SortingMetric::Concordance))?
                }
                Method::PartialLikelihood => {
                    let [times, upper_bounds] = targets.labels_of(0);
                    let risk_sets = RiskSets::new(times, upper_bounds, shard)?;
                    add_sorting(Ok(SortingMetric::PartialLikelihood(risk_sets.into())))?
                }
            });
        }
        let queries = targets.queries.as_deref().filter(|_| !ranking_metrics.is_empty());
        let query_metrics = queries.map(|queries| {
            QueryMetrics::new(
                ranking_metrics,
                RelevanceGain::of(settings),
                queries,
                labels[0],
                shard.weights,
            )
        });
        Ok(Self {
            query_metrics,
            sorting_metrics,
            total_weight,
            prepared,
            ..Self::of_terms(targets, metric_terms)
        })
    }

    fn of_terms(targets: Targets, metric_terms: Vec<MetricTerm>) -> Self {
        let has_weightless_rows = targets.weights().is_some_and(|weights| weights.contains(&0.0));
        let list_rows = || targets.rows_with_weight().map(|row| row as u32).collect();
        Self {
            rows_with_weight: has_weightless_rows.then(list_rows),
            targets,
            metric_terms,
            query_metrics: None,
            sorting_metrics: Vec::new(),
            total_weight: ExactSum::default(),
            prepared: Vec::new(),
            sorter: Mutex::default(),
        }
    }

    /// A copy for a back end that holds only some of the rows, whose `targets` these are. It has what can
    /// be summed over them, but cannot give [`metric_values`](Self::metric_values).
    pub(crate) fn for_rows(&self, targets: Targets) -> Self {
        let with_queries = self.query_metrics.as_ref().zip(targets.queries.as_deref());
        let query_metrics = with_queries.map(|(metrics, queries)| {
            metrics.for_rows(queries, targets.column(0), targets.weights())
        });
        Self { query_metrics, ..Self::of_terms(targets, self.metric_terms.clone()) }
    }

    /// Whether the `measurement` leaves any metric to the host, so that the margins must be fetched.
    pub(crate) fn needs_margins(
        &self,
        context: MetricContext<'_>,
        measurement: &Measurement,
    ) -> bool {
        (self.query_metrics.is_some() && measurement.query_sums.is_none())
            || (!self.sorting_metrics.is_empty() && measurement.sorting_values.is_none())
            || self.prepared.iter().any(|metric| matches!(metric, PreparedMetric::OnHost(_)))
            || measurement.custom_values.iter().flatten().count() < context.custom.len()
    }

    /// The value of each metric over all shards, from this shard's `measurement` and, if they are
    /// [needed](Self::needs_margins), its output-major `margins`.
    pub(crate) fn metric_values(
        &self,
        context: MetricContext<'_>,
        measurement: Measurement,
        margins: &[f64],
    ) -> Result<Vec<f64>> {
        let Measurement { mut term_sums, mut query_sums, sorting_values, custom_values } =
            measurement;
        let (task, targets, collective) =
            (context.task, &self.targets, &*context.context.collective);
        collective.sum_exactly(&mut term_sums)?;
        let term_means = Vec::from_iter(term_sums.iter().map(|sum| sum.ratio(&self.total_weight)));
        let means_of = |terms: &Range<usize>| term_means[terms.clone()].iter().copied();
        let mut query_mean = |index: usize| {
            let metrics = self.query_metrics.as_ref().expect("the targets were checked");
            let sums = match &mut query_sums {
                Some(sums) => sums,
                vacant => {
                    vacant.insert(metrics.sum(targets.column(0), margins, context.thread_pool)?)
                }
            };
            metrics.mean(index, sums[index].clone(), collective)
        };
        let mut measured = sorting_values.into_iter().flatten();
        let mut sorting_values = self.sorting_metrics.iter().map(|metric| {
            let sorter = &mut *self.sorter.lock().unwrap();
            let on_host =
                || metric.evaluate(task, targets, margins, sorter, context.shard(targets));
            measured.next().unwrap_or_else(on_host)
        });

        let mut values = custom::evaluate(
            context.custom,
            custom_values,
            task,
            targets,
            margins,
            context.thread_pool,
        )?;
        for (CustomMetric { name, .. }, value) in context.custom.iter().zip(&values) {
            ensure!(!value.is_nan(), Data, "the metric {name} gave NaN");
        }
        for (metric, prepared) in context.metrics.iter().zip(&self.prepared) {
            let value = match prepared {
                PreparedMetric::Mean { terms } => Ok(mean(means_of(terms))),
                PreparedMetric::RootMean { terms } => Ok(mean(means_of(terms)).sqrt()),
                PreparedMetric::VarianceExplained { terms, label_variances } => {
                    let outputs = means_of(terms).zip(label_variances);
                    Ok(mean(outputs.map(|(error, &variance)| r_squared(error, variance))))
                }
                PreparedMetric::LowestMean { terms } => {
                    Ok(means_of(terms).fold(f64::INFINITY, f64::min))
                }
                PreparedMetric::OnHost(metric) => metric.evaluate(
                    margins,
                    &mut self.sorter.lock().unwrap(),
                    context.host_set(targets),
                ),
                PreparedMetric::PerQuery(index) => query_mean(*index),
                PreparedMetric::Sorting => sorting_values.next().expect("each has been prepared"),
            };
            let value = value.map_err(|error| error.within(metric))?;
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
    fn host_set(self, targets: &'m Targets) -> HostSet<'m> {
        let (thread_pool, collective) = (self.thread_pool, &*self.context.collective);
        let rows =
            WeightedRows { targets, offsets: None, outputs: 0, output: 0, thread_pool, collective };
        HostSet { task: self.task, rows, shard: self.shard(targets) }
    }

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
