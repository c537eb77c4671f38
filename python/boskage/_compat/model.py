"""An immutable native model, with the views of it that both libraries offer."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.tables import to_table
from boskage._errors import DataError
from boskage._model.booster import Booster

Floats = NDArray[np.float64]
# The sum of the trees, or the prediction that the link makes of it.
Output = Literal["margin", "value"]
# From a tree's nodes, as in `Booster.to_json`, to the library's index for each node.
NodeNumbering = Callable[[list[dict[str, Any]]], NDArray[np.intp]]


class Model:
    """It takes columns by position, needs no offsets, and predicts with all its rounds."""

    def __init__(self, native: _native.Booster) -> None:
        self.native = native
        self.booster = Booster._wrap(native)
        self.rounds, self.outputs, self.num_columns = native.rounds(), native.outputs(), native.features()
        self._last_selection: tuple[Sequence[int], list[float], Model] | None = None
        self._node_numbers: dict[NodeNumbering, tuple[NDArray[np.int32], NDArray[np.intp]]] = {}

    @staticmethod
    def from_bytes(content: bytes) -> "Model":
        return Model(_native.Booster.from_bytes(content))

    @cached_property
    def _header(self) -> dict[str, Any]:
        """The JSON dump without its trees."""
        return dict(json.loads(self.native.header_to_json()))

    @cached_property
    def trees(self) -> list[dict[str, Any]]:
        """As in `Booster.to_json`."""
        return list(json.loads(self.native.to_json())["trees"])

    @cached_property
    def categorical(self) -> list[int]:
        return self.native.categorical()

    @cached_property
    def known_codes(self) -> dict[int, list[Any]]:
        """For each categorical column, the codes that the model tells apart from unseen ones."""
        return {column: self._header["features"][column]["categories"] for column in self.categorical}

    @cached_property
    def used_columns(self) -> set[int]:
        """The columns that some tree splits on."""
        return set(np.flatnonzero(self.native.importance("count")).tolist())

    @property
    def intercepts(self) -> list[float]:
        return list(self._header["intercepts"])

    @property
    def link(self) -> str:
        return str(self._header["link"])

    def select(self, rounds: Sequence[int], intercepts: Sequence[float] | None = None) -> "Model":
        """These `rounds` in the order given, on top of other `intercepts` if those are given."""
        intercepts = self.intercepts if intercepts is None else list(intercepts)
        if rounds == range(self.rounds) and intercepts == self.intercepts:
            return self
        # After early stopping, every prediction asks for the same rounds.
        last = self._last_selection
        if last is not None and last[:2] == (rounds, intercepts):
            return last[2]
        selection = Model(_native.select_rounds(self.native, rounds, intercepts))
        self._last_selection = rounds, intercepts, selection
        return selection

    def rescaled(self, factor: float, shifts: Sequence[float] | None = None) -> "Model":
        """With all margins times `factor`, and then each output's shift added to each of its trees."""
        if factor == 1 and shifts is None:
            return self
        return Model(_native.rescale_trees(self.native, factor, shifts or [0.0] * self.outputs))

    def predict(
        self, table: Any, output: Output, base_margins: NDArray[Any] | None, **options: Any
    ) -> NDArray[Any]:
        """As `Booster.predict`. Any `base_margins` take the place of the intercepts."""
        return self.booster.predict(table, output, offset=self._offset(table, base_margins), **options)

    def explain_approximately(self, table: Any, base_margins: NDArray[Any] | None) -> Floats:
        """Like `explain`, by Saabas's method."""
        values = _native.approximate_contributions(self.native, to_table(table))
        values = values.reshape(table.shape[0], self.outputs, self.num_columns + 1)
        if (offset := self._offset(table, base_margins)) is not None:
            values[:, :, -1] += offset
        return values if self.outputs > 1 else values[:, 0]

    def explain(self, table: Any, base_margins: NDArray[Any] | None = None, **options: Any) -> Floats:
        """As `Booster.explain`. Any `base_margins` take the place of the intercepts."""
        return self.booster.explain(table, offset=self._offset(table, base_margins), **options)

    def leaf_indices(self, table: Any, numbering: NodeNumbering, n_jobs: int | None) -> NDArray[np.int32]:
        """For each row and tree, the library's index for the leaf that the row reaches."""
        if numbering not in self._node_numbers:
            by_tree = [numbering(tree["nodes"]) for tree in self.trees]
            tree_starts = np.cumsum([0, *map(len, by_tree)])[:-1]
            self._node_numbers[numbering] = np.fromiter(chain.from_iterable(by_tree), np.int32), tree_starts
        numbers, tree_starts = self._node_numbers[numbering]
        return np.asarray(numbers[tree_starts + self.booster.predict(table, "leaf", n_jobs=n_jobs)])

    def _offset(self, table: Any, base_margins: NDArray[Any] | None) -> Floats | None:
        if base_margins is None:
            return None
        return as_margin_matrix(base_margins, table.shape[0], self.outputs) - self.intercepts


def as_margin_matrix(margins: NDArray[Any], num_rows: int, outputs: int) -> Floats:
    """The user's `margins`, with a column for each output."""
    if margins.shape not in ((num_rows, outputs), (num_rows * outputs,)):
        raise DataError(f"the initial margins have the shape {margins.shape}, but need {(num_rows, outputs)}")
    return margins.reshape(num_rows, outputs).astype(np.float64)


def reshape_to_rows(values: Floats, num_rows: int) -> Floats:
    """Row-major `values` in the shape that both libraries use: a vector if each row has only one."""
    return values.reshape(num_rows) if values.size == num_rows else values.reshape(num_rows, -1)
