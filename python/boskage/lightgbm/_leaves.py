"""Leaves as a model's file has them: counted apart from the splits, with the intercept in the first round."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.model import Model
from boskage.lightgbm._messages import LightGBMError


def numbering(nodes: list[dict[str, Any]]) -> NDArray[np.intp]:
    return np.asarray(np.cumsum(["split" not in node for node in nodes]) - 1)


def outputs(model: Model, tree: int) -> list[float]:
    """What each leaf adds to the margin."""
    return [_start(model, tree) + node["values"][0] for node in _leaves(model, tree).values()]


def output(model: Model, tree: int, leaf: int) -> float:
    place = _place(model, tree, leaf)
    return _start(model, tree) + float(model.trees[tree]["nodes"][place]["values"][0])


def with_output(model: Model, tree: int, leaf: int, value: float) -> Model:
    place = _place(model, tree, leaf)
    return Model(_native.set_node_value(model.native, tree, place, value - _start(model, tree)))


def _leaves(model: Model, tree: int) -> dict[int, dict[str, Any]]:
    """By their places among the tree's nodes."""
    if not 0 <= tree < len(model.trees):
        raise LightGBMError(f"there is no tree {tree}: the model has {len(model.trees)}")
    return {at: node for at, node in enumerate(model.trees[tree]["nodes"]) if "split" not in node}


def _place(model: Model, tree: int, leaf: int) -> int:
    places = list(_leaves(model, tree))
    if not 0 <= leaf < len(places):
        raise LightGBMError(f"there is no leaf {leaf}: tree {tree} has {len(places)}")
    return places[leaf]


def _start(model: Model, tree: int) -> float:
    return model.intercepts[tree] if tree < model.outputs else 0.0
