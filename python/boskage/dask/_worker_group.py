"""Runs a job's tasks on Dask. Messages go through the scheduler, since a client may not reach the workers."""

import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from queue import SimpleQueue

import cloudpickle
from distributed import Client, Future, Queue, get_client, get_worker, secede
from distributed.comm.addressing import get_address_host

from boskage._distributed.messages import Failure, Heartbeat, Job, Stop
from boskage._distributed.team import Resources
from boskage._distributed.worker import run_worker
from boskage._errors import ClusterError
from boskage.dask._placement import PartitionFutures
from boskage.dask._shard import LocalPartitions, to_shard


class DaskWorkerGroup:
    """A `WorkerGroup` of the Dask workers that hold the rows.

    `placement` has each worker's partitions of each set, by its address. The training set comes first, and
    `eval_positions` has the position of each evaluation set.
    """

    def __init__(
        self, client: Client, placement: dict[str, list[PartitionFutures]], eval_positions: Mapping[str, int]
    ) -> None:
        self.names = list(placement)
        self.inbox: SimpleQueue[tuple[int, object]] = SimpleQueue()
        self._client, self._placement, self._eval_positions = client, placement, eval_positions
        self._job_name = f"boskage-{uuid.uuid4().hex}"
        self._to_driver = Queue(self._job_name, client)
        self._to_workers = [Queue(f"{self._job_name}-{rank}", client) for rank in range(len(placement))]
        self._tasks: list[Future[None]] = []
        self._engine_error: ClusterError | None = None
        self._relay = threading.Thread(target=self._relay_to_inbox, name="boskage-relay", daemon=True)
        self._relay.start()

    def start(self, job: Job) -> None:
        for rank, (address, sets) in enumerate(self._placement.items()):
            evals = {
                name: sets[position] if position > 0 else None
                for name, position in self._eval_positions.items()
            }
            arguments = job, self._job_name, rank, sets[0], evals
            key = f"{self._job_name}-{rank}"
            self._tasks.append(self._client.submit(_task, *arguments, key=key, workers=[address], retries=0))
        # The timeout runs from now, even if no task ever starts.
        self.inbox.put((0, Heartbeat()))

    def send(self, rank: int, message: object) -> None:
        self._to_workers[rank].put(cloudpickle.dumps(message))

    def engine_error(self) -> ClusterError | None:
        self._engine_error = self._engine_error or self._find_engine_error()
        return self._engine_error

    def close(self) -> None:
        with suppress(Exception):  # The scheduler may be what has failed.
            self._to_driver.put(None)
            self._relay.join(timeout=1.0)
            self._client.cancel(self._tasks)
            for queue in (self._to_driver, *self._to_workers):
                queue.close()
        # A traceback may keep this object alive, and must not keep the partitions in the workers' memory.
        self._placement, self._tasks = {}, []

    def _find_engine_error(self) -> ClusterError | None:
        live_addresses = self._client.nthreads()
        for rank, address in enumerate(self.names):
            if address not in live_addresses:
                message = f"worker {rank} ({address}) has died, or has left the Dask cluster"
                return ClusterError(message, worker=rank)
        for rank, (address, task) in enumerate(zip(self.names, self._tasks, strict=True)):
            if task.status in ("error", "cancelled"):
                cause = repr(task.exception()) if task.status == "error" else "its task was cancelled"
                return ClusterError(f"Dask could not run worker {rank} ({address}): {cause}", worker=rank)
        return None

    def _relay_to_inbox(self) -> None:
        try:
            while (pickled := self._to_driver.get()) is not None:
                self.inbox.put(cloudpickle.loads(pickled))
        except Exception as error:
            self.inbox.put((0, Failure(ClusterError(f"the workers' messages cannot be read: {error!r}"))))


class _QueueChannel:
    """A worker's `Channel`, made of two Dask queues."""

    def __init__(self, job_name: str, rank: int) -> None:
        client = get_client()
        self._rank = rank
        self._to_driver = Queue(job_name, client)
        self._from_driver = Queue(f"{job_name}-{rank}", client)

    def send(self, message: object) -> None:
        self._to_driver.put(cloudpickle.dumps((self._rank, message)))

    def receive(self) -> object:
        return cloudpickle.loads(self._from_driver.get())

    def close(self) -> None:
        self._from_driver.put(cloudpickle.dumps(Stop()))  # This wakes the thread that is still receiving.
        self._from_driver.close()
        self._to_driver.close()


def _task(
    job: Job, job_name: str, rank: int, training: LocalPartitions, evals: Mapping[str, LocalPartitions | None]
) -> None:
    worker, channel = get_worker(), _QueueChannel(job_name, rank)
    # If the task kept its slot in the thread pool, two jobs could each hold a worker that the other needs.
    secede()
    resources = Resources(rank, get_address_host(worker.address), worker.state.nthreads)
    try:
        run_worker(job, resources, channel, partial(to_shard, training, evals))
    finally:
        channel.close()
