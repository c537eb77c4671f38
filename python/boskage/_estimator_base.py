"""scikit-learn's base classes, or as much of them as the estimators need where it is not installed."""

import inspect
from typing import TYPE_CHECKING, Any

from boskage._errors import Error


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


__all__ = ["BaseEstimator", "ClassifierMixin", "NotFittedError", "RegressorMixin"]
