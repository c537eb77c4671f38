"""XGBoost's names of data files, such as `train.csv?format=csv&label_column=0`."""

import os
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

import numpy as np

from boskage._compat.rows import LabelledRows
from boskage._compat.text_file import read_side_file, read_text_file, take_column
from boskage._model.booster import Path
from boskage.xgboost._errors import XGBoostError

# The format and the delimiter are told from the content.
_OPTIONS = ("format", "delimiter", "indexing_mode", "label_column", "weight_column")


def split_uri(uri: Path) -> tuple[str, dict[str, str]]:
    """The path and the options. A `#` starts the name of a cache, which is not needed."""
    text = os.path.expanduser(uri)
    if os.path.exists(text):
        return text, {}
    path, _, query = text.partition("#")[0].partition("?")
    options = dict(parse_qsl(query))
    for name, value in options.items():
        if name not in _OPTIONS:
            raise XGBoostError(f"{text} has the option {name}, but there are only {', '.join(_OPTIONS)}")
        is_valid = (
            value in ("csv", "libsvm")
            if name == "format"
            else name == "delimiter" or value.lstrip("-").isdigit()
        )
        if not is_valid:
            allowed = "csv or libsvm" if name == "format" else "a whole number"
            raise XGBoostError(f"{text} has the {name} {value!r}, but that must be {allowed}")
    return path, options


def read_rows(path: str, options: dict[str, str]) -> LabelledRows:
    rows = read_text_file(path, np.float32)
    features = rows.features
    fields: dict[str, Any] = {"offset": read_side_file(path, "base_margin", len(rows))}
    if features.is_sparse:
        # Above 0, the indices count from 1. Below 0, they do if there is no index 0.
        mode, lacks_index_0 = int(options.get("indexing_mode", 0)), features.values[:, 0].nnz == 0
        if mode > 0 and not lacks_index_0:
            raise XGBoostError(f"{path} has the index 0, but its indexing_mode says that it counts from 1")
        if mode != 0 and lacks_index_0:
            features = replace(features, values=features.values[:, 1:])
    else:
        columns = {field: int(options.get(f"{field}_column", -1)) for field in ("label", "weight")}
        for field, column in sorted(columns.items(), key=lambda pair: -pair[1]):
            if column >= 0:
                features, fields[field] = take_column(features, column)
    return replace(rows, features=features, **fields)
