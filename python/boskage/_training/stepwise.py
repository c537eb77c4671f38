"""The interface between the loop over rounds and what does the training, here or on a cluster."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from boskage import _native
from boskage._data.dataset import Dataset
from boskage._errors import DataError
from boskage._model.booster import Booster
from boskage._training.checkpoint_files import SavedFile
from boskage._training.params import take_functions

# A tuple (set, metric, value, higher_is_better) for each evaluation set and metric.
Results = list[tuple[str, str, float, bool]]
# A worker's cluster, and the ranges of the whole table's rows that it holds.
ShardLocation = tuple[_native.Cluster, list[tuple[int, int]]]


class StartingPoint(NamedTuple):
    """What a fit continues or resumes from."""

    init_model: Booster | None
    # Whether the fit will save checkpoints, which need a fingerprint of its data.
    has_checkpoints: bool
    saved: SavedFile | None


class StepwiseTraining(Protocol):
    """The methods of `_native.Training` that the loop uses. A cluster's driver implements them too."""

    def advance(self, seconds: float) -> bool: ...
    def set_learning_rate(self, rate: float) -> None: ...
    def rounds(self) -> int: ...
    def first_round(self) -> int: ...
    def planned_rounds(self) -> int: ...
    def best_rounds(self) -> int: ...
    def warnings(self) -> list[str]: ...
    def fingerprint(self) -> bytes | None: ...
    def latest(self) -> Results: ...
    def boosters(self) -> Sequence[Booster | _native.Booster]: ...
    def close(self) -> None: ...


def current_models(training: StepwiseTraining) -> list[Booster]:
    """A copy of the model so far, or of each fold's."""
    return [model if isinstance(model, Booster) else Booster._wrap(model) for model in training.boosters()]


def start_local(
    data: Dataset,
    evals: Mapping[str, Dataset] | None,
    params: dict[str, Any],
    start: StartingPoint,
    *,
    folds: _native.Folds | None = None,
    shard: ShardLocation | None = None,
) -> _native.Training:
    """Starts training on rows that this process holds."""
    evals = {} if evals is None else evals
    datasets = [data, *evals.values()] if isinstance(evals, Mapping) else [None]
    # The training set may be an evaluation set too. It is then checked for edits only once.
    distinct = {id(dataset): dataset for dataset in datasets}
    natives = {}
    for key, dataset in distinct.items():
        if not isinstance(dataset, Dataset):
            raise DataError('data must be a Dataset, and evals a mapping such as {"valid": Dataset(X, y)}')
        natives[key] = dataset._unedited(params.get("n_jobs"))
    params = dict(params)
    loss, metrics = take_functions(params)
    inputs = {
        "evaluations": [(str(name), natives[id(dataset)]) for name, dataset in evals.items()],
        "init_model": None if start.init_model is None else start.init_model._native,
        "loss": loss,
        "metrics": metrics,
        "folds": folds,
        "shard": shard,
        "has_checkpoints": start.has_checkpoints,
        "saved": start.saved,
    }
    return _native.Training(params, natives[id(data)], inputs)
