"""The fields of a model's file, in LightGBM's forms for reading: nested dictionaries and a data frame."""

from collections.abc import Iterator, Mapping
from typing import Any

from boskage._compat.model import Model
from boskage._extras import require
from boskage.lightgbm._importances import importances
from boskage.lightgbm._messages import LightGBMError
from boskage.lightgbm._notes import Notes
from boskage.lightgbm._text import Fields, to_fields

Json = dict[str, Any]

# The bits of a `decision_type`; those above them give the kind of missing values.
_IS_CATEGORICAL, _DEFAULT_IS_LEFT = 1, 2
_MISSING = ("None", "Zero", "NaN")
_LARGEST = 1e300
_COLUMNS = (
    "tree_index node_depth node_index left_child right_child parent_index split_feature split_gain threshold "
    "decision_type missing_direction missing_type value weight count"
)


def as_dictionary(model: Model, values: Mapping[str, Any], notes: Notes, importance_type: str) -> Json:
    header, trees = to_fields(model, values["objective"], notes)
    amounts = zip(notes.names, map(int, importances(model, importance_type)), strict=True)
    names = header["feature_names"].split(" ")
    infos = zip(names, header["feature_infos"].split(), strict=True)
    sizes = ("num_class", "num_tree_per_iteration", "label_index", "max_feature_idx")
    return {
        "name": "tree",
        "version": header["version"],
        **{key: int(header[key]) for key in sizes},
        **({"objective": header["objective"]} if "objective" in header else {}),
        "average_output": False,
        "feature_names": names,
        "feature_infos": {name: _extent(info) for name, info in infos if info != "none"},
        "tree_info": [_tree(at, fields) for at, fields in enumerate(trees)],
        "monotone_constraints": list(values["monotone_constraints"]),
        "feature_importances": {name: amount for name, amount in amounts if amount > 0},
    }


def _extent(info: str) -> Json:
    if info.startswith("["):
        least, most = map(float, info[1:-1].split(":"))
        return {"min_value": least, "max_value": most, "values": []}
    codes = [int(code) for code in info.split(":")]
    return {"min_value": min(codes), "max_value": max(codes), "values": codes}


def _tree(index: int, fields: Fields) -> Json:
    lists = {key: [float(word) for word in text.split()] for key, text in fields.items()}
    leaves = [{"leaf_index": at, **_totals(lists, "leaf", at)} for at in range(int(fields["num_leaves"]))]
    if "leaf_const" in lists:
        features, slopes = iter(lists["leaf_features"]), iter(lists["leaf_coeff"])
        for leaf, constant, count in zip(leaves, lists["leaf_const"], lists["num_features"], strict=True):
            leaf["leaf_const"] = constant
            leaf["leaf_features"] = [int(next(features)) for _ in range(int(count))]
            leaf["leaf_coeff"] = [next(slopes) for _ in range(int(count))]
    splits = [_split(lists, at) for at in range(len(leaves) - 1)]
    for side in ("left_child", "right_child"):
        for split, child in zip(splits, map(int, lists[side]), strict=True):
            split[side] = splits[child] if child >= 0 else leaves[~child]
    sizes = {
        "num_leaves": len(leaves),
        "num_cat": int(fields["num_cat"]),
        "shrinkage": float(fields["shrinkage"]),
    }
    return {"tree_index": index, **sizes, "tree_structure": (splits or leaves)[0]}


def _totals(lists: dict[str, list[float]], kind: str, at: int) -> Json:
    value, weight, count = (f"{kind}_{it}" for it in ("value", "weight", "count"))
    # LightGBM's dump comes by way of JSON, where a whole weight is an integer.
    cover = int(lists[weight][at]) if lists[weight][at].is_integer() else lists[weight][at]
    return {value: lists[value][at], weight: cover, count: int(lists[count][at])}


def _split(lists: dict[str, list[float]], at: int) -> Json:
    decision, threshold = int(lists["decision_type"][at]), lists["threshold"][at]
    test: Json = {"threshold": min(max(threshold, -_LARGEST), _LARGEST), "decision_type": "<="}
    if decision & _IS_CATEGORICAL:
        start, end = map(int, lists["cat_boundaries"][int(threshold) :][:2])
        words = enumerate(map(int, lists["cat_threshold"][start:end]))
        codes = (32 * place + bit for place, word in words for bit in range(32) if word >> bit & 1)
        test = {"threshold": "||".join(map(str, codes)), "decision_type": "=="}
    return {
        "split_index": at,
        "split_feature": int(lists["split_feature"][at]),
        "split_gain": lists["split_gain"][at],
        **test,
        "default_left": bool(decision & _DEFAULT_IS_LEFT),
        "missing_type": _MISSING[decision >> 2],
        **_totals(lists, "internal", at),
    }


def walk(tree: Json) -> Iterator[tuple[Json, Json | None, int]]:
    """Each node depth first, with its parent and its depth from 1."""
    pending: list[tuple[Json, Json | None, int]] = [(tree["tree_structure"], None, 1)]
    while pending:
        node, _, depth = entry = pending.pop()
        yield entry
        pending += [(node[side], node, depth + 1) for side in ("right_child", "left_child") if side in node]


def node_name(node: Json) -> str:
    return f"S{node['split_index']}" if "split_index" in node else f"L{node['leaf_index']}"


def thresholds(dump: Json, feature: int | str) -> list[float]:
    """Those on one column, which is given by position or by name."""
    columns = [at for at, name in enumerate(dump["feature_names"]) if feature in (at, name)]
    nodes = (node for tree in dump["tree_info"] for node, _, _ in walk(tree))
    found = [node["threshold"] for node in nodes if node.get("split_feature") in columns]
    if any(isinstance(threshold, str) for threshold in found):
        raise LightGBMError(f"column {feature!r} is categorical, so it has no thresholds")
    return found


def as_frame(dump: Json) -> Any:
    rows = []
    for tree in dump["tree_info"]:
        index = tree["tree_index"]
        for node, parent, depth in walk(tree):
            kind = "internal" if "split_index" in node else "leaf"
            kin = {"node_index": node, "parent_index": parent}
            kin |= {side: node.get(side) for side in ("left_child", "right_child")}
            row = {
                **node,
                **{key: it and f"{index}-{node_name(it)}" for key, it in kin.items()},
                **{total: node[f"{kind}_{total}"] for total in ("value", "weight", "count")},
                "tree_index": index,
                "node_depth": depth,
            }
            if kind == "internal":
                row["split_feature"] = dump["feature_names"][node["split_feature"]]
                row["missing_direction"] = "left" if node["default_left"] else "right"
            rows.append([row.get(column) for column in _COLUMNS.split()])
    return require("pandas", "trees_to_dataframe").DataFrame(rows, columns=_COLUMNS.split())
