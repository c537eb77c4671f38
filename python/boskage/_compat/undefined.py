"""Metrics that have no value on some labels, such as AUC on one class.

The engine refuses them. Both libraries train on, so here they are NaN.
"""

import math
from collections.abc import Sequence

import numpy as np

from boskage._compat.plan import Plan
from boskage._compat.rows import Rows

_NEED_TWO_CLASSES = ("auc", "aucpr", "average_precision", "auc_mu")
_RANKING = ("lambdarank", "lambdarank_map", "pairwise", "rank_xendcg")

NO_EARLY_STOPPING = (
    "{metric} is NaN on {name}, as AUC is where the labels are all alike, so it cannot stop training early"
)


def is_defined(metric: str, plan: Plan, rows: Rows) -> bool:
    """Whether the engine's `metric` has a value on these `rows`."""
    name = metric.partition("@")[0]
    if name not in (*_NEED_TWO_CLASSES, "ams") or (rows := plan.prepare(rows)).label is None:
        return True
    counts = np.s_[:] if rows.weight is None or len(rows.weight) != len(rows) else rows.weight > 0
    label, queries = rows.label[counts], rows.queries()
    if not len(label):
        return True
    if name == "ams":
        return bool(label.any())
    if name == "auc" and plan.objective["objective"] in _RANKING and queries is not None:
        return bool(((np.diff(label) != 0) & (np.diff(queries[counts]) == 0)).any())
    least, greatest = label.min(axis=0), label.max(axis=0)
    # A fraction is partly of each class.
    return bool(np.all((least < greatest) | (least % 1 > 0)))


def mean_and_spread(values: Sequence[float]) -> tuple[float, float]:
    """Over the folds on which a metric is defined."""
    defined = [value for value in values if not math.isnan(value)] or values
    return float(np.mean(defined)), float(np.std(defined))
