"""The rows that one worker holds, and their place in the whole table."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from boskage import _native

# Arguments of `Dataset`, by name.
Rows = dict[str, Any]


class Run(NamedTuple):
    """Rows that follow one another in one of the engine's partitions, from its row `start` on."""

    partition: int
    start: int
    rows: int


@dataclass(frozen=True)
class Shard:
    """`runs` cover `rows`, in rising order. An evaluation set may be the very same `rows`."""

    rows: Rows
    runs: Sequence[Run]
    evals: dict[str, Rows]


def gather(cluster: _native.Cluster, value: Any) -> list[Any]:
    """Every worker's value, by rank. They travel as JSON, so that a peer's bytes are never run."""
    return [json.loads(text) for text in cluster.all_gather(json.dumps(value).encode())]


def row_ranges(cluster: _native.Cluster, runs: Sequence[Run]) -> list[tuple[int, int]]:
    """The rows' numbers in the table that the partitions make, one after another."""
    own: Counter[int] = Counter()
    for run in runs:
        own[run.partition] += run.rows
    lengths: Counter[int] = Counter()
    for counts in gather(cluster, list(own.items())):
        lengths.update(dict(counts))
    partitions = sorted(lengths)
    firsts = dict(zip(partitions, accumulate((lengths[it] for it in partitions), initial=0), strict=False))
    return [(firsts[at] + start, firsts[at] + start + rows) for at, start, rows in runs if rows]
