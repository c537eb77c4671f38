"""Parameter values that the native code cannot hold: functions, generators and learning-rate schedules."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from boskage import _native
from boskage._errors import ParameterError
from boskage._training.custom import Metric, NativeFunction, NativeMetric, adapt_loss, adapt_metric

# Gives the learning rate from the rounds that the model has, and from those that this fit has added.
Schedule = Callable[[int, int], float]


def own_names(params: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters under Boskage's own names, plus any that an alias implies. `None` means unset."""
    if isinstance(params.get("verbose"), bool):
        params = {**params, "verbose": int(params["verbose"])}
    python_only = {
        name: value for name, value in params.items() if _is_python_only(_native.own_name(name), value)
    }
    renamed = _native.own_names({name: value for name, value in params.items() if name not in python_only})
    for name, value in python_only.items():
        own_name = _native.own_name(name)
        if own_name in renamed:
            raise ParameterError(f"{name} and another name both set {own_name}; keep one")
        renamed[own_name] = value
    return renamed


def merge_argument(params: dict[str, Any], name: str, *, argument: str, value: Any) -> None:
    """Sets the parameter `name` from an `argument` of the call, unless `params` contradicts it."""
    if value is not None and params.setdefault(name, value) != value:
        raise ParameterError(f"{argument} is {value!r}, but {name} is {params[name]!r} in params; keep one")


def take_functions(params: dict[str, Any]) -> tuple[NativeFunction | None, list[NativeMetric]]:
    """Removes any custom loss and custom metrics from `params`, and returns them."""
    loss = adapt_loss(params.pop("objective")) if callable(params.get("objective")) else None
    metrics = as_list(params.get("metric"))
    custom_metrics = [metric for metric in metrics if _is_custom_metric(metric)]
    if custom_metrics:
        if params.get("early_stopping_rounds") and not _is_custom_metric(metrics[0]):
            raise ParameterError(
                f"a metric of your own decides early stopping, but {metrics[0]!r} is listed first; "
                "put yours first, or leave it out"
            )
        params["metric"] = [metric for metric in metrics if not _is_custom_metric(metric)] or None
    return loss, [adapt_metric(metric) for metric in custom_metrics]


def take_schedule(params: dict[str, Any]) -> Schedule | None:
    """Returns any schedule in `params`, and replaces it with its first rate for the model to record.

    It also sets `n_estimators`, so that an estimator chooses neither the rounds nor the learning rate.
    """
    rates: Any = params.get("learning_rate")
    if not _is_python_only("learning_rate", rates):
        return None
    defaults = {parameter["name"]: parameter["default"] for parameter in _native.parameters()}
    # The parameter cannot be 0, so the default is recorded in place of a first rate of 0.
    if callable(rates):
        params.setdefault("n_estimators", defaults["n_estimators"])
        params["learning_rate"] = _checked_rate(0, rates(0)) or defaults["learning_rate"]
        return lambda rounds, _added: _checked_rate(rounds, rates(rounds))
    if params.setdefault("n_estimators", len(rates)) != len(rates):
        raise ParameterError(
            f"learning_rate lists {len(rates)} rates for {params['n_estimators']} rounds; give one for each"
        )
    listed = [_checked_rate(index, rate) for index, rate in enumerate(np.asarray(rates, dtype=object))]
    params["learning_rate"] = next(iter(listed), 0) or defaults["learning_rate"]
    return lambda _rounds, added: listed[added]


def as_list(value: Any) -> list[Any]:
    """An argument that is one item or several, as a list."""
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_python_only(name: str, value: Any) -> bool:
    match name:
        case "objective":
            return callable(value)
        case "metric":
            return any(map(_is_custom_metric, as_list(value)))
        case "learning_rate":
            return callable(value) or isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
        case "random_state":
            return isinstance(value, np.random.RandomState | np.random.Generator)
    return False


def _is_custom_metric(metric: Any) -> bool:
    return callable(metric) or isinstance(metric, Metric)


def _checked_rate(round_index: int, rate: Any) -> float:
    if not (isinstance(rate, Real) and 0 <= float(rate) < np.inf):
        raise ParameterError(
            f"the learning rate of round {round_index} is {rate!r}, but must be a finite number, 0 or more"
        )
    return float(rate)
