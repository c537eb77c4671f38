"""The options of a prediction, and SHAP values in LightGBM's layout."""

from collections.abc import Mapping
from typing import Any

from boskage._compat.features import Features
from boskage._compat.model import Model
from boskage.lightgbm._parameters import PARAMETERS, by_main_name

_MAY_STOP_EARLY = ("binary", "multiclass", "multiclassova", "lambdarank", "rank_xendcg")


def thread_count(params: Mapping[str, Any], kwargs: Mapping[str, Any]) -> int | None:
    """The `kwargs` of one call take precedence over the booster's `params`."""
    count = (by_main_name(params) | by_main_name(kwargs)).get("num_threads", 0)
    return max(PARAMETERS["num_threads"].parse(count), 0) or None


def early_stop_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """The native arguments for `pred_early_stop`, which LightGBM applies only to classes and rankings."""
    if not values["pred_early_stop"] or values["objective"] not in _MAY_STOP_EARLY:
        return {}
    return {
        "early_stop_margin": values["pred_early_stop_margin"],
        "early_stop_freq": values["pred_early_stop_freq"],
    }


def shap_values(model: Model, features: Features, sparse_format: str, n_jobs: int | None) -> Any:
    """Each row has the first class's values and bias, then the second's, and so on.

    A sparse table gives a sparse matrix, or a list with one for each class.
    """
    table = features.values
    if not features.is_sparse:
        return model.explain(table, n_jobs=n_jobs).reshape(
            table.shape[0], model.outputs * (model.num_columns + 1)
        )
    matrices = [
        matrix.asformat(sparse_format) for matrix in model.booster.explain_sparse(table, n_jobs=n_jobs)
    ]
    return matrices if model.outputs > 1 else matrices[0]
