"""Translates the parameters that decide a table's bins, and reads the files of forced bins and splits."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from boskage._compat.files import read_file
from boskage._errors import ParameterError


def binning_params(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "max_bin": values["max_bin"],
        "min_data_in_bin": values["min_data_in_bin"],
        "max_bin_by_feature": list(values["max_bin_by_feature"]) or None,
        "use_missing": values["use_missing"],
        "zero_as_missing": values["zero_as_missing"] and values["use_missing"],
        "forced_bins": _forced_bins(values["forcedbins_filename"]),
    }


def forced_splits(filename: str) -> list[list[Any]] | None:
    def splits_below(node: Mapping[str, Any], path: list[str]) -> Iterator[list[Any]]:
        if node:
            yield [node["feature"], node["threshold"], *path]
            for side in ("left", "right"):
                yield from splits_below(node.get(side, {}), [*path, side])

    try:
        return list(splits_below(json.loads(read_file(filename)), [])) if filename else None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ParameterError(
            f"{filename} must be JSON of nested splits, with feature, threshold and perhaps left or right"
        ) from None


def _forced_bins(filename: str) -> dict[int, list[float]] | None:
    if not filename:
        return None
    try:
        return {entry["feature"]: entry["bin_upper_bound"] for entry in json.loads(read_file(filename))}
    except (KeyError, TypeError, ValueError):
        raise ParameterError(
            f"{filename} must be a JSON list, with feature and bin_upper_bound in each entry"
        ) from None
