"""Adapts the user's losses and metrics to the one signature that the native code calls."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boskage._data.columns import to_array
from boskage._errors import DataError, ParameterError, warn

Floats = NDArray[np.float64]
# It is called with the labels and the scores, both with two dimensions, and with any weights.
NativeFunction = Callable[[Floats, Floats, Floats | None], Any]


@dataclass(frozen=True)
class Metric:
    """A custom metric, for the parameter `metric`. A plain function there stands for `Metric(function)`.

    Parameters
    ----------
    function
        `function(y, prediction)` returns a number. If it has a parameter `sample_weight` or `weight`, that
        receives the weights of the evaluation set.
    name
        The metric's name in the history. The default is the function's name.
    higher_is_better
        By default, lower is better, except for scikit-learn's functions whose names end in `_score`.

    Examples
    --------
    >>> import boskage as bk
    >>> close = bk.Metric(lambda y, p: (abs(y - p) < 1).mean(), "close", higher_is_better=True)
    >>> data = bk.Dataset([[1], [2]], [10, 20])
    >>> bk.train({"metric": close}, data, evals={"train": data}).history["train"]["close"][-1]
    1.0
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


class NativeMetric(NamedTuple):
    name: str
    higher_is_better: bool
    function: NativeFunction


def adapt_metric(given: Metric | Callable[..., Any]) -> NativeMetric:
    metric = given if isinstance(given, Metric) else Metric(given)
    unwrapped = getattr(metric.function, "func", metric.function)  # It may be a `functools.partial`.
    function_name = getattr(unwrapped, "__name__", type(unwrapped).__name__)
    name = str(metric.name or function_name)
    higher_is_better = metric.higher_is_better
    if higher_is_better is None:
        is_from_sklearn = str(getattr(unwrapped, "__module__", "")).startswith("sklearn.")
        higher_is_better = is_from_sklearn and function_name.endswith("_score")
    weight_keyword = _weight_keyword(metric.function)
    has_warned = False

    def measure(labels: Floats, predictions: Floats, weights: Floats | None) -> float:
        nonlocal has_warned
        if weights is not None and weight_keyword is None and not has_warned:
            has_warned = True
            warn(f"the metric {name} ignores the rows' weights; give it a parameter sample_weight")
        options = {weight_keyword: weights} if weight_keyword else {}
        value = metric.function(_squeeze(labels), _squeeze(predictions), **options)
        number = to_array(value) if np.isscalar(value) or hasattr(value, "shape") else None
        if number is None or number.shape != () or number.dtype.kind not in "biuf":
            raise DataError(f"the metric {name} gave {value!r}, but must give one number")
        return float(number)

    return NativeMetric(name, bool(higher_is_better), measure)


def adapt_loss(function: Callable[..., Any]) -> NativeFunction:
    """`function(y, margin)` returns the gradient and the hessian. The trainer applies the weights."""

    def derivatives(labels: Floats, margins: Floats, _weights: Floats | None) -> tuple[Floats, Floats]:
        margins = _squeeze(margins)
        shape = margins.shape  # The function may reshape its argument in place.
        result = function(_squeeze(labels), margins)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise DataError(f"a custom loss must give (gradient, hessian), not {type(result).__name__}")
        return _flat_derivative("gradient", result[0], shape), _flat_derivative("hessian", result[1], shape)

    return derivatives


def _flat_derivative(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    values = to_array(given)
    if values.dtype.kind not in "biuf":
        raise DataError(f"the custom loss gave a {name} of type {values.dtype}, but it must hold numbers")
    is_constant_hessian = name == "hessian" and values.shape == ()
    if values.shape != shape and not is_constant_hessian:
        raise DataError(f"the custom loss gave a {name} of shape {values.shape} for margins of shape {shape}")
    return np.broadcast_to(np.ma.filled(values.astype(np.float64, copy=False), np.nan), shape).ravel()


def _squeeze(matrix: Floats) -> Floats:
    return matrix[:, 0] if matrix.shape[1] == 1 else matrix


def _weight_keyword(function: Callable[..., Any]) -> str | None:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return None
    return next((name for name in ("sample_weight", "weight") if name in parameters), None)
