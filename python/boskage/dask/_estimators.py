"""The estimators for Dask, which train on the current client's workers and predict lazily."""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from dask.base import compute
from distributed import get_client

from boskage._data.dataset import DatasetArguments
from boskage._distributed.empty_input import empty_input
from boskage._errors import ClusterError
from boskage._sklearn import classifier, ranker, regressor
from boskage._sklearn.estimator import Estimator
from boskage._training.choices import PilotScore
from boskage.dask._partitions import fuse_arrays, is_array, is_frame
from boskage.dask._prediction import map_partitions
from boskage.dask._training import train_on_cluster

_Self = TypeVar("_Self", bound="_DaskEstimator")
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _lazy(method: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a prediction method return a lazy collection if `X` is one."""

    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def wrapper(self: "_DaskEstimator", X: Any, offset: Any = None) -> Any:
        if not (is_array(X) or is_frame(X)):
            return method(self, X, offset)
        no_rows = empty_input(self._fitted_booster(), has_offset=offset is not None)
        # Dask runs a task on each of a worker's threads, so each task gets one thread.
        predict_partition = getattr(self._copy_for_workers().set_params(n_jobs=1), method.__name__)
        return map_partitions(predict_partition, X, offset, predict_partition(**no_rows))

    return wrapper


def _local(method: _Method) -> _Method:
    """Makes a method compute its Dask arguments first, and run in this process."""

    @functools.wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        by_position, by_name = compute(*fuse_arrays([dict(enumerate(args)), kwargs]), optimize_graph=False)
        return method(self, *by_position.values(), **by_name)

    return cast(_Method, wrapper)


class _DaskEstimator(Estimator):
    explain = _local(Estimator.explain)
    shap_explanation = _local(Estimator.shap_explanation)

    def _fit(self: _Self, training: DatasetArguments, validation: DatasetArguments, init_model: Any) -> _Self:
        has_validation_set = self._check_sets(training, validation)
        try:
            client = get_client()
        except ValueError:
            raise ClusterError("there is no Dask client to train with; start a distributed.Client") from None
        pilot = PilotScore()
        run = functools.partial(
            train_on_cluster,
            client,
            self._training_params(has_validation_set=has_validation_set),
            training,
            evals={"valid": validation} if has_validation_set else {},
            categorical=self.categorical,
            estimator=self._copy_for_workers(),
            pilot=pilot,
            callbacks=self.callbacks,
            init_model=init_model,
        )
        return self._run_fit(run, training, pilot)

    def _copy_for_workers(self: _Self) -> _Self:
        """Callbacks run in this process, so they need not be picklable."""
        return copy.copy(self).set_params(callbacks=None)


class Classifier(_DaskEstimator, classifier.Classifier):
    """`boskage.Classifier` for Dask arrays and data frames. It trains on the current client's cluster.

    Examples
    --------
    >>> import boskage.dask, dask.array as da
    >>> X, y = da.from_array([[1], [2], [7], [8]], chunks=2), da.from_array([0, 0, 1, 1], chunks=2)
    >>> boskage.dask.Classifier(n_estimators=5).fit(X, y).predict(X).compute()
    array([0, 0, 1, 1])
    """

    __module__ = "boskage.dask"
    predict = _lazy(classifier.Classifier.predict)
    predict_proba = classifier.needs_probabilities(_lazy(classifier.Classifier.predict_proba))
    decision_function = _lazy(classifier.Classifier.decision_function)
    score = _local(classifier.Classifier.score)


class Regressor(_DaskEstimator, regressor.Regressor):
    """`boskage.Regressor` for Dask arrays and data frames. It trains on the current client's cluster.

    Examples
    --------
    >>> import boskage.dask, dask.array as da
    >>> X, y = da.from_array([[1], [2], [7], [8]], chunks=2), da.from_array([10, 10, 50, 50], chunks=2)
    >>> boskage.dask.Regressor().fit(X, y).predict(X).compute().round()
    array([10., 10., 50., 50.])
    """

    __module__ = "boskage.dask"
    predict = _lazy(regressor.Regressor.predict)
    score = _local(regressor.Regressor.score)
    calibrate_interval = _local(regressor.Regressor.calibrate_interval)
    predict_interval = _local(regressor.Regressor.predict_interval)


class Ranker(_DaskEstimator, ranker.Ranker):
    """`boskage.Ranker` for Dask arrays and data frames. Each query must lie within one partition.

    Examples
    --------
    >>> import boskage.dask, dask.array as da
    >>> X, y = da.from_array([[3], [0], [1], [4]], chunks=2), da.from_array([2, 0, 0, 1], chunks=2)
    >>> query = da.from_array([7, 7, 8, 8], chunks=2)
    >>> boskage.dask.Ranker(n_estimators=5).fit(X, y, group=query).score(X, y, group=query)
    1.0
    """

    __module__ = "boskage.dask"
    predict = _lazy(ranker.Ranker.predict)
    score = _local(ranker.Ranker.score)
