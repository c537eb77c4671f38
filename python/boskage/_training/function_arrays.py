"""The kinds of array that a custom loss or metric can take: NumPy's, CuPy's or PyTorch's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, get_args

import numpy as np

from boskage._errors import ParameterError
from boskage._extras import require

ArrayLibrary = Literal["numpy", "cupy", "torch"]


def check_library(arrays: object) -> None:
    if not (isinstance(arrays, str) and arrays in get_args(ArrayLibrary)):
        raise ParameterError(f'arrays is {arrays!r}, but must be "numpy", "cupy" or "torch"')


class FunctionArrays:
    """Makes the arguments of a user's function. `gpu` is the fit's GPU, or its first, or `None`."""

    def __init__(self, library: ArrayLibrary, gpu: int | None) -> None:
        self._module = require(library, f'arrays="{library}"')
        self._library, self._gpu = library, gpu

    @contextmanager
    def on_device(self) -> Iterator[None]:
        """Makes the fit's GPU the library's current one, where it creates new arrays."""
        if self._library == "numpy" or self._gpu is None:
            yield
            return
        select = self._module.cuda.Device if self._library == "cupy" else self._module.cuda.device
        with select(self._gpu):
            yield

    def convert(self, values: Any) -> Any:
        """An array that the function may keep or overwrite.

        `values` is a NumPy array that nothing else refers to, or else lends the fit's memory on its GPU.
        """
        if self._library == "numpy":
            return values
        if self._library == "cupy":
            return self._module.array(values, order="C")
        tensor = self._module.as_tensor(values, device="cpu" if self._gpu is None else f"cuda:{self._gpu}")
        is_lent = not isinstance(values, np.ndarray)
        return tensor.clone(memory_format=self._module.contiguous_format) if is_lent else tensor

    def convert_matrix(self, matrix: Any) -> Any:
        """As `convert`, except that a single column gets a single axis."""
        array = self.convert(matrix)
        return array[:, 0] if array.shape[1] == 1 else array
