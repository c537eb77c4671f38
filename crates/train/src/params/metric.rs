//! The names of the metrics. `metric/spec.rs` describes what each one computes.

use std::fmt;

use boskage_model::Value;

use super::{Named, named_enum};

/// A measure of how good a model is on some rows. It is parsed from its name, which may end in `@`
/// and a setting.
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
    /// The number after `@`.
    pub(crate) setting: Option<f64>,
    /// Whether a query with no relevant row scores 0 instead of 1. The name then ends in `-`.
    pub(crate) zero_without_relevant: bool,
}

named_enum! {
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
        Nll = "nll" | "negative_log_likelihood",
        Crps = "crps",
        LogLoss = "logloss" | "binary_logloss" | "cross_entropy" | "xentropy",
        KullbackLeibler = "kullback_leibler" | "kldiv",
        CrossEntropyLambda = "cross_entropy_lambda" | "xentlambda",
        Focal = "focal",
        Hinge = "hinge",
        Error = "error" | "binary_error",
        Brier = "brier",
        F1 = "f1",
        Ks = "ks",
        Gini = "gini",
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
    /// Whether the name may be followed by `@setting`.
    fn takes(self, setting: f64) -> bool {
        use MetricKind::*;
        match self {
            Quantile | Expectile | Error | F1 => 0.0 < setting && setting < 1.0,
            Nll => 1.0 < setting && setting <= 100.0,
            Ams => 0.0 < setting && setting <= 1.0,
            TweedieDeviance | TweedieNll => (1.0..2.0).contains(&setting),
            Huber | PseudoHuber | Fair | Mape | Focal => 0.0 < setting && setting <= 1e100,
            MulticlassError | Ndcg | Map | Precision => setting >= 1.0 && setting.fract() == 0.0,
            Rmse | Mse | Mae | Rmsle | R2 | PoissonDeviance | GammaDeviance | PoissonNll
            | Poisson | GammaNll | LogLoss | KullbackLeibler | CrossEntropyLambda | Hinge | Auc
            | AucPr | AveragePrecision | MulticlassLogLoss | AucMu | CoxNll | AftNll
            | Concordance | IntervalAccuracy | Crps | Brier | Ks | Gini => false,
        }
    }
}

impl Metric {
    /// Parses `name[@setting][-]`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let zero_without_relevant = text.ends_with('-');
        let text = text.strip_suffix('-').unwrap_or(text);
        let (name, setting) = match text.split_once('@') {
            Some((name, setting)) => (name, Some(setting.parse().ok()?)),
            None => (text, None),
        };
        let kind = MetricKind::named(name)?;
        let takes_minus = matches!(kind, MetricKind::Ndcg | MetricKind::Map);
        let is_valid = setting.is_none_or(|setting| kind.takes(setting))
            && (takes_minus || !zero_without_relevant);
        is_valid.then_some(Self { kind, setting, zero_without_relevant })
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let setting = self.setting.map(|setting| format!("@{setting}")).unwrap_or_default();
        let minus = if self.zero_without_relevant { "-" } else { "" };
        f.pad(&format!("{}{setting}{minus}", self.kind))
    }
}

impl From<Metric> for Value {
    fn from(metric: Metric) -> Self {
        metric.to_string().into()
    }
}
