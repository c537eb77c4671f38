"""The parts that both libraries' plots are made of."""

import io
import re
from collections.abc import Callable, Iterable
from typing import Any

from boskage._display import PLAIN
from boskage._extras import require

Limits = tuple[float, float] | None

# A control character, or the start of what graphviz would take for an entity of HTML.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f]|&(?=#?\w+;)")


def axes(ax: Any, figsize: tuple[float, float] | None = None, dpi: int | None = None) -> Any:
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plotting").subplots(figsize=figsize, dpi=dpi)[1]


def finish(ax: Any, *, grid: bool, **settings: Any) -> Any:
    """Applies those `settings`, such as `title` and `xlim`, that are not `None`."""
    ax.set(**{name: value for name, value in settings.items() if value is not None})
    ax.grid(grid)
    return ax


def importance_bars(
    ax: Any,
    scores: Iterable[tuple[str, float]],
    most: int | None,
    label: Callable[[float], str] | None,
    **style: Any,
) -> None:
    """A bar for each of the `most` greatest `scores`, with its `label` at its end."""
    shown = sorted(scores, key=lambda score: score[1])[-(most or 0) :]
    if not shown:
        raise ValueError("the model has no splits, so no column has any importance")
    names, values = zip(*shown, strict=True)
    ax.barh(range(len(shown)), values, align="center", **style)
    ax.set_yticks(range(len(shown)), names, **PLAIN)
    for place, value in enumerate(values):
        if label:
            ax.text(value + max(values) / 100, place, label(value), va="center", **PLAIN)
    ax.set(xlim=(0, 1.1 * max(values) or 1), ylim=(-1, len(shown)))


def node_text(*lines: str) -> Any:
    """A label for graphviz, in which nothing of the user's text is markup."""
    graphviz = require("graphviz", "drawing a tree")
    return graphviz.nohtml("\\n".join(graphviz.escape(_UNSAFE.sub(_spelt_out, line)) for line in lines))


def _spelt_out(match: re.Match[str]) -> str:
    return "&amp;" if match[0] == "&" else repr(match[0])[1:-1]


def show_graph(ax: Any, graph: Any) -> Any:
    image = require("matplotlib.image", "plotting").imread(io.BytesIO(graph.pipe(format="png")))
    ax.imshow(image)
    ax.set_axis_off()
    return ax
