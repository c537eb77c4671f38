"""Arrays on a GPU, by the CUDA array interface."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boskage._errors import DataError


@dataclass(frozen=True)
class DeviceArray:
    """A matrix as the native code takes it. Strides are in bytes."""

    owner: object
    address: int
    dtype: tuple[str, int]
    shape: tuple[int, int]
    strides: tuple[int, int]


def to_device_array(array: Any) -> DeviceArray:
    """For an array of two axes, or of one, which becomes a column."""
    interface = array.__cuda_array_interface__
    dtype = np.dtype(interface["typestr"])
    if interface.get("mask") is not None or not dtype.isnative:
        raise DataError("an array on a GPU cannot be masked or byte-swapped; use NaN for missing values")
    rows, columns = (*interface["shape"], 1)[:2]
    strides = (*(interface.get("strides") or [columns * dtype.itemsize]), dtype.itemsize)[:2]
    return DeviceArray(array, interface["data"][0], (dtype.kind, dtype.itemsize), (rows, columns), strides)


def to_room(out: Any) -> DeviceArray:
    """An array that predictions may be written to."""
    interface = getattr(out, "__cuda_array_interface__", None)
    if interface is None:
        raise DataError(
            "out must be an array on a GPU, such as CuPy's or PyTorch's; leave it out to get NumPy's"
        )
    _, is_read_only = interface["data"]
    if is_read_only or len(interface["shape"]) not in (1, 2):
        raise DataError("out must be writable, and have one or two axes")
    return to_device_array(out)
