"""One-dimensional containers as native columns. Numbers are not copied, and keep their type."""

import datetime as dt
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._errors import DataError, within
from boskage._native import Column

# NumPy's units of time, as so many seconds per so many counts.
_TICKS = {
    "W": (604_800, 1),
    "D": (86_400, 1),
    "h": (3_600, 1),
    "m": (60, 1),
    "s": (1, 1),
    "ms": (1, 10**3),
    "us": (1, 10**6),
    "ns": (1, 10**9),
    "ps": (1, 10**12),
    "fs": (1, 10**15),
    "as": (1, 10**18),
    "generic": (1, 1),
}
_TIME_TYPES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)


def is_instance(value: object, module: str, name: str) -> bool:
    """Like `isinstance`, for a library that may not have been imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def to_column(values: Any) -> Column:
    if isinstance(values, Column):
        return values
    if is_instance(values, "pandas", "Series") or is_instance(values, "pandas", "Index"):
        return _from_pandas(values.array)
    if is_instance(values, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(values)
    if is_instance(values, "pyarrow", "Array"):
        values = sys.modules["pyarrow"].chunked_array([values])
    if hasattr(values, "__arrow_c_stream__") and not hasattr(values, "columns"):
        return Column.from_arrow(values)
    array = to_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"one value for each row is needed, but the shape is {array.shape}")
    return from_array(array)


def to_array(values: Any) -> NDArray[Any]:
    """A NumPy array on the host, in which numbers that stood beside text are still numbers."""
    if is_instance(values, "torch", "Tensor"):
        values = values.detach().cpu()
        values = values.float() if "bfloat16" in str(values.dtype) else values
    elif is_instance(values, "cupy", "ndarray"):
        values = values.get()
    if isinstance(values, np.ma.MaskedArray):
        return values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DataError(f"the values do not make a rectangular array: {error}") from None
    if array.ndim == 0 and array.dtype == object:
        _refuse_foreign_array(values)
    if not isinstance(values, Sequence):
        return array
    # Given a list, NumPy turns numbers beside text into text, and long integers beside floats into floats.
    is_lossy = array.dtype.kind in "SU" or (array.dtype == np.float64 and (abs(array) >= 2.0**53).any())
    return np.asarray(values, dtype=object) if is_lossy else array


def _refuse_foreign_array(values: object) -> None:
    """For what NumPy took for a single object, since it does not know its interface."""
    kind = type(values).__name__
    if hasattr(values, "__cuda_array_interface__"):
        raise DataError(f"the {kind} is on a GPU, but is needed on the host; copy it to a NumPy array")
    if hasattr(values, "__arrow_c_array__"):
        raise DataError(
            f"the {kind} offers an Arrow array, but a stream (__arrow_c_stream__) is needed; "
            "convert it with pyarrow.record_batch, or for one column with pyarrow.array"
        )


def is_one_value(value: Any) -> bool:
    """As opposed to a container of them."""
    interfaces = "__arrow_c_stream__", "__arrow_c_array__", "__cuda_array_interface__"
    return not (any(hasattr(value, it) for it in interfaces) or np.ndim(value))


def readable(numbers: NDArray[Any]) -> NDArray[Any]:
    """The numbers in a type that the native code reads; the same array if they are in one."""
    dtype = numbers.dtype
    if dtype.kind == "c":
        raise DataError("Complex data not supported; pass the real and imaginary parts as columns")
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return numbers.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    return numbers if dtype.isnative else numbers.astype(dtype.newbyteorder("="))


def from_array(array: NDArray[Any]) -> Column:
    if isinstance(array, np.ma.MaskedArray):
        if array.dtype.kind in "biuf":
            return _masked(array.data, np.ma.getmaskarray(array))
        return _from_objects(np.array(array.tolist(), dtype=object))
    kind = array.dtype.kind
    if kind in "biufc":
        return Column.numbers(readable(array))
    if kind in "Mm":
        return _from_times(readable(array))
    if kind in "OSUT":
        return _from_objects(array.astype(object, copy=False))
    raise DataError(f"values of type {array.dtype} are not numbers, text or times; convert them")


def _masked(numbers: NDArray[Any], is_missing: NDArray[np.bool_]) -> Column:
    return Column.numbers(readable(numbers), np.packbits(~is_missing, bitorder="little"))


def _from_times(times: NDArray[Any], *, has_zone: bool = False) -> Column:
    are_moments = times.dtype.kind == "M"
    unit, _ = np.datetime_data(times.dtype)
    if unit not in _TICKS and not are_moments:
        raise DataError("durations in months or years have no fixed length; convert them to days")
    unit = unit if unit in _TICKS else "D"
    if unit != "generic":
        times = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False)
    kind = "duration" if not are_moments else "instant" if has_zone else "local_time"
    return Column.times(times.view(np.int64), *_TICKS[unit], kind)


def _from_pandas(array: Any) -> Column:
    pandas = sys.modules["pandas"]
    if isinstance(array, pandas.Categorical):
        levels = array.categories.tolist()
        if not any(isinstance(level, (*_TIME_TYPES, pandas.Period)) for level in levels[:1]):
            return Column.from_codes(array.codes, [_interval_as_text(level) for level in levels])
        array = array.categories.array.take(array.codes, allow_fill=True)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return Column.from_arrow(array.__arrow_array__())
    if isinstance(
        array, pandas.arrays.IntegerArray | pandas.arrays.FloatingArray | pandas.arrays.BooleanArray
    ):
        return _masked(array.to_numpy(array.dtype.numpy_dtype, na_value=array.dtype.type(0)), array.isna())
    if isinstance(array, pandas.arrays.PeriodArray):
        array = array.to_timestamp()
    if isinstance(array.dtype, pandas.DatetimeTZDtype):
        return _from_times(np.asarray(array.tz_convert(None)), has_zone=True)
    return from_array(np.asarray(array))


def _interval_as_text(level: Any) -> Any:
    if not is_instance(level, "pandas", "Interval"):
        return level
    left, right = (float(end) if isinstance(end, Real) else end for end in (level.left, level.right))
    opening, closing = "[" if level.closed_left else "(", "]" if level.closed_right else ")"
    return f"{opening}{left}, {right}{closing}"


def _is_missing(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType" or (value != value) is True


def _from_objects(objects: NDArray[np.object_]) -> Column:
    first = next((value for value in objects if not _is_missing(value)), None)
    if not isinstance(first, _TIME_TYPES):
        return Column.from_objects(objects)
    dtype = _to_time(first).dtype.char + "8[us]"
    times = np.full(len(objects), "NaT", dtype)
    for row, value in enumerate(objects):
        if not _is_missing(value):
            if not isinstance(value, _TIME_TYPES) or _to_time(value).dtype.char != dtype[0]:
                raise DataError(f"row {row}: {value!r} is not of the same kind as {first!r}")
            if _has_zone(value) != _has_zone(first):
                raise DataError(f"row {row}: only one of {value!r} and {first!r} has a time zone")
            times[row] = _to_time(value)
    return _from_times(times, has_zone=_has_zone(first))


def _has_zone(value: object) -> bool:
    return isinstance(value, dt.datetime) and value.utcoffset() is not None


def _to_time(value: Any) -> Any:
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value, tzinfo=None) - dt.datetime.min
    elif _has_zone(value):
        value = value.astimezone(dt.timezone.utc).replace(tzinfo=None)
    return np.timedelta64(value) if isinstance(value, dt.timedelta | np.timedelta64) else np.datetime64(value)


def to_floats(values: Any, rows: int, dimensions: int = 1) -> NDArray[np.float64]:
    """Plain numbers for each row, row after row."""
    array = to_array(values)
    if not 1 <= array.ndim <= 2 or len(array) != rows or (dimensions == 1 and array.size != rows):
        raise DataError(f"its shape is {array.shape}, but the table has {rows} rows")
    if array.dtype.kind not in "biufO" or (array.dtype == object and {str, bytes} & {*map(type, array.flat)}):
        raise DataError("it must hold numbers, not text or times")
    try:
        return np.ma.filled(array.astype(np.float64), np.nan).ravel()
    except (TypeError, ValueError) as error:
        raise DataError(f"it must hold numbers: {error}") from None


def to_numbers(values: Any) -> NDArray[np.float64]:
    """Plain numbers in the shape that they have, of one or two dimensions."""
    array = to_array(values.toarray() if hasattr(values, "tocsr") else values)
    return to_floats(array, len(array) if array.ndim else 1, dimensions=2).reshape(array.shape)


def to_offsets(offset: Any, rows: int, copies: int = 1) -> NDArray[np.float64]:
    """If `offset` is one number, the result has so many `copies` of it."""
    with within("offset"):
        if (array := to_array(offset)).ndim == 0:
            return np.repeat(to_floats(array.reshape(1), 1), copies)
        return to_floats(array, rows, dimensions=2)
