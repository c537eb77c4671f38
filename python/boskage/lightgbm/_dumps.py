"""The fields of a model file, in LightGBM's formats for reading: nested dictionaries and a data frame."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from boskage._compat.model import Model
from boskage._extras import require
from boskage.lightgbm._messages import LightGBMError
from boskage.lightgbm._metadata import Metadata
from boskage.lightgbm._model_file import Fields, importances, to_fields

Json = dict[str, Any]

# The two lowest bits of a `decision_type`. The next two are an index into `_MISSING_TYPES`.
_IS_CATEGORICAL, _DEFAULT_IS_LEFT = 1, 2
_MISSING_TYPES = ("None", "Zero", "NaN")
# LightGBM's dump clips an infinite threshold to this, since JSON has no infinity.
_MAX_THRESHOLD = 1e300
_FRAME_COLUMNS = (
    "tree_index node_depth node_index left_child right_child parent_index split_feature split_gain threshold "
    "decision_type missing_direction missing_type value weight count"
)


def to_dictionary(model: Model, values: Mapping[str, Any], metadata: Metadata, importance_type: str) -> Json:
    header, trees = to_fields(model, values, metadata)
    importance_by_name = zip(
        metadata.feature_names, map(int, importances(model, importance_type)), strict=True
    )
    names = header["feature_names"].split(" ")
    infos = zip(names, header["feature_infos"].split(), strict=True)
    sizes = ("num_class", "num_tree_per_iteration", "label_index", "max_feature_idx")
    return {
        "name": "tree",
        "version": header["version"],
        **{key: int(header[key]) for key in sizes},
        **({"objective": header["objective"]} if "objective" in header else {}),
        "average_output": values["boosting"] == "rf",
        "feature_names": names,
        "feature_infos": {name: _feature_info(info) for name, info in infos if info != "none"},
        "tree_info": [_tree(index, fields, metadata.num_rows) for index, fields in enumerate(trees)],
        "monotone_constraints": list(values["monotone_constraints"]),
        "feature_importances": {name: value for name, value in importance_by_name if value > 0},
    }


def _feature_info(info: str) -> Json:
    """`info` is `[min:max]` for a numeric column, and `code:code:...` for a categorical one."""
    if info.startswith("["):
        minimum, maximum = map(float, info[1:-1].split(":"))
        return {"min_value": minimum, "max_value": maximum, "values": []}
    codes = [int(code) for code in info.split(":")]
    return {"min_value": min(codes), "max_value": max(codes), "values": codes}


def _tree(index: int, fields: Fields, num_rows: int | None) -> Json:
    arrays = {key: [float(word) for word in text.split()] for key, text in fields.items()}
    if num_rows and sum(arrays["leaf_count"]) > num_rows:
        _scale_counts(arrays, num_rows)
    num_leaves = int(fields["num_leaves"])
    leaves = [{"leaf_index": leaf, **_node_stats(arrays, "leaf", leaf)} for leaf in range(num_leaves)]
    if "leaf_const" in arrays:
        features, coefficients = iter(arrays["leaf_features"]), iter(arrays["leaf_coeff"])
        for leaf, constant, count in zip(leaves, arrays["leaf_const"], arrays["num_features"], strict=True):
            leaf["leaf_const"] = constant
            leaf["leaf_features"] = [int(next(features)) for _ in range(int(count))]
            leaf["leaf_coeff"] = [next(coefficients) for _ in range(int(count))]
    splits = [_split(arrays, split) for split in range(num_leaves - 1)]
    for side in ("left_child", "right_child"):
        for split, child in zip(splits, map(int, arrays[side]), strict=True):
            # A leaf is given as the complement of its index.
            split[side] = splits[child] if child >= 0 else leaves[~child]
    return {
        "tree_index": index,
        "num_leaves": num_leaves,
        "num_cat": int(fields["num_cat"]),
        "shrinkage": float(fields["shrinkage"]),
        "tree_structure": (splits or leaves)[0],
    }


def _scale_counts(arrays: dict[str, list[float]], num_rows: int) -> None:
    """Shares out the rows in proportion to the counts. Each leaf gets one first, and sums stay exact."""
    shares = np.cumsum([0, *arrays["leaf_count"]])
    spare = max(num_rows - len(arrays["leaf_count"]), 0)
    leaves = arrays["leaf_count"] = (1 + np.diff(np.round(shares / shares[-1] * spare))).tolist()
    splits = arrays["internal_count"]
    for split in reversed(range(len(splits))):
        children = (int(arrays[side][split]) for side in ("left_child", "right_child"))
        splits[split] = sum(splits[child] if child >= 0 else leaves[~child] for child in children)


def _node_stats(arrays: dict[str, list[float]], kind: str, index: int) -> Json:
    """`kind` is `leaf` or `internal`."""
    value, weight, count = (arrays[f"{kind}_{stat}"][index] for stat in ("value", "weight", "count"))
    return {
        f"{kind}_value": value,
        # LightGBM's dump passes through JSON, where a whole number becomes an integer.
        f"{kind}_weight": int(weight) if weight.is_integer() else weight,
        f"{kind}_count": int(count),
    }


def _split(arrays: dict[str, list[float]], index: int) -> Json:
    decision_type, threshold = int(arrays["decision_type"][index]), arrays["threshold"][index]
    test: Json
    if decision_type & _IS_CATEGORICAL:
        # The threshold is then the index of a bitset, which is stored in 32-bit words.
        start, end = (int(arrays["cat_boundaries"][int(threshold) + offset]) for offset in (0, 1))
        words = enumerate(map(int, arrays["cat_threshold"][start:end]))
        codes = (32 * position + bit for position, word in words for bit in range(32) if word >> bit & 1)
        test = {"threshold": "||".join(map(str, codes)), "decision_type": "=="}
    else:
        test = {"threshold": min(max(threshold, -_MAX_THRESHOLD), _MAX_THRESHOLD), "decision_type": "<="}
    return {
        "split_index": index,
        "split_feature": int(arrays["split_feature"][index]),
        "split_gain": arrays["split_gain"][index],
        **test,
        "default_left": bool(decision_type & _DEFAULT_IS_LEFT),
        "missing_type": _MISSING_TYPES[decision_type >> 2],
        **_node_stats(arrays, "internal", index),
    }


def walk(tree: Json) -> Iterator[tuple[Json, Json | None, int]]:
    """Each node in depth-first order, with its parent and its depth. The root's depth is 1."""
    pending: list[tuple[Json, Json | None, int]] = [(tree["tree_structure"], None, 1)]
    while pending:
        node, _, depth = entry = pending.pop()
        yield entry
        pending += [(node[side], node, depth + 1) for side in ("right_child", "left_child") if side in node]


def node_name(node: Json) -> str:
    return f"S{node['split_index']}" if "split_index" in node else f"L{node['leaf_index']}"


def thresholds(dump: Json, feature: int | str) -> list[float]:
    """The thresholds on one column, which is given by position or by name."""
    columns = [column for column, name in enumerate(dump["feature_names"]) if feature in (column, name)]
    nodes = (node for tree in dump["tree_info"] for node, _, _ in walk(tree))
    found = [node["threshold"] for node in nodes if node.get("split_feature") in columns]
    if any(isinstance(threshold, str) for threshold in found):
        raise LightGBMError(f"column {feature!r} is categorical, so it has no thresholds")
    return found


def to_frame(dump: Json) -> Any:
    rows = []
    for tree in dump["tree_info"]:
        index = tree["tree_index"]
        for node, parent, depth in walk(tree):
            kind = "internal" if "split_index" in node else "leaf"
            links = {"node_index": node, "parent_index": parent}
            links |= {side: node.get(side) for side in ("left_child", "right_child")}
            row = {
                **node,
                **{key: f"{index}-{node_name(other)}" if other else None for key, other in links.items()},
                **{stat: node[f"{kind}_{stat}"] for stat in ("value", "weight", "count")},
                "tree_index": index,
                "node_depth": depth,
            }
            if kind == "internal":
                row["split_feature"] = dump["feature_names"][node["split_feature"]]
                row["missing_direction"] = "left" if node["default_left"] else "right"
            rows.append([row.get(column) for column in _FRAME_COLUMNS.split()])
    return require("pandas", "trees_to_dataframe").DataFrame(rows, columns=_FRAME_COLUMNS.split())
