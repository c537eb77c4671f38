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


def make_folds(
    rows: LabelledRows, folds: Any, nfold: int, seed: int | None, *, stratified: bool, by_query: bool
) -> list[Fold]:
    """The user's `folds`, or else `nfold` new ones. A `seed` of `None` means no shuffling.

    With `by_query`, new folds that are not stratified keep each query whole.
    """
    if folds is not None:
        return _given_folds(rows, folds)
    if stratified:
        model_selection = require("sklearn.model_selection", "stratified cross-validation")
        splitter = model_selection.StratifiedKFold(nfold, shuffle=seed is not None, random_state=seed)
        return [Fold(*fold) for fold in splitter.split(rows.constant_column(), rows.label)]
    if by_query and (sizes := rows.group_sizes) is not None:
        rows_by_query = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
        query_parts = _partition(len(sizes), nfold, seed)
        parts = [np.concatenate([rows_by_query[query] for query in part]) for part in query_parts]
    else:
        parts = _partition(len(rows), nfold, seed)
    return [Fold(np.concatenate(parts[:i] + parts[i + 1 :]), part) for i, part in enumerate(parts)]


def _given_folds(rows: LabelledRows, folds: Any) -> list[Fold]:
    """`folds` is a scikit-learn splitter, or pairs of row positions."""
    if hasattr(folds, "split"):
        query_ids = rows.query_ids()
        groups = () if query_ids is None else (query_ids,)
        folds = folds.split(rows.constant_column(), rows.label, *groups)
    checked = [Fold(rows.checked_positions(train), rows.checked_positions(test)) for train, test in folds]
    if not checked:
        raise ParameterError("folds is empty; a splitter's iterator can be read only once")
    return checked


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
