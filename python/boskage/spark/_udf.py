"""A Python function of Arrow arrays as a Spark column, on every supported version of Spark."""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas import functions as udfs
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import DataType, LongType, StructField, StructType, TimestampType


def arrow_column(
    function: Callable[..., pa.Array], result_type: pa.DataType, frame: DataFrame, inputs: Sequence[Column]
) -> Column:
    """The `function` gets a batch of each of the `inputs`, which are expressions on the `frame`."""
    spark_type: Any = from_arrow_type(result_type)
    if hasattr(udfs, "arrow_udf"):
        # PySpark's stubs ask for the function type, but it warns if that is given.
        column: Column = udfs.arrow_udf(lambda *batch: function(*batch), spark_type)(*inputs)  # type: ignore[call-overload]
        return column

    # Before Spark 4.1 a batch comes through pandas, one plain column at a time.
    types = [field.dataType for field in frame.select(*inputs).schema]

    def through_pandas(batch: Sequence[Any]) -> Any:
        leaves = iter(batch)
        return function(*(_rebuild(data_type, leaves) for data_type in types)).to_pandas()

    # Spark would try to read the annotations of a named function.
    leaves = [leaf for pair in zip(inputs, types, strict=True) for leaf in _leaves(*pair)]
    return udfs.pandas_udf(lambda *batch: through_pandas(batch), spark_type)(*leaves)  # type: ignore[call-overload, no-any-return]


def _leaves(column: Column, data_type: DataType) -> list[Column]:
    """Its plain columns. pandas would round long integers and shift times, so those travel as digits."""
    if isinstance(data_type, StructType):
        # By position, since names may repeat.
        renamed = StructType([StructField(str(at), field.dataType) for at, field in enumerate(data_type)])
        fields = column.cast(renamed)
        return [leaf for field in renamed for leaf in _leaves(fields[field.name], field.dataType)]
    if isinstance(data_type, TimestampType):
        return [F.unix_micros(column).cast("string")]
    return [column.cast("string") if isinstance(data_type, LongType) else column]


def _rebuild(data_type: DataType, leaves: Any) -> pa.Array:
    """The inverse of `_leaves`, which takes what it needs from an iterator of series."""
    if isinstance(data_type, StructType):
        fields = [_rebuild(field.dataType, leaves) for field in data_type]
        return pa.StructArray.from_arrays(fields, data_type.names)
    if isinstance(data_type, LongType | TimestampType):
        return pa.array(next(leaves), pa.string()).cast(pa.int64()).cast(to_arrow_type(data_type))
    return pa.array(next(leaves), to_arrow_type(data_type))
