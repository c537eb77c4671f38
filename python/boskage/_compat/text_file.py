"""LibSVM and CSV files of numbers, with any files of weights, queries and margins beside them."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.features import Features
from boskage._compat.files import read_file
from boskage._compat.rows import LabelledRows, run_lengths
from boskage._errors import DataError
from boskage._extras import require
from boskage._model.booster import Path


def read_text_file(path: Path, dtype: type[np.floating[Any]], *, has_header: bool = False) -> LabelledRows:
    """A LibSVM file gives a sparse table and labels. Every column of a CSV file is a feature."""
    fields = _native.read_text_file(path, has_header)
    values, shape = fields["values"].astype(dtype, copy=False), fields["shape"]
    if fields["coordinates"] is None:
        features = Features(values.reshape(shape, order="F"), fields["names"] if has_header else None)
    else:
        matrix = require("scipy.sparse", "a LibSVM file").csr_matrix((values, fields["coordinates"]), shape)
        features = Features(matrix, has_open_width=True)
    label, weight = (
        None if fields[key] is None else fields[key].astype(np.float32) for key in ("labels", "weights")
    )
    group_sizes = None if fields["query_ids"] is None else run_lengths(fields["query_ids"])
    return LabelledRows(features, label, weight, group_sizes=group_sizes)


def read_side_file(path: Path, extension: str, num_rows: int) -> NDArray[np.float64] | None:
    """The numbers in the file `{path}.{extension}`, if there is one. It has a line for each row."""
    name = f"{os.fspath(path)}.{extension}"
    if not os.path.exists(name):
        return None
    try:
        numbers = np.loadtxt(read_file(name).decode("utf-8-sig").splitlines(), ndmin=1)
    except ValueError as error:
        raise DataError(f"{name}: {error}") from None
    if len(numbers) != num_rows:
        raise DataError(f"{name} has {len(numbers)} lines, but {os.fspath(path)} has {num_rows} rows")
    return numbers


def take_column(features: Features, column: int) -> tuple[Features, NDArray[np.float32]]:
    """The other columns of a dense table, and this one."""
    if not 0 <= column < features.num_columns:
        raise DataError(f"the file has no column {column}; it has {features.num_columns}")
    names = features.names and features.names[:column] + features.names[column + 1 :]
    others = replace(features, values=np.delete(features.values, column, axis=1), names=names)
    return others, features.values[:, column].astype(np.float32)
