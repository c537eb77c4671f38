"""How a model reads the tables and options that its methods are given."""

from functools import cached_property
from numbers import Integral
from typing import Any

from boskage import _native
from boskage._data.columns import to_offsets
from boskage._data.indexes import check_index
from boskage._data.mistakes import MISSING_TO_PANDAS, check_categories_are_codes, warn_of_lost_categories
from boskage._data.tables import to_table
from boskage._errors import ParameterError, warn


class TableReader:
    """The base of `Booster`, and of the classes that give it its groups of methods."""

    def _set_native(self, native: _native.Booster) -> None:
        self._native = native
        self._names = native.feature_names()
        self._categories_missing_to_pandas = native.categories_among(MISSING_TO_PANDAS)

    @cached_property
    def _needed_names(self) -> list[str] | None:
        return self._names_of(self._native.needed_features())

    def _names_of(self, features: list[int]) -> list[str] | None:
        """The columns to take from a table that has names, to get these `features`."""
        if self._names is None:
            return None
        needed = [self._names[feature] for feature in features]
        # A table that is cut down to no columns, or to "0", "1", "2" and so on, would count as unnamed.
        would_be_unnamed = set(needed) == set(map(str, range(len(needed))))
        return self._names if would_be_unnamed else needed

    def _to_table(self, X: Any, wanted: list[str] | None = None) -> _native.Table:
        if self._native.knows_only_category_codes():
            check_categories_are_codes(X)
        table = to_table(X, self._needed_names if wanted is None else wanted)
        if message := self._native.near_miss(table):
            warn(message)
        warn_of_lost_categories(X, self._categories_missing_to_pandas)
        return table

    def _options(
        self,
        X: Any,
        table: _native.Table,
        *,
        rounds: int | None = None,
        offset: Any,
        device: str | None = None,
        n_jobs: int | None,
    ) -> dict[str, Any]:
        """The native options for predicting or explaining `X`, which has become `table`."""
        trained = self._native.rounds()
        if rounds is not None and not (isinstance(rounds, Integral) and 0 <= rounds <= trained):
            raise ParameterError(f"rounds is {rounds!r}, but must be a whole number from 0 to {trained}")
        offsets = None
        if offset is not None:
            check_index(X, offset=offset)
            rows = table.shape[0]
            offsets = to_offsets(offset, rows, scalar_repeats=rows * self._native.offsets_per_row())
        return {
            "early_stop": None,
            "rounds": rounds,
            "offsets": offsets,
            "params": {"device": device, "n_jobs": n_jobs},
        }
