"""Training that is driven step by step, in this process or by the workers of a cluster."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from boskage import _native
from boskage._data.dataset import Dataset
from boskage._errors import DataError
from boskage._model.booster import Booster
from boskage._training.params import take_functions

# For each set and metric: their names, the value, and whether higher is better.
Results = list[tuple[str, str, float, bool]]


class Origin(NamedTuple):
    """What a fit starts from."""

    init_model: Booster | None
    # Whether it will save checkpoints, which need a fingerprint of its data.
    has_checkpoints: bool
    # The name and the content of a checkpoint that an earlier run of the same call left.
    saved: tuple[str, bytes] | None


class Steps(Protocol):
    """What the loop over rounds needs of `_native.Training`, or of a stand-in for it."""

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


def models(training: Steps) -> list[Booster]:
    """A copy of the model so far, or of each fold's."""
    return [it if isinstance(it, Booster) else Booster._wrap(it) for it in training.boosters()]


def start_here(
    data: Dataset,
    evals: Mapping[str, Dataset] | None,
    params: dict[str, Any],
    origin: Origin,
    **others: Any,
) -> _native.Training:
    """Prepares rows that this process holds. `others` are further native inputs: `folds`, or `shard`."""
    evals = {} if evals is None else evals
    if not isinstance(evals, Mapping) or not all(isinstance(it, Dataset) for it in (data, *evals.values())):
        raise DataError('data must be a Dataset, and evals a mapping such as {"valid": Dataset(X, y)}')
    params = dict(params)
    distinct = {id(it): it for it in (data, *evals.values())}
    natives = {key: it._unedited(params.get("n_jobs")) for key, it in distinct.items()}
    inputs = {
        **take_functions(params),
        "evaluations": [(str(name), natives[id(other)]) for name, other in evals.items()],
        "init_model": None if origin.init_model is None else origin.init_model._native,
        "has_checkpoints": origin.has_checkpoints,
        "saved": origin.saved,
        "folds": None,
        **others,
    }
    return _native.Training(params, natives[id(data)], inputs)
