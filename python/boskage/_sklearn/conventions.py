"""scikit-learn's conventions, for Boskage's own estimators and those of the compatibility layers.

scikit-learn is optional. If it is not installed, minimal classes replace its base classes.
"""

import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from boskage._errors import DataError, Error, warn
from boskage._extras import too_old


class _MinimalEstimator:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        variadic = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
        arguments = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in arguments if arguments[name].kind not in variadic}


try:
    from sklearn.base import BaseEstimator as BaseEstimator
    from sklearn.base import ClassifierMixin as ClassifierMixin
    from sklearn.base import RegressorMixin as RegressorMixin
    from sklearn.exceptions import NotFittedError as _SklearnNotFittedError
except ImportError:
    if not TYPE_CHECKING:
        BaseEstimator = _MinimalEstimator
        ClassifierMixin = type("ClassifierMixin", (), {})
        RegressorMixin = type("RegressorMixin", (), {})
        _SklearnNotFittedError = type("NotFittedError", (ValueError, AttributeError), {})

if complaint := too_old("sklearn"):
    warn(complaint)


class NotFittedError(Error, _SklearnNotFittedError):
    """An estimator was used before `fit`. It is also scikit-learn's exception of that name."""

    __module__ = "boskage"


def seed_from(random_state: Any) -> Any:
    """Draws a seed if `random_state` is one of NumPy's generators. Anything else is returned as it is."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return random_state


def check_fitted(estimator: object, attribute: str) -> None:
    if attribute not in vars(estimator):
        raise NotFittedError(f"this {type(estimator).__name__} is not fitted yet; call fit first")


# scikit-learn's estimator checks look for the wording of the next two errors.


def check_has_labels(estimator: object, y: Any) -> None:
    if y is None:
        raise DataError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")


def check_width(estimator: Any, columns: int) -> None:
    if columns != estimator.n_features_in_:
        raise DataError(
            f"X has {columns} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input"
        )
