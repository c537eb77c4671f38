"""The driver's part of a fit: the usual loop over rounds, with the steps taken by the workers."""

import math
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import TYPE_CHECKING, Any

from boskage._data.dataset import Columns
from boskage._distributed.messages import Job, Order, Report
from boskage._distributed.supervisor import Crew, Supervisor
from boskage._errors import ParameterError
from boskage._model.booster import Booster
from boskage._training.loop import Loop
from boskage._training.steps import Origin, Results

if TYPE_CHECKING:
    from boskage._sklearn.estimator import Estimator

DEFAULT_TIMEOUT = 600.0
# Workers come back for orders this often, so that they do not outlive a driver that has died.
_LONGEST_STRETCH_SECONDS = 5.0


def drive(
    hire: Callable[[], Crew],
    params: Any,
    rounds: int | None,
    *,
    timeout: float,
    categorical: Columns | None,
    estimator: "Estimator | None" = None,
    **options: Any,
) -> Booster:
    """Trains on the crew, which is hired once the arguments have passed. `options` are those of `Loop`."""
    if isinstance(timeout, bool) or not (isinstance(timeout, Real) and 0 < timeout < math.inf):
        raise ParameterError(f"timeout is {timeout!r}, but must be a finite number of seconds above 0")

    def start(params: dict[str, Any], origin: Origin) -> _RemoteTraining:
        job = Job(params, origin, float(timeout), categorical, estimator)
        return _RemoteTraining(Supervisor(hire(), job))

    with Loop(params, start, rounds, **options) as loop:
        loop.run()
        return loop.training.finish()


class _RemoteTraining:
    """It stands in for the `_native.Training` of every worker."""

    def __init__(self, workers: Supervisor) -> None:
        self._workers = workers
        self._learning_rate: float | None = None
        try:
            workers.assemble()
            self._report: Report = workers.answer()
        except BaseException:
            workers.dismiss()
            raise

    def advance(self, seconds: float) -> bool:
        rounds = self.rounds()
        order = Order("advance", min(seconds, _LONGEST_STRETCH_SECONDS), self._learning_rate)
        self._report = self._workers.ask(order)
        return self.rounds() > rounds

    def set_learning_rate(self, rate: float) -> None:
        self._learning_rate = rate

    def rounds(self) -> int:
        return self._report.rounds

    def first_round(self) -> int:
        return self._report.first_round

    def planned_rounds(self) -> int:
        return self._report.planned_rounds

    def best_rounds(self) -> int:
        return self._report.best_rounds

    def warnings(self) -> list[str]:
        return self._report.warnings

    def fingerprint(self) -> bytes | None:
        return self._report.fingerprint

    def latest(self) -> Results:
        return self._report.latest

    def boosters(self) -> list[Booster]:
        """After a failure or Ctrl-C, it is the latest model that can still be had, if any."""
        if not self._workers.is_awaiting_answer:
            return [self._workers.ask(Order("show")).model]
        if not self._workers.has_failed:
            with suppress(Exception):
                report = self._workers.ask(Order("show"))
                # The answer to the order that was interrupted may come first.
                while report.model is None:
                    report = self._workers.answer()
        return [] if self._workers.latest_model is None else [self._workers.latest_model]

    def finish(self) -> Booster:
        model: Booster = self._workers.ask(Order("finish")).model
        return model

    def close(self) -> None:
        self._workers.dismiss()
