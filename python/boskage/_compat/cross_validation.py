"""What both libraries' `cv` share: dividing rows into folds, and averaging a metric over the folds."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boskage._compat.rows import LabelledRows
from boskage._errors import ParameterError
from boskage._extras import require


class Fold(NamedTuple):
    """The positions of its rows."""

    train: NDArray[Any]
    test: NDArray[Any]


def given_folds(rows: LabelledRows, folds: Any) -> list[Fold]:
    """The user's `folds`: a scikit-learn splitter, or pairs of row positions."""
    if hasattr(folds, "split"):
        query_ids = rows.query_ids()
        groups = () if query_ids is None else (query_ids,)
        folds = folds.split(rows.constant_column(), rows.label, *groups)
    checked = [Fold(rows.checked_positions(train), rows.checked_positions(test)) for train, test in folds]
    if not checked:
        raise ParameterError("folds is empty; a splitter's iterator can be read only once")
    return checked


# In the next three functions, a `seed` of `None` means no shuffling.


def stratified_folds(rows: LabelledRows, nfold: int, seed: int | None) -> list[Fold]:
    model_selection = require("sklearn.model_selection", "stratified cross-validation")
    splitter = model_selection.StratifiedKFold(nfold, shuffle=seed is not None, random_state=seed)
    return [Fold(*fold) for fold in splitter.split(rows.constant_column(), rows.label)]


def row_folds(rows: LabelledRows, nfold: int, seed: int | None) -> list[Fold]:
    """Folds whose sizes differ by at most one row."""
    return _hold_out_each(_partition(len(rows), nfold, seed))


def query_folds(group_sizes: NDArray[Any], nfold: int, seed: int | None) -> list[Fold]:
    """Folds of whole queries, whose sizes differ by at most one query."""
    rows_by_query = np.split(np.arange(group_sizes.sum()), np.cumsum(group_sizes)[:-1])
    parts = _partition(len(group_sizes), nfold, seed)
    return _hold_out_each([np.concatenate([rows_by_query[query] for query in part]) for part in parts])


def mean_and_std(values: Sequence[float]) -> tuple[float, float]:
    """Of a metric's `values`, over the folds on which it is defined."""
    defined = [value for value in values if not math.isnan(value)] or values
    return float(np.mean(defined)), float(np.std(defined))


def _partition(count: int, nfold: int, seed: int | None) -> list[NDArray[Any]]:
    """Divides `range(count)` into `nfold` parts, after the same shuffle as in both libraries."""
    if not 2 <= nfold <= count:
        raise ParameterError(f"nfold is {nfold}, but must be from 2 to the {count} rows or queries")
    order = np.arange(count) if seed is None else np.random.RandomState(seed).permutation(count)
    return np.array_split(order, nfold)


def _hold_out_each(parts: list[NDArray[Any]]) -> list[Fold]:
    return [Fold(np.concatenate(parts[:i] + parts[i + 1 :]), part) for i, part in enumerate(parts)]
