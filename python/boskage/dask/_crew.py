"""A job's tasks on Dask. Its messages pass through the scheduler, since a client may not reach workers."""

import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from queue import SimpleQueue

import cloudpickle
from distributed import Client, Future, Queue, get_client, get_worker, secede
from distributed.comm.addressing import get_address_host

from boskage._distributed.messages import Failure, Job, Pulse, Stop
from boskage._distributed.worker import Seat, serve
from boskage._errors import ClusterError
from boskage.dask._joining import Held, to_shard
from boskage.dask._placement import Share


class DaskCrew:
    """`shares` has each worker's training rows, and then its rows of each evaluation set."""

    def __init__(self, client: Client, shares: dict[str, list[Share]], evals: Mapping[str, int]) -> None:
        """`evals` has each set's position in a worker's shares."""
        self.names = list(shares)
        self.inbox: SimpleQueue[tuple[int, object]] = SimpleQueue()
        self._client, self._shares, self._evals = client, shares, evals
        self._name = f"boskage-{uuid.uuid4().hex}"
        self._upward = Queue(self._name, client)
        self._downward = [Queue(f"{self._name}-{rank}", client) for rank in range(len(shares))]
        self._tasks: list[Future[None]] = []
        self._trouble: ClusterError | None = None
        self._relay = threading.Thread(target=self._pass_on, name="boskage-relay", daemon=True)
        self._relay.start()

    def start(self, job: Job) -> None:
        for rank, (address, shares) in enumerate(self._shares.items()):
            evals = {name: shares[at] if at else None for name, at in self._evals.items()}
            arguments = job, self._name, rank, shares[0], evals
            key = f"{self._name}-{rank}"
            self._tasks.append(self._client.submit(_work, *arguments, key=key, workers=[address], retries=0))
        # The tasks are due from now on, whether or not any of them starts.
        self.inbox.put((0, Pulse()))

    def send(self, rank: int, message: object) -> None:
        self._downward[rank].put(cloudpickle.dumps(message))

    def trouble(self) -> ClusterError | None:
        self._trouble = self._trouble or self._find_trouble()
        return self._trouble

    def close(self) -> None:
        with suppress(Exception):  # The scheduler may be what has failed.
            self._upward.put(None)
            self._relay.join(timeout=1.0)
            self._client.cancel(self._tasks)
            for queue in (self._upward, *self._downward):
                queue.close()
        # A traceback keeps this object, which must not keep the partitions.
        self._shares, self._tasks = {}, []

    def _find_trouble(self) -> ClusterError | None:
        present = self._client.nthreads()
        for rank, address in enumerate(self.names):
            if address not in present:
                return ClusterError(f"worker {rank} ({address}) has died, or has left the Dask cluster")
        for rank, (address, task) in enumerate(zip(self.names, self._tasks, strict=True)):
            if task.status in ("error", "cancelled"):
                cause = repr(task.exception()) if task.status == "error" else "its task was cancelled"
                return ClusterError(f"Dask could not run worker {rank} ({address}): {cause}")
        return None

    def _pass_on(self) -> None:
        try:
            while (data := self._upward.get()) is not None:
                self.inbox.put(cloudpickle.loads(data))
        except Exception as error:
            self.inbox.put((0, Failure(ClusterError(f"the workers' messages cannot be read: {error!r}"))))


class _Line:
    def __init__(self, name: str, rank: int) -> None:
        client, self._rank = get_client(), rank
        self._upward, self._downward = Queue(name, client), Queue(f"{name}-{rank}", client)

    def send(self, message: object) -> None:
        self._upward.put(cloudpickle.dumps((self._rank, message)))

    def receive(self) -> object:
        return cloudpickle.loads(self._downward.get())

    def close(self) -> None:
        # It wakes the thread that is still receiving.
        self._downward.put(cloudpickle.dumps(Stop()))
        self._downward.close()
        self._upward.close()


def _work(job: Job, name: str, rank: int, rows: Held, evals: Mapping[str, Held | None]) -> None:
    worker, line = get_worker(), _Line(name, rank)
    # Were it to keep its place in the pool, two jobs could each hold a worker that the other waits for.
    secede()
    seat = Seat(rank, get_address_host(worker.address), worker.state.nthreads)
    try:
        serve(job, seat, line, lambda cluster: to_shard(rows, evals, cluster))
    finally:
        line.close()
