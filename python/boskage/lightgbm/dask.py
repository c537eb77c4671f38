"""LightGBM's estimators for Dask. The model is the one that a single process trains on the same rows.

In the example, `client` is a `distributed.Client`.

>>> import boskage.lightgbm as lgb, dask.array as da
>>> X, y = da.arange(80, chunks=40)[:, None], da.arange(80, chunks=40) // 40 + 1
>>> lgb.DaskLGBMRegressor(client=client).fit(X, y).predict(X[::40]).compute().round().tolist()
[1.0, 2.0]
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from boskage._compat.shards import to_sets
from boskage._data.dataset import DatasetArguments
from boskage._distributed.shard import Shard
from boskage._distributed.team import Team
from boskage._extras import require
from boskage.lightgbm._estimator import PerSet, entry_for_set, eval_pairs
from boskage.lightgbm.sklearn import LGBMClassifier, LGBMModel, LGBMRanker, LGBMRegressor

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["DaskLGBMClassifier", "DaskLGBMRanker", "DaskLGBMRegressor"]

# Boskage finds its workers and their ports by itself.
_NETWORK_PARAMS = ("client", "machines", "num_machines", "num_machine", "workers", "nodes")


class _DaskModel(LGBMModel):
    _LOCAL: ClassVar[type[LGBMModel]]

    def __init__(self, *, client: Any = None, **kwargs: Any) -> None:
        require("distributed", type(self).__name__)
        super().__init__(**kwargs)
        self.client = client

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"client": None}

    @property
    def client_(self) -> Any:
        """The client that it was given, or else the current one."""
        self._check_fitted()
        return self.client or require("distributed", "client_").default_client()

    def to_local(self) -> Any:
        """Returns the estimator of the same kind that takes ordinary tables, with the same model."""
        local = self._unfitted_local()
        local.__dict__.update(
            {name: value for name, value in vars(self).items() if name != "client"} | vars(local)
        )
        return local

    def _unfitted_local(self) -> LGBMModel:
        params = self.get_params()
        return self._LOCAL(**{name: params[name] for name in params if name not in _NETWORK_PARAMS})

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        eval_set: Any = None,
        eval_names: Sequence[str] | None = None,
        eval_sample_weight: PerSet = None,
        *,
        group: Any = None,
        eval_init_score: PerSet = None,
        eval_group: PerSet = None,
        eval_X: Any = None,
        eval_y: Any = None,
        **kwargs: Any,
    ) -> "Self":
        """Like `LGBMModel.fit`, for Dask collections. Each partition of `group` has its queries' sizes."""
        from boskage.dask._training import run_on_cluster

        training = _collections(X, y, sample_weight, init_score, group)
        evals = {}
        for index, pair in enumerate(eval_pairs(eval_set, eval_X, eval_y)):
            fields = (
                entry_for_set(each, index) for each in (eval_sample_weight, eval_init_score, eval_group)
            )
            is_training_set = pair[0] is X and pair[1] is y
            evals[str(index)] = training if is_training_set else _collections(*pair, *fields)
        program = partial(_fit_shard, self._unfitted_local(), kwargs | {"eval_names": eval_names})
        fitted = run_on_cluster(self.client, program, training, evals)
        unfitted = vars(self._unfitted_local())
        self.__dict__.update({name: value for name, value in vars(fitted).items() if name not in unfitted})
        return self

    def predict(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        """Like `predict` of `to_local`, but returns a lazy array."""
        return self._lazily("predict", X, args, kwargs)

    def _lazily(self, method: str, X: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        from boskage.dask._prediction import map_partitions

        # Dask runs a task on each of a worker's threads, so each task gets one thread.
        predict = partial(
            _predict_partition, getattr(self.to_local().set_params(n_jobs=1), method), args, kwargs
        )
        one_row = predict(np.full((1, self.n_features_in_), np.nan))
        return map_partitions(predict, X, None, one_row[:0], as_array=True)


class DaskLGBMRegressor(_DaskModel, LGBMRegressor):
    """`LGBMRegressor` on the workers of a `client`."""

    _LOCAL = LGBMRegressor


class DaskLGBMClassifier(_DaskModel, LGBMClassifier):
    """`LGBMClassifier` on the workers of a `client`."""

    _LOCAL = LGBMClassifier

    def predict_proba(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        """Like `LGBMClassifier.predict_proba`, but returns a lazy array."""
        return self._lazily("predict_proba", X, args, kwargs)

    def decision_function(self, X: Any, **kwargs: Any) -> Any:
        """Returns the margins, as a lazy array."""
        return self._lazily("decision_function", X, (), kwargs)


class DaskLGBMRanker(_DaskModel, LGBMRanker):
    """`LGBMRanker` on the workers of a `client`."""

    _LOCAL = LGBMRanker

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        **kwargs: Any,
    ) -> "Self":
        """Like `LGBMRanker.fit`, for Dask collections. Each partition of `group` has its queries' sizes."""
        return super().fit(X, y, sample_weight, init_score, group=group, **kwargs)


def _collections(X: Any, y: Any, weight: Any, init_score: Any, group: Any) -> DatasetArguments:
    from boskage.dask._partitions import query_ids_from_sizes

    ids = None if group is None else query_ids_from_sizes(X, group)
    return {"X": X, "y": y, "weight": weight, "offset": init_score, "group": ids}


def _fit_shard(estimator: LGBMModel, options: dict[str, Any], members: Team, shard: Shard) -> LGBMModel:
    training, evals = to_sets(members, shard)
    for argument, field in (("sample_weight", "weight"), ("init_score", "offset"), ("group", "group")):
        options[argument], options[f"eval_{argument}"] = (
            training.get(field),
            [each.get(field) for each in evals],
        )
    pairs = [(each["X"], each["y"]) for each in evals]
    return estimator.fit(training["X"], training["y"], eval_set=pairs, **options)


def _predict_partition(
    method: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], X: Any, offset: None = None
) -> Any:
    return method(X, *args, **kwargs)
