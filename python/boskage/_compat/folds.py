"""The folds of cross-validation, as positions of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.rows import Rows
from boskage._errors import ParameterError
from boskage._extras import require

# The rows to train on, and those to measure on.
Fold = tuple[NDArray[Any], NDArray[Any]]


def given_folds(folds: Any, rows: Rows) -> list[Fold]:
    """From a splitter of scikit-learn, or from pairs of positions."""
    if hasattr(folds, "split"):
        queries = rows.queries()
        folds = folds.split(rows.blank_table(), rows.label, *(() if queries is None else (queries,)))
    listed = [(rows.positions(kept), rows.positions(held_out)) for kept, held_out in folds]
    if not listed:
        raise ParameterError("folds has none; a splitter's iterator can be read only once")
    return listed


def stratified_folds(rows: Rows, count: int, seed: int | None) -> list[Fold]:
    """Without a `seed`, the rows are not shuffled."""
    splitters = require("sklearn.model_selection", "stratified cross-validation")
    splitter = splitters.StratifiedKFold(count, shuffle=seed is not None, random_state=seed)
    return list(splitter.split(rows.blank_table(), rows.label))


def even_folds(rows: Rows, count: int, seed: int | None) -> list[Fold]:
    """Of equal size, to within a row."""
    return _holding_out(_dealt(len(rows), count, seed))


def query_folds(sizes: NDArray[Any], count: int, seed: int | None) -> list[Fold]:
    """With equally many whole queries, to within one. `sizes` are their numbers of rows."""
    members = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
    parts = _dealt(len(sizes), count, seed)
    return _holding_out([np.concatenate([members[query] for query in part]) for part in parts])


def _dealt(items: int, count: int, seed: int | None) -> list[NDArray[Any]]:
    """The numbers below `items` in `count` parts; shuffled as both libraries do, if there is a `seed`."""
    if not 2 <= count <= items:
        raise ParameterError(f"nfold is {count}, but must be from 2 to the {items} rows or queries")
    order = np.arange(items) if seed is None else np.random.RandomState(seed).permutation(items)
    return np.array_split(order, count)


def _holding_out(parts: list[NDArray[Any]]) -> list[Fold]:
    """A fold for each of the `parts`, which trains on the others."""
    return [(np.concatenate(parts[:at] + parts[at + 1 :]), part) for at, part in enumerate(parts)]
