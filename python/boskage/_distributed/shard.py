"""The rows that one worker holds, and their positions in the whole table."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from boskage import _native
from boskage._data.dataset import DatasetArguments


class PartitionSlice(NamedTuple):
    """Consecutive rows of one of the engine's partitions."""

    partition: int
    start: int
    length: int


@dataclass(frozen=True)
class Shard:
    training: DatasetArguments
    # Where the training rows come from, in their order.
    slices: Sequence[PartitionSlice]
    # An evaluation set may be the very same object as `training`.
    evals: dict[str, DatasetArguments]


def all_gather(cluster: _native.Cluster, value: Any) -> list[Any]:
    """Every worker's value, by rank. They travel as JSON, since unpickling would run a peer's code."""
    return [json.loads(text) for text in cluster.all_gather(json.dumps(value).encode())]


def row_ranges(cluster: _native.Cluster, slices: Sequence[PartitionSlice]) -> list[tuple[int, int]]:
    """The start and the end of each slice in the whole table, which is all the partitions in order.

    Random sampling is keyed by these row numbers, so the model does not depend on who holds which rows.
    """
    partition_lengths: Counter[int] = Counter()
    for lengths_on_worker in all_gather(cluster, list(_lengths_by_partition(slices).items())):
        partition_lengths.update(dict(lengths_on_worker))
    partition_starts, total = {}, 0
    for partition in sorted(partition_lengths):
        partition_starts[partition] = total
        total += partition_lengths[partition]
    starts = [partition_starts[part.partition] + part.start for part in slices]
    return [(start, start + part.length) for start, part in zip(starts, slices, strict=True) if part.length]


def _lengths_by_partition(slices: Sequence[PartitionSlice]) -> Counter[int]:
    lengths: Counter[int] = Counter()
    for part in slices:
        lengths[part.partition] += part.length
    return lengths
