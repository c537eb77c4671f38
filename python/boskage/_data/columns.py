"""Converts one-dimensional containers to native columns. Numbers keep their type and are not copied."""

import datetime as dt
import sys
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._errors import DataError, within
from boskage._extras import too_old
from boskage._native import Column

# The seconds in each of NumPy's units of time, as a numerator and a denominator.
_SECONDS_PER_TICK = {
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
# From here on, a float64 no longer holds every integer.
_MAX_EXACT_INTEGER = 2.0**53


def is_instance(value: object, module: str, name: str) -> bool:
    """Like `isinstance(value, module.name)`, but never imports the module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_sparse(value: object) -> bool:
    """Whether it is a sparse matrix of SciPy, or of a library with the same interface."""
    return hasattr(value, "tocsr")


def is_scalar(value: Any) -> bool:
    """Whether it is a single value and not a container."""
    interfaces = "__arrow_c_stream__", "__arrow_c_array__", "__cuda_array_interface__"
    return not any(hasattr(value, interface) for interface in interfaces) and np.ndim(value) == 0


def refuse_old_arrow(values: object) -> None:
    """Older releases lack parts of the Arrow interface, without which names and types would be lost."""
    library = type(values).__module__.partition(".")[0]
    if library in ("polars", "pyarrow") and (complaint := too_old(library)):
        raise DataError(complaint)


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
    refuse_old_arrow(values)
    array = to_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"one value for each row is needed, but the shape is {array.shape}")
    return _from_array(array)


def to_array(values: Any) -> NDArray[Any]:
    """A NumPy array in host memory. Unlike with `np.asarray`, no value of a list changes on the way."""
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
    became_text = array.dtype.kind in "SU"
    may_be_rounded = array.dtype == np.float64 and (abs(array) >= _MAX_EXACT_INTEGER).any()
    return np.asarray(values, dtype=object) if became_text or may_be_rounded else array


def with_native_dtype(numbers: NDArray[Any]) -> NDArray[Any]:
    """The numbers in a type that the native code reads. They are copied only if theirs is not one."""
    dtype = numbers.dtype
    if dtype.kind == "c":
        raise DataError("Complex data not supported; pass the real and imaginary parts as columns")
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return numbers.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    return numbers if dtype.isnative else numbers.astype(dtype.newbyteorder("="))


def to_floats(values: Any, rows: int, *, allow_matrix: bool = False) -> NDArray[np.float64]:
    """A flat, row-major array with one number for each of the `rows`, or several if `allow_matrix`."""
    array = to_array(values)
    if array.ndim not in (1, 2) or len(array) != rows or (array.size != rows and not allow_matrix):
        raise DataError(f"its shape is {array.shape}, but the table has {rows} rows")
    holds_text = array.dtype == object and not {str, bytes}.isdisjoint(map(type, array.flat))
    if array.dtype.kind not in "biufO" or holds_text:
        raise DataError("it must hold numbers, not text or times")
    try:
        return np.ma.filled(array.astype(np.float64), np.nan).ravel()
    except (TypeError, ValueError) as error:
        raise DataError(f"it must hold numbers: {error}") from None


def to_numbers(values: Any) -> NDArray[np.float64]:
    """A dense float64 array of the same shape, which must have one or two dimensions."""
    array = to_array(values.toarray() if is_sparse(values) else values)
    rows = len(array) if array.ndim else 1
    return to_floats(array, rows, allow_matrix=True).reshape(array.shape)


def to_offsets(offset: Any, rows: int, *, scalar_repeats: int = 1) -> NDArray[np.float64]:
    """A flat, row-major array of offsets. A single number is repeated `scalar_repeats` times."""
    with within("offset"):
        array = to_array(offset)
        if array.ndim == 0:
            return np.repeat(to_floats(array.reshape(1), 1), scalar_repeats)
        return to_floats(array, rows, allow_matrix=True)


def _refuse_foreign_array(values: object) -> None:
    """Explains why NumPy has taken an array of another library for a single object."""
    kind = type(values).__name__
    if hasattr(values, "__cuda_array_interface__"):
        raise DataError(f"the {kind} is on a GPU, but is needed on the host; copy it to a NumPy array")
    if hasattr(values, "__arrow_c_array__"):
        raise DataError(
            f"the {kind} offers an Arrow array, but a stream (__arrow_c_stream__) is needed; "
            "convert it with pyarrow.record_batch, or for one column with pyarrow.array"
        )


def _from_array(array: NDArray[Any]) -> Column:
    kind = array.dtype.kind
    if isinstance(array, np.ma.MaskedArray):
        if kind in "biuf":
            return _from_masked(array.data, np.ma.getmaskarray(array))
        return _from_objects(np.array(array.tolist(), dtype=object))
    if kind in "biufc":
        return Column.numbers(with_native_dtype(array))
    if kind in "Mm":
        return _from_times(with_native_dtype(array))
    if kind in "OSUT":
        return _from_objects(array.astype(object, copy=False))
    raise DataError(f"values of type {array.dtype} are not numbers, text or times; convert them")


def _from_masked(numbers: NDArray[Any], is_missing: NDArray[np.bool_]) -> Column:
    return Column.numbers(with_native_dtype(numbers), np.packbits(~is_missing, bitorder="little"))


def _from_times(times: NDArray[Any], *, has_zone: bool = False) -> Column:
    is_duration = times.dtype.kind == "m"
    unit, _ = np.datetime_data(times.dtype)
    if unit not in _SECONDS_PER_TICK:
        if is_duration:
            raise DataError("durations in months or years have no fixed length; convert them to days")
        unit = "D"
    if unit != "generic":
        # This also removes a multiplier, as in datetime64[10s].
        times = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False)
    kind = "duration" if is_duration else "instant" if has_zone else "local_time"
    return Column.times(times.view(np.int64), *_SECONDS_PER_TICK[unit], kind)


def _from_instants(
    in_utc: NDArray[Any], zones: Iterable[dt.tzinfo], utc_offsets: Callable[[], NDArray[Any]]
) -> Column:
    """Times that were given in these `zones`. Unless those have one name, each row's offset counts."""
    column = _from_times(in_utc, has_zone=True)
    # zoneinfo has the name as `key`, and pytz as `zone`.
    names = {
        "UTC" if zone == dt.timezone.utc else getattr(zone, "key", getattr(zone, "zone", None))
        for zone in zones
    }
    if len(names) == 1 and (name := names.pop()):
        return column.in_zone(name)
    is_present = ~np.isnat(in_utc)
    seconds = in_utc[is_present].astype("M8[s]").astype(np.int64)
    return column.with_utc_offsets(seconds, utc_offsets()[is_present].astype("m8[s]").astype(np.int32))


def _from_pandas(array: Any) -> Column:
    pandas = sys.modules["pandas"]
    if isinstance(array, pandas.Categorical):
        categories = array.categories.tolist()
        holds_times = bool(categories) and isinstance(categories[0], (*_TIME_TYPES, pandas.Period))
        if not holds_times:
            if pandas.Interval in set(map(type, categories)):
                categories = list(map(_interval_as_text, categories))
            return Column.from_codes(array.codes, categories, bool(array.ordered))
        array = array.categories.array.take(array.codes, allow_fill=True)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return to_column(array.__arrow_array__())
    nullable_numbers = pandas.arrays.IntegerArray, pandas.arrays.FloatingArray, pandas.arrays.BooleanArray
    if isinstance(array, nullable_numbers):
        numbers = array.to_numpy(array.dtype.numpy_dtype, na_value=array.dtype.type(0))
        return _from_masked(numbers, array.isna())
    if isinstance(array, pandas.arrays.PeriodArray):
        array = array.to_timestamp()
    if isinstance(array.dtype, pandas.DatetimeTZDtype):
        in_utc = np.asarray(array.tz_convert(None))
        return _from_instants(in_utc, [array.tz], lambda: np.asarray(array.tz_localize(None)) - in_utc)
    return _from_array(np.asarray(array))


def _interval_as_text(category: Any) -> Any:
    """Spells an interval of `pandas.cut` the same whether its ends are integers or floats."""
    if not is_instance(category, "pandas", "Interval"):
        return category
    left, right = (float(end) if isinstance(end, Real) else end for end in (category.left, category.right))
    opening = "[" if category.closed_left else "("
    closing = "]" if category.closed_right else ")"
    return f"{opening}{left}, {right}{closing}"


def _from_objects(objects: NDArray[np.object_]) -> Column:
    first = next((value for value in objects if not _is_missing(value)), None)
    if not isinstance(first, _TIME_TYPES):
        return Column.from_objects(objects)
    kind = _to_numpy_time(first).dtype.kind
    times = np.full(len(objects), "NaT", f"{kind}8[us]")
    for row, value in enumerate(objects):
        if _is_missing(value):
            continue
        if not isinstance(value, _TIME_TYPES) or _to_numpy_time(value).dtype.kind != kind:
            raise DataError(f"row {row}: {value!r} is not of the same kind as {first!r}", row=row)
        if _has_zone(value) != _has_zone(first):
            raise DataError(f"row {row}: only one of {value!r} and {first!r} has a time zone", row=row)
        times[row] = _to_numpy_time(value)
    if not _has_zone(first):
        return _from_times(times)
    zones = {id(value.tzinfo): value.tzinfo for value in objects if not _is_missing(value)}
    return _from_instants(
        times,
        zones.values(),
        lambda: np.array([None if _is_missing(value) else value.utcoffset() for value in objects], "m8[s]"),
    )


def _is_missing(value: object) -> bool:
    # NaN and NaT differ from themselves. An array compares to an array, which is never `True`.
    return value is None or type(value).__name__ == "NAType" or (value != value) is True


def _has_zone(value: object) -> bool:
    return isinstance(value, dt.datetime) and value.utcoffset() is not None


def _to_numpy_time(value: Any) -> Any:
    """A time of day becomes the duration since midnight, and a time with a zone becomes UTC."""
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value, tzinfo=None) - dt.datetime.min
    elif _has_zone(value):
        value = value.astimezone(dt.timezone.utc).replace(tzinfo=None)
    return np.timedelta64(value) if isinstance(value, dt.timedelta | np.timedelta64) else np.datetime64(value)
