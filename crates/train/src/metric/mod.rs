//! Metrics: their names, and which objectives they can judge.

mod judge;
mod term;

use std::fmt;

use boskage_model::{Link, Value};
use boskage_runtime::{Result, ensure, short_list};

pub use judge::Evaluator;
pub(crate) use judge::Measures;
pub use term::{Input, MetricTerm, Term};

use crate::params::{Named, choices};
use crate::task::TaskKind;
use crate::{Objective, Task};

/// A measure of a model on some rows. It is parsed from its name, which may end in `@` and a
/// setting.
///
/// ```
/// # use boskage_train::Metric;
/// let metric: Metric = "ndcg@10".parse()?;
/// assert!(metric.higher_is_better());
/// # Ok::<(), boskage_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    kind: Kind,
    setting: Option<f64>,
    /// Whether a query with no relevant row scores 0 instead of 1. The name then ends in `-`.
    is_strict: bool,
}

choices! {
    pub(crate) enum Kind {
        Rmse = "rmse" | "root_mean_squared_error" | "l2_root",
        Mse = "mse" | "mean_squared_error" | "l2",
        Mae = "mae" | "mean_absolute_error" | "l1",
        Rmsle = "rmsle",
        Mape = "mape" | "mean_absolute_percentage_error",
        R2 = "r2",
        Quantile = "quantile" | "pinball",
        Expectile = "expectile",
        Huber = "huber",
        PseudoHuber = "pseudo_huber" | "mphe",
        Fair = "fair",
        PoissonDeviance = "poisson_deviance",
        GammaDeviance = "gamma_deviance" | "gamma-deviance",
        TweedieDeviance = "tweedie_deviance",
        PoissonNll = "poisson_nll" | "poisson-nloglik",
        Poisson = "poisson",
        GammaNll = "gamma_nll" | "gamma-nloglik" | "gamma",
        TweedieNll = "tweedie_nll" | "tweedie-nloglik" | "tweedie",
        LogLoss = "logloss" | "binary_logloss" | "cross_entropy" | "xentropy",
        KullbackLeibler = "kullback_leibler" | "kldiv",
        CrossEntropyLambda = "cross_entropy_lambda" | "xentlambda",
        Focal = "focal",
        Hinge = "hinge",
        Error = "error" | "binary_error",
        Auc = "auc" | "roc_auc",
        AucPr = "aucpr",
        AveragePrecision = "average_precision",
        Ams = "ams",
        MulticlassLogLoss = "mlogloss" | "multi_logloss",
        MulticlassError = "merror" | "multi_error",
        AucMu = "auc_mu",
        Ndcg = "ndcg",
        Map = "map" | "mean_average_precision",
        Precision = "precision" | "pre",
        CoxNll = "cox_nll" | "cox-nloglik",
        AftNll = "aft_nll" | "aft-nloglik",
        Concordance = "concordance",
        IntervalAccuracy = "interval_accuracy" | "interval-regression-accuracy",
    }
}

impl Kind {
    fn takes(self, setting: f64) -> bool {
        use Kind::*;
        match self {
            Quantile | Expectile | Error => 0.0 < setting && setting < 1.0,
            Ams => 0.0 < setting && setting <= 1.0,
            TweedieDeviance | TweedieNll => (1.0..2.0).contains(&setting),
            Huber | PseudoHuber | Fair | Mape | Focal => 0.0 < setting && setting <= 1e100,
            MulticlassError | Ndcg | Map | Precision => setting >= 1.0 && setting.fract() == 0.0,
            _ => false,
        }
    }

    fn can_evaluate(self, task: &Task) -> bool {
        use Kind::*;
        let (task_kind, objective) = (task.kind, task.objective);
        let has_one_score = task.outputs() == 1;
        let has_own_labels = !matches!(task_kind, TaskKind::Multiclass | TaskKind::Survival);
        match self {
            LogLoss | KullbackLeibler | Focal => task.link == Link::Sigmoid,
            CrossEntropyLambda => objective == Objective::CrossEntropyLambda,
            Hinge => task_kind == TaskKind::Binary,
            Auc | AucPr | AveragePrecision => {
                task_kind != TaskKind::Survival && task.link != Link::Sorted
            }
            MulticlassLogLoss | MulticlassError | AucMu => task_kind == TaskKind::Multiclass,
            Ams | Ndcg | Map | Precision => has_own_labels && has_one_score,
            CoxNll => objective == Objective::Cox,
            AftNll | IntervalAccuracy => objective == Objective::Aft,
            Concordance => {
                task_kind == TaskKind::Survival
                    || (task_kind == TaskKind::Regression && has_one_score)
            }
            _ => has_own_labels && task.link != Link::Softplus,
        }
    }
}

impl Metric {
    /// Whether early stopping looks for its greatest value.
    pub fn higher_is_better(self) -> bool {
        use Kind::*;
        matches!(
            self.kind,
            R2 | Auc
                | AucPr
                | AveragePrecision
                | Ams
                | AucMu
                | Ndcg
                | Map
                | Precision
                | Concordance
                | IntervalAccuracy
        )
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (text, is_strict) = text.strip_suffix('-').map_or((text, false), |rest| (rest, true));
        let (name, setting) = match text.split_once('@') {
            Some((name, setting)) => (name, Some(setting.parse().ok()?)),
            None => (text, None),
        };
        let kind = Kind::named(name)?;
        let is_sound = setting.is_none_or(|setting| kind.takes(setting))
            && (!is_strict || matches!(kind, Kind::Ndcg | Kind::Map));
        is_sound.then_some(Self { kind, setting, is_strict })
    }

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
        use Kind::*;
        let kinds: &[Kind] = match (task.objective, task.kind) {
            (Objective::SquaredLogError, _) => &[Rmsle, Rmse, Mae],
            (Objective::AbsoluteError, _) => &[Mae, Rmse, R2],
            (Objective::Mape, _) => &[Mape, Mae, Rmse],
            (Objective::Huber, _) => &[Huber, Mae, Rmse],
            (Objective::PseudoHuber, _) => &[PseudoHuber, Mae, Rmse],
            (Objective::Fair, _) => &[Fair, Mae, Rmse],
            (Objective::Quantile, _) => &[Quantile],
            (Objective::Expectile, _) => &[Expectile],
            (Objective::Poisson, _) => &[PoissonDeviance, Rmse, Mae],
            (Objective::Gamma, _) => &[GammaDeviance, Rmse, Mae],
            (Objective::Tweedie, _) => &[TweedieDeviance, Rmse, Mae],
            (Objective::Focal, _) => &[Focal, Error],
            (Objective::Hinge, _) => &[Hinge, Error],
            (Objective::CrossEntropyLambda, _) => &[CrossEntropyLambda],
            (Objective::LambdaRankMap, _) => &[Map, Ndcg],
            (Objective::Cox, _) => &[CoxNll, Concordance],
            (_, TaskKind::Survival) => &[AftNll, Concordance],
            (_, TaskKind::Ranking) => &[Ndcg, Map],
            (_, TaskKind::Multiclass) => &[MulticlassLogLoss, MulticlassError],
            (_, TaskKind::Binary) => &[LogLoss, Error, Rmse],
            (_, TaskKind::Regression) => &[Rmse, Mae, R2],
        };
        kinds.iter().map(|&kind| Self { kind, setting: None, is_strict: false }).collect()
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let setting = self.setting.map(|setting| format!("@{setting}")).unwrap_or_default();
        f.pad(&format!("{}{setting}{}", self.kind, if self.is_strict { "-" } else { "" }))
    }
}

impl From<Metric> for Value {
    fn from(metric: Metric) -> Self {
        metric.to_string().into()
    }
}
