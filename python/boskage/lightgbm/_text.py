"""LightGBM's model file. The engine reads and writes the trees; what only the front knows is added here."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from boskage import _native
from boskage._compat.model import Model
from boskage._errors import DataError, ModelFileError
from boskage.lightgbm._importances import importances
from boskage.lightgbm._metrics import metric_names
from boskage.lightgbm._notes import Notes
from boskage.lightgbm._parameters import PARAMETERS

_END_OF_TREES = "\nend of trees\n"
_CATEGORIES = "\npandas_categorical:"

Fields = dict[str, str]


def to_text(model: Model, values: Mapping[str, Any], notes: Notes, importance_type: str) -> str:
    header, trees = _header_and_trees(model, values["objective"], notes)
    amounts = zip(importances(model, importance_type).tolist(), notes.names, strict=True)
    ranked = sorted(amounts, key=lambda pair: -pair[0])
    settings = {
        **values,
        "categorical_feature": model.categorical,
        "metric": metric_names(values["metric"]),
    }
    return "".join(
        [
            f"{header}\n\n{trees}{_END_OF_TREES}\nfeature_importances:\n",
            *(f"{name}={int(amount)}\n" for amount, name in ranked if int(amount) > 0),
            "\nparameters:\n",
            *(f"[{it.name}: {_spelt(settings[it.name])}]\n" for it in PARAMETERS if it.status != "no effect"),
            f"\nend of parameters\n{_CATEGORIES}{_listed(notes.categories)}\n",
        ]
    )


def to_fields(model: Model, objective: str, notes: Notes) -> tuple[Fields, list[Fields]]:
    """The lines of the header and of each tree, by their keys."""
    header, trees = _header_and_trees(model, objective, notes)
    return _fields(header), [_fields(block) for block in trees.split("\n\n") if block.strip()]


def _header_and_trees(model: Model, objective: str, notes: Notes) -> tuple[str, str]:
    header, _, trees = (
        _native.to_lightgbm_text(model.native).decode().partition(_END_OF_TREES)[0].partition("\n\n")
    )
    lines = {"feature_names": " ".join(notes.names)} | (
        {"objective": objective} if objective == "cross_entropy" else {}
    )
    header = "\n".join(["tree", *(f"{key}={text}" for key, text in (_fields(header) | lines).items())])
    # The engine's writer needs a tree to hold the intercepts.
    return header, trees if model.rounds or any(model.intercepts) else ""


def from_text(text: str) -> tuple[Model, dict[str, Any], Notes]:
    """The model, the parameters that the file has, and the rest."""
    text = text.replace("\r\n", "\n")
    body, _, listed = text.partition(_CATEGORIES)
    if not body.startswith("tree\n"):
        raise ModelFileError("this model is not LightGBM's; read it with boskage.load")
    # The engine gets no names of categories, and so reads their codes.
    content = f"{body}{_CATEGORIES}null\n" if listed else f"{body}\n"
    model, header = Model.from_bytes(content.encode()), body.partition("\n\n")[0]
    fields = _fields(header)
    objective, *options = fields.get("objective", "custom").split()
    if "\naverage_output" in header or any(
        it.startswith("sigmoid:") and float(it[8:]) != 1 for it in options
    ):
        raise ModelFileError(
            "boskage.lightgbm lacks forests, and any sigmoid but 1; use boskage.load for this model"
        )
    try:
        categories = json.loads(listed or "null")
    except ValueError:
        raise ModelFileError("the model's names of categories are cut short or damaged") from None
    lines = re.findall(r"^\[(\w+): (.+)\]$", body.partition(_END_OF_TREES)[2], re.MULTILINE)
    params = {name: _value(name, text) for name, text in lines if name in PARAMETERS}
    params |= {"objective": objective, "num_class": model.outputs}
    return model, params, Notes(fields["feature_names"].split(" "), categories)


def _listed(categories: list[list[Any]] | None) -> str:
    """As text, an interval or a date would match nothing after loading, and so count as missing."""
    for name in chain.from_iterable(categories or ()):
        if not isinstance(name, str | int | float):
            raise DataError(f"a file cannot hold the category {name!r}; train with texts or numbers instead")
    return json.dumps(categories)


def _fields(block: str) -> Fields:
    return {key: text for key, sign, text in (line.partition("=") for line in block.split("\n")) if sign}


def _spelt(value: Any, depth: int = 0) -> str:
    if isinstance(value, list | tuple):
        items = ",".join(_spelt(item, depth + 1) for item in value)
        return f"[{items}]" if depth else items
    return str(int(value) if isinstance(value, bool) else value).removesuffix(".0")


def _value(name: str, text: str) -> Any:
    if name == "metric":
        return text.split(",")
    default = PARAMETERS[name].default
    with suppress(SyntaxError, ValueError):
        if isinstance(default, tuple) or name == "categorical_feature":
            return ast.literal_eval(f"[{text}]")
        return PARAMETERS[name].read(ast.literal_eval(text))
    return text
