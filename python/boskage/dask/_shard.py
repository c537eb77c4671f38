"""On a worker: concatenates the partitions that it holds into its shard."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from boskage import _native
from boskage._data.columns import is_instance, is_sparse
from boskage._data.dataset import DatasetArguments
from boskage._data.indexes import has_index, indexes_differ
from boskage._distributed.shard import PartitionSlice, Shard, all_gather
from boskage._errors import DataError, within, within_eval_set

# One partition's pieces of `X`, `y` and so on. The offset may be a float, which applies to all rows.
Pieces = Mapping[str, Any]
# The partitions of one set that a worker holds, by their numbers.
LocalPartitions = Mapping[int, Pieces]


def to_shard(
    training: LocalPartitions, evals: Mapping[str, LocalPartitions | None], cluster: _native.Cluster
) -> Shard:
    """An evaluation set that is `None` stands for the training set."""
    training_arguments = _to_arguments(training, cluster)
    eval_arguments = {}
    for name, partitions in evals.items():
        with within_eval_set(name):
            eval_arguments[name] = (
                training_arguments if partitions is None else _to_arguments(partitions, cluster)
            )
    slices = [PartitionSlice(number, 0, training[number]["X"].shape[0]) for number in sorted(training)]
    return Shard(training_arguments, slices, eval_arguments)


def without_rows(piece: Any) -> Any:
    """An empty piece with the same columns, for a worker that holds no partition of a set."""
    if isinstance(piece, float):
        return piece
    if is_sparse(piece) and piece.ndim == 2:
        piece = piece.tocsr()
    return getattr(piece, "iloc", piece)[:0].copy()


def _to_arguments(partitions: LocalPartitions, cluster: _native.Cluster) -> DatasetArguments:
    for number, pieces in partitions.items():
        with within(f"partition {number}"):
            _check_lengths(pieces)
    ordered = [partitions[number] for number in sorted(partitions)]
    _check_indexes(ordered, cluster)
    # The dtypes of an empty partition are only Dask's guesses.
    non_empty = [pieces for pieces in ordered if pieces["X"].shape[0]] or ordered[:1]
    arguments = {name: _concatenate([pieces[name] for pieces in non_empty]) for name in non_empty[0]}
    if "lower" in arguments:
        arguments["label_bounds"] = arguments.pop("lower"), arguments.pop("upper")
    return arguments


def _check_lengths(pieces: Pieces) -> None:
    rows = pieces["X"].shape[0]
    for name, piece in pieces.items():
        if not isinstance(piece, float) and piece.shape[0] != rows:
            raise DataError(f"{name} has {piece.shape[0]} rows there, but X has {rows}; partition them alike")


def _check_indexes(partitions: Sequence[Pieces], cluster: _native.Cluster) -> None:
    """Fails if a collection's index is a permutation of that of `X`, within partitions or across them."""

    def unordered_hash(name: str) -> int:
        """The sum of the hashes of the index labels on all workers."""
        indexes = [pieces[name].index for pieces in partitions if has_index(pieces[name])]
        hashes = [sys.modules["pandas"].util.hash_pandas_object(index).to_numpy().sum() for index in indexes]
        return sum(all_gather(cluster, sum(map(int, hashes)))) % 2**64

    differ_here = {
        name
        for pieces in partitions
        for name, piece in pieces.items()
        if has_index(piece) and has_index(pieces["X"]) and indexes_differ(piece.index, pieces["X"].index)
    }
    differ_anywhere = {name for names in all_gather(cluster, sorted(differ_here)) for name in names}
    for name in sorted(differ_anywhere):
        if unordered_hash(name) == unordered_hash("X"):
            raise DataError(
                f"{name} has the index of X in another order, as after separate shuffles, but rows are "
                "paired by position; take both from one persisted data frame"
            )


def _concatenate(pieces: Sequence[Any]) -> Any:
    first = pieces[0]
    if len(pieces) == 1 or isinstance(first, float):
        return first
    if is_instance(first, "pandas", "DataFrame"):
        return _concatenate_frames(pieces)
    if is_instance(first, "pandas", "Series") or is_instance(first, "pandas", "Index"):
        return _concatenate_series(pieces)
    if any(map(is_sparse, pieces)):
        import scipy.sparse

        blocks = [piece.tocsr() if is_sparse(piece) else scipy.sparse.csr_matrix(piece) for piece in pieces]
        return scipy.sparse.vstack(blocks, format="csr")
    is_masked = any(isinstance(piece, np.ma.MaskedArray) for piece in pieces)
    return np.ma.concatenate(pieces) if is_masked else np.concatenate(pieces)


def _concatenate_frames(frames: Sequence[Any]) -> Any:
    names = frames[0].columns
    for frame in frames:
        if not frame.columns.equals(names):
            raise DataError(f"one partition has the columns {list(names)}, but another {list(frame.columns)}")
    # Columns are taken by position, since names may repeat.
    columns = {
        position: _concatenate_series([frame.iloc[:, position] for frame in frames])
        for position in range(len(names))
    }
    concatenated = sys.modules["pandas"].DataFrame(columns, copy=False)
    concatenated.columns = names
    return concatenated


def _concatenate_series(pieces: Sequence[Any]) -> Any:
    pandas = sys.modules["pandas"]
    pieces = [pandas.Series(piece, copy=False) for piece in pieces]
    if len({piece.dtype for piece in pieces}) == 1:
        return pandas.concat(pieces, ignore_index=True)
    # A piece with only missing values says nothing about the column's type.
    is_categorical = any(piece.dtype == "category" and piece.notna().any() for piece in pieces)
    # As Python objects, the values keep their meaning whatever dtypes the partitions gave them.
    values = pandas.concat([piece.astype(object) for piece in pieces], ignore_index=True)
    return values.astype("category") if is_categorical else values
