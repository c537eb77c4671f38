"""Detects partitions that come out differently each time that they are computed.

Dask assumes that every task is deterministic. Suppose that `X` comes from unseeded random numbers, and only
the `y` that was derived from it is persisted. A fit would compute a new `X` that no longer matches `y`. So
collections in that situation are computed twice, and their hashes are compared.
"""

import sys
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from dask.base import tokenize
from dask.core import get_dependencies
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from distributed import Client, Future

from boskage._data.columns import is_sparse
from boskage._errors import DataError
from boskage.dask._partitions import Partitions


class PieceId(NamedTuple):
    set_position: int
    partition: int
    name: str


class _Sources(NamedTuple):
    """What a collection is computed from."""

    # The results that are already in the cluster's memory.
    persisted: set[Hashable]
    # Whether it also depends on tasks that start from scratch.
    has_fresh_tasks: bool


def pieces_at_risk(client: Client, sets: list[Partitions]) -> list[PieceId]:
    """The pieces that are computed afresh, while another collection of their set uses persisted results."""
    in_memory = {key for keys in client.has_what().values() for key in keys}
    at_risk = []
    for set_position, partitions in enumerate(sets):
        sources = {
            name: _find_sources([pieces[name] for pieces in partitions], in_memory) for name in partitions[0]
        }
        all_persisted = set().union(*(source.persisted for source in sources.values()))
        for name, source in sources.items():
            if source.has_fresh_tasks and source.persisted != all_persisted:
                at_risk += [PieceId(set_position, partition, name) for partition in range(len(partitions))]
    return at_risk


def submit_hashes(client: Client, pieces: list[Any]) -> list["Future[str]"]:
    """Hashes the content of each piece. A `Delayed` piece is computed for this, and then dropped."""
    tasks = [delayed(_content_hash, pure=False)(piece) for piece in pieces]
    keys = [task.key for task in tasks]
    # The tasks of the other collections are left out, since the scheduler may know them in another form.
    graph = HighLevelGraph.merge(*(task.dask for task in tasks)).cull(set(keys))
    return list(client.get(graph, keys, sync=False))


def check_hashes_match(pieces: list[PieceId], first: list[str], second: list[str]) -> None:
    for piece, first_hash, second_hash in zip(pieces, first, second, strict=True):
        if first_hash != second_hash:
            raise DataError(
                f"partition {piece.partition} of {piece.name} comes out differently each time that it is "
                "computed, so it does not match what is already persisted; persist them together, as with "
                "X, y = dask.persist(X, y), or seed its random numbers"
            )


def _find_sources(pieces: list[Delayed], in_memory: set[Hashable]) -> _Sources:
    distinct_graphs = {id(piece.dask): piece.dask for piece in pieces}
    graph = {key: task for part in distinct_graphs.values() for key, task in part.items()}
    persisted, has_fresh_tasks = set[Hashable](), False
    stack = [piece.key for piece in pieces]
    seen = set(stack)
    while stack:
        key = stack.pop()
        if key in in_memory or key not in graph or isinstance(graph[key], Future):
            persisted.add(key)
            continue
        dependencies = getattr(graph[key], "dependencies", None) or get_dependencies(graph, key)
        has_fresh_tasks |= not dependencies
        stack.extend(set(dependencies) - seen)
        seen.update(dependencies)
    return _Sources(persisted, has_fresh_tasks)


def _content_hash(piece: Any) -> str:
    """Dask's own token also depends on the layout in memory, which changes when a piece is moved."""
    if is_sparse(piece):
        matrix = piece.tocsr().sorted_indices()
        return tokenize(*map(_content_hash, (matrix.indptr, matrix.indices, matrix.data)))
    if hasattr(piece, "to_numpy"):
        piece = sys.modules["pandas"].util.hash_pandas_object(piece, index=False).to_numpy()
    values = np.ascontiguousarray(np.ma.filled(piece))
    return tokenize(repr(values.tolist()) if values.dtype == object else values)
