"""XGBoost's and LightGBM's argument names: those that the estimators accept, and advice for the others."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from boskage import _native
from boskage._errors import ParameterError
from boskage._training.params import own_names

# The arguments of an estimator that are not in the table of parameters.
EXTRA_ARGUMENTS: tuple[str, ...] = ("categorical", "callbacks")

_ADVICE_FOR_FIT_ARGUMENTS = {
    "eval_set": "pass X_val and y_val, or use train for several sets",
    "eval_metric": "give metric to the constructor",
    "categorical_feature": "give categorical to the constructor",
    "base_margin": "pass offset",
    "init_score": "pass offset",
    "xgb_model": "pass init_model",
    **dict.fromkeys(["early_stopping_rounds", "callbacks", "verbose"], "give it to the constructor"),
}

_Function = TypeVar("_Function", bound=Callable[..., Any])


def resolve_aliases(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's arguments under Boskage's own names, plus any that an alias implies."""
    if "enable_categorical" in arguments:
        raise ParameterError(
            "enable_categorical is not needed: text and categorical columns always are categories; "
            "leave it out, and list any columns of numeric codes in `categorical`"
        )
    extras = {name: value for name, value in arguments.items() if name in EXTRA_ARGUMENTS}
    params = {name: value for name, value in arguments.items() if name not in extras}
    # `own_names` drops a parameter that is `None`, but `set_params` must be able to unset one.
    all_unset = dict.fromkeys(map(_native.own_name, params))
    return all_unset | own_names(params) | extras


def accepts_aliases(constructor: _Function) -> _Function:
    """Lets a constructor take aliases, which its signature does not show.

    Without an alias, the values are stored unchanged and checked only by `fit`, as scikit-learn requires.
    """
    own_arguments = inspect.signature(constructor).parameters.keys()

    @functools.wraps(constructor)
    def wrapper(self: Any, **arguments: Any) -> None:
        has_aliases = not arguments.keys() <= own_arguments
        constructor(self, **(resolve_aliases(arguments) if has_aliases else arguments))

    return cast(_Function, wrapper)


def refuses_foreign_arguments(fit: _Function) -> _Function:
    """Tells a user of XGBoost or LightGBM what to pass instead. Metadata routing still sees the signature."""

    @functools.wraps(fit)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        for name, advice in _ADVICE_FOR_FIT_ARGUMENTS.items():
            if name in kwargs:
                raise ParameterError(f"fit takes no {name}; {advice}")
        return fit(*args, **kwargs)

    return cast(_Function, wrapper)
