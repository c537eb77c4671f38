"""The parts that both libraries' plots are made of."""

import io
import re
from collections.abc import Callable, Iterable
from typing import Any

from boskage._display import PLAIN
from boskage._extras import require

Limits = tuple[float, float] | None
FigureSize = tuple[float, float] | None

# A control character, or an `&` that graphviz would read as the start of an HTML entity.
_UNSAFE_IN_GRAPHVIZ = re.compile(r"[\x00-\x1f\x7f-\x9f]|&(?=#?\w+;)")


def axes_or_new(ax: Any, figsize: FigureSize = None, dpi: int | None = None) -> Any:
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plotting").subplots(figsize=figsize, dpi=dpi)
    return ax


def decorate_axes(ax: Any, *, grid: bool, **settings: Any) -> Any:
    """Applies the `settings`, such as `title` and `xlim`, that are not `None`. Returns `ax`."""
    ax.set(**{name: value for name, value in settings.items() if value is not None})
    ax.grid(grid)
    return ax


def draw_importances(
    ax: Any,
    importances: Iterable[tuple[str, float]],
    max_bars: int | None,
    format_value: Callable[[float], str] | None,
    **bar_style: Any,
) -> None:
    """Draws a bar for each of the greatest `importances`. With `format_value`, each shows its value."""
    shown = sorted(importances, key=lambda pair: pair[1])
    if max_bars:
        shown = shown[-max_bars:]
    if not shown:
        raise ValueError("the model has no splits, so no column has any importance")
    names, values = zip(*shown, strict=True)
    ax.barh(range(len(shown)), values, align="center", **bar_style)
    ax.set_yticks(range(len(shown)), names, **PLAIN)
    if format_value:
        for bar, value in enumerate(values):
            ax.text(value + max(values) / 100, bar, format_value(value), va="center", **PLAIN)
    ax.set(xlim=(0, 1.1 * max(values) or 1), ylim=(-1, len(shown)))


def graphviz_label(*lines: str) -> Any:
    """A node's label, escaped so that no feature name is read as markup."""
    graphviz = require("graphviz", "drawing a tree")
    escaped = (graphviz.escape(_UNSAFE_IN_GRAPHVIZ.sub(_escape_character, line)) for line in lines)
    return graphviz.nohtml("\\n".join(escaped))


def _escape_character(match: re.Match[str]) -> str:
    return "&amp;" if match[0] == "&" else repr(match[0])[1:-1]


def draw_graph(ax: Any, graph: Any) -> Any:
    """Shows a graphviz `graph` as an image. Returns `ax`."""
    image = require("matplotlib.image", "plotting").imread(io.BytesIO(graph.pipe(format="png")))
    ax.imshow(image)
    ax.set_axis_off()
    return ax
