"""The messages between the driver and its workers. None of them holds rows."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from boskage._data.dataset import Columns
from boskage._distributed.shard import Shard
from boskage._distributed.team import Team
from boskage._model.booster import Booster
from boskage._sklearn.estimator import Estimator
from boskage._training.stepwise import Results, StartingPoint

# Every worker calls it with its own shard, and the driver gets what it returns on worker 0.
Program = Callable[[Team, Shard], Any]


class Fit(NamedTuple):
    """Training whose rounds the driver commands."""

    params: dict[str, Any]
    start: StartingPoint
    categorical: Columns | None
    # If there is one, it converts the labels and chooses the unset parameters.
    estimator: Estimator | None


@dataclass(frozen=True, repr=False)  # Engines log the arguments of a failed task, and this has the secret.
class Job:
    """What every worker starts with."""

    work: Fit | Program
    timeout: float
    # Only processes that know it can join the job's connections.
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32))

    @property
    def heartbeat_seconds(self) -> float:
        return min(self.timeout / 8, 5.0)


class Heartbeat(NamedTuple):
    """From a worker: its process is running."""


class Listening(NamedTuple):
    """From a worker: the address at which the other workers can reach it."""

    address: str


class PeerList(NamedTuple):
    """To every worker: the address of each worker and the engine's name for it, by rank."""

    peers: list[tuple[str, str]]


class Command(NamedTuple):
    """To worker 0, which broadcasts it to the others and answers with a `Status`."""

    action: Literal["advance", "send_model", "finish", "wait"]
    # For "advance": how long to train for, where 0 is one round, and any new learning rate.
    seconds: float = 0.0
    learning_rate: float | None = None


class Status(NamedTuple):
    """From worker 0: the state of the fit, which is the same on all workers."""

    rounds: int
    first_round: int
    planned_rounds: int
    best_rounds: int
    latest: Results
    warnings: list[str]
    cv_score: dict[str, float] | None
    fingerprint: bytes | None
    # Present if it was asked for, and every few seconds as a backup in case the workers are lost.
    model: Booster | None


class Outcome(NamedTuple):
    """From worker 0: what its `Program` has returned."""

    value: Any


class Failure(NamedTuple):
    """From a worker that has failed, or from its `WorkerGroup` if the worker was lost."""

    error: BaseException
    traceback: str = ""
    # The rounds that it had finished.
    model: Booster | None = None


class Stop(NamedTuple):
    """To every worker: the job is over."""
