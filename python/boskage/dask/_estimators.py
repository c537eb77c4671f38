"""The estimators, which train on the current client's workers and predict lazily."""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from dask.base import compute
from distributed import get_client

from boskage._distributed.predicting import no_rows
from boskage._errors import ClusterError
from boskage._sklearn import classifier, ranker, regressor
from boskage._sklearn.estimator import Estimator
from boskage.dask._partitions import fused, is_array, is_frame
from boskage.dask._prediction import by_partition
from boskage.dask._training import train_on

_Self = TypeVar("_Self", bound="_OnDask")
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _lazy(method: Callable[..., Any]) -> Callable[..., Any]:
    """Given a Dask collection, the method gives one too."""

    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def lazy(self: "_OnDask", X: Any, offset: Any = None) -> Any:
        if not (is_array(X) or is_frame(X)):
            return method(self, X, offset)
        rows = no_rows(self._fitted(), has_offset=offset is not None)
        # Dask runs a task on each of a worker's threads, so a task has one.
        function = getattr(self._for_workers().set_params(n_jobs=1), method.__name__)
        return by_partition(function, function(**rows), X, offset)

    return lazy


def _collecting(method: _Method) -> _Method:
    """The method first brings any Dask collections to this process."""

    @functools.wraps(method)
    def collecting(self: Any, *arguments: Any, **named: Any) -> Any:
        placed, named = compute(*fused([dict(enumerate(arguments)), named]), optimize_graph=False)
        return method(self, *placed.values(), **named)

    return cast(_Method, collecting)


class _OnDask(Estimator):
    explain = _collecting(Estimator.explain)
    shap_explanation = _collecting(Estimator.shap_explanation)

    def _fit(self: _Self, rows: dict[str, Any], held_out: dict[str, Any], init_model: Any) -> _Self:
        is_validated = self._check_sets(rows, held_out)
        try:
            client = get_client()
        except ValueError:
            raise ClusterError("there is no Dask client to train with; start a distributed.Client") from None
        train = functools.partial(
            train_on,
            client,
            self._fit_params(is_validated=is_validated),
            rows,
            None,
            evals={"valid": held_out} if is_validated else {},
            timeout=None,
            categorical=self.categorical,
            estimator=self._for_workers(),
            early_stopping_rounds=None,
            callbacks=self.callbacks,
            init_model=init_model,
        )
        return self._fit_by(train, rows)

    def _for_workers(self: _Self) -> _Self:
        """Callbacks stay here, and need not be fit to travel."""
        return copy.copy(self).set_params(callbacks=None)


class Classifier(_OnDask, classifier.Classifier):
    """`boskage.Classifier` for Dask arrays and data frames."""

    __module__ = "boskage.dask"
    predict = _lazy(classifier.Classifier.predict)
    predict_proba = classifier.unless_hinge(_lazy(classifier.Classifier.predict_proba))
    decision_function = _lazy(classifier.Classifier.decision_function)
    score = _collecting(classifier.Classifier.score)


class Regressor(_OnDask, regressor.Regressor):
    """`boskage.Regressor` for Dask arrays and data frames."""

    __module__ = "boskage.dask"
    predict = _lazy(regressor.Regressor.predict)
    score = _collecting(regressor.Regressor.score)
    calibrate_interval = _collecting(regressor.Regressor.calibrate_interval)
    predict_interval = _collecting(regressor.Regressor.predict_interval)


class Ranker(_OnDask, ranker.Ranker):
    """`boskage.Ranker` for Dask arrays and data frames. Each query must lie within one partition."""

    __module__ = "boskage.dask"
    predict = _lazy(ranker.Ranker.predict)
    score = _collecting(ranker.Ranker.score)
