"""scikit-learn's base classes, or as much of them as the estimators need where it is not installed."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from boskage._errors import Error
from boskage._params import own_names

# What an estimator takes that is not in the table of parameters.
BESIDE_PARAMETERS: tuple[str, ...] = ("categorical", "callbacks")

_Constructor = TypeVar("_Constructor", bound=Callable[..., None])


class _Standalone:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        arguments = inspect.signature(type(self)).parameters.values()
        return {it.name: getattr(self, it.name) for it in arguments if it.kind is it.KEYWORD_ONLY}


try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import NotFittedError as _NotFitted
except ImportError:
    if not TYPE_CHECKING:
        BaseEstimator = _Standalone
        ClassifierMixin, RegressorMixin = type("ClassifierMixin", (), {}), type("RegressorMixin", (), {})
        _NotFitted = type("NotFittedError", (ValueError, AttributeError), {})


class NotFittedError(Error, _NotFitted):
    """An estimator was asked for a result before `fit`."""


def taking_peer_names(constructor: _Constructor) -> _Constructor:
    """Lets it take XGBoost's and LightGBM's names too, which its signature does not show.

    Without one of those, values are stored as they are and checked by `fit`, as scikit-learn asks.
    """
    own = inspect.signature(constructor).parameters

    @functools.wraps(constructor)
    def translating(self: Any, **given: Any) -> None:
        if not given.keys() <= own.keys():
            apart = {name: given.pop(name) for name in BESIDE_PARAMETERS if name in given}
            given = {**own_names(given), **apart}
        constructor(self, **given)

    return cast(_Constructor, translating)


__all__ = ["BaseEstimator", "ClassifierMixin", "NotFittedError", "RegressorMixin", "taking_peer_names"]
