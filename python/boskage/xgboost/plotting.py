"""Plots of a booster or of a fitted estimator."""

from collections.abc import Mapping
from typing import Any

from boskage._compat import plotting
from boskage._extras import require
from boskage._model.booster import Path
from boskage.xgboost._booster import Booster
from boskage.xgboost._dumps import to_dot

__all__ = ["plot_importance", "plot_tree", "to_graphviz"]


def plot_importance(
    booster: Any,
    ax: Any = None,
    *,
    height: float = 0.2,
    xlim: plotting.Limits = None,
    ylim: plotting.Limits = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Importance score",
    ylabel: str | None = "Features",
    fmap: Path = "",
    importance_type: str = "weight",
    max_num_features: int | None = None,
    grid: bool = True,
    show_values: bool = True,
    values_format: str = "{v}",
    **kwargs: Any,
) -> Any:
    """Draws a bar for each feature that has splits, and returns the axes.

    `booster` is a `Booster`, a fitted estimator, or the result of `get_score`.
    """
    scores = (
        booster if isinstance(booster, Mapping) else _booster_of(booster).get_score(fmap, importance_type)
    )
    format_value = (lambda value: values_format.format(v=value)) if show_values else None
    ax = plotting.axes_or_new(ax)
    plotting.draw_importances(ax, scores.items(), max_num_features, format_value, height=height, **kwargs)
    return plotting.decorate_axes(
        ax, grid=grid, xlim=xlim, ylim=ylim, title=title, xlabel=xlabel, ylabel=ylabel
    )


def to_graphviz(
    booster: Any,
    *,
    fmap: Path = "",
    num_trees: int | None = None,
    with_stats: bool = False,
    tree_idx: int = 0,
    **kwargs: Any,
) -> Any:
    """Returns one tree as a `graphviz.Source`. `num_trees` is the older name of `tree_idx`.

    It also takes `yes_color`, `no_color`, `condition_node_params`, `leaf_node_params`, and attributes of
    the graph such as `rankdir`.
    """
    trees, _ = _booster_of(booster)._dump_trees(fmap)
    tree = trees[tree_idx if num_trees is None else num_trees]
    return require("graphviz", "drawing a tree").Source(to_dot(tree, with_stats, **kwargs))


def plot_tree(booster: Any, *, ax: Any = None, **kwargs: Any) -> Any:
    """Draws the result of `to_graphviz`, and returns the axes. It needs graphviz's program `dot`."""
    return plotting.draw_graph(plotting.axes_or_new(ax), to_graphviz(booster, **kwargs))


def _booster_of(model: Any) -> Booster:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not isinstance(booster, Booster):
        raise ValueError(f"a Booster or a fitted estimator is needed, not {type(model).__name__}")
    return booster
