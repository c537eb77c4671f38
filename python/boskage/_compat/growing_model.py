"""The model inside either library's `Booster`. Each round may come with other rows or parameters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat import metrics
from boskage._compat.config import TrainingConfig
from boskage._compat.features import Features
from boskage._compat.model import Model, Output, as_margin_matrix
from boskage._compat.prediction_cache import PredictionCache
from boskage._compat.rows import LabelledRows
from boskage._compat.session import CustomObjective, TrainingSession
from boskage._errors import ParameterError


class GrowingModel:
    """Keeps one `TrainingSession` open for as long as the rows and the parameters stay the same.

    Only `model` copies all the trees out of the session. Every other method costs as much as the rounds that
    it reads, so a script's own loop over rounds takes linear time.
    """

    def __init__(self, model: Model | None = None, *, round_to_f32: bool = False) -> None:
        # `None` before the first round, and while the session is ahead of it.
        self._model = model
        self._session: TrainingSession | None = None
        self._eval_sets: dict[str, LabelledRows] = {}
        self._prediction_cache = PredictionCache()
        # XGBoost's files hold float32, and a model must predict the same after it is saved and loaded.
        self._round_to_f32 = round_to_f32

    @property
    def has_model(self) -> bool:
        return self._model is not None or self._session is not None

    @property
    def is_training(self) -> bool:
        return self._session is not None

    @property
    def model(self) -> Model:
        if self._model is None:
            self._model = self.select(range(self.rounds))
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        self._model = model
        self.close_session()

    @property
    def rounds(self) -> int:
        if self._session:
            return self._session.rounds
        return self._model.rounds if self._model else 0

    @property
    def intercepts(self) -> list[float]:
        return self._session.intercepts if self._session else self.model.intercepts

    def select(self, rounds: range, intercepts: list[float] | None = None) -> Model:
        """These consecutive `rounds`, on top of other `intercepts` if those are given."""
        if self._model is not None:
            return self._model.select(rounds, intercepts)
        assert self._session is not None
        return self._copy_rounds(rounds, intercepts or self.intercepts, self._session.config)

    def _copy_rounds(self, rounds: range, intercepts: list[float], config: TrainingConfig) -> Model:
        assert self._session is not None
        booster = self._session.copy_rounds(rounds, intercepts, config)
        return Model(_native.round_to_f32(booster) if self._round_to_f32 else booster)

    # Training

    def set_eval_sets(self, eval_sets: Mapping[str, LabelledRows]) -> None:
        """Has training keep the margins of these sets up to date. Any other set is predicted on demand."""
        if eval_sets != self._eval_sets:
            self.close_session()
            self._eval_sets = dict(eval_sets)

    def add_round(
        self,
        config: TrainingConfig,
        rows: LabelledRows,
        find_intercepts: Callable[[], list[float]],
        objective: CustomObjective | None,
    ) -> None:
        """`find_intercepts` is called only if there is no model yet, or every round starts from them."""
        if objective is None and metrics.has_nothing_to_rank(config, rows):
            # Native training would refuse these rows. Both libraries add trees that change nothing.
            config, objective = replace(config, has_custom_objective=True), _flat_objective
            find_intercepts = [0.0].copy
        if not (self._session and self._session.rows is rows and self._session.config == config):
            self.close_session()
            intercepts = (
                self._model.intercepts if self._model and not config.averages_rounds else find_intercepts()
            )
            if len(intercepts) != config.outputs:
                raise ParameterError(
                    f"the model has {len(intercepts)} outputs, but these parameters and labels ask for "
                    f"{config.outputs}"
                )
            self._session = TrainingSession(config, rows, self._eval_sets, intercepts, self._model)
        try:
            self._model = None
            self._session.step(config.learning_rate, objective)
        except BaseException:
            # A session cannot continue after a failed round, but its finished rounds are sound.
            self.close_session()
            raise

    def close_session(self) -> None:
        """Keeps the model, and frees the threads and memory of training until the next round."""
        if self._session:
            self._model = self.model
            self._session.close()
        self._session, self._prediction_cache = None, PredictionCache()

    # Prediction and evaluation

    def predict(
        self,
        features: Features,
        output: Output,
        rounds: range,
        *,
        base_margins: NDArray[Any] | None = None,
        intercepts: list[float] | None = None,
        n_jobs: int | None,
    ) -> NDArray[Any]:
        """As `self.select(rounds, intercepts).predict`, but cached while a session is open."""
        num_rows, session = features.values.shape[0], self._session
        # DART rescales earlier trees in each round, so cached margins would be stale.
        is_dart = session is not None and session.config.params.get("boosting") == "dart"
        if session is None or is_dart or num_rows == 0 or not rounds:
            model = self.select(rounds, intercepts)
            return model.predict(features.values, output, base_margins, n_jobs=n_jobs)
        config, intercepts = session.config, intercepts or self.intercepts
        shape = num_rows, config.outputs
        # These are the operations of `Model.predict`, so that the results are equal to the last bit.
        offsets = 0.0 if base_margins is None else as_margin_matrix(base_margins, *shape) - intercepts
        start = np.broadcast_to(intercepts, shape) + offsets
        trees_of = partial(
            self._copy_rounds, intercepts=[0.0] * config.outputs, config=config.without_objective()
        )
        margins = self._prediction_cache.margins(features, start, rounds, trees_of, n_jobs)
        return config.transform(margins, output)

    def scores(self, config: TrainingConfig, rows: LabelledRows, output: Output) -> NDArray[Any]:
        """What a metric sees: the output of all the rounds, with the offsets of the `rows`."""
        margins = self._session.margins(rows) if self._session else None
        if margins is not None:
            # A custom objective defines its own margins, and no link may reorder them.
            is_final = output == "margin" and config.has_custom_objective
            return margins if is_final else config.transform(margins, output)
        base_margins, n_jobs = config.base_margins(rows, self.intercepts), config.params["n_jobs"]
        predict = partial(
            self.predict, rows.features, rounds=range(self.rounds), base_margins=base_margins, n_jobs=n_jobs
        )
        if config.has_native_margins:
            return predict(output=output)
        factor = link_factor(config.link, config.sigmoid, self.rounds if config.averages_rounds else 1)
        return config.transform(predict(output="margin") * factor, output)

    def evaluate(self, config: TrainingConfig, rows: LabelledRows) -> list[float]:
        """The value of each of `config.metrics` on `rows`, or NaN where one is undefined."""
        session = self._session
        known_values = session.metric_values(rows) if session and session.config == config else {}
        return metrics.evaluate(config, rows, partial(self.scores, config, rows), known_values)


def _flat_objective(margins: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    return np.zeros_like(margins), np.ones_like(margins)


def link_factor(link: str, sigmoid: float, averaged_rounds: int) -> float:
    """What the sum of the trees is multiplied by before the `link`."""
    return (sigmoid if link == "sigmoid" else 1) / max(averaged_rounds, 1)
