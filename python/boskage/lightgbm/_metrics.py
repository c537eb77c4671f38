"""From LightGBM's names of metrics to what measures them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boskage._compat import chances
from boskage._compat.model import Floats
from boskage._compat.plan import Measure
from boskage._compat.rows import Rows
from boskage.lightgbm._parameters import OBJECTIVES

# The engine's name for each, with any parameter in braces.
_METRICS = {
    "l1": "mae",
    "l2": "mse",
    "rmse": "rmse",
    "r2": "r2",
    "quantile": "quantile@{alpha}",
    "mape": "mape@1",
    "huber": "huber@{alpha}",
    "fair": "fair@{fair_c}",
    "poisson": "poisson",
    "gamma": "gamma_nll",
    "gamma_deviance": "gamma_deviance",
    "tweedie": "tweedie_nll@{tweedie_variance_power}",
    "ndcg": "ndcg",
    "map": "map",
    "auc": "auc",
    "auc_mu": "auc_mu",
    "average_precision": "average_precision",
    "binary_logloss": "logloss",
    "binary_error": "error",
    "multi_logloss": "mlogloss",
    "multi_error": "merror@{multi_error_top_k}",
    "cross_entropy": "logloss",
    "cross_entropy_lambda": "cross_entropy_lambda",
    "kullback_leibler": "kullback_leibler",
}
_RISING = ("r2", "ndcg", "map", "auc", "auc_mu", "average_precision")
# An objective's name also stands for its metric.
_ALIASES = {
    **{alias: it.metric for name, it in OBJECTIVES.items() for alias in (name, *it.aliases.split())},
    **dict.fromkeys(("rmse", "l2_root", "root_mean_squared_error"), "rmse"),
    "mean_average_precision": "map",
    "kldiv": "kullback_leibler",
}


def metric_names(given: Any) -> list[str]:
    """Those in a list, or in a text with commas."""
    if isinstance(given, set):
        given = sorted(given)
    texts = [given] if isinstance(given, str) else given or ()
    return [name.strip() for text in texts for name in str(text).lower().split(",") if name.strip()]


def unknown_metrics(given: Any) -> list[str]:
    """LightGBM passes over these, so scripts have them."""
    return [name for name in metric_names(given) if name not in _METRICS and name not in _ALIASES]


def measures(values: Mapping[str, Any]) -> tuple[Measure, ...]:
    spellings = metric_names(values["metric"]) or [values["objective"]]
    names = dict.fromkeys(_ALIASES.get(it, it) for it in spellings)
    return tuple(it for name in names if name in _METRICS for it in _measures(name, values))


def _measures(name: str, values: Mapping[str, Any]) -> list[Measure]:
    metric, objective = _METRICS[name].format(**values), values["objective"]
    if name in ("ndcg", "map"):
        return [Measure(f"{name}@{top}", f"{metric}@{top}", True) for top in sorted(set(values["eval_at"]))]
    if name == "gamma_deviance":
        return [Measure(name, _total_gamma_deviance)]
    if metric == "logloss" and OBJECTIVES[objective].engine != "logistic":
        return [Measure(name, chances.log_loss)]
    if objective == "custom" and metric in ("mlogloss", "merror@1"):
        return [Measure(name, chances.class_log_loss if metric == "mlogloss" else chances.class_error)]
    has_top = name == "multi_error" and values["multi_error_top_k"] > 1
    return [Measure(f"{name}@{values['multi_error_top_k']}" if has_top else name, metric, name in _RISING)]


def _total_gamma_deviance(rows: Rows, means: Floats) -> float:
    """LightGBM gives the sum over the rows, and the engine their mean."""
    ratios = np.asarray(rows.label) / means
    return float(2 * np.sum((ratios - np.log(ratios) - 1) * (1 if rows.weight is None else rows.weight)))
