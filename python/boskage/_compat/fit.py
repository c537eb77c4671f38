"""One run of the engine, with the same rows and parameters throughout."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.model import Floats, Model
from boskage._compat.plan import Plan
from boskage._compat.rows import Rows
from boskage._compat.undefined import is_defined
from boskage._data.dataset import Dataset
from boskage._data.tables import to_table
from boskage._errors import DataError, warn

# From margins to gradients and hessians, which already include any weights.
Loss = Callable[[Floats], tuple[Any, Any]]

_ENDLESS = 10**9
_MOSTLY_ABSENT = 0.1
# Their metrics judge probabilities, which are not what they predict.
_JUDGED_OTHERWISE = ("logistic_raw", "one_vs_all")


class Fit:
    """It holds threads and memory until it is closed.

    The engine starts all outputs from one number. Where they start apart, or where rows have margins of
    their own, it starts from 0 and gets those as offsets.
    """

    def __init__(
        self,
        plan: Plan,
        rows: Rows,
        intercepts: list[float],
        earlier: Model | None,
        watched: Mapping[str, Rows],
        *,
        keeps_scores: bool,
    ) -> None:
        self.plan, self.rows, self.intercepts = plan, rows, intercepts
        # The engine measures the same metrics on every set.
        self._metrics = [
            metric for metric in plan.metrics if all(is_defined(metric, plan, it) for it in watched.values())
        ]
        has_own_metrics = len(plan.metrics) < len(plan.measures)
        self._watched = dict(watched) if self._metrics or has_own_metrics or keeps_scores else {}
        sets = [rows, *self._watched.values()]
        self._has_offsets = len(set(intercepts)) > 1 or any(it.offset is not None for it in sets)
        self._keeps_scores = keeps_scores or plan.is_custom or has_own_metrics
        self._reads_zeros = plan.absent_is_missing and _may_read_zeros(rows, self._watched.values(), earlier)
        self._hooks, self._results = _Hooks(), list[float]()
        self._training = self._start(None if earlier is None else earlier.native)
        if earlier is None:
            blank = self._training.boosters()[0]
            # Only from a model does the engine take another library's link, or its way with sparse rows.
            has_gaps = plan.absent_is_missing and any(it.features.is_sparse for it in sets)
            if (has_gaps and not self._reads_zeros) or not (plan.is_custom or Model(blank).link == plan.link):
                self._training.close()
                self._training = self._start(blank)
        for message in self._training.warnings():
            warn(message)

    def _start(self, earlier: _native.Booster | None) -> _native.Training:
        plan, hooks = self.plan, self._hooks
        if self._reads_zeros:
            plan = replace(plan, absent_is_missing=False)
        if plan.is_custom:
            plan = replace(plan, objective={"objective": "custom"}, link="identity", measures=())
        starts = [0.0] * plan.outputs if self._has_offsets else self.intercepts
        if earlier is not None:
            earlier = _native.select_rounds(earlier, range(earlier.rounds()), starts)
            earlier = plan.shaped(earlier, needs_offset=self._has_offsets)
        params = {
            **plan.objective,
            **plan.params,
            **plan.rescaled_penalties(self.rows),
            "base_score": starts[0] if earlier is None else None,
            "metric": self._metrics if self._watched and self._metrics and not plan.is_custom else None,
            "n_estimators": _ENDLESS,
        }
        inputs = {
            "evaluations": [(name, self._dataset(it)._native) for name, it in self._watched.items()],
            "init_model": earlier,
            "loss": hooks.derivatives if plan.is_custom else None,
            "metrics": [("scores", False, hooks.keep)] if self._keeps_scores else [],
            "folds": None,
        }
        return _native.Training(params, self._dataset(self.rows)._native, inputs)

    def _dataset(self, rows: Rows) -> Dataset:
        plan, intercepts = self.plan, self.intercepts
        key = (plan.prepare, plan.is_custom, plan.outputs, tuple(intercepts) if self._has_offsets else None)
        if (data := rows.kept.get(key)) is not None:
            return data
        table, shape = to_table(rows.features.values), (len(rows), plan.outputs)
        table = table.with_categorical(rows.features.categorical)
        offset = plan.start_of(rows, intercepts)
        if offset is None and self._has_offsets:
            offset = np.broadcast_to(intercepts, shape)
        # The user's loss reads labels and weights by itself.
        make = (
            partial(Dataset, y=np.zeros(shape, np.float32)) if plan.is_custom else plan.prepare(rows).dataset
        )
        rows.kept.clear()
        return rows.kept.setdefault(key, make(table, offset=offset))

    def step(self, rate: float, loss: Loss | None) -> None:
        self.plan = self.plan if rate == self.plan.rate else replace(self.plan, rate=rate)
        self._hooks.loss, self._hooks.scores, self._results = loss, [], []
        self._training.set_learning_rate(rate)
        try:
            self._training.advance(0)
        finally:
            self._hooks.loss = None
        self._results = [value for _, _, value, _ in self._training.latest()]

    def rounds(self) -> int:
        return self._training.rounds()

    def model(self, rounds: range, intercepts: list[float], plan: Plan) -> _native.Booster:
        """A copy of those `rounds` alone, on top of the `intercepts`, as a model of the `plan`."""
        native = plan.shaped(self._training.booster_of(rounds.start, rounds.stop))
        native = _native.send_missing_with_zeros(native) if self._reads_zeros else native
        return _native.select_rounds(native, range(native.rounds()), intercepts)

    def close(self) -> None:
        self._training.close()

    def values(self, rows: Rows) -> dict[str, float]:
        """The metrics that the engine measured on these `rows` after the last round."""
        place = self._place(rows)
        if place is None or self.plan.is_custom:
            return {}
        each = len(self._results) // len(self._watched)
        values = self._results[place * each + self._keeps_scores : (place + 1) * each]
        return dict(zip(self._metrics, values, strict=True))

    def scores(self, rows: Rows, output: str) -> NDArray[Any] | None:
        """What the model would predict as that `output`, if the last round left it at hand."""
        place, plan = self._place(rows), self.plan
        if place is None or not self._keeps_scores:
            return None
        scores = self._hooks.scores[place]
        # The engine passes over rows without weight.
        if len(scores) < len(rows) or (output == "margin") != plan.is_custom:
            return None
        if not plan.is_custom and plan.objective["objective"] in _JUDGED_OTHERWISE:
            return None
        if not plan.is_custom and plan.link == "best_class":
            return np.asarray(scores.argmax(axis=1), np.float64)
        return _squeezed(scores.copy())

    def _place(self, rows: Rows) -> int | None:
        places = (at for at, it in enumerate(self._watched.values()) if it is rows)
        return next(places, None) if self._results else None


class _Hooks:
    """What the engine calls. It must not lead back to the fit: no collector sees through native code."""

    def __init__(self) -> None:
        self.loss: Loss | None = None
        self.scores: list[Floats] = []

    def keep(self, labels: Floats, scores: Floats, weights: Floats | None) -> float:
        self.scores.append(scores)
        return 0.0

    def derivatives(self, labels: Floats, margins: Floats, weights: Floats | None) -> tuple[Floats, ...]:
        assert self.loss is not None
        gradients, hessians = (np.asarray(it, np.float64) for it in self.loss(_squeezed(margins)))
        for part in (gradients, hessians):
            if part.shape not in (margins.shape, (margins.size,), (margins.size, 1)):
                raise DataError(f"the objective gave the shape {part.shape} for margins of {margins.shape}")
        # Both libraries take a loss that is concave at some rows. One that is so at all is a mistake.
        if (hessians > 0).any():
            hessians = np.maximum(hessians, 0)
        return gradients.ravel(), hessians.ravel()


def _may_read_zeros(rows: Rows, watched: Iterable[Rows], earlier: Model | None) -> bool:
    """Whether to train with zeros for the absent entries, and then send missing values where those went.

    The engine skips zeros, but visits every missing value. Among few and positive entries a zero is as
    distinct, and only the splits that put it with the highest values are lost.
    """
    features = rows.features
    if not features.is_sparse or features.categorical:
        return False
    return (
        features.values.nnz <= _MOSTLY_ABSENT * math.prod(features.values.shape)
        and bool((features.cells > 0).all())
        and not any(np.isnan(it.features.cells).any() for it in watched)
        and (
            earlier is None
            or _native.send_missing_with_zeros(earlier.native).to_bytes() == earlier.native.to_bytes()
        )
    )


def _squeezed(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores
