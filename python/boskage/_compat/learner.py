"""A model that grows a round at a time, whatever rows and parameters each round comes with."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.features import Features
from boskage._compat.fit import Fit, Loss
from boskage._compat.margins import RunningMargins
from boskage._compat.model import Model, by_output
from boskage._compat.plan import Plan
from boskage._compat.rows import Rows
from boskage._compat.undefined import is_defined
from boskage._errors import ParameterError


class Learner:
    """It keeps one fit running for as long as it can, and copies the whole model out only when asked.

    Its other methods cost what the rounds that they look at do, so a script's loop over rounds is linear.
    """

    def __init__(self, model: Model | None = None, *, is_narrow: bool = False) -> None:
        # `None` while the fit is ahead of it, or before any fit.
        self._model = model
        self._fit: Fit | None = None
        self._margins = RunningMargins()
        self._is_narrow = is_narrow
        self._watched: dict[str, Rows] = {}
        self._keeps_scores = False
        self._blank: tuple[Plan, Model] | None = None

    @property
    def has_model(self) -> bool:
        return self._model is not None or self._fit is not None

    @property
    def model(self) -> Model:
        if self._model is None:
            self._model = self.select(range(self.rounds))
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        self._model = model
        self.rest()

    @property
    def rounds(self) -> int:
        return self._fit.rounds() if self._fit else self._model.rounds if self._model else 0

    @property
    def intercepts(self) -> list[float]:
        return self._fit.intercepts if self._fit else self.model.intercepts

    def select(self, rounds: range, intercepts: list[float] | None = None) -> Model:
        """Those `rounds`, which follow one another, perhaps on top of other `intercepts`."""
        if self._model is not None:
            return self._model.select(rounds, intercepts)
        assert self._fit is not None
        return self._copy(rounds, intercepts or self._fit.intercepts, self._fit.plan)

    def _copy(self, rounds: range, intercepts: list[float], plan: Plan) -> Model:
        assert self._fit is not None
        native = self._fit.model(rounds, intercepts, plan)
        return Model(_native.narrow(native) if self._is_narrow else native)

    def rest(self) -> None:
        """Gives back the threads and memory of the fit. The next round starts another."""
        if self._fit:
            self._model = self.model
            self._fit.close()
        self._fit, self._margins = None, RunningMargins()

    def watch(self, sets: Mapping[str, Rows], *, keeps_scores: bool = False) -> None:
        """Has fits follow these `sets` round by round. Any other is predicted when it is measured."""
        if (sets, keeps_scores) != (self._watched, self._keeps_scores):
            self.rest()
            self._watched, self._keeps_scores = dict(sets), keeps_scores

    def _start(self, plan: Plan, rows: Rows, find_intercepts: Callable[[], list[float]]) -> Fit:
        """Makes ready for a round. Only a new model asks for intercepts."""
        if not (self._fit and self._fit.rows is rows and self._fit.plan == plan):
            self.rest()
            earlier = self._model
            intercepts = earlier.intercepts if earlier else find_intercepts()
            if len(intercepts) != plan.outputs:
                raise ParameterError(
                    f"the model has {len(intercepts)} outputs, but these parameters and labels ask for "
                    f"{plan.outputs}"
                )
            self._fit = Fit(plan, rows, intercepts, earlier, self._watched, keeps_scores=self._keeps_scores)
        return self._fit

    def update(
        self, plan: Plan, rows: Rows, find_intercepts: Callable[[], list[float]], loss: Loss | None
    ) -> None:
        fit = self._start(plan, rows, find_intercepts)
        try:
            self._model = None
            fit.step(plan.rate, loss)
        except BaseException:
            self.rest()
            raise

    @staticmethod
    def untrained(plan: Plan, rows: Rows, intercepts: list[float]) -> Model:
        """A model of these columns that has no rounds."""
        learner = Learner()
        learner._start(plan, rows, lambda: intercepts)
        return learner.model

    def scores(self, plan: Plan, rows: Rows, output: str) -> NDArray[Any]:
        """The `"margin"` or the `"value"` of each row."""
        if self._fit and (scores := self._fit.scores(rows, output)) is not None:
            return scores
        if self._fit and (margins := self._fit.scores(rows, "margin")) is not None:
            return self._blank_model(plan).predict(rows.blank_table(), output, margins)
        start = plan.start_of(rows, self.intercepts)
        return self.predict(rows.features, output, range(self.rounds), start, n_jobs=plan.params["n_jobs"])

    def predict(
        self,
        features: Features,
        output: str,
        rounds: range,
        start: NDArray[Any] | None,
        intercepts: list[float] | None = None,
        *,
        n_jobs: int | None,
    ) -> NDArray[Any]:
        """The `"margin"` or the `"value"` that `select(rounds, intercepts)` gives each row."""
        count = features.values.shape[0]
        if not (self._fit and count and rounds) or self._fit.plan.params.get("boosting") == "dart":
            return self.select(rounds, intercepts).predict(features.values, output, start, n_jobs=n_jobs)
        plan, intercepts = self._fit.plan, intercepts or self.intercepts
        # In the order of the whole model's sums, so that the results are the same to the last bit.
        offsets = 0.0 if start is None else by_output(start, count, plan.outputs) - intercepts
        start = np.broadcast_to(intercepts, (count, plan.outputs)) + offsets
        plain, zeros = replace(plan, objective={"objective": "custom"}, link="identity"), [0.0] * plan.outputs
        margins = self._margins.after(
            rounds, features, start, lambda some: self._copy(some, zeros, plain), n_jobs
        )
        return self._blank_model(plan).predict(
            np.zeros((count, 1), np.float32), output, margins, n_jobs=n_jobs
        )

    def measure(self, plan: Plan, rows: Rows) -> list[float]:
        """The value of each of the plan's measures; NaN where it has none."""
        by_metric = self._fit.values(rows) if self._fit and self._fit.plan == plan else {}
        lacking = [metric for metric in plan.metrics if metric not in by_metric]
        by_metric |= dict.fromkeys(lacking, math.nan)
        if defined := [metric for metric in lacking if is_defined(metric, plan, rows)]:
            data = plan.prepare(rows).dataset(rows.blank_table(), self.scores(plan, rows, "margin"))
            for metric in defined:
                (by_metric[metric],) = self._blank_model(plan).booster.evaluate(data, metric).values()
        return [
            by_metric[it.metric]
            if isinstance(it.metric, str)
            else it.metric(plan.prepare(rows), self.scores(plan, rows, "value"))
            for it in plan.measures
        ]

    def _blank_model(self, plan: Plan) -> Model:
        if self._blank is None or self._blank[0] != plan:
            self._blank = plan, plan.blank_model()
        return self._blank[1]
