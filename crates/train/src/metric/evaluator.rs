//! Measures a model on one set of rows.

use std::ops::Range;

use boskage_collective::ShardContext;
use boskage_math::ExactSum;
use boskage_runtime::{Result, ThreadPool, bail, ensure};

use super::auc::{self, Area};
use super::custom::{self, CustomMetric};
use super::history::mean as average;
use super::ranking::{self, QueryMetric};
use super::{MetricTerm, Term, ams, concordance};
use crate::objective::ranking::RelevanceGain;
use crate::objective::{LabelRange, Loss, RiskSets, Targets, Task, TaskKind, WeightedRows};
use crate::params::{Metric, MetricKind, Settings};
use crate::sort::Shard;

/// What is measured on every set. The user's own metrics come first.
#[derive(Clone, Copy)]
pub(crate) struct MetricContext<'m> {
    pub custom: &'m [CustomMetric<'m>],
    pub metrics: &'m [Metric],
    pub task: &'m Task,
    pub settings: &'m Settings,
    pub context: &'m ShardContext,
    pub thread_pool: &'m ThreadPool,
}

pub struct Evaluator {
    pub targets: Targets,
    pub metric_terms: Vec<MetricTerm>,
    weight: ExactSum,
    /// One for each built-in metric.
    plans: Vec<MetricPlan>,
}

enum MetricPlan {
    /// The mean over some probes of their weighted means.
    Mean(Range<usize>),
    /// The same, with the variance of each output's labels.
    Explained(Range<usize>, Vec<f64>),
    Cox(RiskSets),
    /// It needs every margin on the host.
    Ordered,
}

impl Evaluator {
    pub(crate) fn new(targets: Targets, metric_context: MetricContext<'_>) -> Result<Self> {
        let MetricContext { task, context, thread_pool, .. } = metric_context;
        let collective = &*context.collective;
        let rows = WeightedRows {
            targets: &targets,
            offsets: None,
            outputs: 0,
            output: 0,
            thread_pool,
            collective,
        };
        let weight = rows.total_weight()?;
        ensure!(weight.value() > 0.0, Data, "it has no rows, or none with any weight");

        let (mut metric_terms, mut plans) = (Vec::new(), Vec::new());
        for &metric in metric_context.metrics {
            metric.check_labels(&targets, metric_context)?;
            let outputs = if task.kind() == TaskKind::Multiclass { 1 } else { task.outputs() };
            let metric_term =
                |output| Some(MetricTerm { term: metric.term(output, metric_context)?, output });
            let first = metric_terms.len();
            metric_terms.extend((0..outputs).filter_map(metric_term));
            plans.push(match metric.kind {
                MetricKind::R2 => {
                    let variances = (0..outputs).map(|output| variance(rows.of_output(output)));
                    MetricPlan::Explained(
                        first..metric_terms.len(),
                        variances.collect::<Result<_>>()?,
                    )
                }
                MetricKind::CoxNll => {
                    let [times, uppers] = targets.labels_of(0);
                    MetricPlan::Cox(RiskSets::new(times, uppers, shard(&targets, metric_context))?)
                }
                _ if metric_terms.len() > first => MetricPlan::Mean(first..metric_terms.len()),
                _ => MetricPlan::Ordered,
            });
        }
        Ok(Self { targets, metric_terms, weight, plans })
    }

    /// What a back end needs to sum the probes over some rows. It gives no verdicts.
    pub(crate) fn window(&self, rows: Range<usize>) -> Self {
        let (targets, metric_terms) = (self.targets.window(rows), self.metric_terms.clone());
        Self { targets, metric_terms, weight: ExactSum::default(), plans: Vec::new() }
    }

    pub(crate) fn needs_margins(&self, metric_context: MetricContext<'_>) -> bool {
        let reads_margins =
            |plan: &MetricPlan| matches!(plan, MetricPlan::Cox(_) | MetricPlan::Ordered);
        !metric_context.custom.is_empty() || self.plans.iter().any(reads_margins)
    }

    /// Each metric's value, from this shard's `sums` of the probes, and its `margins` if they are
    /// needed. Those lie output after output.
    pub(crate) fn metric_values(
        &self,
        metric_context: MetricContext<'_>,
        mut sums: Vec<ExactSum>,
        margins: &[f64],
    ) -> Result<Vec<f64>> {
        metric_context.context.collective.sum_exactly(&mut sums)?;
        let means: Vec<f64> = sums.iter().map(|sum| sum.ratio(&self.weight)).collect();
        let mut values =
            custom::measure(metric_context.custom, &self.targets, metric_context.task, margins)?;
        for (metric, plan) in metric_context.metrics.iter().zip(&self.plans) {
            let value = match plan {
                MetricPlan::Mean(metric_terms) => {
                    match average(means[metric_terms.clone()].iter().copied()) {
                        mean if matches!(metric.kind, MetricKind::Rmse | MetricKind::Rmsle) => {
                            mean.sqrt()
                        }
                        mean => mean,
                    }
                }
                MetricPlan::Explained(metric_terms, variances) => average(
                    means[metric_terms.clone()].iter().zip(variances).map(|(&error, &variance)| {
                        if variance > 0.0 {
                            1.0 - error / variance
                        } else {
                            f64::from(error == 0.0)
                        }
                    }),
                ),
                MetricPlan::Cox(sets) => {
                    sets.negative_log_likelihood(margins, shard(&self.targets, metric_context))?
                }
                MetricPlan::Ordered => self
                    .ordered(*metric, metric_context, margins)
                    .map_err(|error| error.within(metric))?,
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

    fn ordered(
        &self,
        metric: Metric,
        metric_context: MetricContext<'_>,
        margins: &[f64],
    ) -> Result<f64> {
        let (task, targets, shard) =
            (metric_context.task, &self.targets, shard(&self.targets, metric_context));
        let ([labels, uppers], outputs) = (targets.labels_of(0), task.outputs());
        let by_query = |kind| {
            let (top, empty) =
                (metric.setting.map(|top| top as usize), f64::from(!metric.zero_without_relevant));
            let queries = targets.queries.as_ref().expect("the labels were checked");
            ranking::mean_over_queries(kind, top, empty, queries, labels, margins, shard)
        };
        let area = |kind| {
            if task.kind() == TaskKind::Multiclass {
                let probabilities = task.predictions(margins);
                return auc::area_one_vs_rest(kind, labels, &probabilities, outputs, shard);
            }
            let of_output = |output: usize| {
                let scores = &margins[output * targets.rows..][..targets.rows];
                auc::area(kind, targets.labels_of(output)[0], scores, shard)
            };
            Ok(average((0..outputs).map(of_output).collect::<Result<Vec<f64>>>()?.into_iter()))
        };
        match metric.kind {
            MetricKind::Auc if task.kind() == TaskKind::Ranking => by_query(QueryMetric::Auc),
            MetricKind::Auc => area(Area::Roc),
            MetricKind::AucPr => area(Area::PrecisionRecall),
            MetricKind::AveragePrecision => area(Area::AveragePrecision),
            MetricKind::AucMu => auc::auc_mu(labels, margins, outputs, shard),
            MetricKind::Ams => ams::median_significance(labels, margins, metric.setting, shard),
            MetricKind::Ndcg => {
                by_query(QueryMetric::Ndcg(RelevanceGain::of(metric_context.settings)))
            }
            MetricKind::Map => by_query(QueryMetric::Map),
            MetricKind::Precision => by_query(QueryMetric::Precision),
            _ if task.spec.predicts_hazard() => {
                concordance::concordance(labels, uppers, margins, shard)
            }
            _ => {
                let risks: Vec<f64> = margins.iter().map(|margin| -margin).collect();
                concordance::concordance(labels, uppers, &risks, shard)
            }
        }
    }
}

fn shard<'s>(targets: &'s Targets, metric_context: MetricContext<'s>) -> Shard<'s> {
    Shard {
        weights: targets.weights(),
        context: metric_context.context,
        thread_pool: metric_context.thread_pool,
    }
}

fn variance(rows: WeightedRows<'_>) -> Result<f64> {
    let mean = rows.mean(|row| row.label)?;
    rows.mean(|row| (row.label - mean) * (row.label - mean))
}

impl Metric {
    /// `None` if the metric is no mean over rows. Its setting falls back on the parameters.
    fn term(
        self,
        output: usize,
        MetricContext { settings, task, .. }: MetricContext<'_>,
    ) -> Option<Term> {
        let or = |default| self.setting.unwrap_or(default);
        let alpha = or(settings.quantile_level(output));
        let (delta, power) = (or(settings.huber_delta), or(settings.tweedie_variance_power));
        Some(match (self.kind, task.losses[0]) {
            (MetricKind::Rmse | MetricKind::Mse | MetricKind::R2, _) => Term::SquaredError,
            (MetricKind::Mae, _) => Term::AbsoluteError,
            (MetricKind::Rmsle, _) => Term::SquaredLogError,
            (MetricKind::Mape, _) => Term::RelativeError { floor: or(settings.mape_floor) },
            (MetricKind::Quantile, _) => Term::Pinball { alpha },
            (MetricKind::Expectile, _) => Term::Expectile { alpha },
            (MetricKind::Huber, _) => Term::Huber { delta },
            (MetricKind::PseudoHuber, _) => Term::PseudoHuber { delta },
            (MetricKind::Fair, _) => Term::Fair { c: or(settings.fair_c) },
            (MetricKind::Poisson, _) => Term::PoissonKernel,
            (MetricKind::PoissonNll, _) => Term::PoissonNll,
            (MetricKind::PoissonDeviance, _) => Term::PoissonDeviance,
            (MetricKind::GammaNll, _) => Term::GammaNll,
            (MetricKind::GammaDeviance, _) => Term::GammaDeviance,
            // Tweedie's formulas divide by `power - 1`, and tend to Poisson's.
            (MetricKind::TweedieNll, _) if power == 1.0 => Term::PoissonKernel,
            (MetricKind::TweedieDeviance, _) if power == 1.0 => Term::PoissonDeviance,
            (MetricKind::TweedieNll, _) => Term::TweedieNll { power },
            (MetricKind::TweedieDeviance, _) => Term::TweedieDeviance { power },
            (MetricKind::LogLoss, _) => Term::LogLoss { positive_weight: 1.0 },
            (MetricKind::KullbackLeibler, _) => Term::KullbackLeibler,
            (MetricKind::CrossEntropyLambda, _) => Term::Exposure,
            (MetricKind::Focal, _) => {
                Term::Focal { positive_weight: 1.0, gamma: or(settings.focal_gamma) }
            }
            (MetricKind::Hinge, _) => Term::Hinge { positive_weight: 1.0 },
            (MetricKind::Error, _) => Term::Error { threshold: or(0.5) },
            (MetricKind::MulticlassLogLoss, _) => Term::Surprise,
            (MetricKind::MulticlassError, _) => Term::Miss { top: or(1.0) },
            (MetricKind::AftNll, Loss::AftNormal(aft)) => Term::AftNormal { scale: aft.scale },
            (MetricKind::AftNll, Loss::AftLogistic(aft)) => Term::AftLogistic { scale: aft.scale },
            (MetricKind::AftNll, Loss::AftExtreme(aft)) => Term::AftExtreme { scale: aft.scale },
            (MetricKind::IntervalAccuracy, _) => Term::WithinBounds,
            _ => return None,
        })
    }

    fn check_labels(self, targets: &Targets, metric_context: MetricContext<'_>) -> Result<()> {
        use MetricKind::*;
        let task_kind = metric_context.task.kind();
        if targets.has_bounds() && task_kind != TaskKind::Survival {
            bail!(Data, "metric {self} cannot judge label_bounds; give a metric of your own");
        }
        ensure!(
            targets.queries.is_some() || !matches!(self.kind, Ndcg | Map | Precision),
            Data,
            "metric {self} ranks rows within queries; give each row's query as group"
        );
        let range = match (self.kind, self.term(0, metric_context)) {
            (Rmsle, _) => LabelRange::ABOVE_MINUS_ONE,
            (_, Some(Term::RelativeError { floor: 0.0 })) => LabelRange::NOT_ZERO,
            (Poisson | PoissonNll | PoissonDeviance | TweedieNll | TweedieDeviance, _) => {
                LabelRange::NOT_NEGATIVE
            }
            (GammaNll | GammaDeviance, _) => LabelRange::POSITIVE,
            (Auc, _) if task_kind == TaskKind::Ranking => return Ok(()),
            (Error | Auc | AucPr | AveragePrecision | Ams, _)
                if task_kind != TaskKind::Multiclass =>
            {
                LabelRange::UNIT
            }
            _ => return Ok(()),
        };
        targets.check(range, format_args!("the metric {self}"))
    }
}
