"""Describes arrays on a GPU for the native code, from their `__cuda_array_interface__`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boskage._data.columns import is_instance
from boskage._errors import DataError


@dataclass(frozen=True)
class DeviceArray:
    """A matrix on a GPU. `dtype` is NumPy's kind and item size, and `strides` are in bytes."""

    owner: object
    address: int
    dtype: tuple[str, int]
    shape: tuple[int, int]
    strides: tuple[int, int]


def readable_on_gpu(data: Any) -> Any:
    """`data` with a type that kernels can read, or `None` if it is not on a GPU."""
    if is_instance(data, "torch", "Tensor"):
        if not data.is_cuda:
            return None
        is_half = data.is_floating_point() and data.element_size() < 4
        return data.detach().float() if is_half else data.detach()
    if not hasattr(data, "__cuda_array_interface__"):
        return None
    return data.astype("float32") if getattr(data, "dtype", None) == np.float16 else data


def to_device_array(array: Any, broadcast_to: tuple[int, ...] = ()) -> DeviceArray:
    """For an array with two axes, or with one, which becomes a column.

    A single number, which has no axes, fills the shape `broadcast_to`.
    """
    interface = array.__cuda_array_interface__
    dtype = np.dtype(interface["typestr"])
    if interface.get("mask") is not None or not dtype.isnative:
        raise DataError("an array on a GPU cannot be masked or byte-swapped; use NaN for missing values")
    shape = interface["shape"] or broadcast_to
    rows, columns = shape[0], shape[1] if len(shape) > 1 else 1
    # An array without strides is C-contiguous.
    strides = interface.get("strides") or (columns * dtype.itemsize, dtype.itemsize)
    strides = strides if interface["shape"] else (0, 0)
    row_stride, column_stride = strides[0], strides[1] if len(strides) > 1 else dtype.itemsize
    address, _ = interface["data"]
    return DeviceArray(
        array, address, (dtype.kind, dtype.itemsize), (rows, columns), (row_stride, column_stride)
    )


def to_output_array(out: Any) -> DeviceArray:
    """For the argument `out`, which predictions are written to."""
    interface = getattr(out, "__cuda_array_interface__", None)
    if interface is None:
        raise DataError(
            "out must be an array on a GPU, such as CuPy's or PyTorch's; leave it out to get NumPy's"
        )
    _, is_read_only = interface["data"]
    if is_read_only or len(interface["shape"]) not in (1, 2):
        raise DataError("out must be writable, and have one or two axes")
    return to_device_array(out)
