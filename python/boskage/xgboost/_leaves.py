"""The leaves that rows end in, numbered and ordered as in the model's file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._fronts.model import Model

_GREATEST = float(np.finfo(np.float32).max)


def leaf_numbers(model: Model, table: Any, n_jobs: int | None) -> NDArray[np.float32]:
    """A column for each tree. Within a round, a file has the trees of one output together."""
    order = [it["tree"] for it in sorted(model.trees, key=lambda it: (it["round"], it["output"]))]
    return model.leaves(table, _numbering, n_jobs).take(order, axis=1).astype(np.float32)


def _numbering(nodes: list[dict[str, Any]]) -> NDArray[np.intp]:
    """A file goes breadth first too, but some of its splits have their children the other way round."""
    order = [0]
    for at in order:
        if split := nodes[at].get("split"):
            is_mirrored = "categories" in split or float(split["threshold"]) >= _GREATEST
            order += [split["right"], split["left"]] if is_mirrored else [split["left"], split["right"]]
    return np.argsort(order)
