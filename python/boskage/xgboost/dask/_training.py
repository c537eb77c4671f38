"""`train` on the Dask workers that hold the rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from boskage.dask._training import run_on_cluster
from boskage.xgboost._booster import Metric, Objective, Params
from boskage.xgboost._shards import train_shard
from boskage.xgboost.callback import TrainingCallback
from boskage.xgboost.collective import Config
from boskage.xgboost.dask._matrix import DaskDMatrix


def train(
    client: Any,
    params: Params,
    dtrain: DaskDMatrix,
    num_boost_round: int = 10,
    *,
    evals: Sequence[tuple[DaskDMatrix, str]] | None = None,
    obj: Objective | None = None,
    early_stopping_rounds: int | None = None,
    xgb_model: Any = None,
    verbose_eval: bool | int = True,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Metric | None = None,
    coll_cfg: Config | None = None,
) -> dict[str, Any]:
    """Like `xgboost.train`. Returns the `booster`, and the `history` of the metrics.

    Examples
    --------
    >>> import boskage.xgboost.dask as dxgb, dask.array as da
    >>> X, y = da.from_array([[1], [2], [8], [9]], chunks=2), da.from_array([0, 0, 10, 10], chunks=2)
    >>> output = dxgb.train(client, {}, dxgb.DaskDMatrix(client, X, y), 50)
    >>> dxgb.predict(client, output, X).compute().round().tolist()
    [0.0, 0.0, 10.0, 10.0]
    """
    matrices = [dtrain, *(matrix for matrix, _ in evals or ())]
    if not all(isinstance(matrix, DaskDMatrix) for matrix in matrices):
        raise TypeError("dtrain and each of evals must be a DaskDMatrix")
    options = {
        "params": params,
        "num_boost_round": num_boost_round,
        "obj": obj,
        "early_stopping_rounds": early_stopping_rounds,
        "xgb_model": xgb_model,
        "verbose_eval": verbose_eval,
        "callbacks": callbacks,
        "custom_metric": custom_metric,
    }
    names = [name for _, name in evals or ()]
    program = partial(train_shard, [matrix._options for matrix in matrices], names, options)
    sets = {str(index): matrix._collections for index, matrix in enumerate(matrices[1:])}
    return dict(
        run_on_cluster(client, program, dtrain._collections, sets, coll_cfg.timeout if coll_cfg else None)
    )
