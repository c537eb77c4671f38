"""Plots of a model, drawn with matplotlib. Each takes a `Booster` or a fitted estimator."""

import json
from numbers import Integral
from typing import Any, Literal

import numpy as np

from boskage._display import PLAIN, TIME_KINDS, column_text, time_text
from boskage._errors import ParameterError
from boskage._extras import require
from boskage._model.booster import Booster

_FONT_POINTS = 8
_CATEGORIES_SHOWN = 4


def plot_importance(
    model: Any, kind: Literal["gain", "cover", "count"] = "gain", *, top: int | None = 20, ax: Any = None
) -> Any:
    """Draws a bar for each of the `top` most important columns, or for all, and returns the axes."""
    booster = Booster._of(model)
    if top is not None and not (isinstance(top, Integral) and top > 0):
        raise ParameterError(f"top is {top!r}, but must be a whole number above 0, or None for all")
    totals = booster.importance(kind)
    shown = np.argsort(-totals, kind="stable")[:top][::-1]
    names = [column_text(booster.feature_names and booster.feature_names[at], at) for at in shown]
    ax = _axes(ax, 6.4, 1.2 + 0.25 * len(shown))
    ax.barh(range(len(shown)), totals[shown])
    ax.set_yticks(range(len(shown)), names, **PLAIN)
    ax.set_xlabel("splits" if kind == "count" else f"total {kind}")
    return ax


def plot_history(model: Any, metric: str | None = None, *, ax: Any = None) -> Any:
    """Draws one metric after every round, with a line for each evaluation set, and returns the axes.

    The metric is the first by default. `model` may also be the result of `cv`.
    """
    source = model if hasattr(model, "history") else Booster._of(model)
    metrics = list(dict.fromkeys(name for series in source.history.values() for name in series))
    if not metrics:
        raise ParameterError("the model has no history; train it with evals or X_val (files do not keep it)")
    metric = metrics[0] if metric is None else metric
    if metric not in metrics:
        raise ParameterError(f"metric is {metric!r}, but the history holds {', '.join(metrics)}")
    ax, lines = _axes(ax, 6.4, 4.0), []
    for series in source.history.values():
        rounds = np.arange(source.rounds - len(series[metric]), source.rounds) + 1
        lines += ax.plot(rounds, series[metric])
    # Given as a list, names that start with _ are shown too.
    for text in ax.legend(lines, list(source.history)).get_texts():
        text.set(**PLAIN)
    ax.locator_params(axis="x", integer=True)
    ax.set_xlabel("rounds")
    ax.set_ylabel(metric, **PLAIN)
    return ax


def plot_tree(model: Any, tree: int = 0, *, max_depth: int | None = 4, ax: Any = None) -> Any:
    """Draws a tree from left to right, down to `max_depth` or whole, and returns the axes."""
    if not (isinstance(tree, Integral) and tree >= 0):
        raise ParameterError(f"tree is {tree!r}, but must be a whole number from 0")
    if max_depth is not None and not (isinstance(max_depth, Integral) and max_depth >= 0):
        raise ParameterError(f"max_depth is {max_depth!r}, but must be a whole number from 0, or None")
    dump = json.loads(Booster._of(model)._native.tree_to_json(int(tree)))
    nodes = dump["trees"][0]["nodes"]
    children = {
        at: (node["split"]["left"], node["split"]["right"])
        for at, node in enumerate(nodes)
        if "split" in node and (max_depth is None or node["depth"] < max_depth)
    }
    heights = _heights(children)
    features = dump["features"] + dump.get("derived_features", [])
    labels = {at: _label(nodes[at], features, is_open=at in children) for at in heights}
    lines = [label.splitlines() for label in labels.values()]
    columns, rows = 1 + max(nodes[at]["depth"] for at in heights), len(children) + 1
    column_inches = 0.7 + _FONT_POINTS / 120 * max(len(line) for label in lines for line in label)
    row_inches = 0.2 + _FONT_POINTS / 60 * max(map(len, lines))
    ax = _axes(ax, columns * column_inches, 0.3 + rows * row_inches)

    style = {"ha": "center", "va": "center", "fontsize": _FONT_POINTS, **PLAIN}
    for at, label in labels.items():
        depth, colour = nodes[at]["depth"], "#e3edf7" if "split" in nodes[at] else "#e4f3df"
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "0.5"}
        ax.text(depth, heights[at], label, color="black", bbox=box, **style)
        for child, answer in zip(children.get(at, ()), ("yes", "no"), strict=False):
            ax.plot([depth, depth, depth + 1], [heights[at], heights[child], heights[child]], color="0.6")
            ax.text(depth + 0.25, heights[child], answer, **{**style, "va": "bottom"})
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def _axes(given: Any, width: float, height: float) -> Any:
    if given is not None:
        return given
    pyplot = require("matplotlib.pyplot", "plotting")
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def _heights(children: dict[int, tuple[int, int]]) -> dict[int, float]:
    """Gives each end of the drawing a row of its own, and puts a parent midway between its children."""
    heights: dict[int, float] = {}
    pending = [0]
    while pending:
        at = pending.pop()
        if at in children:
            pending += reversed(children[at])
        else:
            heights[at] = len(heights)
    for at, (left, right) in sorted(children.items(), reverse=True):
        heights[at] = (heights[left] + heights[right]) / 2
    return heights


def _label(node: dict[str, Any], features: list[dict[str, Any]], *, is_open: bool) -> str:
    if split := node.get("split"):
        question = _question(split, features[split["feature"]]["kind"])
        return question if is_open else f"{question}\n…"
    if linear := node.get("linear"):
        terms = [
            f"{term['slope']:+.4g} · ({column_text(term['name'], term['feature'])} {-term['centre']:+.6g})"
            for term in linear["terms"]
        ]
        return "\n".join([f"{linear['intercept']:+.4g}", *terms])
    return "\n".join(f"{value:+.4g}" for value in node["values"])


def _question(split: dict[str, Any], kind: str) -> str:
    if "categories" in split:
        levels = [str(level) for level in split["categories"]]
        if len(levels) > _CATEGORIES_SHOWN:
            levels[_CATEGORIES_SHOWN - 1 :] = [f"{len(levels) - _CATEGORIES_SHOWN + 1} more"]
        test = f"in {{{', '.join(levels)}}}"
    else:
        test = f"≤ {_threshold(float(split['threshold']), kind)}"
    or_missing = "\nor missing" if split["missing"] == "left" else ""
    return f"{column_text(split['name'], split['feature'])} {test}{or_missing}"


def _threshold(number: float, kind: str) -> str:
    if kind in TIME_KINDS:
        return time_text(number, kind)
    # Large numbers are often ids or times, whose last digits matter.
    return f"{number:.1f}" if 1e5 <= abs(number) < 1e16 else f"{number:.6g}"
