"""On a worker: the partitions that it holds, joined into one table."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from boskage import _native
from boskage._data.columns import is_instance
from boskage._data.indexes import differ, has_index
from boskage._distributed.shard import Rows, Run, Shard, gather
from boskage._errors import DataError, within

# Pieces by name, for each partition by number. An offset may be a float, which serves all the rows.
Held = Mapping[int, Mapping[str, Any]]


def to_shard(rows: Held, evals: Mapping[str, Held | None], cluster: _native.Cluster) -> Shard:
    """An evaluation set that is `None` is the training set."""
    training, others = _rows(rows, cluster), {}
    for name, held in evals.items():
        with within(f"evaluation set {name!r}"):
            others[name] = training if held is None else _rows(held, cluster)
    return Shard(training, [Run(at, 0, rows[at]["X"].shape[0]) for at in sorted(rows)], others)


def emptied(piece: Any) -> Any:
    """The columns without the rows, for a worker that holds none of a set."""
    if isinstance(piece, float):
        return piece
    piece = piece.tocsr() if hasattr(piece, "tocsr") and piece.ndim == 2 else piece
    return getattr(piece, "iloc", piece)[:0].copy()


def _rows(held: Held, cluster: _native.Cluster) -> Rows:
    for at, pieces in held.items():
        with within(f"partition {at}"):
            _check_lengths(pieces)
    _check_indexes(list(held.values()), cluster)
    ordered = [held[at] for at in sorted(held)]
    # An empty partition's types are only guesses.
    filled = [pieces for pieces in ordered if pieces["X"].shape[0]] or ordered[:1]
    rows = {name: _joined([pieces[name] for pieces in filled]) for name in filled[0]}
    if "lower" in rows:
        rows["label_bounds"] = rows.pop("lower"), rows.pop("upper")
    return rows


def _check_lengths(pieces: Mapping[str, Any]) -> None:
    X = pieces["X"]
    for name, piece in pieces.items():
        if not isinstance(piece, float) and piece.shape[0] != X.shape[0]:
            raise DataError(
                f"{name} has {piece.shape[0]} rows there, but X has {X.shape[0]}; partition them alike"
            )


def _check_indexes(partitions: Sequence[Mapping[str, Any]], cluster: _native.Cluster) -> None:
    """Refuses a collection whose index is a shuffle of that of `X`, within partitions or across them."""

    def total_hash(name: str) -> int:
        indexes = [it[name].index for it in partitions if has_index(it[name])]
        hashes = (sys.modules["pandas"].util.hash_pandas_object(it).to_numpy().sum() for it in indexes)
        return sum(gather(cluster, sum(map(int, hashes)))) % 2**64

    differing = {
        name
        for pieces in partitions
        for name, piece in pieces.items()
        if has_index(piece) and has_index(pieces["X"]) and differ(piece.index, pieces["X"].index)
    }
    for name in sorted({name for names in gather(cluster, sorted(differing)) for name in names}):
        if total_hash(name) == total_hash("X"):
            raise DataError(
                f"{name} has the index of X in another order, as after separate shuffles, but rows are "
                "paired by position; take both from one persisted data frame"
            )


def _joined(pieces: Sequence[Any]) -> Any:
    first = pieces[0]
    if len(pieces) == 1 or isinstance(first, float):
        return first
    if is_instance(first, "pandas", "DataFrame"):
        return _joined_frames(pieces)
    if is_instance(first, "pandas", "Series") or is_instance(first, "pandas", "Index"):
        return _joined_series(pieces)
    if any(hasattr(piece, "tocsr") for piece in pieces):
        import scipy.sparse

        blocks = [it.tocsr() if hasattr(it, "tocsr") else scipy.sparse.csr_matrix(it) for it in pieces]
        return scipy.sparse.vstack(blocks, format="csr")
    is_masked = any(isinstance(piece, np.ma.MaskedArray) for piece in pieces)
    return np.ma.concatenate(pieces) if is_masked else np.concatenate(pieces)


def _joined_frames(frames: Sequence[Any]) -> Any:
    names = frames[0].columns
    for frame in frames:
        if not frame.columns.equals(names):
            raise DataError(f"one partition has the columns {list(names)}, but another {list(frame.columns)}")
    columns = {at: _joined_series([frame.iloc[:, at] for frame in frames]) for at in range(len(names))}
    joined = sys.modules["pandas"].DataFrame(columns, copy=False)
    joined.columns = names
    return joined


def _joined_series(pieces: Sequence[Any]) -> Any:
    pandas = sys.modules["pandas"]
    pieces = [pandas.Series(piece, copy=False) for piece in pieces]
    if len({piece.dtype for piece in pieces}) == 1:
        return pandas.concat(pieces, ignore_index=True)
    # A piece without values says nothing of the column's type.
    is_categorical = any(piece.dtype == "category" and piece.notna().any() for piece in pieces)
    # As Python objects, values keep their meaning whatever types the partitions gave them.
    values = pandas.concat([piece.astype(object) for piece in pieces], ignore_index=True)
    return values.astype("category") if is_categorical else values
