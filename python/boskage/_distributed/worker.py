"""A worker's side of a fit: it joins its peers, reads its shard, and trains as the driver commands."""

import copy
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from boskage import _native
from boskage._data.dataset import Dataset, DatasetArguments, TransientDataset
from boskage._data.mistakes import warn_of_leaks
from boskage._distributed.driver_link import Channel, DriverLink
from boskage._distributed.messages import Command, Fit, Job, Listening, Outcome, Program, Status
from boskage._distributed.shard import Shard, all_gather, row_ranges
from boskage._distributed.team import Resources, Team, working_in
from boskage._errors import ClusterError, within_eval_set
from boskage._training.choices import PilotScore
from boskage._training.stepwise import current_models, start_local

# Workers may be threads of one process, and `warnings.catch_warnings` is not thread-safe.
_WARNINGS_LOCK = threading.Lock()
# The driver gets a backup of the model at most this often,
_MIN_SECONDS_PER_BACKUP = 5.0
# and only after training has run this many times as long as the last backup took.
_MIN_TRAINING_PER_BACKUP = 20


def run_worker(
    job: Job, resources: Resources, channel: Channel, read_shard: Callable[[_native.Cluster], Shard]
) -> None:
    """Runs a worker to the end of the job. An error is not raised, but sent to the driver and the peers."""
    with closing(DriverLink(channel, job)) as link:
        training = None
        try:
            cluster = _join_cluster(job, resources, link)
            shard = read_shard(cluster)
            if not isinstance(job.work, Fit):
                _run_program(job.work, resources, cluster, shard, link)
                return
            training, warning_texts, pilot = _start_training(job.work, resources, cluster, shard)
            _CommandLoop(
                job, link, cluster, training, warning_texts, pilot, is_leader=resources.rank == 0
            ).run()
        except BaseException as error:
            # All workers have the same model. If one is lost, worker 0 or 1 is still there to send it.
            sends_model = resources.rank < 2 or not isinstance(error, ClusterError)
            link.report_failure(error, current_models(training)[0] if training and sends_model else None)
        finally:
            if training:
                training.close()


def _join_cluster(job: Job, resources: Resources, link: DriverLink) -> _native.Cluster:
    listener = _native.Listener(resources.host)
    link.send(Listening(listener.address))
    # If a peer is late, the driver knows which one. So the driver must time out before this worker does.
    peer_list = link.receive(2 * job.timeout)
    if peer_list is None:
        raise ClusterError(f"the driver has not named the peers after {2 * job.timeout:g} seconds")
    cluster = listener.join(resources.rank, peer_list.peers, job.secret, job.timeout)
    link.attach(cluster)
    return cluster


def _run_program(
    program: Program, resources: Resources, cluster: _native.Cluster, shard: Shard, link: DriverLink
) -> None:
    members = Team(resources, len(all_gather(cluster, None)), (cluster, row_ranges(cluster, shard.slices)))
    with working_in(members):
        # Workers may be threads of one process, and must not share the state of callbacks.
        value = copy.deepcopy(program)(members, shard)
    members.gather(None)  # None has failed, and none still needs the others.
    if resources.rank == 0:
        link.send(Outcome(value))


def _start_training(
    fit: Fit, resources: Resources, cluster: _native.Cluster, shard: Shard
) -> tuple[_native.Training, list[str], PilotScore]:
    """Also returns what the driver shows: the distinct warnings of all workers, and the pilot's score."""
    params = resources.apply_to(fit.params)
    with _WARNINGS_LOCK, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        data = _make_dataset(fit, shard.training | {"categorical": fit.categorical})
        evals = {}
        for name, arguments in shard.evals.items():
            with within_eval_set(name):
                evals[name] = data if arguments is shard.training else _make_dataset(fit, arguments)

    location = cluster, row_ranges(cluster, shard.slices)
    pilot = PilotScore()
    if fit.estimator is not None:
        init_model, saved = fit.start.init_model, fit.start.saved
        params, pilot = fit.estimator._choose_params(params, data, init_model, shard=location, saved=saved)
    training = start_local(data, evals, params, fit.start, shard=location)

    own_texts = [str(warning.message) for warning in caught if warning.category is UserWarning]
    all_texts = [text for texts in all_gather(cluster, own_texts + training.warnings()) for text in texts]
    return training, list(dict.fromkeys(all_texts)), pilot


def _make_dataset(fit: Fit, arguments: DatasetArguments) -> Dataset:
    if fit.estimator is None:
        warn_of_leaks(arguments["X"], arguments.get("y"))
        return TransientDataset(**arguments)
    objective = fit.estimator._requested_objective(fit.params, fit.start.init_model)
    return fit.estimator._make_dataset(objective, **{"weight": None} | arguments)


@dataclass
class _CommandLoop:
    """Carries out the driver's commands.

    All workers must take the same steps. So the leader, worker 0, makes every decision that depends on a
    clock or on the driver, and broadcasts it.
    """

    job: Job
    link: DriverLink
    cluster: _native.Cluster
    training: _native.Training
    warning_texts: list[str]
    pilot: PilotScore
    is_leader: bool
    next_backup: float = field(default_factory=lambda: time.monotonic() + _MIN_SECONDS_PER_BACKUP)

    def run(self) -> None:
        self._send_status(with_model=False)
        while (command := self._next_command()).action != "finish":
            if command.action == "advance":
                self._advance(command)
            self._send_status(with_model=command.action == "send_model")
        self._send_status(with_model=True)

    def _next_command(self) -> Command:
        """While the driver runs callbacks, the leader broadcasts "wait", so its peers do not time out."""
        deadline = time.monotonic() + self.job.timeout
        while True:
            received = self.link.receive(self.job.heartbeat_seconds) if self.is_leader else None
            command = Command(*self._broadcast(received or Command("wait")))
            if command.action != "wait":
                return command
            if self.is_leader and time.monotonic() > deadline:
                raise ClusterError(
                    f"the driver has kept the workers waiting for {self.job.timeout:g} seconds; "
                    "if a callback takes that long, raise the timeout"
                )

    def _advance(self, command: Command) -> None:
        if command.learning_rate is not None:
            self.training.set_learning_rate(command.learning_rate)
        end_time = time.monotonic() + command.seconds
        while self.training.advance(0) and command.seconds:
            # A command that arrives in the meantime comes from a driver that was interrupted.
            should_continue = time.monotonic() < end_time and not self.link.has_message()
            if not self._broadcast(should_continue):
                break
            self.link.raise_if_stopped()

    def _broadcast(self, value: Any) -> Any:
        """The leader's `value`."""
        return all_gather(self.cluster, value if self.is_leader else None)[0]

    def _send_status(self, *, with_model: bool) -> None:
        if not self.is_leader:
            return
        training, started = self.training, time.monotonic()
        with_model = with_model or started > self.next_backup
        status = Status(
            rounds=training.rounds(),
            first_round=training.first_round(),
            planned_rounds=training.planned_rounds(),
            best_rounds=training.best_rounds(),
            latest=training.latest(),
            warnings=self.warning_texts,
            cv_score=self.pilot.cv_score,
            fingerprint=training.fingerprint(),
            model=current_models(training)[0] if with_model else None,
        )
        self.link.send(status)
        if with_model:
            now = time.monotonic()
            self.next_backup = now + max(_MIN_SECONDS_PER_BACKUP, _MIN_TRAINING_PER_BACKUP * (now - started))
