"""The columns that the user has named, as Spark expressions."""

from collections.abc import Sequence

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, BooleanType, DataType, NumericType

from boskage._errors import DataError
from boskage.spark._arrow import VECTOR


def named(frame: DataFrame, name: str, setting: str) -> Column:
    """The column of exactly that name, which the parameter `setting` gave."""
    _type_of(frame, name, setting)
    return frame[f"`{name.replace('`', '``')}`"]


def one_or_several(frame: DataFrame, names: str | Sequence[str], setting: str) -> Column:
    if isinstance(names, str):
        return named(frame, names, setting)
    return F.struct(*(named(frame, name, setting) for name in names))


def features(frame: DataFrame, names: str | Sequence[str]) -> Column:
    """A struct, as `to_features` reads it."""
    if not isinstance(names, str):
        return one_or_several(frame, names, "featuresCol")
    column, kind = named(frame, names, "featuresCol"), _type_of(frame, names, "featuresCol")
    if isinstance(kind, VectorUDT):
        return F.struct(F.unwrap_udt(column).alias(VECTOR))
    if isinstance(kind, ArrayType) and isinstance(kind.elementType, NumericType):
        dense = (
            F.lit(1).alias("type"),
            F.size(column).alias("size"),
            column.cast("array<double>").alias("values"),
        )
        return F.struct(F.struct(*dense).alias(VECTOR))
    raise DataError(
        f"featuresCol {names!r} is of type {kind.simpleString()}, but must be a vector or an array of "
        "numbers; for plain columns, give a list of their names"
    )


def flag(frame: DataFrame, name: str, setting: str) -> Column:
    """A null would otherwise pass no filter, and its row would be lost without a word."""
    column, kind = named(frame, name, setting), _type_of(frame, name, setting)
    if not isinstance(kind, BooleanType):
        raise DataError(f"{setting} {name!r} is of type {kind.simpleString()}, but must be boolean")
    if not frame.filter(column.isNull()).isEmpty():
        raise DataError(f"{setting} {name!r} has nulls; fill them with true or false")
    return column


def _type_of(frame: DataFrame, name: str, setting: str) -> DataType:
    if name not in frame.columns:
        raise DataError(f"{setting} names {name!r}, but the data frame has only the columns {frame.columns}")
    return frame.schema[name].dataType
