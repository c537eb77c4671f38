"""The folds of cross-validation, as positions of rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._extras import require
from boskage._fronts.rows import Rows

# The rows to train on, and those to measure on.
Fold = tuple[NDArray[Any], NDArray[Any]]


def given_folds(folds: Any, rows: Rows) -> list[Fold]:
    """From a splitter of scikit-learn, or from pairs of positions."""
    if hasattr(folds, "split"):
        queries = rows.queries()
        folds = folds.split(rows.blank_table(), rows.label, *(() if queries is None else (queries,)))
    return [(np.asarray(kept), np.asarray(held_out)) for kept, held_out in folds]


def stratified_folds(rows: Rows, count: int, seed: int | None) -> list[Fold]:
    """Without a `seed`, the rows are not shuffled."""
    splitters = require("sklearn.model_selection", "stratified cross-validation")
    splitter = splitters.StratifiedKFold(count, shuffle=seed is not None, random_state=seed)
    return list(splitter.split(rows.blank_table(), rows.label))


def even_folds(rows: Rows, count: int, seed: int | None) -> list[Fold]:
    """Of equal size, to within a row."""
    return holding_out(np.array_split(order(len(rows), seed), count))


def order(count: int, seed: int | None) -> NDArray[Any]:
    """The numbers below `count`, shuffled as both libraries do if there is a `seed`."""
    return np.arange(count) if seed is None else np.random.RandomState(seed).permutation(count)


def holding_out(parts: Iterable[NDArray[Any]]) -> list[Fold]:
    """A fold for each of the `parts`, which trains on the others."""
    parts = list(parts)
    return [(np.concatenate(parts[:at] + parts[at + 1 :]), part) for at, part in enumerate(parts)]
