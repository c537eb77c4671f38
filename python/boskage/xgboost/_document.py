"""XGBoost's model file. The engine reads and writes the trees; what only the front knows is added here."""

import json
import math
import re
from itertools import accumulate, pairwise
from typing import Any

from boskage import _native
from boskage._compat.features import Categories, first_stand_in
from boskage._compat.model import Model
from boskage._errors import DataError, ModelFileError
from boskage.xgboost._matrix import missing_numbers
from boskage.xgboost._notes import Notes
from boskage.xgboost._parameters import PARAMETERS, UNSET
from boskage.xgboost._scores import base_scores

Json = dict[str, Any]

# XGBoost's numbers for the types of categories. UBJSON may hold the unsigned ones as signed.
_INT64 = 15
_MASKS = {10: 2**8 - 1, 12: 2**16 - 1, 14: 2**32 - 1}
# The attribute that holds the missing numbers. The engine's reader knows it too.
_MISSING = "boskage_missing"
# XGBoost's reader of JSON knows no escapes for these.
_MISREAD_IN_JSON = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def to_document(model: Model, objective: str, notes: Notes) -> Json:
    # Without intercepts to place, the writer leaves the first trees as they are.
    has_scores = model.link != "stacked"
    bare = model.select(range(model.rounds), [0.0] * model.outputs) if has_scores else model
    document: Json = json.loads(_native.to_xgboost_json(bare.native))
    learner = document["learner"]
    ensemble = learner["gradient_booster"]["model"]
    missing = " ".join(repr(number).removesuffix(".0") for number in notes.missing)
    attributes = notes.attributes | ({_MISSING: missing} if missing else {})
    if any(first_stand_in(names) is not None for names in notes.categories.values()):
        attributes["boskage_unknown_category"] = "unlisted"
    learner.update(attributes=attributes, feature_names=notes.names or [], feature_types=notes.types or [])
    if objective == "reg:logistic":
        # The engine has one objective for this and for binary:logistic.
        learner["objective"]["name"] = objective
    if has_scores:
        scores = (f"{score:.8E}" for score in base_scores(model))
        learner["learner_model_param"]["base_score"] = f"[{','.join(scores)}]"
    if not model.rounds:
        ensemble.update(trees=[], tree_info=[], iteration_indptr=[0])
        ensemble["gbtree_model_param"]["num_trees"] = "0"
    ensemble.pop("cats", None)
    if notes.categories:
        ensemble["cats"] = _write_categories(notes.categories, model.columns)
    return document


def check_names(names: list[str] | None, form: str) -> None:
    """Refuses those that XGBoost would read as other names."""
    for name in names or ():
        if "\0" in name or (form == "json" and _MISREAD_IN_JSON.search(name)):
            way_out = (
                "rename that column" if "\0" in name else "save the model as .ubj, or rename that column"
            )
            raise DataError(f"the name {name!r} holds a control character that XGBoost misreads; {way_out}")


def encode(document: Json, form: str) -> bytes:
    """As `json` or as `ubj`."""
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()
    return text if form == "json" else _native.json_to_ubjson(text)


def decode(content: bytes) -> tuple[Model, dict[str, Any], Notes]:
    """The model, the parameters that the file has, and the rest."""
    # The engine's reader vouches for the file, or says what is wrong with it. Missing numbers are
    # applied here, and not by the engine, so their attribute is hidden from it.
    vouched = Model.from_bytes(content.replace(_MISSING.encode(), _MISSING.upper().encode()))
    if not content.lstrip().startswith(b"{"):
        raise ModelFileError("this model is not XGBoost's; read it with boskage.load")
    is_text = content.lstrip()[1:].lstrip().startswith(b'"')
    document = json.loads(content if is_text else _native.ubjson_to_json(content))
    learner = document["learner"]
    booster = learner["gradient_booster"]
    ensemble = booster.get("gbtree", booster)["model"]
    attributes = learner.get("attributes", {})
    notes = Notes(
        {name: text for name, text in attributes.items() if not name.startswith("boskage_")},
        learner.get("feature_names") or None,
        learner.get("feature_types") or None,
        _read_categories(ensemble.pop("cats", {}).get("enc", [])),
        _read_missing(attributes),
    )
    learner.update(attributes={}, feature_names=[])
    for tree in ensemble["trees"]:
        tree["split_conditions"] = [math.nan if it is None else it for it in tree["split_conditions"]]
    if "num_parallel_tree" not in ensemble["gbtree_model_param"] and vouched.rounds:
        # Before XGBoost 1.6, only the attributes tell it.
        each = len(ensemble["trees"]) // (vouched.rounds * vouched.outputs)
        ensemble["gbtree_model_param"]["num_parallel_tree"] = str(max(each, 1))
    return Model.from_bytes(encode(document, "json")), _params(learner, ensemble), notes


def _read_missing(attributes: dict[str, str]) -> list[float]:
    if _MISSING not in attributes:
        # Before XGBoost 2, an estimator saved its parameters.
        return missing_numbers(json.loads(attributes.get("scikit_learn", "{}")).get("missing"))
    try:
        return [float(word) for word in attributes[_MISSING].split()]
    except ValueError:
        raise ModelFileError(f"its missing numbers cannot be {attributes[_MISSING]!r}") from None


def _params(learner: Json, ensemble: Json) -> dict[str, Any]:
    objective, trees = learner["objective"], ensemble["trees"]
    groups = [it for it in objective.values() if isinstance(it, dict)]
    settings = {
        name: text for it in groups for name, text in it.items() if name in PARAMETERS and text != UNSET
    }
    has_vectors = bool(trees) and int(trees[0]["tree_param"].get("size_leaf_vector", 1)) > 1
    return {
        **settings,
        "objective": objective["name"],
        "num_class": learner["learner_model_param"]["num_class"],
        "num_parallel_tree": ensemble["gbtree_model_param"].get("num_parallel_tree", 1),
        "multi_strategy": "multi_output_tree" if has_vectors else "one_output_per_tree",
    }


def _read_categories(dictionaries: list[Json]) -> Categories:
    categories: Categories = {}
    for at, dictionary in enumerate(dictionaries):
        values = dictionary["values"]
        if dictionary.get("offsets"):
            text = bytes(value & 0xFF for value in values)
            categories[at] = [text[start:end].decode() for start, end in pairwise(dictionary["offsets"])]
        elif values:
            categories[at] = [value & _MASKS.get(dictionary.get("type", _INT64), -1) for value in values]
    return categories


def _write_categories(categories: Categories, columns: int) -> Json:
    dictionaries: list[Json] = []
    orders = []
    for at in range(columns):
        names = categories.get(at, [])
        if all(isinstance(name, str) for name in names):
            # XGBoost holds bytes as signed, and sorts them so.
            names = [memoryview(name.encode()).cast("b").tolist() for name in names]
            offsets = [0, *accumulate(map(len, names))] if names else []
            dictionaries.append({"offsets": offsets, "values": [byte for name in names for byte in name]})
        elif all(isinstance(name, int) for name in names):
            dictionaries.append({"type": _INT64, "values": [int(name) for name in names]})
        else:
            raise DataError(
                f"the categories of column {at} must be all text or all whole numbers, for a file"
            )
        orders.append(sorted(range(len(names)), key=names.__getitem__))
    return {
        "enc": dictionaries,
        "feature_segments": [0, *accumulate(map(len, orders))],
        "sorted_idx": [code for order in orders for code in order],
    }
