"""LightGBM's rules for a data file: which columns hold the labels, the weights and the queries."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from boskage._compat.features import Features
from boskage._compat.parameters import column_position
from boskage._compat.rows import LabelledRows, run_lengths
from boskage._compat.text_file import read_side_file, read_text_file, take_column
from boskage._model.booster import Path


def read_training_file(path: Path, values: Mapping[str, Any]) -> LabelledRows:
    rows = read_text_file(path, np.float64, has_header=values["header"])
    offset, position = (read_side_file(path, extension, len(rows)) for extension in ("init", "position"))
    rows = replace(rows, offset=offset, position=position)
    if rows.label is None:
        features, label = take_column(rows.features, _label_column(values, rows.features))
        rows = replace(rows, features=features, label=label)

    # These positions do not count the label's column.
    weight, group, ignored = (
        _columns(name, values[name], rows.features)
        for name in ("weight_column", "group_column", "ignore_column")
    )
    if not (weight or group or ignored):
        return rows
    table = rows.features.values.tolil() if rows.features.is_sparse else rows.features.values

    def numbers_in(columns: list[int]) -> Any:
        return (table[:, columns].toarray() if rows.features.is_sparse else table[:, columns])[:, 0]

    rows = replace(
        rows,
        weight=numbers_in(weight).astype(np.float32) if weight else rows.weight,
        group_sizes=run_lengths(numbers_in(group)) if group else rows.group_sizes,
    )
    table[:, weight + group + ignored] = 0
    return replace(
        rows, features=replace(rows.features, values=table.tocsr() if rows.features.is_sparse else table)
    )


def read_prediction_file(
    path: Path, values: Mapping[str, Any], num_columns: int, *, has_header: bool
) -> Features:
    """A CSV file has labels unless it has just the model's number of columns."""
    features = read_text_file(path, np.float64, has_header=has_header).features
    if features.is_sparse or features.num_columns == num_columns:
        return features
    return take_column(features, _label_column(values, features))[0]


def _label_column(values: Mapping[str, Any], features: Features) -> int:
    return next(iter(_columns("label_column", values["label_column"], features)), 0)


def _columns(parameter: str, text: str, features: Features) -> list[int]:
    """`text` is like `0,3` or `name:a,b`."""
    words = [word for word in text.removeprefix("name:").split(",") if word]
    keys = [int(word) if word.isdigit() and not text.startswith("name:") else word for word in words]
    return [column_position(parameter, key, features.names, features.num_columns) for key in keys]
