"""Translates LightGBM's metrics into native ones."""

from collections.abc import Mapping
from typing import Any

from boskage._compat.config import MetricSpec
from boskage.lightgbm._parameters import OBJECTIVE_NAMES, OBJECTIVES

# The native name of each metric. It may hold one of LightGBM's parameters in braces.
_NATIVE_NAMES = {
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
    "gamma_deviance": "total_gamma_deviance",
    "tweedie": "tweedie_nll@{tweedie_variance_power}",
    "ndcg": "ndcg",
    "map": "map",
    "auc": "auc",
    "auc_mu": "auc_mu",
    "average_precision": "average_precision",
    "binary_logloss": "logloss",
    "binary_error": "error",
    "multi_logloss": "mlogloss",
    "multi_error": "merror",
    "cross_entropy": "logloss",
    "cross_entropy_lambda": "cross_entropy_lambda",
    "kullback_leibler": "kullback_leibler",
}
_HIGHER_IS_BETTER = ("r2", "ndcg", "map", "auc", "auc_mu", "average_precision")
_ALIASES = {
    # The name of an objective also stands for its default metric.
    **{spelling: OBJECTIVES[name].metric for spelling, name in OBJECTIVE_NAMES.items()},
    **dict.fromkeys(("rmse", "l2_root", "root_mean_squared_error"), "rmse"),
    "mean_average_precision": "map",
    "kldiv": "kullback_leibler",
}


def metric_names(given: Any) -> list[str]:
    """The names in the parameter `metric`, which is a list, a set, or a string with commas."""
    if isinstance(given, set):
        given = sorted(given)
    texts = [given] if isinstance(given, str) else given or ()
    return [name.strip() for text in texts for name in str(text).lower().split(",") if name.strip()]


def unknown_metrics(given: Any) -> list[str]:
    """LightGBM ignores such names, so working scripts have them, and they cannot be an error."""
    return [name for name in metric_names(given) if name not in _NATIVE_NAMES and name not in _ALIASES]


def to_metric_specs(values: Mapping[str, Any]) -> tuple[MetricSpec, ...]:
    spellings = metric_names(values["metric"]) or [values["objective"]]
    names = dict.fromkeys(_ALIASES.get(spelling, spelling) for spelling in spellings)
    return tuple(spec for name in names if name in _NATIVE_NAMES for spec in _specs_of(name, values))


def _specs_of(name: str, values: Mapping[str, Any]) -> list[MetricSpec]:
    """A ranking metric is reported once for each cutoff in `eval_at`."""
    native, objective = _NATIVE_NAMES[name].format(**values), OBJECTIVES[values["objective"]].native
    if name in ("ndcg", "map"):
        cutoffs = sorted(set(values["eval_at"]))
        return [MetricSpec(f"{name}@{k}", f"{native}@{k}", higher_is_better=True) for k in cutoffs]
    if name == "multi_error" and (k := values["multi_error_top_k"]) != 1:
        return [MetricSpec(f"{name}@{k}", f"{native}@{k}")]
    takes_any_predictions = (
        name == "gamma_deviance"
        or (native == "logloss" and objective != "logistic")
        or (native == "mlogloss" and objective == "custom")
        # LightGBM counts a tie with the true class as an error.
        or native == "merror"
    )
    return [MetricSpec(name, native, name in _HIGHER_IS_BETTER, takes_any_predictions)]
