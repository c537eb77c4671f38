"""Parameters whose values only Python can hold: functions, generators, and a learning rate for each round."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from boskage import _native
from boskage._errors import ParameterError
from boskage._training.custom import Metric, loss_hook, metric_hook


def own_names(given: Mapping[str, Any]) -> dict[str, Any]:
    """The same parameters under their own names, with those that a peer's name implies. None is unset."""
    if isinstance(given.get("verbose"), bool):
        given = {**given, "verbose": int(given["verbose"])}
    apart = [name for name, value in given.items() if _needs_python(_native.own_name(name), value)]
    params = _native.own_names({name: value for name, value in given.items() if name not in apart})
    for name in apart:
        own = _native.own_name(name)
        if own in params:
            raise ParameterError(f"{name} and another name both set {own}; keep one")
        params[own] = given[name]
    return params


def _needs_python(name: str, value: Any) -> bool:
    if name == "metric":
        return any(map(_is_function, _listed(value)))
    if name == "random_state":
        return isinstance(value, np.random.RandomState | np.random.Generator)
    if name == "learning_rate" and not callable(value):
        return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
    return name in ("objective", "learning_rate") and callable(value)


def _is_function(metric: Any) -> bool:
    return callable(metric) or isinstance(metric, Metric)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def set_once(params: dict[str, Any], name: str, argument: str, value: Any) -> None:
    """Sets a parameter that may also be given as an `argument` of a call."""
    if value is not None and params.setdefault(name, value) != value:
        raise ParameterError(f"{argument} is {value!r}, but {name} is {params[name]!r} in params; keep one")


def take_functions(params: dict[str, Any]) -> dict[str, Any]:
    """Takes the user's own loss and metrics out of `params`, in the form that the native code calls."""
    loss = loss_hook(params.pop("objective")) if callable(params.get("objective")) else None
    metrics = _listed(params.get("metric"))
    functions = [metric for metric in metrics if _is_function(metric)]
    if functions:
        if params.get("early_stopping_rounds") and not _is_function(metrics[0]):
            raise ParameterError(
                f"a metric of your own decides early stopping, but {metrics[0]!r} is listed first; "
                "put yours first, or leave it out"
            )
        params["metric"] = [metric for metric in metrics if not _is_function(metric)] or None
    return {"loss": loss, "metrics": [metric_hook(function) for function in functions]}


def take_schedule(params: dict[str, Any]) -> Callable[[int, int], float] | None:
    """Takes a changing learning rate out of `params`, where the model's record gets its first value.

    The result is given the rounds that the model has, and those of them that this fit added.
    """
    rates: Any = params.get("learning_rate")
    if not _needs_python("learning_rate", rates):
        return None
    # This settles both the rounds and the rate, so that an estimator chooses neither. The record takes no
    # rate of 0, and gets the default instead.
    defaults = {it["name"]: it["default"] for it in _native.parameters()}
    if callable(rates):
        params.setdefault("n_estimators", defaults["n_estimators"])
        params["learning_rate"] = _checked_rate(0, rates(0)) or defaults["learning_rate"]
        return lambda rounds, _: _checked_rate(rounds, rates(rounds))
    if params.setdefault("n_estimators", len(rates)) != len(rates):
        raise ParameterError(
            f"learning_rate lists {len(rates)} rates for {params['n_estimators']} rounds; give one for each"
        )
    listed = [_checked_rate(at, rate) for at, rate in enumerate(np.asarray(rates, dtype=object))]
    params["learning_rate"] = next(iter(listed), 0) or defaults["learning_rate"]
    return lambda _, added: listed[added]


def _checked_rate(at: int, rate: Any) -> float:
    if not (isinstance(rate, Real) and 0 <= float(rate) < np.inf):
        raise ParameterError(
            f"the learning rate of round {at} is {rate!r}, but must be a finite number, 0 or more"
        )
    return float(rate)
