"""The driver's part of a fit: the usual loop over rounds, with the steps taken by the workers."""

import math
from collections.abc import Callable
from contextlib import closing
from numbers import Real
from typing import TYPE_CHECKING, Any

from boskage._booster import Booster
from boskage._cluster.messages import Job, Order, Report
from boskage._cluster.supervisor import Crew, Supervisor
from boskage._dataset import Columns
from boskage._errors import ParameterError
from boskage._loop import Loop, to_booster
from boskage._steps import Results

if TYPE_CHECKING:
    from boskage._estimator import Estimator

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
    init_model: Any,
    estimator: "Estimator | None" = None,
    **options: Any,
) -> Booster:
    """Trains on the crew, which is hired once the arguments have passed. `options` are those of `Loop`."""
    if isinstance(timeout, bool) or not (isinstance(timeout, Real) and 0 < timeout < math.inf):
        raise ParameterError(f"timeout is {timeout!r}, but must be a finite number of seconds above 0")

    earlier = None if init_model is None else to_booster(init_model)

    def start(params: dict[str, Any], model: Booster | None) -> _RemoteTraining:
        job = Job(params, earlier, model, float(timeout), categorical, estimator)
        return _RemoteTraining(Supervisor(hire(), job))

    with closing(Loop(params, start, rounds, init_model=earlier, **options)) as loop:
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

    def planned_rounds(self) -> int:
        return self._report.planned_rounds

    def best_rounds(self) -> int:
        return self._report.best_rounds

    def warnings(self) -> list[str]:
        return self._report.warnings

    def latest(self) -> Results:
        return self._report.latest

    def boosters(self) -> list[Booster]:
        return [self._workers.ask(Order("show")).model]

    def finish(self) -> Booster:
        model: Booster = self._workers.ask(Order("finish")).model
        return model

    def close(self) -> None:
        self._workers.dismiss()
