"""SHAP values in the layout of the `shap` package, which has outputs last and the bias apart."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._display import TIME_KINDS, column_text, time_text

Floats = NDArray[np.float64]


def explanation_fields(values: Floats, columns: list[Floats], dump: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `shap.Explanation`. `columns` are as the trees read them."""
    features = dump["features"]
    fields = {
        "values": np.moveaxis(values[..., :-1], -1, 1),
        "base_values": values[..., -1],
        "data": np.column_stack(columns),
        "feature_names": [column_text(feature["name"], at) for at, feature in enumerate(features)],
    }
    if any(feature["kind"] != "number" for feature in features):
        fields["display_data"] = np.column_stack([*map(_shown, columns, features)])
    if values.ndim == 3:
        fields["output_names"] = [str(name) for name in dump["classes"] or range(values.shape[1])]
    return fields


def _shown(column: Floats, feature: dict[str, Any]) -> NDArray[np.object_]:
    if feature["kind"] == "category":
        names = np.array([*map(str, feature["categories"]), "unseen", "missing"], dtype=object)
        return np.asarray(names[np.nan_to_num(column, nan=-1).astype(int)])
    if feature["kind"] in TIME_KINDS:
        return np.array([time_text(seconds, feature["kind"]) for seconds in column], dtype=object)
    return column.astype(object)
