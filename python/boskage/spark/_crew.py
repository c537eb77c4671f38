"""A job's tasks on Spark: one barrier stage, whose tasks call the driver."""

import re
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, cast

import pyarrow as pa
from pyspark import BarrierTaskContext, InheritableThread
from pyspark.sql import DataFrame

from boskage._distributed.messages import Failure, Job, Pulse, Stop
from boskage._distributed.worker import Seat, serve
from boskage._errors import ClusterError, DataError
from boskage.spark._line import Line, Switchboard
from boskage.spark._rows import to_shard

# How long tasks get to end by themselves, which spares Spark's log their cancellation.
_PARTING_SECONDS = 2.0


class SparkCrew:
    """`rows` has a partition for each of the `workers`."""

    def __init__(self, rows: DataFrame, workers: int, *, is_validated: bool) -> None:
        self.names = ["a Spark task"] * workers
        self.inbox: SimpleQueue[tuple[int, object]] = SimpleQueue()
        self._rows, self._is_validated = rows, is_validated
        self._context = rows.sparkSession.sparkContext
        self._tag = f"boskage-{uuid.uuid4().hex}"
        self._lines: dict[int, Line] = {}
        self._switchboard: Switchboard | None = None
        self._stage: InheritableThread | None = None
        self._spark_error: Exception | None = None

    def start(self, job: Job) -> None:
        settings = self._context.getConf()
        host = str(settings.get("spark.driver.host")).strip("[]")
        bound = settings.get("spark.driver.bindAddress", host).strip("[]")
        self._switchboard = Switchboard(bound, job.secret, self._attend)
        task = partial(_work, job, (host, self._switchboard.port), len(self.names), self._is_validated)
        stage = self._rows.mapInArrow(task, "nothing boolean", barrier=True)
        self._stage = InheritableThread(self._run, args=(stage,), name="boskage-stage", daemon=True)
        self._stage.start()

    def send(self, rank: int, message: object) -> None:
        with suppress(OSError):  # The thread that receives from it reports its loss.
            self._lines[rank].send(message)

    def trouble(self) -> ClusterError | None:
        if self._stage is None or self._stage.is_alive():
            return None
        if self._spark_error is None:
            if not self._lines:
                # Spark runs no task for a table that it knows to be empty.
                raise DataError("the data frame has no rows")
            return None
        text = str(self._spark_error)
        task = re.search(r"barrier task ResultTask\(\d+, (\d+)\)", text)
        who = f"worker {task[1]} ({self.names[int(task[1])]}) was lost" if task else "Spark ended the job"
        causes = [line.strip() for line in text.splitlines() if re.search(r"(Exception|Error): ", line)]
        trouble = ClusterError(f"{who}: {' '.join(dict.fromkeys(causes[:3])) or text}")
        trouble.__cause__ = self._spark_error
        return trouble

    def close(self) -> None:
        if self._switchboard:
            self._switchboard.close()
        if self._stage:
            self._stage.join(_PARTING_SECONDS if self._lines else 0)
            with suppress(Exception):  # Spark may be what has failed.
                self._context.cancelJobsWithTag(self._tag)
        for line in list(self._lines.values()):
            line.close()

    def _run(self, stage: DataFrame) -> None:
        try:
            self._context.addJobTag(self._tag)
            stage.collect()
        except Exception as error:
            self._spark_error = error

    def _attend(self, line: Line) -> None:
        try:
            rank, name = cast(tuple[int, str], line.receive())
        except Exception:  # The worker's silence will be noticed.
            return
        self.names[rank], self._lines[rank] = name, line
        if self._switchboard and len(self._lines) == len(self.names):
            self._switchboard.close()
        try:
            message: object = Pulse()
            # A worker says `Stop` when it leaves in good order.
            while not isinstance(message, Stop):
                self.inbox.put((rank, message))
                message = line.receive()
        except Exception as error:
            self.inbox.put((rank, Failure(ClusterError(f"it has died, or is cut off ({error!r})"))))


def _work(
    job: Job, driver: tuple[str, int], workers: int, is_validated: bool, batches: Iterator[pa.RecordBatch]
) -> Any:
    task = BarrierTaskContext.get()
    rank, tasks = task.partitionId(), len(task.getTaskInfos())
    if tasks != workers and rank > 0:
        return iter(())  # The first task speaks for all.
    executor = task.getTaskInfos()[rank].address
    gpus = task.resources().get("gpu")
    gpu = f"cuda:{gpus.addresses[0]}" if gpus else "cuda"
    seat = Seat(rank, executor.rpartition(":")[0].strip("[]"), task.cpus(), gpu)
    with closing(Line.dial(driver, job.secret, job.timeout)) as line:
        line.send((rank, f"executor {executor}"))
        if tasks == workers:
            serve(job, seat, line, partial(to_shard, batches, is_validated))
        else:
            _report_miscount(line, tasks, workers)
        with suppress(OSError):
            line.send(Stop())
    return iter(())


def _report_miscount(line: Line, tasks: int, workers: int) -> None:
    error = ClusterError(
        f"Spark planned {tasks} barrier task(s) for {workers} workers; "
        "call localCheckpoint() on the data frame before the fit"
    )
    line.send(Failure(error))
    # A stage that ended before the driver had heard of it would pass for a table without rows.
    with suppress(OSError, EOFError):
        line.receive()
