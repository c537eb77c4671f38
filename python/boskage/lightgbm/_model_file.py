"""LightGBM's text model file.

Native code reads and writes the trees. This module adds the parameters and the `Metadata`, which only the
layer knows.
"""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.model import Model
from boskage._compat.parameters import choose, scalar_to_text
from boskage._errors import DataError, ModelFileError
from boskage.lightgbm._metadata import Metadata
from boskage.lightgbm._metrics import metric_names
from boskage.lightgbm._parameters import PARAMETERS

_END_OF_TREES = "\nend of trees\n"
_PANDAS_CATEGORICAL = "\npandas_categorical:"
_SIGMOID = r" sigmoid:(\S+)"

# The `key=value` lines of the header, or of one tree.
Fields = dict[str, str]


# Writing


def to_text(model: Model, values: Mapping[str, Any], metadata: Metadata, importance_type: str) -> str:
    header, trees = _header_and_trees(model, values, metadata)
    by_feature = zip(metadata.feature_names, importances(model, importance_type).tolist(), strict=True)
    ranked = sorted(by_feature, key=lambda pair: -pair[1])
    values = {**values, "categorical_feature": model.categorical, "metric": metric_names(values["metric"])}
    recorded = [
        parameter.name
        for parameter in PARAMETERS
        if parameter.status != "no effect" and not parameter.name.startswith("pred")
    ]
    return "".join(
        [
            "tree\n",
            *(f"{key}={text}\n" for key, text in header.items()),
            "average_output\n" if values["boosting"] == "rf" else "",
            f"\n{trees}{_END_OF_TREES}\nfeature_importances:\n",
            *(f"{name}={int(importance)}\n" for name, importance in ranked if int(importance) > 0),
            "\nparameters:\n",
            *(f"[{name}: {_format_param(values[name])}]\n" for name in recorded),
            f"\nend of parameters\n{_PANDAS_CATEGORICAL}{_format_categories(metadata.categories)}\n",
        ]
    )


def to_fields(model: Model, values: Mapping[str, Any], metadata: Metadata) -> tuple[Fields, list[Fields]]:
    """Those of the header, and those of each tree."""
    header, trees = _header_and_trees(model, values, metadata)
    return header, [_parse_fields(block) for block in trees.split("\n\n") if block.strip()]


def importances(model: Model, importance_type: str) -> NDArray[Any]:
    """Each column's number of splits, or their total gain."""
    kind = choose("importance_type", importance_type, {"split": "count", "gain": "gain"})
    return model.booster.importance(kind).astype(np.int32 if kind == "count" else np.float64)


def _header_and_trees(model: Model, values: Mapping[str, Any], metadata: Metadata) -> tuple[Fields, str]:
    text, _, _ = _native.to_lightgbm_text(model.native).decode().partition(_END_OF_TREES)
    header_text, _, trees = text.partition("\n\n")
    header = _parse_fields(header_text) | {"feature_names": " ".join(metadata.feature_names)}
    if metadata.num_rows:
        header["num_data"] = str(metadata.num_rows)
    if values["objective"] == "cross_entropy":
        # It shares a native objective with binary.
        header["objective"] = "cross_entropy"
    elif "objective" in header:
        header["objective"] = header["objective"].replace(
            "sigmoid:1", f"sigmoid:{scalar_to_text(values['sigmoid'])}"
        )
    # For a model of no rounds, the native writer adds trees to hold the intercepts, even if those are 0.
    return header, trees if model.rounds or any(model.intercepts) else ""


def _format_param(value: Any, *, is_nested: bool = False) -> str:
    if not isinstance(value, list | tuple):
        return scalar_to_text(value)
    items = ",".join(_format_param(item, is_nested=True) for item in value)
    return f"[{items}]" if is_nested else items


def _format_categories(categories: list[list[Any]] | None) -> str:
    for name in chain.from_iterable(categories or ()):
        # Saved as a string, an interval or a date would match nothing after loading, and count as missing.
        if not isinstance(name, str | int | float):
            raise DataError(
                f"a file cannot hold the category {name!r}; train with strings or numbers instead"
            )
    return json.dumps(categories)


# Reading


def from_text(text: str) -> tuple[Model, dict[str, Any], Metadata]:
    """The model, the parameters that the file records, and the metadata."""
    body, _, categories_json = text.replace("\r\n", "\n").partition(_PANDAS_CATEGORICAL)
    if not body.startswith("tree\n"):
        raise ModelFileError("this model is not LightGBM's; read it with boskage.load")
    header_text, _, after_header = body.partition("\n\n")
    header = _parse_fields(header_text)
    objective, *options = header.get("objective", "custom").split()
    in_header: dict[str, Any] = {"objective": objective, "reg_sqrt": "sqrt" in options}
    if "\naverage_output" in header_text:
        in_header["boosting"] = "rf"
    if sigmoid := re.search(_SIGMOID, header_text):
        in_header["sigmoid"] = _parse_param("sigmoid", sigmoid[1])
    # The layer takes the mean and applies `sigmoid` itself, so the native reader must leave the trees as they
    # are. Read without the names of its categories, the model takes their codes.
    plain_header = re.sub(_SIGMOID, " sigmoid:1", header_text.replace("\naverage_output", ""))
    ending = f"{_PANDAS_CATEGORICAL}null\n" if categories_json else "\n"
    model = Model.from_bytes(f"{plain_header}\n\n{after_header}{ending}".encode())
    try:
        categories = json.loads(categories_json or "null")
    except ValueError:
        raise ModelFileError("the model's pandas_categorical is cut short or damaged") from None

    _, _, after_trees = body.partition(_END_OF_TREES)
    lines = re.findall(r"^\[(\w+): (.+)\]$", after_trees, re.MULTILINE)
    params = {name: _parse_param(name, value) for name, value in lines if name in PARAMETERS}
    params |= in_header | {"num_class": model.outputs}
    num_rows = int(header["num_data"]) if header.get("num_data", "").isdigit() else None
    return model, params, Metadata(header["feature_names"].split(" "), categories, num_rows=num_rows)


def _parse_fields(block: str) -> Fields:
    lines = (line.partition("=") for line in block.split("\n"))
    return {key: text for key, equals_sign, text in lines if equals_sign}


def _parse_param(name: str, text: str) -> Any:
    """Anything that is not a number or a list of them stays a string."""
    if name == "metric":
        return text.split(",")
    with suppress(SyntaxError, ValueError):
        if isinstance(PARAMETERS[name].default, tuple) or name == "categorical_feature":
            return ast.literal_eval(f"[{text}]")
        return PARAMETERS[name].parse(ast.literal_eval(text))
    return text
