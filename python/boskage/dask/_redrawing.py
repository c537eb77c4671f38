"""A check that the collections which Dask must compute again still match those that it has kept.

Dask takes every task to give the same result each time. If one does not, as with unseeded random numbers,
then labels that were persisted belong to an earlier draw of the table than the one that a fit would get.
"""

import sys
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from dask.base import tokenize
from dask.core import get_dependencies
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from distributed import Client, Future

from boskage._errors import DataError
from boskage.dask._partitions import Partitions


def at_risk(client: Client, partitions: Partitions) -> list[str]:
    """The collections that are yet to be computed, and not from all that the cluster keeps of the others."""
    in_memory = {key for keys in client.has_what().values() for key in keys}
    pieces = {name: [it[name] for it in partitions] for name in partitions[0]}
    kept = {name: _kept_sources(of_one, in_memory) for name, of_one in pieces.items()}
    all_kept = set().union(*(keys for keys, _ in kept.values()))
    return [name for name, (keys, has_others) in kept.items() if has_others and keys != all_kept]


def _kept_sources(pieces: list[Delayed], in_memory: set[Hashable]) -> tuple[set[Hashable], bool]:
    """The results on the cluster that the pieces are computed from, and whether they have other sources."""
    graphs = {id(it.dask): it.dask for it in pieces}
    graph = {key: task for it in graphs.values() for key, task in it.items()}
    kept, has_others = set[Hashable](), False
    pending = [it.key for it in pieces]
    seen = set(pending)
    while pending:
        key = pending.pop()
        if key in in_memory or key not in graph or isinstance(graph[key], Future):
            kept.add(key)
            continue
        task = graph[key]
        sources = getattr(task, "dependencies", None) or get_dependencies(graph, key)
        has_others |= not sources
        pending.extend(set(sources) - seen)
        seen.update(sources)
    return kept, has_others


def start_hashing(client: Client, pieces: list[Any]) -> list["Future[str]"]:
    """A hash of each piece's content. A piece is a future, or is computed for this and then dropped."""
    tasks = [delayed(_content_hash, pure=False)(piece) for piece in pieces]
    keys = [it.key for it in tasks]
    # Without the other collections' tasks, which the scheduler may know in another form.
    graph = HighLevelGraph.merge(*(it.dask for it in tasks)).cull(set(keys))
    return list(client.get(graph, keys, sync=False))


def _content_hash(piece: Any) -> str:
    """Dask's own token also depends on the layout in memory, which changes when a piece is moved."""
    if hasattr(piece, "tocsr"):
        matrix = piece.tocsr().sorted_indices()
        return tokenize(*map(_content_hash, (matrix.indptr, matrix.indices, matrix.data)))
    if hasattr(piece, "to_numpy"):
        piece = sys.modules["pandas"].util.hash_pandas_object(piece, index=False).to_numpy()
    values = np.ascontiguousarray(np.ma.filled(piece))
    return tokenize(repr(values.tolist()) if values.dtype == object else values)


def compare(first: Mapping[Any, str], second: Mapping[Any, str]) -> None:
    """Each has a hash for each set's number, partition's number and collection's name."""
    for (index, at, name), token in first.items():
        if second[index, at, name] != token:
            raise DataError(
                f"partition {at} of {name} comes out differently each time that it is computed, so it does "
                "not match what is already persisted; persist them together, as with "
                "X, y = dask.persist(X, y), or seed its random numbers"
            )
