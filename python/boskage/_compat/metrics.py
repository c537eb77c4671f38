"""Computing the library's metrics from margins.

Some metrics are undefined on some labels, as AUC is on a single class. Native training refuses those. Both
libraries keep training, so here the value is NaN.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.config import TrainingConfig
from boskage._compat.model import Floats, Output
from boskage._compat.rows import LabelledRows
from boskage._distributed.team import team
from boskage._errors import DataError

_NEED_TWO_CLASSES = ("auc", "aucpr", "average_precision", "auc_mu")
_RANKING_OBJECTIVES = ("lambdarank", "lambdarank_map", "pairwise", "rank_xendcg")


def evaluate(
    config: TrainingConfig,
    rows: LabelledRows,
    predict: Callable[[Output], Floats],
    known_values: Mapping[str, float],
) -> list[float]:
    """The value of each of `config.metrics` on `rows`.

    `known_values` are those of the native metrics that training has computed already. `predict` is called
    only if some other metric is needed. On a cluster, every worker then gets all labels and predictions.
    """
    values = dict(known_values)
    remaining = [
        name for name in config.native_metrics if name not in values and is_defined(name, config, rows)
    ]
    if remaining:
        margins = team().concatenate(predict("margin"))
        data = config.prepare_labels(rows.labels_of_team()).to_dataset(offset=margins)
        values.update(zip(remaining, config.model_spec.score(data._native, remaining), strict=True))

    def score_predictions(metric: str) -> float:
        predictions = team().concatenate(predict("value"))
        return _score_predictions(metric, config.prepare_labels(rows.labels_of_team()), predictions)

    return [
        score_predictions(metric.native)
        if metric.takes_any_predictions
        else values.get(metric.native, math.nan)
        for metric in config.metrics
    ]


def is_defined(metric: str, config: TrainingConfig, rows: LabelledRows) -> bool:
    """Whether the native `metric` has a value on these `rows`.

    Labels that are invalid in any other way count as defined, so that native code reports them.
    """
    name = metric.partition("@")[0]
    if name not in (*_NEED_TWO_CLASSES, "ams"):
        return True
    rows = config.prepare_labels(rows.labels_of_team())
    if rows.label is None:
        return True
    counted = np.s_[:] if rows.weight is None or len(rows.weight) != len(rows) else rows.weight > 0
    label, query_ids = rows.label[counted], rows.query_ids()
    if not len(label):
        return True
    if name == "ams":
        return bool(label.any())
    if name == "auc" and config.objective["objective"] in _RANKING_OBJECTIVES and query_ids is not None:
        return _differ_within_a_query(label, query_ids[counted])
    lowest, highest = label.min(axis=0), label.max(axis=0)
    # A fractional label belongs partly to each class.
    return bool(np.all((lowest < highest) | (lowest % 1 > 0)))


def has_nothing_to_rank(config: TrainingConfig, rows: LabelledRows) -> bool:
    """Whether the objective compares the rows of a query, and each query has only equal labels."""

    def has_order() -> bool:
        label, query_ids = rows.label, config.prepare_labels(rows).query_ids()
        if label is None or query_ids is None or label.shape != query_ids.shape:
            return True  # Native training names what is wrong.
        return any(team().gather(_differ_within_a_query(label, query_ids)))

    return config.objective["objective"] in _RANKING_OBJECTIVES and not rows.cached("order", None, has_order)


def _differ_within_a_query(label: NDArray[Any], query_ids: NDArray[Any]) -> bool:
    return bool(((np.diff(label) != 0) & (np.diff(query_ids) == 0)).any())


def undefined_metric_warning(metric: str, set_name: str) -> str:
    return f"{metric} is NaN on {set_name}, as AUC is on a single class, so it cannot stop training early"


def _score_predictions(metric: str, rows: LabelledRows, predictions: Floats) -> float:
    if rows.label is None:
        raise DataError("the rows have no labels")
    weights = None if rows.weight is None else rows.weight.astype(np.float64).ravel()
    labels = rows.label.astype(np.float64).ravel()
    return _native.score_predictions(metric, len(rows), labels, predictions.ravel(), weights)
