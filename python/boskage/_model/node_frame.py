"""Turns a model's JSON into a data frame with a row for each node."""

from collections.abc import Iterator
from typing import Any

from boskage._extras import require

_COLUMN_DTYPES = {
    "tree": "int64",
    "round": "int64",
    "output": "int64",
    "node": "int64",
    "depth": "int64",
    "feature": object,
    "threshold": "float64",
    "categories": object,
    "missing": object,
    "left": "Int64",
    "right": "Int64",
    "gain": "float64",
    "cover": "float64",
    "value": None,
    "intercept": "float64",
    "slopes": object,
}


def node_frame(dump: dict[str, Any]) -> Any:
    rows = [row for tree in dump["trees"] for row in _node_rows(tree)]
    return typed_frame(rows, _COLUMN_DTYPES, "to_frame")


def typed_frame(rows: list[dict[str, Any]], dtypes: dict[str, Any], purpose: str) -> Any:
    """A data frame with a column for each of the `dtypes`. A key that a row lacks is a missing value."""
    pandas = require("pandas", purpose)
    columns = {name: pandas.Series([row.get(name) for row in rows], dtype=dtypes[name]) for name in dtypes}
    return pandas.DataFrame(columns)


def _feature_label(split_or_term: dict[str, Any]) -> Any:
    """The name of its feature, or else the position."""
    name = split_or_term["name"]
    return split_or_term["feature"] if name is None else name


def _node_rows(tree: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for index, node in enumerate(tree["nodes"]):
        values = node["values"]
        row = {**tree, **node, "node": index, "value": values[0] if len(values) == 1 else values}
        if split := node.get("split"):
            row.update(split, feature=_feature_label(split))
        if linear := node.get("linear"):
            terms = linear["terms"]
            # The JSON has slope * (x - centre), and the frame has slope * x.
            row["intercept"] = linear["intercept"] - sum(term["slope"] * term["centre"] for term in terms)
            row["slopes"] = {_feature_label(term): term["slope"] for term in terms}
        yield row
