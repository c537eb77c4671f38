"""The trees of a model's file, in XGBoost's forms for reading: text, JSON, a data frame and a graph."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boskage._compat.charts import node_text
from boskage._compat.files import read_file
from boskage._errors import DataError
from boskage._extras import require
from boskage._model.booster import Path

_FRAME_TYPES = {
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
class Column:
    name: str
    # `i` for 0 or 1, `int` for whole numbers, or anything else.
    type: str


@dataclass(frozen=True)
class Node:
    number: int
    depth: int
    cover: float
    # A leaf's value, or a split's gain.
    amount: float
    # The rest are for a split. A row goes to `yes` if it is below the condition, or one of its codes.
    feature: str | None = None
    condition: float | list[int] | None = None
    yes: int = -1
    no: int = -1
    missing: int = -1

    @property
    def question(self) -> str:
        if isinstance(self.condition, list):
            return f"{self.feature}:{{{','.join(map(str, self.condition))}}}"
        return f"{self.feature}" if self.condition is None else f"{self.feature}<{self.condition:.9g}"


def columns(count: int, names: Sequence[str] | None, types: Sequence[str] | None, fmap: Path) -> list[Column]:
    """A feature map has a line for each column: its position, its name and its type."""
    if not fmap:
        return [Column(names[at] if names else f"f{at}", types[at] if types else "q") for at in range(count)]
    lines = [line.split() for line in read_file(fmap).decode().splitlines() if line.strip()]
    if len(lines) < count or any(len(words) != 3 or words[0] != str(at) for at, words in enumerate(lines)):
        raise DataError(f"{fmap} must have a position, a name and a type for each of the {count} columns")
    return [Column(name, kind) for _, name, kind in lines]


def read_nodes(tree: Mapping[str, Any], columns: Sequence[Column]) -> list[Node]:
    """Every parent comes before its children."""
    places = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    sets = {node: tree["categories"][start : start + size] for node, start, size in places}
    nodes: list[Node] = []
    for at, (left, right) in enumerate(zip(tree["left_children"], tree["right_children"], strict=True)):
        depth = nodes[tree["parents"][at]].depth + 1 if at else 0
        cover, gain, value = (
            _single(tree[it][at]) for it in ("sum_hessian", "loss_changes", "split_conditions")
        )
        if left < 0:
            nodes.append(Node(at, depth, cover, value))
            continue
        column, missing = columns[tree["split_indices"][at]], left if tree["default_left"][at] else right
        condition: float | list[int] | None = math.ceil(value) if column.type == "int" else value
        if at in sets or column.type == "i":
            condition, left, right = sets.get(at), right, left
        nodes.append(Node(at, depth, cover, gain, column.name, condition, left, right, missing))
    return nodes


def as_text(nodes: Sequence[Node], with_stats: bool) -> str:
    lines = []
    for node in _depth_first(nodes):
        if node.feature is None:
            parts = [f"leaf={node.amount:.9g}"]
        else:
            # As in XGBoost, a name has the escapes of JSON, so that a node stays on one line.
            question = json.dumps(node.question, ensure_ascii=False)[1:-1]
            parts = [f"[{question}] yes={node.yes}", f"no={node.no}"]
            parts += [f"missing={node.missing}"] * (node.condition is not None)
            parts += [f"gain={node.amount:.9g}"] * with_stats
        parts += [f"cover={node.cover:.9g}"] * with_stats
        lines.append("\t" * node.depth + f"{node.number}:{','.join(parts)}\n")
    return "".join(lines)


def as_json(nodes: Sequence[Node], with_stats: bool) -> str:
    entries: dict[int, dict[str, Any]] = {}
    for node in reversed(nodes):
        entry = entries[node.number] = {"nodeid": node.number}
        if node.feature is None:
            entry["leaf"] = node.amount
        else:
            entry.update(depth=node.depth, split=node.feature, yes=node.yes, no=node.no)
            if node.condition is not None:
                entry.update(split_condition=node.condition, missing=node.missing)
            if with_stats:
                entry["gain"] = node.amount
            entry["children"] = [entries[child] for child in sorted((node.yes, node.no))]
        if with_stats:
            entry["cover"] = node.cover
    return json.dumps(entries[0], ensure_ascii=False, indent=1)


def as_file(trees: Sequence[str], form: str) -> str:
    """The dumps of all `trees`, which are in that `form`, as one text."""
    if form == "json":
        return "[\n" + ",\n".join(trees) + "\n]"
    return "".join(f"booster[{at}]:\n{tree}" for at, tree in enumerate(trees))


def thresholds(trees: Sequence[Sequence[Node]], feature: str) -> list[float]:
    conditions = [node.condition for nodes in trees for node in nodes if node.feature == feature]
    if any(isinstance(it, list) for it in conditions):
        raise ValueError(f"column {feature!r} is categorical, so it has no thresholds")
    return [it for it in conditions if isinstance(it, int | float)]


def as_frame(trees: Sequence[Sequence[Node]], outputs: Sequence[int]) -> Any:
    pandas, rows = require("pandas", "trees_to_dataframe"), []
    for tree, (nodes, output) in enumerate(zip(trees, outputs, strict=True)):
        for node in nodes:
            row = {"Tree": tree, "Target": output, "Node": node.number, "ID": f"{tree}-{node.number}"}
            row.update(Feature=node.feature or "Leaf", Gain=node.amount, Cover=node.cover)
            if node.feature is not None:
                row.update(Yes=f"{tree}-{node.yes}", No=f"{tree}-{node.no}", Missing=f"{tree}-{node.missing}")
                row["Category" if isinstance(node.condition, list) else "Split"] = node.condition
            rows.append(row)
    series = {
        name: pandas.Series([row.get(name) for row in rows], dtype=it) for name, it in _FRAME_TYPES.items()
    }
    return pandas.DataFrame(series)


def as_graph(
    nodes: Sequence[Node],
    with_stats: bool,
    *,
    yes_color: str | None = None,
    no_color: str | None = None,
    condition_node_params: Mapping[str, str] | None = None,
    leaf_node_params: Mapping[str, str] | None = None,
    **graph_attributes: Any,
) -> str:
    """In graphviz's language."""
    attributes = {name: str(it) for name, it in graph_attributes.items() if it is not None}
    graph = require("graphviz", "drawing a tree").Digraph(graph_attr={"rankdir": "TB", **attributes})
    for node in nodes:
        name, stats = str(node.number), [f"cover={node.cover:.9g}"] * with_stats
        if node.feature is None:
            graph.node(name, node_text(f"leaf={node.amount:.9g}", *stats), **(leaf_node_params or {}))
            continue
        stats = [f"gain={node.amount:.9g}"] * with_stats + stats
        graph.node(name, node_text(node.question, *stats), **(condition_node_params or {}))
        for child, answer, color in (
            (node.yes, "yes", yes_color or "#0000FF"),
            (node.no, "no", no_color or "#FF0000"),
        ):
            graph.edge(name, str(child), answer + ", missing" * (child == node.missing), color=color)
    return str(graph.source)


def _single(number: float) -> float:
    return float(np.float32(number))


def _depth_first(nodes: Sequence[Node]) -> Iterator[Node]:
    pending = [0]
    while pending:
        node = nodes[pending.pop()]
        yield node
        if node.feature is not None:
            pending += sorted((node.yes, node.no), reverse=True)
