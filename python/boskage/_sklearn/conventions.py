"""scikit-learn's conventions, for Boskage's own estimators and for those of the fronts.

Where it is not installed, its base classes have stand-ins.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from boskage import _native
from boskage._errors import DataError, Error, ParameterError
from boskage._training.params import own_names

# What an estimator takes that is not in the table of parameters.
BESIDE_PARAMETERS: tuple[str, ...] = ("categorical", "callbacks")

_Constructor = TypeVar("_Constructor", bound=Callable[..., None])
_Fit = TypeVar("_Fit", bound=Callable[..., Any])


class _Standalone:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        arguments = inspect.signature(type(self)).parameters.values()
        names = [it.name for it in arguments if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
        return {name: getattr(self, name) for name in names}


try:
    from sklearn.base import BaseEstimator as BaseEstimator
    from sklearn.base import ClassifierMixin as ClassifierMixin
    from sklearn.base import RegressorMixin as RegressorMixin
    from sklearn.exceptions import NotFittedError as _NotFitted
except ImportError:
    if not TYPE_CHECKING:
        BaseEstimator = _Standalone
        ClassifierMixin, RegressorMixin = type("ClassifierMixin", (), {}), type("RegressorMixin", (), {})
        _NotFitted = type("NotFittedError", (ValueError, AttributeError), {})


class NotFittedError(Error, _NotFitted):
    """An estimator was asked for a result before `fit`. It is also scikit-learn's error of that name."""

    __module__ = "boskage"


def translated(given: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's arguments under their own names, with those that a peer's name implies."""
    if "enable_categorical" in given:
        raise ParameterError(
            "enable_categorical is not needed: text and categorical columns always are categories; "
            "leave it out, and list any columns of numeric codes in `categorical`"
        )
    apart = {name: value for name, value in given.items() if name in BESIDE_PARAMETERS}
    params = {name: value for name, value in given.items() if name not in apart}
    unset = dict.fromkeys(map(_native.own_name, params))
    return unset | own_names(params) | apart


def taking_peer_names(constructor: _Constructor) -> _Constructor:
    """Lets it take XGBoost's and LightGBM's names too, which its signature does not show.

    Without one of those, values are stored as they are and checked by `fit`, as scikit-learn asks.
    """
    own = inspect.signature(constructor).parameters

    @functools.wraps(constructor)
    def translating(self: Any, **given: Any) -> None:
        constructor(self, **(given if given.keys() <= own.keys() else translated(given)))

    return cast(_Constructor, translating)


_FOREIGN_ARGUMENTS = {
    "eval_set": "pass X_val and y_val, or use train for several sets",
    "eval_metric": "give metric to the constructor",
    "categorical_feature": "give categorical to the constructor",
    "base_margin": "pass offset",
    "init_score": "pass offset",
    "xgb_model": "pass init_model",
    **dict.fromkeys(["early_stopping_rounds", "callbacks", "verbose"], "give it to the constructor"),
}


def refusing_foreign_arguments(fit: _Fit) -> _Fit:
    """Tells a user of XGBoost or LightGBM what to pass. The signature, which routing reads, is kept."""

    @functools.wraps(fit)
    def refusing(*arguments: Any, **named: Any) -> Any:
        for name, way_out in _FOREIGN_ARGUMENTS.items():
            if name in named:
                raise ParameterError(f"fit takes no {name}; {way_out}")
        return fit(*arguments, **named)

    return cast(_Fit, refusing)


def seed_from(random_state: Any) -> Any:
    """A number, if `random_state` is one of NumPy's generators."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return random_state


def check_fitted(estimator: object, attribute: str) -> None:
    if attribute not in vars(estimator):
        raise NotFittedError(f"this {type(estimator).__name__} is not fitted yet; call fit first")


# scikit-learn's checks look for the words of the next two errors.


def check_has_labels(estimator: object, y: Any) -> None:
    if y is None:
        raise DataError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")


def check_width(estimator: Any, columns: int) -> None:
    if columns != estimator.n_features_in_:
        raise DataError(
            f"X has {columns} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input"
        )
