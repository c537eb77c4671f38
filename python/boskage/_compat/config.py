"""A library's parameters, translated into native terms."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from boskage import _native
from boskage._compat.model import Floats, Model, Output, as_margin_matrix, reshape_to_rows
from boskage._compat.rows import LabelledRows
from boskage._data.dataset import Dataset
from boskage._data.tables import to_table
from boskage._distributed.team import team

# A penalty is too strong if it exceeds this fraction of the sum of all hessians.
_MAX_PENALTY_FRACTION = 0.05
# A model's file says nothing about the machine that trained it.
_UNRECORDED_PARAMS = ("device", "n_jobs")


@dataclass(frozen=True)
class MetricSpec:
    """One of the library's metrics."""

    # The name that the library reports.
    name: str
    # The name of the native metric that computes it.
    native: str
    # Only LightGBM reports this. XGBoost's early stopping goes by the name.
    higher_is_better: bool = False
    # An ordinary native metric reads margins, and works only with certain objectives. If this is set,
    # `_native.score_predictions` computes it from the final predictions instead, whatever the objective.
    takes_any_predictions: bool = False


@dataclass(frozen=True)
class TrainingConfig:
    """A training session lasts for as long as each round's config is equal to its own."""

    # The native `objective`, with its settings and any `classes`.
    objective: dict[str, Any]
    link: str
    outputs: int
    # The other native parameters.
    params: dict[str, Any]
    learning_rate: float = field(compare=False)
    metrics: tuple[MetricSpec, ...]
    # Interprets labels, weights and groups as the library does under this objective.
    prepare_labels: Callable[[LabelledRows], LabelledRows]
    # Whether the user computes the gradients. `objective` then only says what the margins mean.
    has_custom_objective: bool
    # Whether an entry that a sparse matrix leaves out is missing (XGBoost), or 0 (LightGBM).
    absent_is_missing: bool
    # Whether an offset takes the place of the intercept (XGBoost), or is added to it (LightGBM).
    offset_replaces_intercept: bool
    # Those of the `params` that are measured in hessians, and that the user left at their defaults.
    default_penalties: tuple[str, ...]
    # Whether each round is a whole model, intercept and all, and the link takes their mean (LightGBM's `rf`).
    averages_rounds: bool = False
    # Native training sees the library's margins times this.
    sigmoid: float = 1.0

    @property
    def has_native_margins(self) -> bool:
        """Whether training's own margins and labels are those that the metrics need."""
        return not self.averages_rounds and self.sigmoid == 1 and self.link != "signed_square"

    def training_rows(self, rows: LabelledRows) -> LabelledRows:
        """With the labels that the loss is fitted to. Under a link that squares, those are square roots."""
        rows = self.prepare_labels(rows)
        if self.link != "signed_square" or rows.label is None:
            return rows
        return replace(rows, label=np.copysign(np.sqrt(np.abs(rows.label)), rows.label))

    @cached_property
    def model_spec(self) -> _native.ModelSpec:
        # A schedule may set a learning rate of 0, which a model cannot record.
        params = {**self.objective, **self.params, "learning_rate": self.learning_rate or None}
        recorded = {
            name: value
            for name, value in params.items()
            if value is not None and name not in _UNRECORDED_PARAMS
        }
        return _native.ModelSpec(
            recorded, outputs=self.outputs, link=self.link, absent_is_missing=self.absent_is_missing
        )

    @property
    def native_metrics(self) -> list[str]:
        """The distinct metrics that can be the native parameter `metric`."""
        names = (metric.native for metric in self.metrics if not metric.takes_any_predictions)
        return list(dict.fromkeys(names))

    @property
    def _label_params(self) -> dict[str, Any]:
        """For native work on the labels alone."""
        return team().resources.apply_to({**self.objective, "n_jobs": self.params["n_jobs"]})

    def without_objective(self) -> "TrainingConfig":
        """For a model that is only a sum of trees, with no loss or link."""
        return replace(self, objective={"objective": "custom"}, link="identity")

    def untrained_model(self, rows: LabelledRows, intercepts: list[float]) -> Model:
        """A model of the columns of `rows` that has no trees."""
        return Model(self.model_spec.untrained(native_table(rows), intercepts))

    def transform(self, margins: Floats, output: Output) -> Floats:
        """What a model would give as `output` for rows whose trees sum to these `margins`."""
        return reshape_to_rows(self.model_spec.transform(margins.ravel(), output), len(margins))

    def base_margins(self, rows: LabelledRows, intercepts: list[float]) -> Floats | None:
        """Each row's margins before the first tree; or `None` if those are just the `intercepts`."""
        if rows.offset is None:
            return None
        offset = as_margin_matrix(rows.offset, len(rows), self.outputs)
        return offset if self.offset_replaces_intercept else offset + intercepts

    def best_intercepts(self, rows: LabelledRows, **objective_changes: Any) -> list[float]:
        """The intercepts that minimise the loss on `rows`, ignoring any offsets."""
        data = self.training_rows(rows).to_dataset()._native
        intercepts = _native.find_intercepts(self._label_params | objective_changes, data, team().location)
        return [intercept / self.sigmoid for intercept in intercepts]

    def rescaled_penalties(self, rows: LabelledRows) -> dict[str, float]:
        """Smaller values for the default penalties that are too strong for these `rows`.

        Hessians are tiny if the weights sum to 1, or if Poisson labels are tiny. The libraries' defaults
        then prevent every split, so they are scaled down as Boskage's own defaults are.
        """
        may_be_tiny = rows.weight is not None or self.objective["objective"] in ("poisson", "tweedie")
        if self.has_custom_objective or not may_be_tiny:
            return {}
        data = self.prepare_labels(rows).to_dataset()._native
        scale = _native.find_penalty_scale(self._label_params, data, team().location)
        limit = _MAX_PENALTY_FRACTION * scale * sum(team().gather(len(rows)))
        too_strong = [name for name in self.default_penalties if self.params[name] > limit]
        return {name: self.params[name] * scale for name in too_strong}


def bin_edges(rows: LabelledRows, params: dict[str, Any]) -> list[list[float] | None]:
    """Those of each column, under these native `params`. `None` for a column that no tree can split."""
    data = Dataset(
        native_table(rows), np.zeros(len(rows), np.float32), rows.weight if rows.group_sizes is None else None
    )
    return _native.find_bin_edges(params, data._native)


def native_table(rows: LabelledRows) -> _native.Table:
    return to_table(rows.features.values).with_categorical(rows.features.categorical)
