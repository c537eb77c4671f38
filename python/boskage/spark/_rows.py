"""A data frame's rows on their way to the workers, with the places that they came from.

Spark runs a barrier stage only if all its tasks fit at once, and never straight after `coalesce` or `union`.
So the rows are shuffled into a partition for each worker, and carry their old places with them.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from boskage import _native
from boskage._distributed.shard import Rows, Run, Shard, gather
from boskage._errors import DataError, within
from boskage.spark._arrow import to_features, to_values, width_of

# `monotonically_increasing_id` has a row's place in its partition in so many low bits.
_PLACE_BITS = 33
# Rows are dealt to the workers in blocks of 2 to this power.
_BLOCK_BITS = 12


def deal(frame: DataFrame, columns: Mapping[str, Column], held_out: Column | None, workers: int) -> DataFrame:
    """`columns` are arguments of `Dataset`. Rows for which `held_out` is true are to be measured on."""

    def placed(rows: DataFrame, *, is_held_out: bool) -> DataFrame:
        return rows.select(
            *(column.alias(name) for name, column in columns.items()),
            F.monotonically_increasing_id().alias("place"),
            F.lit(is_held_out).alias("is_held_out"),
        )

    if held_out is None:
        rows = placed(frame, is_held_out=False)
    else:
        training, others = frame.filter(~held_out), frame.filter(held_out)
        rows = placed(training, is_held_out=False).union(placed(others, is_held_out=True))
    # Spark drops a repartition by a key that the rows were just shuffled by, and may then merge that
    # shuffle's partitions. So the key is one that no earlier step can have used.
    key = F.xxhash64("group", F.lit("boskage")) if "group" in columns else F.shiftright("place", _BLOCK_BITS)
    return rows.repartition(workers, key).sortWithinPartitions("is_held_out", "place")


def to_shard(batches: Iterator[pa.RecordBatch], is_validated: bool, cluster: _native.Cluster) -> Shard:
    """On a worker, what `deal` gave it."""
    table = _table(list(batches), cluster)
    widths = {it for it in gather(cluster, width_of(table["X"])) if it is not None}
    width = min(widths, default=None)
    cut = len(table) - int(np.count_nonzero(table["is_held_out"].to_numpy()))
    training, evals = table.slice(0, cut), {}
    if is_validated:
        with within("validation data"):
            evals["valid"] = _rows(table.slice(cut), width)
    return Shard(_rows(training, width), _runs(training["place"].to_numpy()), evals)


def _table(batches: list[pa.RecordBatch], cluster: _native.Cluster) -> pa.Table:
    """A worker without rows gets no batch, so it learns the columns from its peers."""
    schemas = cluster.all_gather(batches[0].schema.serialize().to_pybytes() if batches else b"")
    if not any(schemas):
        raise DataError("the data frame has no rows")
    if batches:
        return pa.Table.from_batches(batches)
    return pa.ipc.read_schema(pa.py_buffer(next(filter(None, schemas)))).empty_table()


def _rows(table: pa.Table, width: int | None) -> Rows:
    rows = {"X": to_features(table["X"], width)}
    for name in ("y", "weight", "group", "offset"):
        if name in table.column_names:
            with within(name):
                rows[name] = to_values(table[name])
    return rows


def _runs(places: NDArray[np.int64]) -> list[Run]:
    starts = np.flatnonzero(np.diff(places, prepend=-2) != 1)
    lengths = np.diff(starts, append=len(places))
    partitions, firsts = np.divmod(places[starts], 1 << _PLACE_BITS)
    return list(map(Run, partitions.tolist(), firsts.tolist(), lengths.tolist()))
