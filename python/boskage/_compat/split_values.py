"""The table of both libraries' `get_split_value_histogram`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boskage._extras import require


def split_value_table(thresholds: Sequence[float], bins: Any, *, as_pandas: bool) -> Any:
    """The upper edge and the count of each bin that is not empty. There are no more bins than values."""
    distinct = max(len(set(thresholds)), 1)
    if bins is None or isinstance(bins, int):
        bins = min(bins or distinct, distinct)
    counts, edges = np.histogram(thresholds, bins)
    table = np.column_stack([edges[1:], counts])[counts > 0]
    if not as_pandas:
        return table
    return require("pandas", "a data frame").DataFrame(table, columns=["SplitValue", "Count"])
