"""The driver's side of a fit: the usual loop over rounds, whose steps are sent to the workers."""

import math
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any

from boskage._data.dataset import Columns
from boskage._distributed.messages import Command, Fit, Job, Outcome, Program, Status
from boskage._distributed.supervisor import Supervisor, WorkerGroup
from boskage._errors import ParameterError
from boskage._model.booster import Booster
from boskage._sklearn.estimator import Estimator
from boskage._training.choices import PilotScore
from boskage._training.loop import TrainingLoop
from boskage._training.stepwise import Results, StartingPoint

DEFAULT_TIMEOUT = 600.0
# Workers return for the next command this often, so that they do not outlive a driver that has died.
_MAX_SECONDS_PER_COMMAND = 5.0


def train_distributed(
    make_workers: Callable[[], WorkerGroup],
    params: Any,
    *,
    timeout: float,
    categorical: Columns | None,
    estimator: Estimator | None = None,
    pilot: PilotScore | None = None,
    **loop_options: Any,
) -> Booster:
    """Trains on the workers. `make_workers` is called only after the arguments have been checked.

    With an `estimator`, the workers choose the unset parameters, and `pilot` gets the score of that choice.
    """
    _check_timeout(timeout)

    def start(params: dict[str, Any], starting_point: StartingPoint) -> _RemoteTraining:
        job = Job(Fit(params, starting_point, categorical, estimator), float(timeout))
        return _RemoteTraining(Supervisor(make_workers(), job))

    with TrainingLoop(params, start, **loop_options) as loop:
        if pilot is not None:
            pilot.cv_score = loop.training.cv_score()
        loop.run()
        return loop.training.finish()


def run_distributed(make_workers: Callable[[], WorkerGroup], program: Program, timeout: float) -> Any:
    """Runs the `program` on every worker, and returns the result of worker 0."""
    _check_timeout(timeout)
    supervisor = Supervisor(make_workers(), Job(program, float(timeout)))
    try:
        supervisor.start_workers()
        return supervisor.wait_for(Outcome).value
    finally:
        supervisor.stop_workers()


def _check_timeout(timeout: object) -> None:
    if isinstance(timeout, bool) or not (isinstance(timeout, Real) and 0 < float(timeout) < math.inf):
        raise ParameterError(f"timeout is {timeout!r}, but must be a finite number of seconds above 0")


class _RemoteTraining:
    """A `StepwiseTraining` that stands for the `_native.Training` of every worker."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._learning_rate: float | None = None
        try:
            supervisor.start_workers()
            self._status = supervisor.wait_for(Status)
        except BaseException:
            supervisor.stop_workers()
            raise

    def advance(self, seconds: float) -> bool:
        rounds_before = self.rounds()
        command = Command("advance", min(seconds, _MAX_SECONDS_PER_COMMAND), self._learning_rate)
        self._status = self._supervisor.request(command)
        return self.rounds() > rounds_before

    def set_learning_rate(self, rate: float) -> None:
        self._learning_rate = rate

    def rounds(self) -> int:
        return self._status.rounds

    def first_round(self) -> int:
        return self._status.first_round

    def planned_rounds(self) -> int:
        return self._status.planned_rounds

    def best_rounds(self) -> int:
        return self._status.best_rounds

    def warnings(self) -> list[str]:
        return self._status.warnings

    def cv_score(self) -> dict[str, float] | None:
        return self._status.cv_score

    def fingerprint(self) -> bytes | None:
        return self._status.fingerprint

    def latest(self) -> Results:
        return self._status.latest

    def boosters(self) -> list[Booster]:
        """After a failure or Ctrl-C, this is the latest model that can still be had, if there is any."""
        supervisor = self._supervisor
        if not supervisor.has_unanswered_command:
            return [self._request_model(Command("send_model"))]
        if not supervisor.has_failed:
            with suppress(Exception):
                return [self._request_model(Command("send_model"))]
        return [] if supervisor.latest_model is None else [supervisor.latest_model]

    def finish(self) -> Booster:
        return self._request_model(Command("finish"))

    def close(self) -> None:
        self._supervisor.stop_workers()

    def _request_model(self, command: Command) -> Booster:
        status = self._supervisor.request(command)
        # The answer to a command that Ctrl-C has interrupted may come first.
        while status.model is None:
            status = self._supervisor.wait_for(Status)
        return status.model
