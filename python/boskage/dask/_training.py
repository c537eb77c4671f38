"""Training on the Dask workers that hold the rows."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import dask
from distributed import Client, get_client

from boskage._data.dataset import Columns, DatasetArguments
from boskage._distributed.driver import DEFAULT_TIMEOUT, run_distributed, train_distributed
from boskage._distributed.messages import Program
from boskage._errors import DataError, ParameterError, within_eval_set
from boskage._model.booster import Booster, Path
from boskage._training.callbacks import Callback
from boskage.dask._partitions import fuse_arrays, to_partitions
from boskage.dask._placement import place
from boskage.dask._worker_group import DaskWorkerGroup

_SET_ARGUMENTS = ("X", "y", "weight", "group", "offset", "label_bounds")


def train(
    client: Client,
    params: Mapping[str, Any],
    X: Any,
    y: Any = None,
    rounds: int | None = None,
    *,
    weight: Any = None,
    group: Any = None,
    offset: Any = None,
    label_bounds: tuple[Any, Any] | None = None,
    categorical: Columns | None = None,
    evals: Mapping[str, tuple[Any, Any] | Mapping[str, Any]] | None = None,
    early_stopping_rounds: int | None = None,
    callbacks: Iterable[Callback] | None = None,
    init_model: Booster | Path | None = None,
    timeout: float | None = None,
) -> Booster:
    """Trains on a Dask cluster. The model is the one that `boskage.train` gives on the concatenated rows.

    The arguments that are not listed are those of `boskage.Dataset` and `boskage.train`, with Dask arrays or
    data frames for the rows. Callbacks run in the client's process.

    Parameters
    ----------
    client
        The client of the cluster.
    evals
        Evaluation sets by name. Each is `(X, y)`, or a mapping with `X` and any of `y`, `weight`, `group`,
        `offset` and `label_bounds`.
    timeout
        The seconds for which one worker may keep the others waiting. The default is Dask's setting
        `boskage.timeout`, or else 600.

    Examples
    --------
    >>> import boskage as bk, boskage.dask, dask.array as da
    >>> X, y = da.from_array([[1], [2], [7], [8]], chunks=2), da.from_array([10, 10, 50, 50], chunks=2)
    >>> booster = bk.dask.train(client, {}, X, y, rounds=5)
    >>> booster.to_bytes() == bk.train({}, bk.Dataset(X.compute(), y.compute()), 5).to_bytes()
    True
    """
    return train_on_cluster(
        client,
        params,
        dict(zip(_SET_ARGUMENTS, (X, y, weight, group, offset, label_bounds), strict=True)),
        evals={} if evals is None else evals,
        timeout=timeout,
        categorical=categorical,
        rounds=rounds,
        early_stopping_rounds=early_stopping_rounds,
        callbacks=callbacks,
        init_model=init_model,
    )


def train_on_cluster(
    client: Client,
    params: Mapping[str, Any],
    training: DatasetArguments,
    *,
    evals: Mapping[str, Any],
    timeout: float | None = None,
    **options: Any,
) -> Booster:
    """`options` are those of `train_distributed`."""
    seconds = _seconds(timeout)
    return train_distributed(_workers(client, training, evals, seconds), params, timeout=seconds, **options)


def run_on_cluster(
    client: Client | None,
    program: Program,
    training: DatasetArguments,
    evals: Mapping[str, DatasetArguments],
    timeout: float | None = None,
) -> Any:
    """Runs a compatibility layer's `program`, by default on the current client's workers."""
    seconds = _seconds(timeout)
    return run_distributed(_workers(client or get_client(), training, evals, seconds), program, seconds)


def _seconds(timeout: float | None) -> float:
    return dask.config.get("boskage.timeout", DEFAULT_TIMEOUT) if timeout is None else timeout


def _workers(
    client: Client, training: DatasetArguments, evals: Mapping[str, Any], timeout: float
) -> Callable[[], DaskWorkerGroup]:
    """Checks the sets. The result computes their partitions, and gives the workers that hold them."""
    if not isinstance(client, Client) or client.asynchronous:
        raise ParameterError(f"client must be a distributed.Client that is not asynchronous, not {client!r}")
    if not isinstance(evals, Mapping):
        raise DataError('evals must be a mapping such as {"valid": (X, y)}')

    # An evaluation set that is the training set is not computed again, but gets its position, 0.
    training = _to_collections(training)
    other_sets, eval_positions = {}, {}
    for name, given in evals.items():
        with within_eval_set(name):
            collections = _to_collections(given)
        is_training_set = all(collections.get(key) is training.get(key) for key in {*collections, *training})
        if not is_training_set:
            other_sets[name] = collections
        eval_positions[str(name)] = 0 if is_training_set else len(other_sets)

    training, *fused_others = fuse_arrays([training, *other_sets.values()])
    sets = [to_partitions(training)]
    for name, collections in zip(other_sets, fused_others, strict=True):
        with within_eval_set(name):
            sets.append(to_partitions(collections))

    return lambda: DaskWorkerGroup(client, place(client, sets, timeout), eval_positions)


def _to_collections(given: Any) -> dict[str, Any]:
    """The collections of one set by name, with `label_bounds` split into `lower` and `upper`."""
    if isinstance(given, tuple | list) and len(given) == 2:
        given = {"X": given[0], "y": given[1]}
    if not (isinstance(given, Mapping) and "X" in given and set(given) <= set(_SET_ARGUMENTS)):
        raise DataError(f"it must be (X, y), or a mapping with X and others of {', '.join(_SET_ARGUMENTS)}")
    collections = dict(given)
    if (bounds := collections.pop("label_bounds", None)) is not None:
        is_pair = isinstance(bounds, tuple | list) and len(bounds) == 2
        if not is_pair or any(bound is None for bound in bounds):
            raise DataError("label_bounds must be a pair: the lower bounds, and the upper ones")
        collections["lower"], collections["upper"] = bounds
    return collections
