"""The trees of a model file, in XGBoost's formats for reading: text, JSON, a data frame and a graph."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boskage._compat.files import read_file
from boskage._compat.plotting import graphviz_label
from boskage._errors import DataError
from boskage._extras import require
from boskage._model.booster import Path
from boskage._model.node_frame import typed_frame

_FRAME_DTYPES = {
    "Tree": "Int64",
    "Target": "Int64",
    "Node": "Int64",
    "ID": "string",
    "Feature": "string",
    "Split": "Float64",
    "Yes": "string",
    "No": "string",
    "Missing": "string",
    "Gain": "Float64",
    "Cover": "Float64",
    "Category": object,
}


@dataclass(frozen=True)
class Feature:
    name: str
    # `i` for an indicator and `int` for integers change how a split is shown. Other types do not.
    type: str


@dataclass(frozen=True)
class Leaf:
    id: int
    depth: int
    cover: float
    value: float


@dataclass(frozen=True)
class Split:
    id: int
    depth: int
    cover: float
    gain: float
    feature: str
    # A row goes to `yes` if it is below this threshold, or one of these codes. `None` is for an indicator.
    condition: float | list[int] | None
    yes: int
    no: int
    missing: int

    @property
    def question(self) -> str:
        if isinstance(self.condition, list):
            return f"{self.feature}:{{{','.join(map(str, self.condition))}}}"
        return self.feature if self.condition is None else f"{self.feature}<{self.condition:.9g}"


# The nodes by their ids. A parent comes before its children.
Tree = list[Leaf | Split]


def read_feature_map(fmap: Path, num_columns: int) -> list[Feature]:
    """The file has a line for each column: its position, its name and its type."""
    lines = [line.split() for line in read_file(fmap).decode().splitlines() if line.strip()]
    is_valid = all(len(words) == 3 and words[0] == str(column) for column, words in enumerate(lines))
    if len(lines) < num_columns or not is_valid:
        raise DataError(f"{fmap} must have a position, a name and a type for each of {num_columns} columns")
    return [Feature(name, kind) for _, name, kind in lines]


def read_tree(arrays: Mapping[str, Any], features: Sequence[Feature]) -> Tree:
    """From the parallel `arrays` in which a model file holds a tree."""
    segments = zip(
        arrays["categories_nodes"], arrays["categories_segments"], arrays["categories_sizes"], strict=True
    )
    category_sets = {node: arrays["categories"][start : start + size] for node, start, size in segments}
    nodes: Tree = []
    for node, (left, right) in enumerate(zip(arrays["left_children"], arrays["right_children"], strict=True)):
        depth = nodes[arrays["parents"][node]].depth + 1 if node else 0
        cover, gain, value = (
            float(np.float32(arrays[key][node]))
            for key in ("sum_hessian", "loss_changes", "split_conditions")
        )
        if left < 0:
            nodes.append(Leaf(node, depth, cover, value))
            continue
        feature = features[arrays["split_indices"][node]]
        condition: float | list[int] | None
        if node in category_sets or feature.type == "i":
            condition, yes, no = category_sets.get(node), right, left
        else:
            condition, yes, no = math.ceil(value) if feature.type == "int" else value, left, right
        missing = left if arrays["default_left"][node] else right
        nodes.append(Split(node, depth, cover, gain, feature.name, condition, yes, no, missing))
    return nodes


def to_text(tree: Tree, with_stats: bool) -> str:
    lines = []
    for node in _depth_first(tree):
        if isinstance(node, Leaf):
            fields = [f"leaf={node.value:.9g}"]
        else:
            # As in XGBoost, a name has JSON's escapes, so that a node stays on one line.
            question = json.dumps(node.question, ensure_ascii=False)[1:-1]
            fields = [f"[{question}] yes={node.yes}", f"no={node.no}"]
            if node.condition is not None:
                fields.append(f"missing={node.missing}")
        if with_stats:
            fields += _stats(node)
        lines.append("\t" * node.depth + f"{node.id}:{','.join(fields)}\n")
    return "".join(lines)


def to_json(tree: Tree, with_stats: bool) -> str:
    entries: dict[int, dict[str, Any]] = {}
    for node in reversed(tree):
        entry = entries[node.id] = {"nodeid": node.id}
        if isinstance(node, Leaf):
            entry["leaf"] = node.value
        else:
            entry.update(depth=node.depth, split=node.feature, yes=node.yes, no=node.no)
            if node.condition is not None:
                entry.update(split_condition=node.condition, missing=node.missing)
            if with_stats:
                entry["gain"] = node.gain
            entry["children"] = [entries[child] for child in sorted((node.yes, node.no))]
        if with_stats:
            entry["cover"] = node.cover
    return json.dumps(entries[0], ensure_ascii=False, indent=1)


def to_dot(
    tree: Tree,
    with_stats: bool,
    *,
    yes_color: str | None = None,
    no_color: str | None = None,
    condition_node_params: Mapping[str, str] | None = None,
    leaf_node_params: Mapping[str, str] | None = None,
    **graph_attributes: Any,
) -> str:
    """The source of a graphviz graph."""
    attributes = {name: str(value) for name, value in graph_attributes.items() if value is not None}
    graph = require("graphviz", "drawing a tree").Digraph(graph_attr={"rankdir": "TB", **attributes})
    for node in tree:
        name, stats = str(node.id), _stats(node) if with_stats else []
        if isinstance(node, Leaf):
            graph.node(name, graphviz_label(f"leaf={node.value:.9g}", *stats), **(leaf_node_params or {}))
            continue
        graph.node(name, graphviz_label(node.question, *stats), **(condition_node_params or {}))
        edges = [(node.yes, "yes", yes_color or "#0000FF"), (node.no, "no", no_color or "#FF0000")]
        for child, answer, color in edges:
            label = f"{answer}, missing" if child == node.missing else answer
            graph.edge(name, str(child), label, color=color)
    return str(graph.source)


def to_frame(trees: Sequence[Tree], outputs: Sequence[int]) -> Any:
    """`outputs` has the output that each tree adds to."""
    rows = []
    for index, (tree, output) in enumerate(zip(trees, outputs, strict=True)):
        for node in tree:
            row: dict[str, Any] = {"Tree": index, "Target": output, "Node": node.id, "Cover": node.cover}
            ids = {"ID": node.id}
            if isinstance(node, Leaf):
                row.update(Feature="Leaf", Gain=node.value)
            else:
                row.update(Feature=node.feature, Gain=node.gain)
                row["Category" if isinstance(node.condition, list) else "Split"] = node.condition
                ids.update(Yes=node.yes, No=node.no, Missing=node.missing)
            rows.append(row | {key: f"{index}-{node_id}" for key, node_id in ids.items()})
    return typed_frame(rows, _FRAME_DTYPES, "trees_to_dataframe")


def thresholds(trees: Sequence[Tree], feature: str) -> list[float]:
    splits = (node for tree in trees for node in tree if isinstance(node, Split))
    conditions = [split.condition for split in splits if split.feature == feature]
    if any(isinstance(condition, list) for condition in conditions):
        raise ValueError(f"column {feature!r} is categorical, so it has no thresholds")
    return [condition for condition in conditions if isinstance(condition, int | float)]


def _stats(node: Leaf | Split) -> list[str]:
    gain = [f"gain={node.gain:.9g}"] if isinstance(node, Split) else []
    return [*gain, f"cover={node.cover:.9g}"]


def _depth_first(tree: Tree) -> Iterator[Leaf | Split]:
    pending = [0]
    while pending:
        node = tree[pending.pop()]
        yield node
        if isinstance(node, Split):
            pending += sorted((node.yes, node.no), reverse=True)
