"""Adapts the user's losses and metrics to the one signature that the native code calls."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boskage._data.columns import to_array
from boskage._data.device_arrays import DeviceArray, readable_on_gpu, to_device_array
from boskage._errors import DataError, ParameterError, warn
from boskage._training.function_arrays import ArrayLibrary, FunctionArrays, check_library

Floats = NDArray[np.float64]


class NativeFunction(NamedTuple):
    # It is called with the labels and the scores, both with two dimensions, with any weights, and with the
    # number of the fit's GPU, if it has one.
    call: Callable[[Any, Any, Any, int | None], Any]
    # Whether those may be on the GPU. Otherwise they are NumPy's.
    takes_gpu_arrays: bool


@dataclass(frozen=True)
class Loss:
    """A custom loss, for the parameter `objective`. A plain function there stands for `Loss(function)`.

    Parameters
    ----------
    function
        `function(y, margin)` returns the gradient and the hessian of the loss.
    arrays
        The library whose arrays the function takes: `"numpy"`, `"cupy"` or `"torch"`. With the last two, a
        fit on a GPU keeps the margins and the derivatives there.

    Examples
    --------
    >>> import boskage as bk
    >>> squared_error = bk.Loss(lambda y, margin: (margin - y, 1), arrays="numpy")
    >>> booster = bk.train({"objective": squared_error}, bk.Dataset([[1], [2]], [10, 20]))
    >>> booster.predict([[2]]).round().tolist()
    [20.0]
    """

    __module__ = "boskage"
    function: Callable[..., Any]
    arrays: ArrayLibrary = "numpy"

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ParameterError(
                f"a Loss takes a function, not {self.function!r}; give a built-in one by name"
            )
        check_library(self.arrays)

    def __call__(self, y: Any, margin: Any) -> Any:
        return self.function(y, margin)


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
    arrays
        The library whose arrays the function takes, as for `Loss`.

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
    arrays: ArrayLibrary = "numpy"

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ParameterError(
                f"a Metric takes a function, not {self.function!r}; list built-in ones by name"
            )
        check_library(self.arrays)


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

    def measure(labels: Any, predictions: Any, weights: Any, gpu: int | None) -> float:
        nonlocal has_warned
        if weights is not None and weight_keyword is None and not has_warned:
            has_warned = True
            warn(f"the metric {name} ignores the rows' weights; give it a parameter sample_weight")
        arrays = FunctionArrays(metric.arrays, gpu)
        with arrays.on_device():
            options = {weight_keyword: weights} if weight_keyword else {}
            if weight_keyword and weights is not None:
                options[weight_keyword] = arrays.convert_matrix(weights)
            value = metric.function(
                arrays.convert_matrix(labels), arrays.convert_matrix(predictions), **options
            )
        number = to_array(value) if np.isscalar(value) or hasattr(value, "shape") else None
        if number is None or number.shape != () or number.dtype.kind not in "biuf":
            raise DataError(f"the metric {name} gave {value!r}, but must give one number")
        return float(number)

    return NativeMetric(name, bool(higher_is_better), NativeFunction(measure, metric.arrays != "numpy"))


def adapt_loss(given: Callable[..., Any]) -> NativeFunction:
    """The native code gets the gradient and the hessian where it has the margins, and applies the weights."""
    loss = given if isinstance(given, Loss) else Loss(given)

    def derivatives(labels: Any, margins: Any, _weights: Any, gpu: int | None) -> tuple[Any, ...]:
        arrays, is_on_host = FunctionArrays(loss.arrays, gpu), isinstance(margins, np.ndarray)
        with arrays.on_device():
            margins = arrays.convert_matrix(margins)
            shape = tuple(margins.shape)  # The function may reshape its argument in place.
            result = loss(arrays.convert_matrix(labels), margins)
            if not (isinstance(result, tuple | list) and len(result) == 2):
                raise DataError(f"a custom loss must give (gradient, hessian), not {type(result).__name__}")
            return tuple(
                np.broadcast_to(_on_host(name, values, shape), shape).ravel()
                if is_on_host
                else _on_gpu(name, values, shape, arrays)
                for name, values in zip(("gradient", "hessian"), result, strict=True)
            )

    return NativeFunction(derivatives, loss.arrays != "numpy")


def _on_host(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    values = to_array(given)
    _check_derivative(name, values.dtype, values.shape, shape)
    return np.ma.filled(values.astype(np.float64, copy=False), np.nan)


def _on_gpu(name: str, given: Any, shape: tuple[int, ...], arrays: FunctionArrays) -> DeviceArray:
    values = readable_on_gpu(given)
    if values is None:
        values = arrays.convert(np.array(_on_host(name, given, shape)))
    interface = values.__cuda_array_interface__
    _check_derivative(name, np.dtype(interface["typestr"]), tuple(interface["shape"]), shape)
    return to_device_array(values, broadcast_to=shape)


def _check_derivative(
    name: str, dtype: np.dtype[Any], shape: tuple[int, ...], expected: tuple[int, ...]
) -> None:
    if dtype.kind not in "biuf":
        raise DataError(f"the custom loss gave a {name} of type {dtype}, but it must hold numbers")
    is_constant_hessian = name == "hessian" and shape == ()
    if shape != expected and not is_constant_hessian:
        raise DataError(f"the custom loss gave a {name} of shape {shape} for margins of shape {expected}")


def _weight_keyword(function: Callable[..., Any]) -> str | None:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return None
    return next((name for name in ("sample_weight", "weight") if name in parameters), None)
