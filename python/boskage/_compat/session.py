"""One run of native training, with the same rows and parameters in every round."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from boskage import _native
from boskage._compat.config import TrainingConfig, native_table
from boskage._compat.metrics import is_defined
from boskage._compat.model import Floats, Model, reshape_to_rows
from boskage._compat.rows import LabelledRows
from boskage._data.dataset import Dataset
from boskage._distributed.team import team
from boskage._errors import DataError, warn

# From margins to gradients and hessians, which already include any weights.
CustomObjective = Callable[[Floats], tuple[Any, Any]]

# See `_can_train_on_zeros`.
_MAX_DENSITY_FOR_ZEROS = 0.1


class TrainingSession:
    """Native training that is stepped one round at a time, and keeps the margins of `eval_sets` up to date.

    It holds threads and memory until it is closed.
    """

    def __init__(
        self,
        config: TrainingConfig,
        rows: LabelledRows,
        eval_sets: Mapping[str, LabelledRows],
        intercepts: list[float],
        init_model: Model | None,
    ) -> None:
        self.config, self.rows, self._start = config, rows, intercepts
        # The rounds of a forest each hold the start. Native training adds it only once.
        self._shifts = intercepts if config.averages_rounds else None
        if config.averages_rounds:
            intercepts = init_model.intercepts if init_model else [0.0] * config.outputs
            init_model = init_model and init_model.rescaled(1, [-shift for shift in self._start])
        self.intercepts = intercepts
        init_model = init_model and init_model.rescaled(config.sigmoid)
        eval_sets = eval_sets if config.has_native_margins else {}
        self._eval_sets = list(eval_sets.values())
        all_sets = [rows, *self._eval_sets]
        # Native training starts every output of every row from one intercept. For anything else it starts
        # from 0, and the starting margins are its offsets.
        self._uses_offsets = len(set(self._start)) > 1 or any(data.offset is not None for data in all_sets)
        self._trains_on_zeros = config.absent_is_missing and _can_train_on_zeros(
            rows, self._eval_sets, init_model
        )
        self._metrics = _tracked_metrics(config, self._eval_sets)
        self._metric_values: list[float] = []

        has_absent_entries = not self._trains_on_zeros and any(data.features.is_sparse for data in all_sets)
        native_config = replace(
            config.without_objective() if config.has_custom_objective else config,
            absent_is_missing=config.absent_is_missing and has_absent_entries,
        )
        if config.link == "signed_square":
            native_config = replace(native_config, link="identity")
        params = native_config.objective | native_config.params | native_config.rescaled_penalties(rows)
        self._native = _native.Session(
            team().resources.apply_to(params) | {"metric": self._metrics or None},
            native_config.model_spec,
            self._dataset(rows),
            [(name, self._dataset(data)) for name, data in eval_sets.items()],
            None if init_model is None else init_model.native,
            {
                "intercept": 0.0 if self._uses_offsets else self._start[0] * config.sigmoid,
                "has_custom_objective": config.has_custom_objective,
                "has_independent_rounds": config.averages_rounds,
                "positions": _positions(config, rows),
                "shard": team().location,
            },
        )
        for message in self._native.warnings():
            warn(message)

    def _dataset(self, rows: LabelledRows) -> _native.Dataset:
        """A native dataset holds the bins, so it is kept with the `rows` for the next session."""
        config, shape = self.config, (len(rows), self.config.outputs)

        def make_dataset() -> _native.Dataset:
            offset = config.base_margins(rows, self._start)
            if offset is None and self._uses_offsets:
                offset = np.broadcast_to(self._start, shape)
            return to_training_set(config, rows, None if offset is None else offset * config.sigmoid)

        offset_key = (*self._start, config.sigmoid) if self._uses_offsets else None
        key = config.prepare_labels, config.link, config.has_custom_objective, config.outputs, offset_key
        return rows.cached("dataset", key, make_dataset)

    @property
    def rounds(self) -> int:
        return self._native.rounds()

    def step(self, learning_rate: float, objective: CustomObjective | None) -> None:
        if learning_rate != self.config.learning_rate:
            self.config = replace(self.config, learning_rate=learning_rate)
        self._metric_values = self._native.step(learning_rate, to_native_objective(objective, self.rows))

    def copy_rounds(self, rounds: range, intercepts: list[float], config: TrainingConfig) -> _native.Booster:
        """A model of these `rounds` alone, on top of `intercepts`, with the objective of `config`."""
        booster = config.model_spec.apply_to(self._native.copy_rounds(rounds.start, rounds.stop))
        if self._trains_on_zeros:
            booster = _native.send_missing_with_zeros(booster)
        booster = Model(booster).rescaled(1 / self.config.sigmoid, self._shifts).native
        return _native.select_rounds(booster, range(len(rounds)), intercepts)

    def metric_values(self, rows: LabelledRows) -> dict[str, float]:
        """The native metrics after the last round, if `rows` is one of the evaluation sets."""
        if rows not in self._eval_sets:
            return {}
        first = self._eval_sets.index(rows) * len(self._metrics)
        return dict(zip(self._metrics, self._metric_values[first:], strict=False))

    def margins(self, rows: LabelledRows) -> Floats | None:
        """The current margins, if `rows` is one of the evaluation sets."""
        if rows not in self._eval_sets:
            return None
        return reshape_to_rows(self._native.margins(self._eval_sets.index(rows)), len(rows))

    def close(self) -> None:
        self._native.close()


def to_training_set(config: TrainingConfig, rows: LabelledRows, offset: Floats | None) -> _native.Dataset:
    if config.has_custom_objective:
        # The user's function reads the labels and weights itself.
        return Dataset(
            native_table(rows), np.zeros((len(rows), config.outputs), np.float32), offset=offset
        )._native
    return config.training_rows(rows).to_dataset(native_table(rows), offset)._native


def to_native_objective(objective: CustomObjective | None, rows: LabelledRows) -> CustomObjective | None:
    return None if objective is None else partial(_gradients, objective, len(rows))


def _positions(config: TrainingConfig, rows: LabelledRows) -> Floats | None:
    """The rows' positions, numbered from 0 without gaps."""
    position = None if config.has_custom_objective else config.prepare_labels(rows).position
    return None if position is None else np.searchsorted(team().unique(position), position).astype(np.float64)


def _tracked_metrics(config: TrainingConfig, eval_sets: Collection[LabelledRows]) -> list[str]:
    """The metrics that native training computes after each round: those defined on every set."""
    if config.has_custom_objective or not eval_sets:
        return []
    return [
        metric
        for metric in config.native_metrics
        if all(is_defined(metric, config, rows) for rows in eval_sets)
    ]


def _gradients(objective: CustomObjective, num_rows: int, margins: Floats) -> tuple[Floats, Floats]:
    """Calls the user's `objective`. Native code gives and takes flat arrays."""
    gradients, hessians = (
        np.asarray(array, np.float64) for array in objective(reshape_to_rows(margins, num_rows))
    )
    shape = (num_rows, margins.size // num_rows)
    for array in (gradients, hessians):
        if array.shape not in (shape, (margins.size,), (margins.size, 1)):
            raise DataError(f"the objective gave the shape {array.shape} for margins of {shape}")
    # Both libraries accept a loss that is concave at some rows. If it is at all rows, the sign is wrong,
    # and native code says so.
    if (hessians > 0).any():
        hessians = np.maximum(hessians, 0)
    return gradients.ravel(), hessians.ravel()


def _can_train_on_zeros(
    rows: LabelledRows, eval_sets: Collection[LabelledRows], init_model: Model | None
) -> bool:
    """Whether to train with 0 for absent entries, and afterwards send missing values wherever 0 goes.

    That is much faster on a very sparse table, since native training skips zeros but visits every missing
    value. If all entries are positive, 0 is as distinct from them as a missing value is. The only splits
    that are lost are those that group absent entries with the highest values.
    """
    features = rows.features
    if not features.is_sparse or features.categorical:
        return False
    entries, cells = np.sum(
        team().gather([int(features.values.nnz), math.prod(features.values.shape)]), axis=0
    )
    if entries > _MAX_DENSITY_FOR_ZEROS * cells:
        return False
    has_nan = any(np.isnan(data.features.stored_values).any() for data in eval_sets)
    if not all(team().gather(bool((features.stored_values > 0).all()) and not has_nan)):
        return False
    # The rounds of an initial model must not change.
    native = None if init_model is None else init_model.native
    return native is None or _native.send_missing_with_zeros(native).to_bytes() == native.to_bytes()
