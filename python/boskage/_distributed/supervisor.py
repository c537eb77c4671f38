"""The driver's watch over its workers: it hears them, misses them, and finds who was at fault."""

import re
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NoReturn, Protocol

from boskage._distributed.messages import Failure, Job, Listening, Pulse, Report, Roster, Stop
from boskage._errors import ClusterError, DataError, Error
from boskage._model.booster import Booster

_POLL_SECONDS = 0.2
# How long after the echo of a failure its cause may still arrive.
_GRACE_SECONDS = 2.0


class Crew(Protocol):
    """The tasks that an engine runs for one job, one for each worker."""

    # By rank, what the engine calls each.
    names: list[str]
    # Their messages, with their ranks. They are all expected to be running once the first has come.
    inbox: SimpleQueue[tuple[int, object]]

    def start(self, job: Job) -> None: ...

    def send(self, rank: int, message: object) -> None: ...

    def trouble(self) -> ClusterError | None:
        """What the engine itself knows to have gone wrong."""

    def close(self) -> None:
        """Takes back the tasks. It never waits long, since one of them may be frozen."""


class Supervisor:
    def __init__(self, crew: Crew, job: Job) -> None:
        self._crew, self._job = crew, job
        self._ranks = range(len(crew.names))
        self._addresses: dict[int, str] = {}
        self._last_heard: dict[int, float] = {}
        self.is_awaiting_answer = self.has_failed = False
        # The one with most rounds that any worker has sent.
        self.latest_model: Booster | None = None

    def assemble(self) -> None:
        """Starts the workers, and tells them of each other."""
        self._crew.start(self._job)
        while len(self._addresses) < len(self._ranks):
            self._take_message()
        for rank in self._ranks:
            self._crew.send(rank, Roster([self._addresses[it] for it in self._ranks]))

    def ask(self, order: object) -> Any:
        self.is_awaiting_answer = True
        self._crew.send(0, order)
        return self.answer()

    def answer(self) -> Any:
        """Waits for worker 0, for as long as all the workers are well."""
        try:
            while (message := self._take_message()) is None:
                pass
        except Exception:
            self.has_failed = True
            raise
        self.is_awaiting_answer = False
        return message

    def dismiss(self) -> None:
        for rank in self._ranks:
            with suppress(Exception):  # The engine may be what has failed.
                self._crew.send(rank, Stop())
        self._crew.close()

    def _receive(self) -> tuple[int, object]:
        rank, message = self._crew.inbox.get(timeout=_POLL_SECONDS)
        model = message.model if isinstance(message, Report | Failure) else None
        if model is not None and (self.latest_model is None or model.rounds >= self.latest_model.rounds):
            self.latest_model = model
        return rank, message

    def _take_message(self) -> object:
        """An answer, or `None` after anything else."""
        try:
            rank, message = self._receive()
        except Empty:
            self._check(may_ask_engine=True)
            return None
        self._last_heard = self._last_heard or dict.fromkeys(self._ranks, time.monotonic())
        self._last_heard[rank] = time.monotonic()
        if isinstance(message, Failure):
            self._fail({rank: message})
        if isinstance(message, Listening):
            self._addresses[rank] = message.address
        elif not isinstance(message, Pulse):
            return message
        if self._crew.inbox.empty():
            self._check(may_ask_engine=False)
        return None

    def _check(self, *, may_ask_engine: bool) -> None:
        if may_ask_engine and self._crew.trouble():
            self._fail({})
        for rank, heard in self._last_heard.items():
            if time.monotonic() - heard > self._job.timeout:
                state = "is frozen or cut off" if rank in self._addresses else "is busy, frozen or cut off"
                raise ClusterError(
                    f"{self._name(rank)} has not answered for {self._job.timeout:g} seconds, so it {state}"
                )

    def _fail(self, failures: dict[int, Failure]) -> NoReturn:
        """Raises the root cause. A worker's `ClusterError` is an echo, unless nothing else comes."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while True:
            for rank, failure in failures.items():
                if not isinstance(failure.error, ClusterError):
                    self._raise(rank, failure)
            with suppress(Empty):
                rank, message = self._receive()
                if isinstance(message, Failure):
                    failures.setdefault(rank, message)
                    continue
            if time.monotonic() > deadline:
                break
        if trouble := self._crew.trouble():
            raise trouble
        rank, failure = next(iter(failures.items()))
        self._raise(rank, failure)

    def _raise(self, rank: int, failure: Failure) -> NoReturn:
        error, name = failure.error, self._name(rank)
        if not isinstance(error, Error):
            # The user's own exceptions keep their type and their text.
            vars(error).setdefault("__notes__", []).append(f"raised on {name}")
            raise error from ClusterError(f"{name} failed:\n{failure.traceback}")
        text = str(error)
        for peer, address in self._addresses.items():
            text = re.sub(rf"{re.escape(address)}\b", self._crew.names[peer], text)
        if isinstance(error, ClusterError) and text.startswith("worker "):
            # It names the worker at fault, and who noticed does not matter.
            raise ClusterError(text)
        if isinstance(error, DataError) and re.search(r"\brow \d", text):
            name += ", counting only its own rows"
        raise type(error)(f"{name}: {text}")

    def _name(self, rank: int) -> str:
        return f"worker {rank} ({self._crew.names[rank]})"
