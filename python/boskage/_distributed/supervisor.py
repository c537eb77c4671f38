"""Watches the workers from the driver, detects those that fail or go silent, and finds the root cause."""

import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NoReturn, Protocol, TypeVar

from boskage._distributed.messages import Command, Failure, Job, Listening, Outcome, PeerList, Status, Stop
from boskage._errors import ClusterError, Error, with_context
from boskage._model.booster import Booster

_POLL_SECONDS = 0.2
# When a worker fails, its peers fail too. This is how long to wait for the original failure after theirs.
_ROOT_CAUSE_SECONDS = 2.0

_Answer = TypeVar("_Answer", Status, Outcome)


class WorkerGroup(Protocol):
    """The tasks that an engine runs for one job, one on each worker."""

    # The engine's name for each worker, by rank.
    names: list[str]
    # The workers' messages, each with its sender's rank. The first one starts every worker's timeout.
    inbox: SimpleQueue[tuple[int, object]]

    def start(self, job: Job) -> None: ...

    def send(self, rank: int, message: object) -> None: ...

    def engine_error(self) -> ClusterError | None:
        """A failure that the engine itself has detected, such as the death of a worker."""

    def close(self) -> None:
        """Cancels the tasks. It never waits long, since one of them may be frozen."""


class Supervisor:
    def __init__(self, workers: WorkerGroup, job: Job) -> None:
        self._workers, self._job = workers, job
        self._ranks = range(len(workers.names))
        self._addresses: dict[int, str] = {}
        self._last_heard: dict[int, float] = {}
        self.has_unanswered_command = False
        self.has_failed = False
        # Of the models that the workers have sent, the one with the most rounds.
        self.latest_model: Booster | None = None

    def start_workers(self) -> None:
        """Starts the workers, and tells each of them the others' addresses."""
        self._workers.start(self._job)
        while len(self._addresses) < len(self._ranks):
            self._poll()
        peers = PeerList([(self._addresses[rank], self._workers.names[rank]) for rank in self._ranks])
        for rank in self._ranks:
            self._workers.send(rank, peers)

    def request(self, command: Command) -> Status:
        self.has_unanswered_command = True
        self._workers.send(0, command)
        return self.wait_for(Status)

    def wait_for(self, kind: type[_Answer]) -> _Answer:
        """Waits for worker 0 for as long as all workers are healthy."""
        try:
            while not isinstance(answer := self._poll(), kind):
                pass
        except Exception:
            self.has_failed = True
            raise
        self.has_unanswered_command = False
        return answer

    def stop_workers(self) -> None:
        for rank in self._ranks:
            with suppress(Exception):  # The engine may be what has failed.
                self._workers.send(rank, Stop())
        self._workers.close()

    def _poll(self) -> Status | Outcome | None:
        """Handles at most one message, and returns it if it is an answer. Raises if a worker has failed."""
        try:
            rank, message = self._receive()
        except Empty:
            if self._workers.engine_error():
                self._raise_root_cause({})
            self._check_heartbeats()
            return None
        self._last_heard = self._last_heard or dict.fromkeys(self._ranks, time.monotonic())
        self._last_heard[rank] = time.monotonic()
        if isinstance(message, Status | Outcome):
            return message
        if isinstance(message, Failure):
            self._raise_root_cause({rank: message})
        if isinstance(message, Listening):
            self._addresses[rank] = message.address
        # A worker is not silent while its heartbeats are waiting in the inbox.
        if self._workers.inbox.empty():
            self._check_heartbeats()
        return None

    def _receive(self) -> tuple[int, object]:
        rank, message = self._workers.inbox.get(timeout=_POLL_SECONDS)
        model = message.model if isinstance(message, Status | Failure) else None
        if model is not None and (self.latest_model is None or model.rounds >= self.latest_model.rounds):
            self.latest_model = model
        return rank, message

    def _check_heartbeats(self) -> None:
        timeout = self._job.timeout
        for rank, last_heard in self._last_heard.items():
            if time.monotonic() - last_heard > timeout:
                state = "frozen or cut off" if rank in self._addresses else "busy, frozen or cut off"
                message = f"{self._name(rank)} has not answered for {timeout:g} seconds, so it is {state}"
                raise ClusterError(message, worker=rank)

    def _raise_root_cause(self, failures: dict[int, Failure]) -> NoReturn:
        """A worker's `ClusterError` usually follows from another failure, so it is the last resort."""
        deadline = time.monotonic() + _ROOT_CAUSE_SECONDS
        while True:
            for rank, failure in failures.items():
                if not isinstance(failure.error, ClusterError):
                    self._raise_failure(rank, failure)
            with suppress(Empty):
                rank, message = self._receive()
                if isinstance(message, Failure):
                    failures.setdefault(rank, message)
                    continue
            if time.monotonic() > deadline:
                break
        if engine_error := self._workers.engine_error():
            raise engine_error
        self._raise_failure(*next(iter(failures.items())))

    def _raise_failure(self, rank: int, failure: Failure) -> NoReturn:
        error, name = failure.error, self._name(rank)
        if not isinstance(error, Error):
            # The user's own exceptions keep their type and their message.
            vars(error).setdefault("__notes__", []).append(f"raised on {name}")
            raise error from ClusterError(f"{name} failed:\n{failure.traceback}", worker=rank)
        if error.worker is not None:
            # It names the worker at fault, and it does not matter which worker noticed.
            raise ClusterError(str(error), worker=error.worker)
        if error.row is not None:
            name += ", counting only its own rows"
        raise with_context(error, name, worker=rank)

    def _name(self, rank: int) -> str:
        return f"worker {rank} ({self._workers.names[rank]})"
