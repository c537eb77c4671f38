"""Distributes a data frame's rows among the workers, and turns each worker's rows into its shard.

Spark runs a barrier stage only if all its tasks fit at once, and never directly after `coalesce` or `union`.
So the rows are shuffled into one partition for each worker. Each row carries an id that says where it came
from, so that the model is that of the original order.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from boskage import _native
from boskage._data.dataset import DatasetArguments
from boskage._distributed.shard import PartitionSlice, Shard, all_gather
from boskage._errors import DataError, within, within_validation_data
from boskage.spark._arrow import to_values, vector_width

# `monotonically_increasing_id` has a row's position in its partition in these low bits, and the partition's
# number above them.
_POSITION_BITS = 33
# Rows go to the workers in blocks of 2 to this power.
_BLOCK_BITS = 12
# `_arrow.to_features`, or a function like it.
ReadFeatures = Callable[[pa.ChunkedArray, int | None], Any]


def distribute_rows(
    frame: DataFrame, columns: Mapping[str, Column], is_validation: Column | None, worker_count: int
) -> DataFrame:
    """`columns` are the arguments of `Dataset`. On each worker, the validation rows come last."""

    def with_ids(rows: DataFrame, *, is_validation: bool) -> DataFrame:
        return rows.select(
            *(column.alias(name) for name, column in columns.items()),
            F.monotonically_increasing_id().alias("row_id"),
            F.lit(is_validation).alias("is_validation"),
        )

    if is_validation is None:
        rows = with_ids(frame, is_validation=False)
    else:
        training = with_ids(frame.filter(~is_validation), is_validation=False)
        rows = training.union(with_ids(frame.filter(is_validation), is_validation=True))
    # Spark drops a repartition by a key that the rows were just shuffled by, and may then merge that
    # shuffle's partitions. So the key is one that no earlier step can have used.
    key = F.xxhash64("group", F.lit("boskage")) if "group" in columns else F.shiftright("row_id", _BLOCK_BITS)
    return rows.repartition(worker_count, key).sortWithinPartitions("is_validation", "row_id")


def to_shard(
    batches: Iterator[pa.RecordBatch],
    cluster: _native.Cluster,
    *,
    has_validation_set: bool,
    read_features: ReadFeatures,
) -> Shard:
    """On a worker: its shard, from its partition of what `distribute_rows` returned."""
    table = _to_table(list(batches), cluster)
    widths = all_gather(cluster, vector_width(table["X"]))
    width = min((width for width in widths if width is not None), default=None)
    training_rows = len(table) - int(np.count_nonzero(table["is_validation"].to_numpy()))
    training, evals = table.slice(0, training_rows), {}
    if has_validation_set:
        with within_validation_data():
            evals["valid"] = _to_arguments(table.slice(training_rows), width, read_features)
    return Shard(
        _to_arguments(training, width, read_features), _to_slices(training["row_id"].to_numpy()), evals
    )


def _to_table(batches: list[pa.RecordBatch], cluster: _native.Cluster) -> pa.Table:
    """A worker without rows gets no batch, so it takes the schema from its peers."""
    schemas = cluster.all_gather(batches[0].schema.serialize().to_pybytes() if batches else b"")
    if not any(schemas):
        raise DataError("the data frame has no rows")
    if batches:
        return pa.Table.from_batches(batches)
    return pa.ipc.read_schema(pa.py_buffer(next(filter(None, schemas)))).empty_table()


def _to_arguments(table: pa.Table, width: int | None, read_features: ReadFeatures) -> DatasetArguments:
    arguments = {"X": read_features(table["X"], width)}
    for name in ("y", "weight", "group", "offset"):
        if name in table.column_names:
            with within(name):
                arguments[name] = to_values(table[name])
    return arguments


def _to_slices(row_ids: NDArray[np.int64]) -> list[PartitionSlice]:
    """Each run of consecutive ids is one slice."""
    run_starts = np.flatnonzero(np.diff(row_ids, prepend=-2) != 1)
    lengths = np.diff(run_starts, append=len(row_ids))
    partitions, positions = np.divmod(row_ids[run_starts], 1 << _POSITION_BITS)
    return list(map(PartitionSlice, partitions.tolist(), positions.tolist(), lengths.tolist()))
