//! The names of the metrics. The `metric` module computes them.

use std::fmt;

use boskage_model::Value;

use super::{Named, choices};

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
    pub(crate) kind: MetricKind,
    pub(crate) setting: Option<f64>,
    /// Whether a query with no relevant row scores 0 instead of 1. The name then ends in `-`.
    pub(crate) zero_without_relevant: bool,
}

choices! {
    pub(crate) enum MetricKind {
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

impl MetricKind {
    fn takes(self, setting: f64) -> bool {
        use MetricKind::*;
        match self {
            Quantile | Expectile | Error => 0.0 < setting && setting < 1.0,
            Ams => 0.0 < setting && setting <= 1.0,
            TweedieDeviance | TweedieNll => (1.0..2.0).contains(&setting),
            Huber | PseudoHuber | Fair | Mape | Focal => 0.0 < setting && setting <= 1e100,
            MulticlassError | Ndcg | Map | Precision => setting >= 1.0 && setting.fract() == 0.0,
            _ => false,
        }
    }
}

impl Metric {
    /// Whether early stopping looks for its greatest value.
    pub fn higher_is_better(self) -> bool {
        use MetricKind::*;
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
        let (text, zero_without_relevant) =
            text.strip_suffix('-').map_or((text, false), |rest| (rest, true));
        let (name, setting) = match text.split_once('@') {
            Some((name, setting)) => (name, Some(setting.parse().ok()?)),
            None => (text, None),
        };
        let kind = MetricKind::named(name)?;
        let is_sound = setting.is_none_or(|setting| kind.takes(setting))
            && (!zero_without_relevant || matches!(kind, MetricKind::Ndcg | MetricKind::Map));
        is_sound.then_some(Self { kind, setting, zero_without_relevant })
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let setting = self.setting.map(|setting| format!("@{setting}")).unwrap_or_default();
        f.pad(&format!(
            "{}{setting}{}",
            self.kind,
            if self.zero_without_relevant { "-" } else { "" }
        ))
    }
}

impl From<Metric> for Value {
    fn from(metric: Metric) -> Self {
        metric.to_string().into()
    }
}
