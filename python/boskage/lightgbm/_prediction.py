"""What predictions need beyond the engine's: their threads, and SHAP values in LightGBM's layout."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boskage._compat.features import Features
from boskage._compat.model import Model
from boskage._extras import require
from boskage.lightgbm._parameters import PARAMETERS, own_names

# A sparse table is explained a block of rows at a time, so that its values are never all dense.
_MAX_DENSE_CELLS = 2**24


def threads(params: Mapping[str, Any], options: Mapping[str, Any]) -> int | None:
    """The `options` of one call beat the booster's `params`."""
    count = own_names(options).get("num_threads", own_names(params).get("num_threads", 0))
    return max(PARAMETERS["num_threads"].read(count), 0) or None


def contributions(model: Model, features: Features, n_jobs: int | None) -> Any:
    """Each class's values and bias in turn. A sparse table gives a sparse matrix, or one for each class."""
    table, width = features.values, model.outputs * (model.columns + 1)

    def dense(rows: Any) -> Any:
        return model.explain(rows, False, None, n_jobs=n_jobs).reshape(rows.shape[0], width)

    if not features.is_sparse:
        return dense(table)
    sparse, step = require("scipy.sparse", "a sparse table"), max(_MAX_DENSE_CELLS // width, 1)
    blocks = [
        [sparse.csr_matrix(part) for part in np.hsplit(dense(table[first : first + step]), model.outputs)]
        for first in range(0, max(table.shape[0], 1), step)
    ]
    matrices = [sparse.vstack(parts, "csr") for parts in zip(*blocks, strict=True)]
    return matrices if model.outputs > 1 else matrices[0]
