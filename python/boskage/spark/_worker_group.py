"""Runs a job's tasks on Spark, as one barrier stage whose tasks connect back to the driver."""

import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from numbers import Integral
from queue import SimpleQueue
from typing import Any, cast

import pyarrow as pa
from pyspark import BarrierTaskContext, InheritableThread
from pyspark.sql import DataFrame

from boskage._distributed.messages import Failure, Heartbeat, Job, Stop
from boskage._distributed.shard import Shard
from boskage._distributed.team import Resources
from boskage._distributed.worker import run_worker
from boskage._errors import ClusterError, DataError, ParameterError
from boskage.spark._arrow import to_features
from boskage.spark._channel import ChannelServer, SocketChannel
from boskage.spark._shard import ReadFeatures, to_shard

# The tasks get this long to end by themselves, because Spark logs every task that it cancels.
_SHUTDOWN_SECONDS = 2.0


class SparkWorkerGroup:
    """A `WorkerGroup` with a task for each partition of `rows`, which `distribute_rows` has made."""

    def __init__(
        self,
        rows: DataFrame,
        worker_count: int,
        *,
        has_validation_set: bool,
        read_features: ReadFeatures = to_features,
    ) -> None:
        self.names = ["a Spark task"] * worker_count
        self.inbox: SimpleQueue[tuple[int, object]] = SimpleQueue()
        self._rows = rows
        self._to_shard = partial(to_shard, has_validation_set=has_validation_set, read_features=read_features)
        self._context = rows.sparkSession.sparkContext
        self._job_tag = f"boskage-{uuid.uuid4().hex}"
        self._channels: dict[int, SocketChannel] = {}
        self._server: ChannelServer | None = None
        self._stage_thread: InheritableThread | None = None
        self._spark_error: Exception | None = None

    def start(self, job: Job) -> None:
        conf = self._context.getConf()
        host = str(conf.get("spark.driver.host")).strip("[]")
        bind_address = conf.get("spark.driver.bindAddress", host).strip("[]")
        self._server = ChannelServer(bind_address, job.secret, self._relay_to_inbox)
        task = partial(
            _task,
            job=job,
            driver=(host, self._server.port),
            worker_count=len(self.names),
            read_shard=self._to_shard,
        )
        stage = self._rows.mapInArrow(task, "nothing boolean", barrier=True)
        self._stage_thread = InheritableThread(
            self._run_stage, args=(stage,), name="boskage-stage", daemon=True
        )
        self._stage_thread.start()

    def send(self, rank: int, message: object) -> None:
        with suppress(OSError):  # The thread that receives from this worker reports its loss.
            self._channels[rank].send(message)

    def engine_error(self) -> ClusterError | None:
        if self._stage_thread is None or self._stage_thread.is_alive():
            return None
        if self._spark_error is not None:
            return _to_cluster_error(self._spark_error, self.names)
        if not self._channels:
            # Spark runs no task for a table that it knows to be empty.
            raise DataError("the data frame has no rows")
        return None

    def close(self) -> None:
        if self._server:
            self._server.close()
        if self._stage_thread:
            self._stage_thread.join(_SHUTDOWN_SECONDS if self._channels else 0)
            with suppress(Exception):  # Spark may be what has failed.
                self._context.cancelJobsWithTag(self._job_tag)
        for channel in list(self._channels.values()):
            channel.close()

    def _run_stage(self, stage: DataFrame) -> None:
        try:
            self._context.addJobTag(self._job_tag)
            stage.collect()
        except Exception as error:
            self._spark_error = error

    def _relay_to_inbox(self, channel: SocketChannel) -> None:
        try:
            rank, name = cast(tuple[int, str], channel.receive())
        except Exception:  # The supervisor will notice that this worker is silent.
            return
        self.names[rank], self._channels[rank] = name, channel
        if self._server and len(self._channels) == len(self.names):
            self._server.close()
        try:
            self.inbox.put((rank, Heartbeat()))
            # A worker that ends normally sends `Stop` last.
            while not isinstance(message := channel.receive(), Stop):
                self.inbox.put((rank, message))
        except Exception as error:
            self.inbox.put((rank, Failure(ClusterError(f"it has died, or is cut off ({error!r})"))))


def count_workers(frame: DataFrame, requested: object, param: str) -> int:
    """The number that the parameter `param` has `requested`, or else as many as Spark can run at once."""
    if requested is not None and not (isinstance(requested, Integral) and int(requested) > 0):
        raise ParameterError(f"{param} is {requested!r}, but must be a whole number above 0")
    # With too few slots, Spark would retry for ten minutes. PySpark has no call that counts them.
    context = frame.sparkSession.sparkContext._jsc.sc()
    slots = int(context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile()))
    if not slots:
        raise ClusterError("Spark has no executors yet; wait for them to start")
    if requested is not None and int(requested) > slots:
        raise ParameterError(f"{param} is {requested}, but Spark can run only {slots} tasks at once")
    return int(requested or slots)


def _to_cluster_error(spark_error: Exception, names: list[str]) -> ClusterError:
    """Spark reports a failed stage only as the text of a Java stack trace. This picks out the essentials."""
    text = str(spark_error)
    failed_task = re.search(r"barrier task ResultTask\(\d+, (\d+)\)", text)
    rank = int(failed_task[1]) if failed_task else None
    subject = "Spark ended the job" if rank is None else f"worker {rank} ({names[rank]}) was lost"
    causes = [line.strip() for line in text.splitlines() if re.search(r"(Exception|Error): ", line)]
    error = ClusterError(f"{subject}: {' '.join(dict.fromkeys(causes[:3])) or text}", worker=rank)
    error.__cause__ = spark_error
    return error


def _task(
    batches: Iterator[pa.RecordBatch],
    *,
    job: Job,
    driver: tuple[str, int],
    worker_count: int,
    read_shard: Callable[..., Shard],
) -> Any:
    context = BarrierTaskContext.get()
    rank, tasks = context.partitionId(), context.getTaskInfos()
    if len(tasks) != worker_count and rank > 0:
        return iter(())  # The first task reports this for all.
    executor = tasks[rank].address
    host = executor.rpartition(":")[0].strip("[]")
    gpus = context.resources().get("gpu")
    resources = Resources(rank, host, context.cpus(), gpus.addresses[0] if gpus else None)
    with closing(SocketChannel.connect(driver, job.secret, job.timeout)) as channel:
        channel.send((rank, f"executor {executor}"))
        if len(tasks) == worker_count:
            run_worker(job, resources, channel, partial(read_shard, batches))
        else:
            _report_wrong_task_count(channel, len(tasks), worker_count)
        with suppress(OSError):
            channel.send(Stop())
    return iter(())


def _report_wrong_task_count(channel: SocketChannel, task_count: int, worker_count: int) -> None:
    error = ClusterError(
        f"Spark planned {task_count} barrier task(s) for {worker_count} workers; "
        "call localCheckpoint() on the data frame before the fit"
    )
    channel.send(Failure(error))
    # If the stage ended before the driver had heard of this task, it would look like a table without rows.
    with suppress(OSError, EOFError):
        channel.receive()
