"""Plots of a model, drawn with matplotlib."""

import json
from numbers import Integral
from typing import Any, Literal

import numpy as np

from boskage._display import PLAIN, TIME_KINDS, column_text, time_text
from boskage._errors import ParameterError
from boskage._extras import require
from boskage._model.booster import booster_of

_FONT_POINTS = 8
_MAX_CATEGORIES_SHOWN = 4
_SPLIT_COLOUR, _LEAF_COLOUR = "#e3edf7", "#e4f3df"


def plot_importance(
    model: Any, kind: Literal["gain", "cover", "count"] = "gain", *, top: int | None = 20, ax: Any = None
) -> Any:
    """Draws a bar chart of the columns' importances, and returns the axes.

    Parameters
    ----------
    model
        A `Booster` or a fitted estimator.
    kind
        As for `Booster.importance`.
    top
        The number of columns to show, or `None` for all.
    ax
        The matplotlib axes to draw on. By default there is a new figure.

    Examples
    --------
    >>> import boskage as bk
    >>> booster = bk.train({}, bk.Dataset({"area": [40, 90], "floor": [1, 1]}, [100, 300]))
    >>> bk.plot_importance(booster).get_xlabel()
    'total gain'
    """
    booster = booster_of(model)
    if top is not None and not (isinstance(top, Integral) and top > 0):
        raise ParameterError(f"top is {top!r}, but must be a whole number above 0, or None for all")
    importances, names = booster.importance(kind), booster.feature_names
    # Bars are drawn from the bottom up, so the most important column comes last.
    shown = np.argsort(-importances, kind="stable")[:top][::-1]
    labels = [column_text(names[column] if names else None, column) for column in shown]
    ax = _axes(ax, width=6.4, height=1.2 + 0.25 * len(shown))
    ax.barh(range(len(shown)), importances[shown])
    ax.set_yticks(range(len(shown)), labels, **PLAIN)
    ax.set_xlabel("splits" if kind == "count" else f"total {kind}")
    return ax


def plot_history(model: Any, metric: str | None = None, *, ax: Any = None) -> Any:
    """Draws the learning curve of one metric on each evaluation set, and returns the axes.

    Parameters
    ----------
    model
        A `Booster`, a fitted estimator or the result of `cv`.
    metric
        The metric's name. The default is the first in the history.
    ax
        The matplotlib axes to draw on. By default there is a new figure.

    Examples
    --------
    >>> import boskage as bk
    >>> data = bk.Dataset([[1], [2]], [10, 20])
    >>> bk.plot_history(bk.train({}, data, evals={"train": data})).get_ylabel()
    'rmse'
    """
    source = model if hasattr(model, "history") else booster_of(model)
    metrics = list(dict.fromkeys(name for of_set in source.history.values() for name in of_set))
    if not metrics:
        raise ParameterError("the model has no history; train it with evals or X_val (files do not keep it)")
    metric = metrics[0] if metric is None else metric
    if metric not in metrics:
        raise ParameterError(f"metric is {metric!r}, but the history holds {', '.join(metrics)}")
    ax = _axes(ax, width=6.4, height=4.0)
    lines = []
    for of_set in source.history.values():
        # After continued training, the history covers only the last rounds.
        values = of_set[metric]
        lines += ax.plot(np.arange(source.rounds - len(values), source.rounds) + 1, values)
    # The names are set afterwards, since a legend may leave out one that starts with an underscore.
    texts = ax.legend(lines, ["set"] * len(lines)).get_texts()
    for text, name in zip(texts, source.history, strict=True):
        text.set(text=name, **PLAIN)
    ax.locator_params(axis="x", integer=True)
    ax.set_xlabel("rounds")
    ax.set_ylabel(metric, **PLAIN)
    return ax


def plot_tree(model: Any, tree: int = 0, *, max_depth: int | None = 4, ax: Any = None) -> Any:
    """Draws one tree from left to right, and returns the axes.

    Parameters
    ----------
    model
        A `Booster` or a fitted estimator.
    tree
        The index of the tree, from 0.
    max_depth
        The depth at which the drawing is cut off, or `None` for the whole tree.
    ax
        The matplotlib axes to draw on. By default there is a new figure.

    Examples
    --------
    >>> import boskage as bk
    >>> booster = bk.train({}, bk.Dataset({"area": [40, 90]}, [100, 300]))
    >>> bk.plot_tree(booster, max_depth=2).figure.savefig("tree.png")
    """
    if not (isinstance(tree, Integral) and tree >= 0):
        raise ParameterError(f"tree is {tree!r}, but must be a whole number from 0")
    if max_depth is not None and not (isinstance(max_depth, Integral) and max_depth >= 0):
        raise ParameterError(f"max_depth is {max_depth!r}, but must be a whole number from 0, or None")
    dump = json.loads(booster_of(model)._native.tree_to_json(int(tree)))
    nodes = dump["trees"][0]["nodes"]
    children = {
        index: _yes_and_no(node["split"])
        for index, node in enumerate(nodes)
        if "split" in node and (max_depth is None or node["depth"] < max_depth)
    }
    y_of = _vertical_positions(children)
    kinds = [feature["kind"] for feature in dump["features"] + dump.get("derived_features", [])]
    labels = {index: _node_label(nodes[index], kinds, is_expanded=index in children) for index in y_of}

    columns, rows = 1 + max(nodes[index]["depth"] for index in y_of), len(children) + 1
    label_lines = [label.splitlines() for label in labels.values()]
    longest_line = max(len(line) for lines in label_lines for line in lines)
    column_inches = 0.7 + _FONT_POINTS / 120 * longest_line
    row_inches = 0.2 + _FONT_POINTS / 60 * max(map(len, label_lines))
    ax = _axes(ax, width=columns * column_inches, height=0.3 + rows * row_inches)

    style = {"ha": "center", "va": "center", "fontsize": _FONT_POINTS, **PLAIN}
    for index, label in labels.items():
        x, y = nodes[index]["depth"], y_of[index]
        colour = _SPLIT_COLOUR if "split" in nodes[index] else _LEAF_COLOUR
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "0.5"}
        ax.text(x, y, label, color="black", bbox=box, **style)
        for child, answer in zip(children.get(index, ()), ("yes", "no"), strict=False):
            ax.plot([x, x, x + 1], [y, y_of[child], y_of[child]], color="0.6")
            ax.text(x + 0.25, y_of[child], answer, **{**style, "va": "bottom"})
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def _axes(ax: Any, *, width: float, height: float) -> Any:
    """`ax`, or else the axes of a new figure of this size in inches."""
    if ax is not None:
        return ax
    pyplot = require("matplotlib.pyplot", "plotting")
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def _side_of_yes(split: dict[str, Any]) -> str:
    return str(split["condition"]["side"]) if "condition" in split else "left"


def _yes_and_no(split: dict[str, Any]) -> tuple[int, int]:
    """The child of the rows that meet its condition, and the other."""
    left, right = split["left"], split["right"]
    return (left, right) if _side_of_yes(split) == "left" else (right, left)


def _vertical_positions(children: dict[int, tuple[int, int]]) -> dict[int, float]:
    """Gives each node without drawn children a row of its own, and centres each parent on its children."""
    positions: dict[int, float] = {}
    stack = [0]
    while stack:
        node = stack.pop()
        if node in children:
            stack += reversed(children[node])
        else:
            positions[node] = len(positions)
    # Children have higher indices than their parents.
    for node, (left, right) in sorted(children.items(), reverse=True):
        positions[node] = (positions[left] + positions[right]) / 2
    return positions


def _node_label(node: dict[str, Any], kinds: list[str], *, is_expanded: bool) -> str:
    if split := node.get("split"):
        label = _split_label(split, kinds[split["feature"]])
        return label if is_expanded else f"{label}\n…"
    if linear := node.get("linear"):
        terms = [
            f"{term['slope']:+.4g} · ({column_text(term['name'], term['feature'])} {-term['centre']:+.6g})"
            for term in linear["terms"]
        ]
        return "\n".join([f"{linear['intercept']:+.4g}", *terms])
    return "\n".join(f"{value:+.4g}" for value in node["values"])


def _split_label(split: dict[str, Any], kind: str) -> str:
    if "condition" in split:
        condition = split["condition"]
        return f"{condition['text']}\nor missing" if condition["or_missing"] else str(condition["text"])
    if "categories" in split:
        categories = [str(category) for category in split["categories"]]
        if len(categories) > _MAX_CATEGORIES_SHOWN:
            named = _MAX_CATEGORIES_SHOWN - 1
            categories[named:] = [f"{len(categories) - named} more"]
        test = "in {" + ", ".join(categories) + "}"
    else:
        test = f"≤ {_threshold_text(float(split['threshold']), kind)}"
    or_missing = "\nor missing" if split["missing"] == "left" else ""
    return f"{column_text(split['name'], split['feature'])} {test}{or_missing}"


def _threshold_text(threshold: float, kind: str) -> str:
    if kind in TIME_KINDS:
        return time_text(threshold, kind)
    # Large numbers are often ids or timestamps, whose last digits matter.
    return f"{threshold:.1f}" if 1e5 <= abs(threshold) < 1e16 else f"{threshold:.6g}"
