"""The workers of a job, as one of them sees them. Outside a job, a process is a team of one.

A method that combines values waits for the other workers, so all must call the same ones in the same order.
"""

import io
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._distributed.shard import all_gather


class Resources(NamedTuple):
    """What the engine has allotted to a worker."""

    rank: int
    host: str
    threads: int
    # The number of the GPU that a device without one stands for on this worker.
    gpu: str | None = None

    def apply_to(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The native `params`, with these threads and this GPU unless they name others."""
        threads = {"n_jobs": self.threads} if params.get("n_jobs", 0) <= 0 else {}
        lacks_number = self.gpu is not None and params.get("device") in ("cuda", "hip", "gpu")
        return {**params, **threads, **({"device": f"{params['device']}:{self.gpu}"} if lacks_number else {})}


@dataclass(frozen=True)
class Team:
    resources: Resources = field(default_factory=lambda: Resources(0, "", 0))
    size: int = 1
    # What native training takes as its `shard`: the cluster, and which of the training rows are here.
    location: tuple[_native.Cluster, list[tuple[int, int]]] | None = None

    @property
    def rank(self) -> int:
        return self.resources.rank

    def gather(self, value: Any) -> list[Any]:
        """Every worker's value, by rank. It must be one that JSON can hold."""
        return [value] if self.location is None else all_gather(self.location[0], value)

    def mean(self, value: float, weight: float) -> float:
        if self.location is None:
            return value
        pairs = [pair for pair in self.gather([float(value), weight]) if pair[1]]
        return math.fsum(value * weight for value, weight in pairs) / math.fsum(pair[1] for pair in pairs)

    def concatenate(self, array: NDArray[Any]) -> NDArray[Any]:
        """The rows of every worker's `array`, by rank."""
        if self.location is None:
            return array
        if array.dtype == object:
            return np.array([item for items in self.gather(array.tolist()) for item in items], object)
        np.save(file := io.BytesIO(), array)
        arrays = [np.load(io.BytesIO(content)) for content in self.location[0].all_gather(file.getvalue())]
        # The type and the shape of an array without rows are only guesses.
        return np.concatenate([array for array in arrays if len(array)] or arrays[:1])

    def unique(self, array: NDArray[Any]) -> NDArray[Any]:
        """The distinct values on all workers, in order."""
        return np.unique(self.concatenate(np.unique(array)))


_current: ContextVar[Team | None] = ContextVar("team", default=None)


def team() -> Team:
    """That of the `Program` which this thread is running, if there is one."""
    return _current.get() or Team()


@contextmanager
def working_in(members: Team) -> Iterator[None]:
    token = _current.set(members)
    try:
        yield
    finally:
        _current.reset(token)
