"""Losses and metrics that the user writes, and the shapes that they see and must give."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._data.columns import to_array
from boskage._errors import DataError, ParameterError, warn

Floats = NDArray[np.float64]
# What the native code calls: with labels and scores of two dimensions, and any weights.
Hook = Callable[[Floats, Floats, Floats | None], Any]


@dataclass(frozen=True)
class Metric:
    """A metric of your own, for the parameter `metric`. A bare function there stands for `Metric(function)`.

    Parameters
    ----------
    function
        `function(y, prediction)` gives a number. If it has a parameter `sample_weight` or `weight`,
        that gets the set's weights, where there are any.
    name
        Its name in the history; by default, the function's.
    higher_is_better
        By default, lower is better, except for scikit-learn's functions whose names end in `_score`.
    """

    __module__ = "boskage"
    function: Callable[..., Any]
    name: str | None = None
    higher_is_better: bool | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ParameterError(
                f"a Metric takes a function, not {self.function!r}; list built-in ones by name"
            )


def metric_hook(given: Metric | Callable[..., Any]) -> tuple[str, bool, Hook]:
    """Its name, whether higher is better, and what to call."""
    metric = given if isinstance(given, Metric) else Metric(given)
    plain = getattr(metric.function, "func", metric.function)
    own_name = getattr(plain, "__name__", type(plain).__name__)
    is_score = str(getattr(plain, "__module__", "")).startswith("sklearn.") and own_name.endswith("_score")
    name, keyword, has_warned = str(metric.name or own_name), _weight_keyword(metric.function), False

    def hook(labels: Floats, predictions: Floats, weights: Floats | None) -> float:
        nonlocal has_warned
        if weights is not None and keyword is None and not has_warned:
            has_warned = True
            warn(f"the metric {name} ignores the rows' weights; give it a parameter sample_weight")
        options = {keyword: weights} if keyword else {}
        value = metric.function(_squeezed(labels), _squeezed(predictions), **options)
        number = to_array(value) if np.isscalar(value) or hasattr(value, "shape") else None
        if number is None or number.shape != () or number.dtype.kind not in "biuf":
            raise DataError(f"the metric {name} gave {value!r}, but must give one number")
        return float(number)

    return name, bool(is_score if metric.higher_is_better is None else metric.higher_is_better), hook


def loss_hook(function: Callable[..., Any]) -> Hook:
    def hook(labels: Floats, margins: Floats, _: Floats | None) -> tuple[Floats, Floats]:
        margins = _squeezed(margins)
        shape, result = margins.shape, function(_squeezed(labels), margins)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise DataError(f"a custom loss must give (gradient, hessian), not {type(result).__name__}")
        return _derivative("gradient", result[0], shape), _derivative("hessian", result[1], shape)

    return hook


def _derivative(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    values = to_array(given)
    if values.dtype.kind not in "biuf":
        raise DataError(f"the custom loss gave a {name} of type {values.dtype}, but it must hold numbers")
    if values.shape != shape and not (name == "hessian" and values.shape == ()):
        raise DataError(f"the custom loss gave a {name} of shape {values.shape} for margins of shape {shape}")
    return np.broadcast_to(np.ma.filled(values.astype(np.float64, copy=False), np.nan), shape).ravel()


def _squeezed(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values


def _weight_keyword(function: Callable[..., Any]) -> str | None:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return None
    return next((name for name in ("sample_weight", "weight") if name in parameters), None)
