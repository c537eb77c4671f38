//! The description of each metric. The rest of the trainer reads it, and names no metric itself.

use boskage_model::Link;
use boskage_runtime::{Result, ensure, short_list};

use super::Term;
use super::auc::{Area, Interpolation};
use super::on_host::HostMetricKind;
use super::ranking::QueryMetric;
use crate::objective::{LabelRange, Targets, Task, TaskKind};
use crate::params::{AftDistribution, Metric, MetricKind, Settings};

/// Everything that sets one metric apart. No field has a default, so none can be forgotten.
pub(super) struct MetricSpec {
    direction: Direction,
    tasks: Tasks,
    labels: Labels,
    pub method: Method,
}

/// What early stopping does with a metric.
#[derive(PartialEq)]
enum Direction {
    Minimize,
    Maximize,
}

/// The tasks that a metric can evaluate.
enum Tasks {
    /// Those whose predictions can be compared with their labels as numbers.
    Numeric,
    /// Those that predict each label's probability.
    Sigmoid,
    Binary,
    Multiclass,
    /// Those that predict the probabilities of labels or of classes.
    Probabilities,
    /// Those, and the hinge loss.
    Decisions,
    /// Those whose outputs each rank the rows by how likely they are to be positive.
    AnyScores,
    /// The same, with a single output.
    OneScore,
    /// Those, and the distributions, whose mean ranks the rows.
    OnePrediction,
    /// Survival, and regression with a single output.
    Times,
    /// The objective whose own loss this metric is.
    OwnerOf(MetricKind),
}

/// The labels that a metric needs.
enum Labels {
    /// Any that the objective takes.
    Any,
    Within(LabelRange),
    /// In [0, 1], unless they are the classes of a multiclass task.
    ZeroToOne,
    /// Not 0, unless a floor on the divisor is set.
    Divisors,
}

/// How a metric is computed.
pub(super) enum Method {
    /// The weighted mean of a term over the rows, averaged over the outputs.
    Mean(fn(TermArgs<'_>) -> Term),
    /// The square root of that.
    RootMean(fn(TermArgs<'_>) -> Term),
    /// `1 - mean squared error / variance of the labels`, averaged over the outputs.
    VarianceExplained,
    /// The mean negative log-likelihood of a distribution. With a setting, it is the lowest after multiplying
    /// all spreads by one of a few factors from 1 up to that.
    Likelihood,
    OnHost(HostMetricKind),
    PartialLikelihood,
    /// The weighted mean over the queries. The metric's setting is the number of top ranks that count.
    PerQuery(QueryMetric),
    /// The area under each output's curve, or under each class's against the rest.
    AreaUnder(Area),
    /// The ROC area for each pair of classes.
    PairwiseArea,
    /// AMS. The metric's setting is the fraction of the rows to select.
    Significance,
    ConcordanceIndex,
}

/// Where a term takes its constants from.
#[derive(Clone, Copy)]
pub(super) struct TermArgs<'a> {
    /// The number after `@` in the metric's name.
    pub setting: Option<f64>,
    pub settings: &'a Settings,
    pub output: usize,
}

impl MetricSpec {
    fn of(kind: MetricKind) -> Self {
        use Direction::*;
        use Labels::*;
        use Method::*;
        use MetricKind::*;
        use Tasks::*;
        const ABOVE_MINUS_ONE: Labels = Within(LabelRange::ABOVE_MINUS_ONE);
        const NOT_NEGATIVE: Labels = Within(LabelRange::NOT_NEGATIVE);
        const POSITIVE: Labels = Within(LabelRange::POSITIVE);

        let spec = |direction, tasks, labels, method| Self { direction, tasks, labels, method };
        match kind {
            Rmse => spec(Minimize, Numeric, Any, RootMean(|_| Term::SquaredError)),
            Mse => spec(Minimize, Numeric, Any, Mean(|_| Term::SquaredError)),
            Mae => spec(Minimize, Numeric, Any, Mean(|_| Term::AbsoluteError)),
            Rmsle => spec(Minimize, Numeric, ABOVE_MINUS_ONE, RootMean(|_| Term::SquaredLogError)),
            Mape => spec(Minimize, Numeric, Divisors, Mean(relative_error)),
            R2 => spec(Maximize, Numeric, Any, VarianceExplained),
            Quantile => spec(Minimize, Numeric, Any, Mean(pinball)),
            Expectile => spec(Minimize, Numeric, Any, Mean(expectile)),
            Huber => spec(Minimize, Numeric, Any, Mean(huber)),
            PseudoHuber => spec(Minimize, Numeric, Any, Mean(pseudo_huber)),
            Fair => spec(Minimize, Numeric, Any, Mean(fair)),

            Poisson => spec(Minimize, Numeric, NOT_NEGATIVE, Mean(|_| Term::PoissonLoss)),
            PoissonNll => spec(Minimize, Numeric, NOT_NEGATIVE, Mean(|_| Term::PoissonNll)),
            PoissonDeviance => {
                spec(Minimize, Numeric, NOT_NEGATIVE, Mean(|_| Term::PoissonDeviance))
            }
            GammaNll => spec(Minimize, Numeric, POSITIVE, Mean(|_| Term::GammaNll)),
            GammaDeviance => spec(Minimize, Numeric, POSITIVE, Mean(|_| Term::GammaDeviance)),
            TweedieNll => spec(Minimize, Numeric, NOT_NEGATIVE, Mean(tweedie_nll)),
            TweedieDeviance => spec(Minimize, Numeric, NOT_NEGATIVE, Mean(tweedie_deviance)),
            Nll => spec(Minimize, OwnerOf(kind), Any, Likelihood),
            Crps => spec(Minimize, OwnerOf(kind), Any, OnHost(HostMetricKind::Crps)),

            LogLoss => {
                spec(Minimize, Sigmoid, Any, Mean(|_| Term::LogLoss { positive_weight: 1.0 }))
            }
            KullbackLeibler => spec(Minimize, Sigmoid, Any, Mean(|_| Term::KullbackLeibler)),
            CrossEntropyLambda => {
                spec(Minimize, OwnerOf(kind), Any, Mean(|_| Term::CrossEntropyLambda))
            }
            Focal => spec(Minimize, Sigmoid, Any, Mean(focal)),
            Hinge => spec(Minimize, Binary, Any, Mean(|_| Term::Hinge { positive_weight: 1.0 })),
            Error => spec(Minimize, Numeric, ZeroToOne, Mean(binary_error)),
            Brier => spec(Minimize, Probabilities, Any, OnHost(HostMetricKind::Brier)),
            F1 => spec(Maximize, Decisions, Any, OnHost(HostMetricKind::F1)),
            Ks => spec(Maximize, OneScore, ZeroToOne, OnHost(HostMetricKind::Ks)),
            Gini => spec(Maximize, OnePrediction, NOT_NEGATIVE, OnHost(HostMetricKind::Gini)),
            Auc => spec(Maximize, AnyScores, ZeroToOne, AreaUnder(Area::Roc)),
            AucPr => spec(Maximize, AnyScores, ZeroToOne, pr_area(Interpolation::Proportional)),
            AveragePrecision => {
                spec(Maximize, AnyScores, ZeroToOne, pr_area(Interpolation::StepEnd))
            }
            Ams => spec(Maximize, OneScore, ZeroToOne, Significance),

            MulticlassLogLoss => spec(Minimize, Multiclass, Any, Mean(|_| Term::MulticlassLogLoss)),
            MulticlassError => spec(Minimize, Multiclass, Any, Mean(top_k_error)),
            AucMu => spec(Maximize, Multiclass, Any, PairwiseArea),

            Ndcg => spec(Maximize, OneScore, Any, PerQuery(QueryMetric::Ndcg)),
            Map => spec(Maximize, OneScore, Any, PerQuery(QueryMetric::Map)),
            Precision => spec(Maximize, OneScore, Any, PerQuery(QueryMetric::Precision)),

            CoxNll => spec(Minimize, OwnerOf(kind), Any, PartialLikelihood),
            AftNll => spec(Minimize, OwnerOf(kind), Any, Mean(aft_nll)),
            IntervalAccuracy => spec(Maximize, OwnerOf(AftNll), Any, Mean(|_| Term::WithinBounds)),
            Concordance => spec(Maximize, Times, Any, ConcordanceIndex),
        }
    }

    /// As [`of`](Self::of), except that under a ranking objective `auc` is computed within each query.
    pub(super) fn for_task(kind: MetricKind, task: &Task) -> Self {
        if kind == MetricKind::Auc && task.kind() == TaskKind::Ranking {
            let method = Method::PerQuery(QueryMetric::Auc);
            return Self { labels: Labels::Any, method, ..Self::of(kind) };
        }
        Self::of(kind)
    }
}

fn relative_error(TermArgs { setting, settings, .. }: TermArgs<'_>) -> Term {
    Term::RelativeError { floor: setting.unwrap_or(settings.mape_floor) }
}

fn pinball(TermArgs { setting, settings, output }: TermArgs<'_>) -> Term {
    Term::Pinball { alpha: setting.unwrap_or(settings.quantile_level(output)) }
}

fn expectile(TermArgs { setting, settings, output }: TermArgs<'_>) -> Term {
    Term::Expectile { alpha: setting.unwrap_or(settings.quantile_level(output)) }
}

fn huber(TermArgs { setting, settings, .. }: TermArgs<'_>) -> Term {
    Term::Huber { delta: setting.unwrap_or(settings.huber_delta) }
}

fn pseudo_huber(TermArgs { setting, settings, .. }: TermArgs<'_>) -> Term {
    Term::PseudoHuber { delta: setting.unwrap_or(settings.huber_delta) }
}

fn fair(TermArgs { setting, settings, .. }: TermArgs<'_>) -> Term {
    Term::Fair { c: setting.unwrap_or(settings.fair_c) }
}

/// Tweedie's formulas divide by `power - 1`. At a power of 1 the distribution is Poisson's.
fn tweedie_nll(TermArgs { setting, settings, .. }: TermArgs<'_>) -> Term {
    let power = setting.unwrap_or(settings.tweedie_variance_power);
    if power == 1.0 { Term::PoissonLoss } else { Term::TweedieNll { power } }
}

fn tweedie_deviance(TermArgs { setting, settings, .. }: TermArgs<'_>) -> Term {
    let power = setting.unwrap_or(settings.tweedie_variance_power);
    if power == 1.0 { Term::PoissonDeviance } else { Term::TweedieDeviance { power } }
}

fn focal(TermArgs { setting, settings, .. }: TermArgs<'_>) -> Term {
    Term::Focal { positive_weight: 1.0, gamma: setting.unwrap_or(settings.focal_gamma) }
}

fn binary_error(TermArgs { setting, .. }: TermArgs<'_>) -> Term {
    Term::BinaryError { threshold: setting.unwrap_or(0.5) }
}

fn top_k_error(TermArgs { setting, .. }: TermArgs<'_>) -> Term {
    Term::TopKError { k: setting.unwrap_or(1.0) }
}

fn aft_nll(TermArgs { settings, .. }: TermArgs<'_>) -> Term {
    let scale = settings.aft_scale;
    match settings.aft_distribution {
        AftDistribution::Normal => Term::AftNormal { scale },
        AftDistribution::Logistic => Term::AftLogistic { scale },
        AftDistribution::Extreme => Term::AftExtreme { scale },
    }
}

fn pr_area(interpolation: Interpolation) -> Method {
    Method::AreaUnder(Area::PrecisionRecall(interpolation))
}

impl Tasks {
    fn include(self, task: &Task) -> bool {
        let kind = task.kind();
        let has_numeric_labels = !matches!(kind, TaskKind::Multiclass | TaskKind::Survival);
        match self {
            // Under the softplus link a prediction is a rate, but the label is a probability.
            Self::Numeric => has_numeric_labels && task.link != Link::Softplus,
            Self::Sigmoid => task.link == Link::Sigmoid,
            Self::Binary => kind == TaskKind::Binary,
            Self::Multiclass => kind == TaskKind::Multiclass,
            Self::Probabilities => task.link == Link::Sigmoid || kind == TaskKind::Multiclass,
            Self::Decisions => task.link == Link::Step || Self::Probabilities.include(task),
            Self::AnyScores => {
                kind != TaskKind::Survival && !matches!(task.link, Link::Sorted | Link::Mean(_))
            }
            Self::OnePrediction => has_numeric_labels && task.width() == 1,
            Self::OneScore => has_numeric_labels && task.outputs() == 1,
            Self::Times => {
                kind == TaskKind::Survival || (kind == TaskKind::Regression && task.outputs() == 1)
            }
            Self::OwnerOf(metric) => task.spec.metrics.contains(&metric),
        }
    }
}

impl Metric {
    /// Whether a higher value means a better model, so that early stopping maximises it.
    pub fn higher_is_better(self) -> bool {
        MetricSpec::of(self.kind).direction == Direction::Maximize
    }

    pub(crate) fn is_per_query(self) -> bool {
        matches!(MetricSpec::of(self.kind).method, Method::PerQuery(_))
    }

    /// The objective's default metric, and then others that are usually reported beside it.
    pub(crate) fn usual(task: &Task) -> Vec<Self> {
        let plain = |&kind| Self { kind, setting: None, zero_without_relevant: false };
        task.spec.metrics.iter().map(plain).collect()
    }

    /// Whether it depends on the order of the rows, and so is not a mean of terms.
    pub(super) fn sorts_rows(self, task: &Task) -> bool {
        let method = MetricSpec::for_task(self.kind, task).method;
        !matches!(
            method,
            Method::Mean(_) | Method::RootMean(_) | Method::VarianceExplained | Method::Likelihood
        )
    }

    /// Checks that the metric can evaluate the `task`.
    pub(crate) fn check(self, task: &Task) -> Result<()> {
        ensure!(
            MetricSpec::for_task(self.kind, task).tasks.include(task),
            Parameter,
            "metric {self} cannot evaluate the objective {}; some that can are {}",
            task.objective,
            short_list(Self::usual(task))
        );
        Ok(())
    }

    /// Checks that an evaluation set has what the metric needs.
    pub(super) fn check_targets(
        self,
        targets: &Targets,
        task: &Task,
        settings: &Settings,
    ) -> Result<()> {
        let MetricSpec { labels, method, .. } = MetricSpec::for_task(self.kind, task);
        ensure!(
            !targets.has_bounds() || task.kind() == TaskKind::Survival,
            Data,
            "metric {self} cannot evaluate label_bounds; give a metric of your own"
        );
        ensure!(
            targets.queries.is_some() || !matches!(method, Method::PerQuery(_)),
            Data,
            "metric {self} ranks rows within queries; give each row's query as group"
        );
        let range = match labels {
            Labels::Any => None,
            Labels::Within(range) => Some(range),
            Labels::ZeroToOne => (task.kind() != TaskKind::Multiclass).then_some(LabelRange::UNIT),
            Labels::Divisors => {
                let floor = self.setting.unwrap_or(settings.mape_floor);
                (floor == 0.0).then_some(LabelRange::NOT_ZERO)
            }
        };
        range.map_or(Ok(()), |range| targets.check(range, format_args!("the metric {self}")))
    }
}
