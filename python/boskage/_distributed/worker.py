"""One worker's part of a fit."""

import threading
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from boskage import _native
from boskage._data.dataset import Dataset, FurtherDataset, warn_of_leaks
from boskage._distributed.link import Line, Link
from boskage._distributed.messages import Job, Listening, Order, Report
from boskage._distributed.shard import Rows, Shard, gather, row_ranges
from boskage._errors import ClusterError, within
from boskage._model.booster import Booster
from boskage._training.steps import start_here

# Workers may be threads of one process, whose warnings only one at a time can catch.
_CATCHING_WARNINGS = threading.Lock()
# The driver is sent the model so far this often, as long as that takes only a small share of the time.
_BACKUP_SECONDS = 5.0
_TRAINING_PER_BACKUP = 20


class Seat(NamedTuple):
    """What the engine has allotted to a worker. `gpu` is the device that "cuda" stands for there."""

    rank: int
    host: str
    threads: int
    gpu: str = "cuda"


def serve(job: Job, seat: Seat, line: Line, read: Callable[[_native.Cluster], Shard]) -> None:
    """Trains as the driver orders. Whatever goes wrong is told to it and to the peers, and not raised."""
    with closing(Link(line, job)) as link:
        training = None
        try:
            cluster = _join(job, seat, link)
            training, notes = _start(job, seat, cluster, read(cluster))
            _Fit(job, seat, link, cluster, training).run(notes)
        except BaseException as error:
            # All have the same model. When one is lost, one of the first two is there to send it.
            should_send = seat.rank < 2 or not isinstance(error, ClusterError)
            link.report(error, Booster._wrap(training.boosters()[0]) if training and should_send else None)
        finally:
            if training:
                training.close()


def _join(job: Job, seat: Seat, link: Link) -> _native.Cluster:
    listener = _native.Listener(seat.host)
    link.send(Listening(listener.address))
    # If a peer is late, the driver knows which one, so it must be the first to lose patience.
    roster = link.receive(2 * job.timeout)
    if roster is None:
        raise ClusterError(f"the driver has not named the peers after {2 * job.timeout:g} seconds")
    cluster = listener.join(
        seat.rank, [(address, address) for address in roster.addresses], job.secret, job.timeout
    )
    link.watch_over(cluster)
    return cluster


def _start(
    job: Job, seat: Seat, cluster: _native.Cluster, shard: Shard
) -> tuple[_native.Training, list[str]]:
    """The training, and every worker's warnings."""
    params = dict(job.params)
    if params.get("n_jobs", 0) <= 0:
        params["n_jobs"] = seat.threads
    if params.get("device") == "cuda":
        params["device"] = seat.gpu
    with _CATCHING_WARNINGS, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        data, evals = _dataset(job, shard.rows, categorical=job.categorical), {}
        for name, rows in shard.evals.items():
            with within(f"evaluation set {name!r}"):
                evals[name] = data if rows is shard.rows else _dataset(job, rows)
    place = cluster, row_ranges(cluster, shard.runs)
    if job.estimator is not None:
        job.estimator._choose(params, data, job.origin.init_model, place, job.origin.saved)
    training = start_here(data, evals, params, job.origin, shard=place)
    notes = [str(it.message) for it in caught if it.category is UserWarning] + training.warnings()
    return training, list(dict.fromkeys(note for of_one in gather(cluster, notes) for note in of_one))


def _dataset(job: Job, rows: Rows, **others: Any) -> Dataset:
    if job.estimator is None:
        warn_of_leaks(rows["X"], rows.get("y"))
        return FurtherDataset(**rows, **others)
    objective = job.estimator._objective_for(job.params, job.origin.init_model)
    return job.estimator._dataset(objective, **{"weight": None, **rows}, **others)


@dataclass
class _Fit:
    """Worker 0 leads: all that depends on a clock or on the driver is decided there, for all."""

    job: Job
    seat: Seat
    link: Link
    cluster: _native.Cluster
    training: _native.Training
    backup_due: float = field(default_factory=lambda: time.monotonic() + _BACKUP_SECONDS)

    def run(self, notes: list[str]) -> None:
        self._report(notes)
        while (order := self._next_order()).action != "finish":
            if order.action == "advance":
                self._advance(order)
            self._report(notes, with_model=order.action == "show")
        self._report(notes, with_model=True)

    def _next_order(self) -> Order:
        """While the driver runs callbacks, the others are told to wait, lest they blame worker 0."""
        deadline = time.monotonic() + self.job.timeout
        while True:
            given = self.link.receive(self.job.pulse_seconds) if self.seat.rank == 0 else None
            order = Order(*self._from_leader(given or Order("wait")))
            if order.action != "wait":
                return order
            if self.seat.rank == 0 and time.monotonic() > deadline:
                raise ClusterError(
                    f"the driver has kept the workers waiting for {self.job.timeout:g} seconds; "
                    "if a callback takes that long, raise the timeout"
                )

    def _advance(self, order: Order) -> None:
        if order.learning_rate is not None:
            self.training.set_learning_rate(order.learning_rate)
        until = time.monotonic() + order.seconds
        while self.training.advance(0) and order.seconds:
            # An order that comes meanwhile is from a driver that has been interrupted.
            if not self._from_leader(time.monotonic() < until and not self.link.has_message()):
                break
            self.link.check()

    def _from_leader(self, value: Any) -> Any:
        return gather(self.cluster, value if self.seat.rank == 0 else None)[0]

    def _report(self, notes: list[str], *, with_model: bool = False) -> None:
        if self.seat.rank != 0:
            return
        training, started = self.training, time.monotonic()
        counts = training.rounds(), training.first_round(), training.planned_rounds(), training.best_rounds()
        model = Booster._wrap(training.boosters()[0]) if with_model or started > self.backup_due else None
        self.link.send(Report(*counts, training.latest(), notes, training.fingerprint(), model))
        if model is not None:
            now = time.monotonic()
            self.backup_due = now + max(_BACKUP_SECONDS, _TRAINING_PER_BACKUP * (now - started))
