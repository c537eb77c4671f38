"""What a front makes of its library's parameters."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boskage import _native
from boskage._compat.model import Floats, Model, by_output
from boskage._compat.rows import Rows
from boskage._data.dataset import Dataset
from boskage._training.train import train


@dataclass(frozen=True)
class Measure:
    """A metric under the library's `name`."""

    name: str
    # The engine's name for it, or a function of the rows and their predictions.
    metric: str | Callable[[Rows, Floats], float]
    higher_is_better: bool = False


@dataclass(frozen=True)
class Plan:
    """A fit goes on for as long as its plans are equal."""

    # The engine's `objective`, with its settings and any `classes`.
    objective: dict[str, Any]
    link: str
    outputs: int
    # The engine's other parameters.
    params: dict[str, Any]
    rate: float = field(compare=False)
    measures: tuple[Measure, ...]
    # Gives the rows the labels, weights and queries that the library would see in them.
    prepare: Callable[[Rows], Rows]
    # Whether the user gives the derivatives. The objective then only says what the margins mean.
    is_custom: bool
    absent_is_missing: bool
    offset_replaces_intercept: bool
    # Those of the `params` that are sums of hessians, and that the user has left at their defaults.
    default_penalties: tuple[str, ...]

    @property
    def metrics(self) -> list[str]:
        """Those that the engine measures, each once."""
        return list(dict.fromkeys(it.metric for it in self.measures if isinstance(it.metric, str)))

    def start_of(self, rows: Rows, intercepts: list[float]) -> Floats | None:
        """The margins before any tree, if the `rows` have offsets."""
        if rows.offset is None:
            return None
        offset = by_output(rows.offset, len(rows), self.outputs)
        return offset if self.offset_replaces_intercept else offset + intercepts

    def shaped(self, native: _native.Booster, *, needs_offset: bool = False) -> _native.Booster:
        """Those trees, as a model of this objective."""
        params = {**self.objective, **self.params, "learning_rate": self.rate or None}
        form = {
            "params": {name: it for name, it in params.items() if it is not None and name not in _OF_MACHINE},
            "link": self.link,
            "has_classes": "classes" in self.objective,
            "needs_offset": needs_offset,
            "absent_is_missing": self.absent_is_missing,
        }
        return _native.recast(native, form)

    def blank_model(self) -> Model:
        """One without trees, for one column. Given margins as offsets, it transforms and measures them."""
        data = Dataset(np.zeros((1, 1)), np.zeros((1, self.outputs)))
        return Model(self.shaped(train({"verbose": 0}, data, 0)._native))

    def best_intercepts(self, rows: Rows, **changes: Any) -> list[float]:
        """Those that fit best, without any offsets; with `changes` to the objective's settings."""
        params = {**self.objective, **changes, "reg_lambda": 0, "n_jobs": self.params["n_jobs"], "verbose": 0}
        return Model(train(params, self.prepare(rows).dataset(rows.blank_table()), 0)._native).intercepts

    def rescaled_penalties(self, rows: Rows) -> dict[str, float]:
        """The default penalties that would swamp these `rows`, in the unit of their weights or labels.

        The libraries learn nothing from weights that add up to 1, or from Poisson labels in a tiny unit.
        """
        has_unit = rows.weight is not None or self.objective["objective"] in ("poisson", "tweedie")
        if self.is_custom or not has_unit:
            return {}
        # The engine's own default is 1 in that unit.
        params = {**self.objective, "n_jobs": self.params["n_jobs"], "verbose": 0}
        unit = train(params, self.prepare(rows).dataset(rows.blank_table()), 0).params["reg_lambda"]
        limit = _SWAMPING_SHARE * unit * len(rows)
        return {
            name: self.params[name] * unit for name in self.default_penalties if self.params[name] > limit
        }


# A penalty swamps a fit if it is more than this share of all its hessians.
_SWAMPING_SHARE = 0.05
# A model's file holds nothing of where it was trained.
_OF_MACHINE = ("device", "n_jobs")
