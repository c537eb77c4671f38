"""Leaves as LightGBM sees them: indexed apart from the splits, and with the intercept in the first round."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.model import Model
from boskage.lightgbm._messages import LightGBMError


def leaf_numbering(nodes: list[dict[str, Any]]) -> NDArray[np.intp]:
    """For each node that is a leaf, the number of leaves before it."""
    return np.asarray(np.cumsum(["split" not in node for node in nodes]) - 1)


def leaf_outputs(model: Model) -> Iterator[list[float]]:
    """For each tree, what each of its leaves adds to the margin."""
    for tree in range(len(model.trees)):
        yield [_intercept_in(model, tree) + value for value in _leaf_values(model, tree).values()]


def leaf_output(model: Model, tree: int, leaf: int) -> float:
    return _leaf_values(model, tree)[_node_of(model, tree, leaf)] + _intercept_in(model, tree)


def with_leaf_output(model: Model, tree: int, leaf: int, output: float) -> Model:
    node = _node_of(model, tree, leaf)
    return Model(_native.set_node_value(model.native, tree, node, output - _intercept_in(model, tree)))


def _leaf_values(model: Model, tree: int) -> dict[int, float]:
    """By the native index of each leaf, its native value."""
    if not 0 <= tree < len(model.trees):
        raise LightGBMError(f"there is no tree {tree}: the model has {len(model.trees)}")
    nodes = enumerate(model.trees[tree]["nodes"])
    return {index: float(node["values"][0]) for index, node in nodes if "split" not in node}


def _node_of(model: Model, tree: int, leaf: int) -> int:
    nodes = list(_leaf_values(model, tree))
    if not 0 <= leaf < len(nodes):
        raise LightGBMError(f"there is no leaf {leaf}: tree {tree} has {len(nodes)}")
    return nodes[leaf]


def _intercept_in(model: Model, tree: int) -> float:
    return model.intercepts[tree] if tree < model.outputs else 0.0
