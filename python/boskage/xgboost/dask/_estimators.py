"""XGBoost's estimators for Dask. Each has an ordinary estimator do the work on the workers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from distributed import default_client

from boskage.dask._prediction import map_partitions
from boskage.dask._training import run_on_cluster
from boskage.xgboost._shards import fit_shard
from boskage.xgboost.collective import Config
from boskage.xgboost.dask._matrix import computed
from boskage.xgboost.sklearn import (
    XGBClassifier,
    XGBModel,
    XGBRanker,
    XGBRegressor,
    XGBRFClassifier,
    XGBRFRegressor,
)

if TYPE_CHECKING:
    from typing_extensions import Self

_ARGUMENT_OF_FIELD = {"weight": "weight", "base_margin": "offset", "qid": "group"}


class _DaskModel(XGBModel):
    _LOCAL: ClassVar[type[XGBModel]]
    _client: Any = None

    def __init__(self, *, coll_cfg: Config | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.coll_cfg = coll_cfg

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_client"}

    @property
    def client(self) -> Any:
        """The client that trains: the current one, unless another has been set."""
        return self._client or default_client()

    @client.setter
    def client(self, client: Any) -> None:
        self._client = client

    def _unfitted_local(self) -> XGBModel:
        params = self.get_params()
        return self._LOCAL(
            **{name: params[name] for name in params if name not in ("coll_cfg", "allow_group_split")}
        )

    def _fit(
        self,
        X: Any,
        y: Any,
        eval_set: Sequence[tuple[Any, Any]] | None,
        fields: dict[str, tuple[Any, Sequence[Any] | None]],
        verbose: bool | int | None,
        xgb_model: Any,
        feature_weights: Any,
    ) -> "Self":
        if any(value is not None for value in fields.pop("group", ())):
            raise ValueError("on Dask, give each row's query as qid, and not the sizes as group")
        if "qid" in fields and "qid" in getattr(X, "columns", ()):
            fields["qid"] = X["qid"], [each["qid"] for each, _ in eval_set or ()]
            X, eval_set = X.drop(columns="qid"), [(each.drop(columns="qid"), y) for each, y in eval_set or ()]
        by_argument = {_ARGUMENT_OF_FIELD[name]: pair for name, pair in fields.items()}
        training = {"X": X, "y": y} | {name: value for name, (value, _) in by_argument.items()}
        evals = {
            str(index): {"X": X_eval, "y": y_eval}
            | {name: values[index] for name, (_, values) in by_argument.items() if values is not None}
            for index, (X_eval, y_eval) in enumerate(eval_set or ())
        }
        options = {
            "verbose": verbose,
            "xgb_model": xgb_model.get_booster() if isinstance(xgb_model, XGBModel) else xgb_model,
            "feature_weights": computed(feature_weights),
        }
        program, timeout = (
            partial(fit_shard, self._unfitted_local(), options),
            getattr(self.coll_cfg, "timeout", None),
        )
        fitted = run_on_cluster(self.client, program, training, evals, timeout)
        self.__dict__.pop("evals_result_", None)
        self.__dict__.update(
            {name: value for name, value in vars(fitted).items() if name in ("_Booster", "evals_result_")}
        )
        return self

    def predict(self, X: Any, *args: Any, base_margin: Any = None, **kwargs: Any) -> Any:
        """Like `predict` of the ordinary estimator, but returns a lazy array."""
        return self._lazily("predict", X, base_margin, args, kwargs)

    def apply(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        """Like `XGBModel.apply`, but returns a lazy array."""
        return self._lazily("apply", X, None, args, kwargs)

    def _lazily(
        self, method: str, X: Any, base_margin: Any, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        local = self._unfitted_local()
        local._Booster = self.get_booster().copy()
        # Dask runs a task on each of a worker's threads, so each task gets one thread.
        predict = partial(
            _predict_partition, getattr(local.set_params(n_jobs=1, callbacks=None), method), args, kwargs
        )
        one_row = predict(np.full((1, self.n_features_in_), np.nan))
        return map_partitions(predict, X, base_margin, one_row[:0], as_array=True)


class _DaskClassifier(_DaskModel):
    def predict_proba(
        self, X: Any, validate_features: bool = True, base_margin: Any = None, iteration_range: Any = None
    ) -> Any:
        """Like `XGBClassifier.predict_proba`, but returns a lazy array."""
        options = {"validate_features": validate_features, "iteration_range": iteration_range}
        return self._lazily("predict_proba", X, base_margin, (), options)


class DaskXGBRegressor(_DaskModel, XGBRegressor):
    """`XGBRegressor` for Dask arrays and data frames.

    Examples
    --------
    >>> import boskage.xgboost.dask as dxgb, dask.array as da
    >>> X, y = da.from_array([[1], [2], [8], [9]], chunks=2), da.from_array([0, 0, 10, 10], chunks=2)
    >>> dxgb.DaskXGBRegressor().fit(X, y).predict(X).compute().round().tolist()
    [0.0, 0.0, 10.0, 10.0]
    """

    __module__ = "boskage.xgboost.dask"
    _LOCAL = XGBRegressor


class DaskXGBClassifier(_DaskClassifier, XGBClassifier):
    """`XGBClassifier` for Dask arrays and data frames."""

    __module__ = "boskage.xgboost.dask"
    _LOCAL = XGBClassifier


class DaskXGBRFRegressor(_DaskModel, XGBRFRegressor):
    """`XGBRFRegressor` for Dask arrays and data frames."""

    __module__ = "boskage.xgboost.dask"
    _LOCAL = XGBRFRegressor


class DaskXGBRFClassifier(_DaskClassifier, XGBRFClassifier):
    """`XGBRFClassifier` for Dask arrays and data frames."""

    __module__ = "boskage.xgboost.dask"
    _LOCAL = XGBRFClassifier


class DaskXGBRanker(_DaskModel, XGBRanker):
    """`XGBRanker` for Dask. Queries are given as `qid`, and each must lie within one partition."""

    __module__ = "boskage.xgboost.dask"
    _LOCAL = XGBRanker

    def __init__(self, *, allow_group_split: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.allow_group_split = allow_group_split


def _predict_partition(
    method: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], X: Any, offset: Any = None
) -> Any:
    return method(X, *args, **kwargs, **({} if offset is None else {"base_margin": offset}))
