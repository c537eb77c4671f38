"""XGBoost's model file, in JSON or UBJSON.

Native code reads and writes the trees. This module adds the `Metadata`, which only the layer knows.
"""

import json
import math
import re
from itertools import accumulate, pairwise
from typing import Any

from boskage import _native
from boskage._compat.features import Categories, first_placeholder
from boskage._compat.model import Model
from boskage._errors import DataError, ModelFileError
from boskage.xgboost._base_score import base_scores
from boskage.xgboost._matrix import missing_markers
from boskage.xgboost._metadata import Metadata
from boskage.xgboost._parameters import PARAMETERS, UNSET

Json = dict[str, Any]

# XGBoost's code for the type of integer categories.
_INT64_TYPE = 15
# By the code of an unsigned type, its bit mask. UBJSON may hold such categories as signed.
_UNSIGNED_MASKS = {10: 2**8 - 1, 12: 2**16 - 1, 14: 2**32 - 1}
# The attribute that holds the missing markers. The native reader knows it too.
_MISSING_ATTRIBUTE = "boskage_missing"
# XGBoost's JSON parser does not know the escapes for these characters.
_MISREAD_IN_JSON = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


# Writing


def to_document(model: Model, objective: str, metadata: Metadata) -> Json:
    """The content of the file, as parsed JSON."""
    # The native writer may move part of an intercept into the first trees. Here the trees must stay as they
    # are, so it gets intercepts of 0, and `base_score` is written below. Stacked expectiles come only from
    # XGBoost's own files, and are left to the native writer.
    writes_base_score = model.link != "stacked"
    trees = model.select(range(model.rounds), [0.0] * model.outputs) if writes_base_score else model
    document: Json = json.loads(_native.to_xgboost_json(trees.native))
    learner = document["learner"]
    if writes_base_score:
        scores = ",".join(f"{score:.8E}" for score in base_scores(model))
        learner["learner_model_param"]["base_score"] = f"[{scores}]"
    if objective == "reg:logistic":
        # It shares a native objective with binary:logistic.
        learner["objective"]["name"] = objective

    markers = " ".join(repr(marker).removesuffix(".0") for marker in metadata.missing_markers)
    learner["attributes"] = metadata.attributes | ({_MISSING_ATTRIBUTE: markers} if markers else {})
    if any(first_placeholder(names) is not None for names in metadata.categories.values()):
        # This tells the native reader to send the hidden names where their placeholders go.
        learner["attributes"]["boskage_unknown_category"] = "unlisted"
    learner["feature_names"] = metadata.feature_names or []
    learner["feature_types"] = metadata.feature_types or []

    ensemble = learner["gradient_booster"]["model"]
    if not model.rounds:
        # The native writer adds a round of empty trees to such a model.
        ensemble.update(trees=[], tree_info=[], iteration_indptr=[0])
        ensemble["gbtree_model_param"]["num_trees"] = "0"
    ensemble.pop("cats", None)
    if metadata.categories:
        ensemble["cats"] = _write_categories(metadata.categories, model.num_columns)
    return document


def encode(document: Json, raw_format: str) -> bytes:
    """`raw_format` is `json` or `ubj`."""
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()
    return text if raw_format == "json" else _native.json_to_ubjson(text)


def check_feature_names(names: list[str] | None, raw_format: str) -> None:
    """Refuses names that XGBoost would read back as other names."""
    for name in names or ():
        if "\0" in name:
            advice = "rename that column"
        elif raw_format == "json" and _MISREAD_IN_JSON.search(name):
            advice = "save the model as .ubj, or rename that column"
        else:
            continue
        raise DataError(f"the name {name!r} holds a control character that XGBoost misreads; {advice}")


def _write_categories(categories: Categories, num_columns: int) -> Json:
    """XGBoost's `cats`: each column's names in Arrow's layout, and their codes in sorted order."""
    encodings: list[Json] = []
    sorted_codes = []
    for column in range(num_columns):
        names = categories.get(column, [])
        if all(isinstance(name, str) for name in names):
            # XGBoost stores and sorts the bytes of a string as signed.
            names = [memoryview(name.encode()).cast("b").tolist() for name in names]
            offsets = [0, *accumulate(map(len, names))] if names else []
            encodings.append({"offsets": offsets, "values": [byte for name in names for byte in name]})
        elif all(isinstance(name, int) for name in names):
            encodings.append({"type": _INT64_TYPE, "values": [int(name) for name in names]})
        else:
            raise DataError(f"a file needs the categories of column {column} to be all text or all integers")
        sorted_codes.append(sorted(range(len(names)), key=names.__getitem__))
    return {
        "enc": encodings,
        "feature_segments": [0, *accumulate(map(len, sorted_codes))],
        "sorted_idx": [code for codes in sorted_codes for code in codes],
    }


# Reading


def decode(content: bytes) -> tuple[Model, dict[str, Any], Metadata, Json | None]:
    """The model, the parameters that the file records, the metadata, and the fields of any `gblinear`."""
    # The native reader goes first, to check the whole file and to report any damage. The layer applies the
    # missing markers itself, so their attribute is hidden from that reader.
    hidden = content.replace(_MISSING_ATTRIBUTE.encode(), _MISSING_ATTRIBUTE.upper().encode())
    checked = Model.from_bytes(hidden)
    if not content.lstrip().startswith(b"{"):
        raise ModelFileError("this model is not XGBoost's; read it with boskage.load")
    is_json = content.lstrip()[1:].lstrip().startswith(b'"')
    document = json.loads(content if is_json else _native.ubjson_to_json(content))
    learner = document["learner"]
    booster = learner["gradient_booster"]
    linear = booster["model"] if booster["name"] == "gblinear" else None
    if linear:
        no_trees = {
            "trees": [],
            "tree_info": [],
            "gbtree_model_param": {"num_trees": "0", "num_parallel_tree": "1"},
        }
        booster.update(name="gbtree", model=no_trees)
    # DART wraps a gbtree.
    ensemble = booster.get("gbtree", booster)["model"]
    attributes = learner.get("attributes", {})
    metadata = Metadata(
        {name: text for name, text in attributes.items() if not name.startswith("boskage_")},
        learner.get("feature_names") or None,
        learner.get("feature_types") or None,
        _read_categories(ensemble.pop("cats", {}).get("enc", [])),
        _read_missing_markers(attributes),
    )

    # Read again without any names, the model takes columns by position and categories by code.
    learner.update(attributes={}, feature_names=[])
    for tree in ensemble["trees"]:
        # `ubjson_to_json` writes NaN as null.
        tree["split_conditions"] = [math.nan if each is None else each for each in tree["split_conditions"]]
    sizes = ensemble["gbtree_model_param"]
    if "num_parallel_tree" not in sizes and checked.rounds:
        # Before XGBoost 1.6 only the attributes told it, and those are gone now.
        sizes["num_parallel_tree"] = str(max(len(ensemble["trees"]) // (checked.rounds * checked.outputs), 1))
    model = Model.from_bytes(encode(document, "json"))
    return (
        model.select((), checked.intercepts) if linear else model,
        _read_params(learner, ensemble),
        metadata,
        linear,
    )


def _read_missing_markers(attributes: dict[str, str]) -> list[float]:
    if _MISSING_ATTRIBUTE not in attributes:
        # Before XGBoost 2, an estimator saved its parameters.
        return missing_markers(json.loads(attributes.get("scikit_learn", "{}")).get("missing"))
    text = attributes[_MISSING_ATTRIBUTE]
    try:
        return [float(word) for word in text.split()]
    except ValueError:
        raise ModelFileError(f"its attribute {_MISSING_ATTRIBUTE} is {text!r}, but must be numbers") from None


def _read_params(learner: Json, ensemble: Json) -> dict[str, Any]:
    objective, trees = learner["objective"], ensemble["trees"]
    sections = [section for section in objective.values() if isinstance(section, dict)]
    settings = [pair for section in sections for pair in section.items()]
    has_vector_leaves = bool(trees) and int(trees[0]["tree_param"].get("size_leaf_vector", 1)) > 1
    return {
        **{name: text for name, text in settings if name in PARAMETERS and text != UNSET},
        "objective": objective["name"],
        "num_class": learner["learner_model_param"]["num_class"],
        "num_parallel_tree": ensemble["gbtree_model_param"].get("num_parallel_tree", 1),
        "multi_strategy": "multi_output_tree" if has_vector_leaves else "one_output_per_tree",
    }


def _read_categories(encodings: list[Json]) -> Categories:
    categories: Categories = {}
    for column, encoding in enumerate(encodings):
        values = encoding.get("utf8_bytes") or encoding.get("values", [])
        if encoding.get("offsets"):
            text = bytes(value & 0xFF for value in values)
            categories[column] = [text[start:end].decode() for start, end in pairwise(encoding["offsets"])]
        elif values:
            mask = _UNSIGNED_MASKS.get(encoding.get("type", _INT64_TYPE))
            categories[column] = [value & mask for value in values] if mask else values
    return categories
