"""A table that comes in batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from boskage._compat.rows import PER_ROW_FIELDS, LabelledRows
from boskage._extras import require
from boskage.xgboost._errors import XGBoostError


class DataIter(ABC):
    """Subclass this to give a `DMatrix` its table in batches. All of them are kept in memory."""

    __module__ = "boskage.xgboost"

    def __init__(
        self,
        cache_prefix: str | None = None,
        release_data: bool = True,
        *,
        on_host: bool = True,
        min_cache_page_bytes: int | None = None,
    ) -> None:
        # XGBoost's options for external memory are accepted, and have no effect.
        self.cache_prefix, self.on_host, self.min_cache_page_bytes = (
            cache_prefix,
            on_host,
            min_cache_page_bytes,
        )

    @abstractmethod
    def reset(self) -> None:
        """Goes back to the first batch."""

    @abstractmethod
    def next(self, input_data: Callable[..., None]) -> bool:
        """Passes a batch to `input_data`, as arguments of `DMatrix`. Returns `False` if none is left."""


def concatenate(batches: list[LabelledRows]) -> LabelledRows:
    """Joins the batches' rows. Categories get the codes that they have in the first batch."""
    first = batches[0].features
    tables = [batch.features.recoded(first.categories, reject_unseen=True).values for batch in batches]
    fields = {}
    for name in (*PER_ROW_FIELDS, "group_sizes"):
        arrays = [array for batch in batches if (array := getattr(batch, name)) is not None]
        if 0 < len(arrays) < len(batches):
            raise XGBoostError("every batch must come with the same kinds of label, weight, margin and group")
        fields[name] = np.concatenate(arrays) if arrays else None
    if any(batch.features.is_sparse != first.is_sparse for batch in batches):
        raise XGBoostError("either all batches must be sparse, or none")
    if first.is_sparse:
        values = require("scipy.sparse", "a sparse table").vstack(tables, "csr")
    else:
        values = np.vstack(tables)
    return LabelledRows(replace(first, values=values), **fields)
