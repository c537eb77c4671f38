"""What each worker of `xgboost.dask` and `xgboost.spark` runs: the ordinary training, on its own rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boskage._compat.shards import to_sets
from boskage._data.dataset import DatasetArguments
from boskage._distributed.shard import Shard
from boskage._distributed.team import Team
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import BorrowingMatrix
from boskage.xgboost.sklearn import XGBModel
from boskage.xgboost.training import train


def train_shard(
    matrix_options: Sequence[dict[str, Any]],
    eval_names: Sequence[str],
    options: dict[str, Any],
    members: Team,
    shard: Shard,
) -> dict[str, Any]:
    """There are `matrix_options` for the training set, and then for each evaluation set."""
    training, evals = to_sets(members, shard)
    dtrain = _to_matrix(training, matrix_options[0])
    named = [
        (dtrain if each is training else _to_matrix(each, its_options), name)
        for each, its_options, name in zip(evals, matrix_options[1:], eval_names, strict=True)
    ]
    history: dict[str, Any] = {}
    return {"booster": train(dtrain=dtrain, evals=named, evals_result=history, **options), "history": history}


def fit_shard(estimator: XGBModel, options: dict[str, Any], members: Team, shard: Shard) -> XGBModel:
    training, evals = to_sets(members, shard)
    fields = {
        "sample_weight": _weight(training),
        "sample_weight_eval_set": [_weight(each) for each in evals],
        "base_margin": training.get("offset"),
        "base_margin_eval_set": [each.get("offset") for each in evals],
    }
    if "group" in training:
        fields |= {"group": training["group"], "eval_group": [each.get("group") for each in evals]}
    pairs = [(each["X"], each["y"]) for each in evals]
    return estimator.fit(training["X"], training["y"], eval_set=pairs, **fields, **options)


def _to_matrix(arguments: DatasetArguments, options: dict[str, Any]) -> BorrowingMatrix:
    lower, upper = arguments.get("label_bounds", (None, None))
    return BorrowingMatrix(
        arguments["X"],
        label=arguments.get("y"),
        weight=_weight(arguments),
        base_margin=arguments.get("offset"),
        group=arguments.get("group"),
        label_lower_bound=lower,
        label_upper_bound=upper,
        **options,
    )


def _weight(arguments: DatasetArguments) -> Any:
    """A distributed table has a weight for each row, but XGBoost ranks with one for each query."""
    weight, sizes = arguments.get("weight"), arguments.get("group")
    if weight is None or sizes is None:
        return weight
    of_queries = np.asarray(weight)[np.cumsum(sizes) - 1]
    if (np.repeat(of_queries, sizes) != np.asarray(weight)).any():
        raise XGBoostError("the rows of a query differ in weight, but ranking weights whole queries")
    return of_queries
