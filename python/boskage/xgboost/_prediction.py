"""Each kind of prediction, in the shape and the type that XGBoost gives it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.learner import Learner
from boskage._compat.model import Model
from boskage._compat.rows import Rows
from boskage.xgboost._planning import device


def only_kind(**asked: bool) -> str:
    """The name of the argument that is set, or else `"value"`."""
    kinds = [name for name, is_set in asked.items() if is_set]
    if len(kinds) > 1:
        raise ValueError(f"{' and '.join(kinds)} ask for different predictions; keep one")
    return kinds[0] if kinds else "value"


def predict(
    learner: Learner, rounds: range, rows: Rows, kind: str, values: Mapping[str, Any], *, strict_shape: bool
) -> NDArray[np.float32]:
    """`kind` is what `only_kind` gave, and `values` are the booster's parameters."""
    table, n_jobs = rows.features.values, max(values["nthread"], 0) or None
    if kind == "pred_leaf":
        leaves = _leaf_numbers(learner.select(rounds), table, n_jobs)
        if strict_shape:
            return leaves.reshape(len(rows), len(rounds), -1, values["num_parallel_tree"])
        return leaves[:, 0] if leaves.shape[1] == 1 else leaves
    if kind in ("pred_contribs", "pred_interactions"):
        model = learner.select(rounds)
        result = model.explain(
            table, kind == "pred_interactions", rows.offset, n_jobs=n_jobs, device=device(values)
        )
        lacks_axis = model.outputs == 1
    else:
        output = "value" if kind == "value" else "margin"
        result = learner.predict(rows.features, output, rounds, rows.offset, n_jobs=n_jobs)
        lacks_axis = result.ndim == 1
    return (result[:, None] if strict_shape and lacks_axis else result).astype(np.float32)


def _leaf_numbers(model: Model, table: Any, n_jobs: int | None) -> NDArray[np.float32]:
    """A column for each tree, as in the model's file. A round there has each output's trees together."""
    order = [it["tree"] for it in sorted(model.trees, key=lambda it: (it["round"], it["output"]))]
    return model.leaves(table, _numbering, n_jobs).take(order, axis=1).astype(np.float32)


def _numbering(nodes: list[dict[str, Any]]) -> NDArray[np.intp]:
    """A file goes breadth first too, but some of its splits have their children the other way round."""
    order = [0]
    for at in order:
        if split := nodes[at].get("split"):
            is_mirrored = "categories" in split or float(split["threshold"]) == np.inf
            order += [split["right"], split["left"]] if is_mirrored else [split["left"], split["right"]]
    return np.argsort(order)
