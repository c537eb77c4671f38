"""The engine's model, with the changes that the other libraries allow of theirs."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._errors import DataError
from boskage._model.booster import Booster

Floats = NDArray[np.float64]
# From a tree's nodes, as in `Booster.to_json`, to another library's number for each.
Numbering = Callable[[list[dict[str, Any]]], NDArray[np.intp]]


class Model:
    """It never changes. It takes columns by position, needs no offsets, and predicts with all its rounds."""

    def __init__(self, native: _native.Booster) -> None:
        self.native = native
        self.booster = Booster._wrap(native)
        self.rounds, self.outputs, self.columns = native.rounds(), native.outputs(), native.features()
        self._last_selection: tuple[Sequence[int], list[float], Model] | None = None
        self._numbers: dict[Numbering, tuple[NDArray[np.int32], NDArray[np.intp]]] = {}

    @staticmethod
    def from_bytes(content: bytes) -> "Model":
        return Model(_native.Booster.from_bytes(content))

    @cached_property
    def _header(self) -> dict[str, Any]:
        return dict(json.loads(self.native.header_to_json()))

    @cached_property
    def trees(self) -> list[dict[str, Any]]:
        """As in `Booster.to_json`."""
        return list(json.loads(self.native.to_json())["trees"])

    @cached_property
    def categorical(self) -> list[int]:
        return self.native.categorical()

    @cached_property
    def levels(self) -> dict[int, list[Any]]:
        """For each categorical column, the codes that it knows."""
        return {at: self._header["features"][at]["categories"] for at in self.categorical}

    @cached_property
    def used_columns(self) -> set[int]:
        """Those that any tree splits on."""
        return set(np.flatnonzero(self.native.importance("count")).tolist())

    @property
    def intercepts(self) -> list[float]:
        return list(self._header["intercepts"])

    @property
    def link(self) -> str:
        return str(self._header["link"])

    def select(self, rounds: Sequence[int], intercepts: Sequence[float] | None = None) -> "Model":
        """Those `rounds` in that order, perhaps on top of other `intercepts`."""
        intercepts = self.intercepts if intercepts is None else list(intercepts)
        if rounds == range(self.rounds) and intercepts == self.intercepts:
            return self
        # Predictions with the best rounds ask for the same ones again and again.
        last = self._last_selection
        if last is None or last[:2] != (rounds, intercepts):
            last = rounds, intercepts, Model(_native.select_rounds(self.native, rounds, intercepts))
            self._last_selection = last
        return last[2]

    def predict(self, table: Any, output: Any, start: NDArray[Any] | None, **options: Any) -> NDArray[Any]:
        """As `Booster.predict`, with the margins to `start` from in place of the intercepts."""
        return self.booster.predict(table, output, offset=self._offset(table, start), **options)

    def leaves(self, table: Any, numbering: Numbering, n_jobs: int | None) -> NDArray[np.int32]:
        """For each row and tree, the number of the leaf where it ends."""
        if numbering not in self._numbers:
            by_tree = [numbering(tree["nodes"]) for tree in self.trees]
            joined = np.fromiter(chain.from_iterable(by_tree), np.int32)
            self._numbers[numbering] = joined, np.cumsum([0, *map(len, by_tree)])[:-1]
        numbers, starts = self._numbers[numbering]
        return np.asarray(numbers[starts + self.predict(table, "leaf", None, n_jobs=n_jobs)])

    def explain(self, table: Any, interactions: bool, start: NDArray[Any] | None, **options: Any) -> Floats:
        return self.booster.explain(table, interactions, offset=self._offset(table, start), **options)

    def _offset(self, table: Any, start: NDArray[Any] | None) -> Floats | None:
        return None if start is None else by_output(start, table.shape[0], self.outputs) - self.intercepts


def by_output(margins: NDArray[Any], rows: int, outputs: int) -> Floats:
    """With a column for each output."""
    if margins.shape not in ((rows, outputs), (rows * outputs,)):
        raise DataError(f"the initial margins have the shape {margins.shape}, but need {(rows, outputs)}")
    return margins.reshape(rows, outputs).astype(np.float64)
