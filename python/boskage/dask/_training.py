"""Training on the workers that hold the rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import dask
from distributed import Client

from boskage._data.dataset import Columns
from boskage._distributed.driver import DEFAULT_TIMEOUT, drive
from boskage._distributed.shard import Rows
from boskage._errors import DataError, ParameterError, within
from boskage._model.booster import Booster, Path
from boskage._training.callbacks import Callback
from boskage.dask._crew import DaskCrew
from boskage.dask._partitions import fused, partitions
from boskage.dask._placement import place

_ARGUMENTS = ("X", "y", "weight", "group", "offset", "label_bounds")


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
    """Trains the model that `boskage.train` would give on the partitions, one after another.

    The arguments are those of `boskage.Dataset` and `boskage.train`, with Dask arrays or data frames for
    the rows. Callbacks run here, in the client's process.

    Parameters
    ----------
    evals
        Sets to measure after every round, by name. Each is `(X, y)`, or a mapping that may also have
        `weight`, `group`, `offset` and `label_bounds`.
    timeout
        The seconds for which one worker may keep the others waiting. By default it is Dask's setting
        `boskage.timeout`, or else 600.
    """
    rows = dict(zip(_ARGUMENTS, (X, y, weight, group, offset, label_bounds), strict=True))
    return train_on(
        client,
        params,
        rows,
        rounds,
        evals={} if evals is None else evals,
        timeout=timeout,
        categorical=categorical,
        early_stopping_rounds=early_stopping_rounds,
        callbacks=callbacks,
        init_model=init_model,
    )


def train_on(
    client: Client,
    params: Mapping[str, Any],
    rows: Rows,
    rounds: int | None,
    *,
    evals: Mapping[str, Any],
    timeout: float | None,
    **options: Any,
) -> Booster:
    """`options` are those of `drive`."""
    if not isinstance(client, Client) or client.asynchronous:
        raise ParameterError(f"client must be a distributed.Client that is not asynchronous, not {client!r}")
    if not isinstance(evals, Mapping):
        raise DataError('evals must be a mapping such as {"valid": (X, y)}')
    seconds = dask.config.get("boskage.timeout", DEFAULT_TIMEOUT) if timeout is None else timeout
    training = _collections(rows)
    others, positions = {}, {}
    for name, given in evals.items():
        with within(f"evaluation set {name!r}"):
            other = _collections(given)
        is_training = all(other.get(key) is training.get(key) for key in {*other, *training})
        if not is_training:
            others[name] = other
        positions[str(name)] = 0 if is_training else len(others)
    training, *held_out = fused([training, *others.values()])
    sets = [partitions(training)]
    for name, other in zip(others, held_out, strict=True):
        with within(f"evaluation set {name!r}"):
            sets.append(partitions(other))

    def hire() -> DaskCrew:
        return DaskCrew(client, place(client, sets, seconds), positions)

    return drive(hire, params, rounds, timeout=seconds, **options)


def _collections(given: Any) -> dict[str, Any]:
    if isinstance(given, tuple | list) and len(given) == 2:
        given = {"X": given[0], "y": given[1]}
    if not (isinstance(given, Mapping) and "X" in given and set(given) <= set(_ARGUMENTS)):
        raise DataError(f"it must be (X, y), or a mapping with X and others of {', '.join(_ARGUMENTS)}")
    collections = dict(given)
    if (bounds := collections.pop("label_bounds", None)) is not None:
        if not (isinstance(bounds, tuple | list) and len(bounds) == 2) or any(it is None for it in bounds):
            raise DataError("label_bounds must be a pair: the lower bounds, and the upper ones")
        collections["lower"], collections["upper"] = bounds
    return collections
