"""A worker's link to its driver, which two threads keep up while a third trains."""

import copy
import threading
import traceback
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from boskage import _native
from boskage._distributed.messages import Failure, Job, Pulse, Stop
from boskage._errors import ClusterError
from boskage._model.booster import Booster

_STOPPED = "the driver has stopped the job"


class Line(Protocol):
    """How an engine carries messages between one worker and the driver."""

    def send(self, message: object) -> None:
        """Any thread may call it."""

    def receive(self) -> object:
        """Waits for the next message, and raises once none can come."""


class Link:
    """It tells the driver that the worker is alive, and ends the worker's fit when the driver says so."""

    def __init__(self, line: Line, job: Job) -> None:
        self.send = line.send
        self._inbox: SimpleQueue[object] = SimpleQueue()
        self._has_ended = threading.Event()
        self._cluster: _native.Cluster | None = None
        threading.Thread(target=self._listen, args=(line,), name="boskage-orders", daemon=True).start()
        threading.Thread(target=self._beat, args=(job,), name="boskage-pulse", daemon=True).start()

    def watch_over(self, cluster: _native.Cluster) -> None:
        self._cluster = cluster
        self.check()

    def check(self) -> None:
        if self._has_ended.is_set():
            raise ClusterError(_STOPPED)

    def has_message(self) -> bool:
        return not self._inbox.empty()

    def receive(self, seconds: float) -> Any:
        """The next message, or `None` if none comes in time."""
        message = None
        with suppress(Empty):
            message = self._inbox.get(timeout=seconds)
        self.check()
        return message

    def report(self, error: BaseException, model: Booster | None) -> None:
        """Tells the driver of a failure, and then the peers, so that the cause arrives before its echoes."""
        cause = str(error) if isinstance(error, ClusterError) else f"{type(error).__name__}: {error}"
        trace = "".join(traceback.format_exception(error))
        if not self._has_ended.is_set():
            try:
                # The copy is made as the driver will make its own, which some exceptions do not allow.
                self.send(Failure(copy.copy(error), trace, model))
            except Exception:
                with suppress(Exception):
                    self.send(Failure(RuntimeError(cause), trace, model))
        if self._cluster:
            self._cluster.abort(cause)

    def close(self) -> None:
        self._has_ended.set()
        if self._cluster:
            self._cluster.close()

    def _listen(self, line: Line) -> None:
        with suppress(Exception):  # A broken line means what `Stop` means.
            while not isinstance(message := line.receive(), Stop):
                self._inbox.put(message)
        was_running = not self._has_ended.is_set()
        self._has_ended.set()
        self._inbox.put(Stop())
        if was_running and self._cluster:
            self._cluster.abort(_STOPPED)

    def _beat(self, job: Job) -> None:
        with suppress(Exception):
            while not self._has_ended.wait(job.pulse_seconds):
                self.send(Pulse())
