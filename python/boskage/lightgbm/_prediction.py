"""The number of threads for a prediction, and SHAP values in LightGBM's layout."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boskage._compat.features import Features
from boskage._compat.model import Model
from boskage._extras import require
from boskage.lightgbm._parameters import PARAMETERS, by_main_name

# A sparse table is explained in blocks of rows, so that its SHAP values are never all dense at once.
_MAX_DENSE_VALUES = 2**24


def thread_count(params: Mapping[str, Any], kwargs: Mapping[str, Any]) -> int | None:
    """The `kwargs` of one call take precedence over the booster's `params`."""
    count = (by_main_name(params) | by_main_name(kwargs)).get("num_threads", 0)
    return max(PARAMETERS["num_threads"].parse(count), 0) or None


def shap_values(model: Model, features: Features, n_jobs: int | None) -> Any:
    """Each row has the first class's values and bias, then the second's, and so on.

    A sparse table gives a sparse matrix, or a list with one for each class.
    """
    table, width = features.values, model.outputs * (model.num_columns + 1)

    def explain(rows: Any) -> Any:
        return model.explain(rows, n_jobs=n_jobs).reshape(rows.shape[0], width)

    if not features.is_sparse:
        return explain(table)
    sparse, block_rows = require("scipy.sparse", "a sparse table"), max(_MAX_DENSE_VALUES // width, 1)
    blocks = []
    for start in range(0, max(table.shape[0], 1), block_rows):
        by_class = np.hsplit(explain(table[start : start + block_rows]), model.outputs)
        blocks.append([sparse.csr_matrix(values) for values in by_class])
    matrices = [sparse.vstack(blocks_of_class, "csr") for blocks_of_class in zip(*blocks, strict=True)]
    return matrices if model.outputs > 1 else matrices[0]
