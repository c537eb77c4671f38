"""Other layouts of SHAP values: sparse matrices, and that of the package `shap`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._display import TIME_KINDS, column_text, time_text
from boskage._extras import require

Floats = NDArray[np.float64]

_MAX_DENSE_VALUES = 2**24


def sparse_values(explain: Callable[[Any], Floats], table: Any, outputs: int) -> list[Any]:
    """A CSR matrix for each output. The `table` is explained in blocks of rows, each of which is dense."""
    sparse, width = require("scipy.sparse", "a sparse table"), table.shape[1] + 1
    block_rows, blocks = max(_MAX_DENSE_VALUES // (outputs * width), 1), []
    for start in range(0, max(table.shape[0], 1), block_rows):
        values = explain(table[start : start + block_rows]).reshape(-1, outputs, width)
        blocks.append([sparse.csr_matrix(values[:, output]) for output in range(outputs)])
    return [sparse.vstack(of_output, "csr") for of_output in zip(*blocks, strict=True)]


def explanation_fields(values: Floats, columns: list[Floats], header: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `shap.Explanation`, which puts outputs on the last axis and the bias apart.

    `columns` are the features as the trees read them, and `header` is the model's JSON without trees.
    """
    features = header["features"]
    fields = {
        "values": np.moveaxis(values[..., :-1], -1, 1),
        "base_values": values[..., -1],
        "data": np.column_stack(columns),
        "feature_names": [
            column_text(feature["name"], position) for position, feature in enumerate(features)
        ],
    }
    if any(feature["kind"] != "number" for feature in features):
        fields["display_data"] = np.column_stack(list(map(_display_values, columns, features)))
    if values.ndim == 3:
        fields["output_names"] = [str(name) for name in header["classes"] or range(values.shape[1])]
    return fields


def _display_values(column: Floats, feature: dict[str, Any]) -> NDArray[np.object_]:
    if feature["kind"] == "category":
        # The code after the last category stands for an unseen one, and NaN for a missing value.
        names = np.array([*map(str, feature["categories"]), "unseen", "missing"], dtype=object)
        return np.asarray(names[np.nan_to_num(column, nan=-1).astype(int)])
    if feature["kind"] in TIME_KINDS:
        return np.array([time_text(seconds, feature["kind"]) for seconds in column], dtype=object)
    return column.astype(object)
