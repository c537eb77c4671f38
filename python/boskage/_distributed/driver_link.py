"""A worker's link to the driver. One thread receives and one sends heartbeats, while a third trains."""

import copy
import threading
import traceback
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from boskage import _native
from boskage._distributed.messages import Failure, Heartbeat, Job, Stop
from boskage._errors import ClusterError
from boskage._model.booster import Booster

_STOPPED = "the driver has stopped the job"


class Channel(Protocol):
    """An engine's way of carrying messages between one worker and the driver."""

    def send(self, message: object) -> None:
        """Any thread may call this."""

    def receive(self) -> object:
        """Waits for the next message. Raises once no more can come."""


class DriverLink:
    """Tells the driver that the worker is alive, and aborts the worker's fit when the driver stops it."""

    def __init__(self, channel: Channel, job: Job) -> None:
        self._channel = channel
        self._inbox: SimpleQueue[object] = SimpleQueue()
        self._has_ended = threading.Event()
        self._cluster: _native.Cluster | None = None
        threading.Thread(target=self._receive_all, name="boskage-commands", daemon=True).start()
        threading.Thread(
            target=self._send_heartbeats, args=(job.heartbeat_seconds,), name="boskage-heartbeat", daemon=True
        ).start()

    def attach(self, cluster: _native.Cluster) -> None:
        """From now on, the end of this link also ends the worker's part in `cluster`."""
        self._cluster = cluster
        self.raise_if_stopped()

    def raise_if_stopped(self) -> None:
        if self._has_ended.is_set():
            raise ClusterError(_STOPPED)

    def send(self, message: object) -> None:
        self._channel.send(message)

    def has_message(self) -> bool:
        return not self._inbox.empty()

    def receive(self, timeout: float) -> Any:
        """The next message, or `None` if none comes in time."""
        message = None
        with suppress(Empty):
            message = self._inbox.get(timeout=timeout)
        self.raise_if_stopped()
        return message

    def report_failure(self, error: BaseException, model: Booster | None) -> None:
        """Tells the driver first and then the peers, so that the cause arrives before its consequences."""
        cause = str(error) if isinstance(error, ClusterError) else f"{type(error).__name__}: {error}"
        trace = "".join(traceback.format_exception(error))
        if not self._has_ended.is_set():
            try:
                # Copying rebuilds the exception as unpickling will, so one that cannot travel fails here.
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

    def _receive_all(self) -> None:
        with suppress(Exception):  # A broken channel has the same effect as `Stop`.
            while not isinstance(message := self._channel.receive(), Stop):
                self._inbox.put(message)
        was_running = not self._has_ended.is_set()
        self._has_ended.set()
        self._inbox.put(Stop())  # This wakes `receive`.
        if was_running and self._cluster:
            self._cluster.abort(_STOPPED)

    def _send_heartbeats(self, interval: float) -> None:
        with suppress(Exception):
            while not self._has_ended.wait(interval):
                self.send(Heartbeat())
