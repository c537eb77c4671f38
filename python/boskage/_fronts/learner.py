"""A model that grows a round at a time, whatever rows and parameters each round comes with."""

from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import NDArray

from boskage import _native
from boskage._errors import ParameterError
from boskage._fronts.fit import Fit, Loss
from boskage._fronts.model import Model
from boskage._fronts.plan import Plan
from boskage._fronts.rows import Rows


class Learner:
    """It keeps one fit running for as long as it can, and copies the model out only when asked."""

    def __init__(self, model: Model | None = None, *, is_narrow: bool = False) -> None:
        # `None` while the fit is ahead of it, or before any fit.
        self._model = model
        self._fit: Fit | None = None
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
            assert self._fit is not None
            native = self._fit.model()
            self._model = Model(_native.narrow(native) if self._is_narrow else native)
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        self._model = model
        self.rest()

    @property
    def rounds(self) -> int:
        return self._fit.rounds() if self._fit else self._model.rounds if self._model else 0

    def rest(self) -> None:
        """Gives back the threads and memory of the fit. The next round starts another."""
        if self._fit:
            self._model = self.model
            self._fit.close()
        self._fit = None

    def watch(self, sets: Mapping[str, Rows], *, keeps_scores: bool = False) -> None:
        """Has fits follow these `sets` round by round. Any other is predicted afresh each time."""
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
        start = plan.start_of(rows, self.model.intercepts)
        return self.model.predict(rows.features.values, output, start, n_jobs=plan.params["n_jobs"])

    def measure(self, plan: Plan, rows: Rows) -> list[float]:
        """The value of each of the plan's measures."""
        values = self._fit.values(rows) if self._fit and self._fit.plan == plan else None
        if values is None and plan.metrics:
            data = plan.prepare(rows).dataset(rows.blank_table(), self.scores(plan, rows, "margin"))
            judge = self._blank_model(plan).booster
            values = [value for it in plan.metrics for value in judge.evaluate(data, it).values()]
        by_metric = dict(zip(plan.metrics, values or (), strict=True))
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
