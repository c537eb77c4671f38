"""What the driver and its workers tell each other. No rows are among it."""

import secrets
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from boskage._data.dataset import Columns
from boskage._model.booster import Booster
from boskage._training.steps import Origin, Results

if TYPE_CHECKING:
    from boskage._sklearn.estimator import Estimator


@dataclass(frozen=True, repr=False)  # Engines log the arguments of a task that fails.
class Job:
    """What every worker starts with. An `estimator` has its say in the labels and the parameters."""

    params: dict[str, Any]
    origin: Origin
    timeout: float
    categorical: Columns | None = None
    estimator: "Estimator | None" = None
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32))

    @property
    def pulse_seconds(self) -> float:
        return min(self.timeout / 8, 5.0)


class Pulse(NamedTuple):
    """From a worker: its process is running."""


class Listening(NamedTuple):
    """From a worker: where its peers can reach it."""

    address: str


class Roster(NamedTuple):
    """To every worker: all their addresses, by rank."""

    addresses: list[str]


class Order(NamedTuple):
    """To worker 0, which passes it on to the others and answers with a `Report`."""

    action: Literal["advance", "show", "finish", "wait"]
    seconds: float = 0.0
    learning_rate: float | None = None


class Report(NamedTuple):
    """From worker 0: how the fit stands, which is the same on all.

    It has a `model` if that was asked for, and otherwise now and then, in case the workers are lost.
    """

    rounds: int
    first_round: int
    planned_rounds: int
    best_rounds: int
    latest: Results
    warnings: list[str]
    fingerprint: bytes | None
    model: Booster | None


class Failure(NamedTuple):
    """From a worker, or from its crew if it was lost: the last that is heard of it."""

    error: BaseException
    traceback: str = ""
    # The rounds that it had finished.
    model: Booster | None = None


class Stop(NamedTuple):
    """To every worker: the driver has no more use for it."""
