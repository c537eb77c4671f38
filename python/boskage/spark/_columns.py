"""Turns the column names in a stage's parameters into Spark expressions.

Each function takes the name of the parameter, such as `"labelCol"`, for its error messages.
"""

from collections.abc import Sequence

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, BooleanType, DataType, NumericType

from boskage._errors import DataError
from boskage.spark._arrow import DENSE, VECTOR_FIELD


def column_or_struct(frame: DataFrame, names: str | Sequence[str], param: str) -> Column:
    if isinstance(names, str):
        return _column(frame, names, param)
    return F.struct(*(_column(frame, name, param) for name in names))


def features_struct(frame: DataFrame, names: str | Sequence[str]) -> Column:
    """The features, as the struct that `_arrow.to_features` reads."""
    if not isinstance(names, str):
        return column_or_struct(frame, names, "featuresCol")
    column, data_type = _column(frame, names, "featuresCol"), _data_type(frame, names, "featuresCol")
    if isinstance(data_type, VectorUDT):
        return F.struct(F.unwrap_udt(column).alias(VECTOR_FIELD))
    if isinstance(data_type, ArrayType) and isinstance(data_type.elementType, NumericType):
        dense_vector = F.struct(
            F.lit(DENSE).alias("type"),
            F.size(column).alias("size"),
            column.cast("array<double>").alias("values"),
        )
        return F.struct(dense_vector.alias(VECTOR_FIELD))
    raise DataError(
        f"featuresCol {names!r} is of type {data_type.simpleString()}, but must be a vector or an array of "
        "numbers; for plain columns, give a list of their names"
    )


def boolean_column(frame: DataFrame, name: str, param: str) -> Column:
    """Nulls are refused. They pass neither a filter nor its negation, so their rows would silently vanish."""
    column, data_type = _column(frame, name, param), _data_type(frame, name, param)
    if not isinstance(data_type, BooleanType):
        raise DataError(f"{param} {name!r} is of type {data_type.simpleString()}, but must be boolean")
    if not frame.filter(column.isNull()).isEmpty():
        raise DataError(f"{param} {name!r} has nulls; fill them with true or false")
    return column


def with_new_column(frame: DataFrame, name: str | None, param: str, column: Column) -> DataFrame:
    """An empty name leaves the column out, as it does in Spark's own models."""
    if name in frame.columns:
        raise DataError(f"the data frame already has a column {name!r}; drop it, or change {param}")
    return frame.withColumn(name, column) if name else frame


def _column(frame: DataFrame, name: str, param: str) -> Column:
    """The column with exactly this name. Without the backticks, Spark would read a dot as a field access."""
    _data_type(frame, name, param)
    return frame[f"`{name.replace('`', '``')}`"]


def _data_type(frame: DataFrame, name: str, param: str) -> DataType:
    if name not in frame.columns:
        raise DataError(f"{param} names {name!r}, but the data frame has only the columns {frame.columns}")
    return frame.schema[name].dataType
