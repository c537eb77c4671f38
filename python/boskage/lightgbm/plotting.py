"""Plots of a booster or of a fitted estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

from boskage._compat import plotting
from boskage._display import PLAIN
from boskage._extras import require
from boskage.lightgbm._booster import Booster
from boskage.lightgbm._dumps import Json, node_name, walk

__all__ = ["create_tree_digraph", "plot_importance", "plot_metric", "plot_split_value_histogram", "plot_tree"]


def plot_importance(
    booster: Any,
    ax: Any = None,
    height: float = 0.2,
    xlim: plotting.Limits = None,
    ylim: plotting.Limits = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Feature importance",
    ylabel: str | None = "Features",
    importance_type: str = "auto",
    max_num_features: int | None = None,
    ignore_zero: bool = True,
    figsize: plotting.FigureSize = None,
    dpi: int | None = None,
    grid: bool = True,
    precision: int | None = 3,
    **kwargs: Any,
) -> Any:
    """Draws a bar for each column, and returns the axes. `auto` is an estimator's own type, or `split`."""
    kind = getattr(booster, "importance_type", "split") if importance_type == "auto" else importance_type
    booster = _booster_of(booster)
    scores = zip(booster.feature_name(), booster.feature_importance(kind).tolist(), strict=True)
    shown = [(name, value) for name, value in scores if value > 0 or not ignore_zero]
    xlabel = xlabel and xlabel.replace("@importance_type@", kind)
    ax = plotting.axes_or_new(ax, figsize, dpi)
    plotting.draw_importances(
        ax, shown, max_num_features, lambda value: _format_number(value, precision), height=height, **kwargs
    )
    return plotting.decorate_axes(
        ax, grid=grid, xlim=xlim, ylim=ylim, title=title, xlabel=xlabel, ylabel=ylabel
    )


def plot_split_value_histogram(
    booster: Any,
    feature: int | str,
    bins: Any = None,
    ax: Any = None,
    width_coef: float = 0.8,
    xlim: plotting.Limits = None,
    ylim: plotting.Limits = None,
    title: str | None = "Split value histogram for feature with @index/name@ @feature@",
    xlabel: str | None = "Feature split value",
    ylabel: str | None = "Count",
    figsize: plotting.FigureSize = None,
    dpi: int | None = None,
    grid: bool = True,
    **kwargs: Any,
) -> Any:
    """Draws how often a column is split at each threshold, and returns the axes."""
    counts, edges = _booster_of(booster).get_split_value_histogram(feature, bins)
    if not counts.any():
        raise ValueError(f"the model never splits on column {feature!r}")
    ax = plotting.axes_or_new(ax, figsize, dpi)
    ax.bar((edges[:-1] + edges[1:]) / 2, counts, width=width_coef * (edges[1] - edges[0]), **kwargs)
    if title is not None:
        kind = "name" if isinstance(feature, str) else "index"
        ax.set_title(title.replace("@index/name@", kind).replace("@feature@", str(feature)), **PLAIN)
    return plotting.decorate_axes(ax, grid=grid, xlim=xlim, ylim=ylim, xlabel=xlabel, ylabel=ylabel)


def plot_metric(
    booster: Any,
    metric: str | None = None,
    dataset_names: Sequence[str] | None = None,
    ax: Any = None,
    xlim: plotting.Limits = None,
    ylim: plotting.Limits = None,
    title: str | None = "Metric during training",
    xlabel: str | None = "Iterations",
    ylabel: str | None = "@metric@",
    figsize: plotting.FigureSize = None,
    dpi: int | None = None,
    grid: bool = True,
) -> Any:
    """Draws a metric's curve for each set. `booster` is an estimator, or `record_evaluation`'s dictionary."""
    history = getattr(booster, "evals_result_", booster)
    if not isinstance(history, Mapping):
        raise TypeError("plot_metric takes a fitted estimator, or the dictionary of record_evaluation")
    if not history:
        raise ValueError("there are no results, because training had no validation set")
    names = list(dataset_names or history)
    metric = list(history[names[0]])[-1] if metric is None else metric
    ax = plotting.axes_or_new(ax, figsize, dpi)
    lines = [ax.plot(history[name][metric], label=name)[0] for name in names]
    for text in ax.legend(lines, names).get_texts():
        text.set(**PLAIN)
    if ylabel is not None:
        ax.set_ylabel(ylabel.replace("@metric@", metric), **PLAIN)
    return plotting.decorate_axes(ax, grid=grid, xlim=xlim, ylim=ylim, title=title, xlabel=xlabel)


def create_tree_digraph(
    booster: Any,
    tree_index: int = 0,
    show_info: Sequence[str] | None = None,
    precision: int | None = 3,
    orientation: str = "horizontal",
    example_case: Any = None,
    max_category_values: int = 10,
    **kwargs: Any,
) -> Any:
    """Returns one tree as a `graphviz.Digraph`, which takes the `kwargs`.

    `show_info` adds keys of `dump_model`'s nodes, such as `split_gain`, or `data_percentage`. The path of
    `example_case`, a table of one row, is drawn in blue.
    """
    booster = _booster_of(booster)
    dump = booster.dump_model()
    tree = dump["tree_info"][tree_index]
    graph = require("graphviz", "drawing a tree").Digraph(**kwargs)
    graph.attr(rankdir="LR" if orientation == "horizontal" else "TB")
    path, total_rows = _decision_path(booster, tree, example_case), _row_count(tree["tree_structure"])
    for node, parent, _ in walk(tree):
        facts = {**node, "data_percentage": 100 * _row_count(node) / total_rows}
        lines = [f"{key}: {_format_number(facts[key], precision)}" for key in show_info or () if key in facts]
        heading = _node_heading(node, dump["feature_names"], precision, max_category_values)
        color = "blue" if node_name(node) in path else "black"
        shape = "ellipse" if "leaf_index" in node else "box"
        graph.node(node_name(node), plotting.graphviz_label(heading, *lines), color=color, shape=shape)
        if parent:
            answer = "yes" if node is parent["left_child"] else "no"
            graph.edge(node_name(parent), node_name(node), answer, color=color)
    return graph


def plot_tree(
    booster: Any,
    ax: Any = None,
    tree_index: int = 0,
    figsize: plotting.FigureSize = None,
    dpi: int | None = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Draws the result of `create_tree_digraph`, and returns the axes. It needs graphviz's program `dot`."""
    return plotting.draw_graph(
        plotting.axes_or_new(ax, figsize, dpi), create_tree_digraph(booster, tree_index, *args, **kwargs)
    )


def _node_heading(node: Json, names: Sequence[str], precision: int | None, max_categories: int) -> str:
    if "leaf_index" in node:
        return f"leaf {node['leaf_index']}: {_format_number(node['leaf_value'], precision)}"
    name = names[node["split_feature"]]
    if node["decision_type"] == "<=":
        return f"{name} ≤ {_format_number(node['threshold'], precision)}"
    codes = node["threshold"].split("||")
    if len(codes) > max_categories:
        codes = [*codes[:2], "...", codes[-1]]
    return f"{name} = {'||'.join(codes)}"


def _decision_path(booster: Booster, tree: Json, row: Any) -> set[str]:
    """The names of the nodes that the `row` passes through."""
    if row is None:
        return set()
    leaves = booster.predict(row, pred_leaf=True)
    if len(leaves) != 1:
        raise ValueError(f"example_case must have one row, not {len(leaves)}")
    path = {f"L{leaves[0, tree['tree_index']]}"}
    for node, parent, _ in reversed(list(walk(tree))):
        if parent and node_name(node) in path:
            path.add(node_name(parent))
    return path


def _row_count(node: Json) -> int:
    return int(node["leaf_count" if "leaf_index" in node else "internal_count"])


def _format_number(value: float, precision: int | None) -> str:
    return str(value) if precision is None or isinstance(value, int) else f"{value:.{precision}f}"


def _booster_of(model: Any) -> Booster:
    booster = model.booster_ if hasattr(type(model), "booster_") else model
    if not isinstance(booster, Booster):
        raise TypeError(f"a Booster or a fitted estimator is needed, not {type(model).__name__}")
    return booster
