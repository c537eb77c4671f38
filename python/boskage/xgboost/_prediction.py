"""Each kind of prediction, in the shape and type that XGBoost gives it, and the choice of rounds."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.growing_model import GrowingModel
from boskage._compat.model import Model, Output
from boskage._compat.rows import LabelledRows
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._linear import LinearModel
from boskage.xgboost._translation import choose_device


def prediction_kind(**flags: bool) -> str:
    """The name of the one flag of `Booster.predict` that is set, or else `"value"`."""
    kinds = [name for name, is_set in flags.items() if is_set]
    if len(kinds) > 1:
        raise ValueError(f"{' and '.join(kinds)} ask for different predictions; keep one")
    return kinds[0] if kinds else "value"


def predict(
    trees: GrowingModel,
    rounds: range,
    rows: LabelledRows,
    kind: str,
    values: Mapping[str, Any],
    *,
    strict_shape: bool,
) -> NDArray[np.float32]:
    """`kind` is `approx_contribs` or a `prediction_kind`, and `values` are the booster's parameters."""
    table, n_jobs = rows.features.values, max(values["nthread"], 0) or None
    if kind == "pred_leaf":
        leaves = _leaf_indices(trees.select(rounds), table, n_jobs)
        if strict_shape:
            return leaves.reshape(len(rows), len(rounds), -1, values["num_parallel_tree"])
        return leaves[:, 0] if leaves.shape[1] == 1 else leaves
    if isinstance(trees, LinearModel) and kind in ("pred_contribs", "approx_contribs", "pred_interactions"):
        result, has_output_axis = trees.contributions(rows.features, rows.offset), trees.model.outputs > 1
        if kind == "pred_interactions":
            result = result[..., None] * np.eye(result.shape[-1])
        result = result if has_output_axis else result[:, 0]
    elif kind == "approx_contribs":
        model = trees.select(rounds)
        result, has_output_axis = model.explain_approximately(table, rows.offset), model.outputs > 1
    elif kind in ("pred_contribs", "pred_interactions"):
        model, device = trees.select(rounds), choose_device(values)
        result = model.explain(
            table, rows.offset, interactions=kind == "pred_interactions", n_jobs=n_jobs, device=device
        )
        has_output_axis = model.outputs > 1
    else:
        output: Output = "value" if kind == "value" else "margin"
        result = trees.predict(rows.features, output, rounds, base_margins=rows.offset, n_jobs=n_jobs)
        has_output_axis = result.ndim > 1
    if strict_shape and not has_output_axis:
        result = result[:, None]
    return result.astype(np.float32)


def _leaf_indices(model: Model, table: Any, n_jobs: int | None) -> NDArray[np.float32]:
    """A column for each tree of the saved file, in which a round lists each output's trees together."""
    in_file_order = sorted(model.trees, key=lambda tree: (tree["round"], tree["output"]))
    leaves = model.leaf_indices(table, _node_indices_in_file, n_jobs)
    return leaves.take([tree["tree"] for tree in in_file_order], axis=1).astype(np.float32)


def _node_indices_in_file(nodes: list[dict[str, Any]]) -> NDArray[np.intp]:
    """The saved file is breadth-first too, but it swaps the children of two kinds of split.

    Those are categorical splits, and splits that only separate the missing values.
    """
    order = [0]
    for node in order:
        if split := nodes[node].get("split"):
            is_swapped = "categories" in split or float(split["threshold"]) == np.inf
            order += [split["right"], split["left"]] if is_swapped else [split["left"], split["right"]]
    return np.argsort(order)


def rounds_in_range(iteration_range: tuple[int, int], num_rounds: int) -> range:
    """An end of 0 means all the remaining rounds."""
    begin, end = iteration_range
    end = end or num_rounds
    if not 0 <= begin <= end <= num_rounds:
        raise XGBoostError(f"iteration_range is {iteration_range}, but the model has {num_rounds} rounds")
    return range(begin, end)


def rounds_in_slice(key: Any, num_rounds: int) -> range:
    """The rounds of `booster[key]`."""
    if isinstance(key, Integral):
        key = slice(int(key), int(key) + 1)
    elif key is Ellipsis:
        key = slice(None)
    elif not isinstance(key, slice):
        raise TypeError(f"a booster's rounds are picked by a whole number or a slice, not {key!r}")
    begin, end, step = key.start or 0, key.stop or num_rounds, key.step or 1
    if end > num_rounds:
        raise IndexError(f"the model has only {num_rounds} rounds")
    if not (0 <= begin < end and step > 0):
        raise XGBoostError("a slice of a booster must go forwards from 0 or later, and have some rounds")
    return range(begin, end, step)
