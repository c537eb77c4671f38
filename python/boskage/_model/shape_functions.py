"""The tables of an additive model, and their plot."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._display import PLAIN
from boskage._errors import ParameterError
from boskage._extras import require

_PANELS_ACROSS = 3
_MAX_TICKS = 8
_MAX_BARS = 20
_MAX_LABEL_LENGTH = 20


@dataclass(frozen=True, eq=False)
class ShapeFunction:
    """What one feature, or one pair, adds to the margin.

    Attributes
    ----------
    features
        One name or two.
    bins
        For each feature, a list. A tuple `(lower, upper)` holds the values above the first and up to the
        second, a list holds categories, and `None` holds missing values and unknown categories. Under
        `unknown_category="unlisted"`, those have an empty list instead.
    values
        An array with an axis for each feature. With several outputs, an axis for those comes first.
    gain
        The total gain of the splits that involve just these features.

    Examples
    --------
    >>> import boskage as bk
    >>> data = bk.Dataset({"area": [40, 40, 90, 90]}, [100, 100, 300, 300])
    >>> [area] = bk.train({"max_interaction": 1}, data).shape_functions()
    >>> area.features, area.bins, area.values[:2].round()
    (('area',), ([(-inf, 65.0), (65.0, inf), None],), array([-100.,  100.]))
    """

    __module__ = "boskage"
    features: tuple[str, ...]
    bins: tuple[list[Any], ...]
    values: NDArray[np.float64]
    gain: float


class ShapeFunctions(list[ShapeFunction]):
    """What `shape_functions` returns: the tables of single features and then of pairs, each by falling gain.

    Attributes
    ----------
    intercept
        A row's margin is this, plus any offset, plus one value from each table. It is an array if there are
        several outputs.

    Examples
    --------
    >>> import boskage as bk
    >>> data = bk.Dataset({"area": [40, 40, 90, 90]}, [100, 100, 300, 300])
    >>> shapes = bk.train({"max_interaction": 1}, data).shape_functions()
    >>> round(shapes.intercept)
    200
    >>> shapes.plot().savefig("shapes.png")
    """

    __module__ = "boskage"
    intercept: Any

    def plot(self, top: int = 9, *, output: int = 0) -> Any:
        """Draws one `output` of the `top` tables with the most gain, and returns the matplotlib figure."""
        outputs = np.size(self.intercept)
        if not (isinstance(top, Integral) and top > 0):
            raise ParameterError(f"top is {top!r}, but must be a whole number above 0")
        if not (isinstance(output, Integral) and 0 <= output < outputs):
            raise ParameterError(f"output is {output!r}, but must be a whole number from 0 to {outputs - 1}")
        strongest = sorted(self, key=lambda function: -function.gain)[:top]
        shown = [function for function in self if function in strongest]
        across = max(min(len(shown), _PANELS_ACROSS), 1)
        down = max(math.ceil(len(shown) / across), 1)
        pyplot = require("matplotlib.pyplot", "plotting")
        figure = pyplot.figure(figsize=(4.2 * across, 3.2 * down), layout="constrained")
        for number, function in enumerate(shown, start=1):
            ax = figure.add_subplot(down, across, number)
            ax.set_title(" with ".join(function.features), **PLAIN)
            values = function.values[output] if outputs > 1 else function.values
            if len(function.features) == 2:
                _draw_pair(ax, function, values)
            else:
                _draw_single(ax, function.bins[0], values)
        return figure


def _draw_single(ax: Any, bins: list[Any], values: NDArray[np.float64]) -> None:
    edges = [upper for _, upper in bins[:-2]] if isinstance(bins[0], tuple) else []
    if edges and all(isinstance(edge, float) for edge in edges):
        room = 0.05 * (edges[-1] - edges[0]) or 0.5
        ax.stairs(values[:-1], [edges[0] - room, *edges, edges[-1] + room], baseline=None, linewidth=1.5)
        ax.axhline(values[-1], color="grey", linestyle="--", linewidth=0.8, label="missing")
        ax.legend(frameon=False)
        ax.set_ylabel("added to the margin")
    elif isinstance(bins[0], tuple):
        ax.plot(values, drawstyle="steps-mid")
        _label_bins(ax.xaxis, bins, rotation=45, ha="right")
        ax.set_ylabel("added to the margin")
    else:
        shown = sorted(np.argsort(-np.abs(values))[:_MAX_BARS], key=lambda index: values[index])
        ax.barh(range(len(shown)), values[shown])
        ax.locator_params(axis="x", nbins=5)
        ax.set_yticks(range(len(shown)), [_bin_text(bins[index]) for index in shown], **PLAIN)
        ax.set_xlabel("added to the margin")


def _draw_pair(ax: Any, function: ShapeFunction, values: NDArray[np.float64]) -> None:
    limit = np.abs(values).max() or 1.0
    image = ax.imshow(values.T, origin="lower", aspect="auto", cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(image, ax=ax)
    _label_bins(ax.xaxis, function.bins[0], rotation=45, ha="right")
    _label_bins(ax.yaxis, function.bins[1])
    ax.set_xlabel(function.features[0], **PLAIN)
    ax.set_ylabel(function.features[1], **PLAIN)


def _label_bins(axis: Any, bins: list[Any], **style: Any) -> None:
    ticks = range(0, len(bins), math.ceil(len(bins) / _MAX_TICKS))
    axis.set_ticks(ticks, [_bin_text(bins[tick]) for tick in ticks], **PLAIN, **style)


def _bin_text(bin_: Any) -> str:
    if isinstance(bin_, tuple):
        sign, end = (">", bin_[0]) if bin_[1] == math.inf else ("≤", bin_[1])
        return f"{sign} {end:.4g}" if isinstance(end, float) else f"{sign} {end}"
    text = "missing" if bin_ is None else ", ".join(map(str, bin_)) or "unknown"
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"
