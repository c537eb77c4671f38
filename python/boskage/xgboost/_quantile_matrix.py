"""`QuantileDMatrix`, and the iterator that can fill one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from boskage._compat.rows import PER_ROW_FIELDS, LabelledRows
from boskage._extras import require
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import DMatrix


class DataIter(ABC):
    """Subclass this to give a `QuantileDMatrix` its table in batches. All of them are kept in memory."""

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
        self.cache_prefix = cache_prefix

    @abstractmethod
    def reset(self) -> None:
        """Goes back to the first batch."""

    @abstractmethod
    def next(self, input_data: Callable[..., None]) -> bool:
        """Passes a batch to `input_data`, as arguments of `DMatrix`. Returns `False` if none is left."""


class QuantileDMatrix(DMatrix):
    """A `DMatrix` whose `data` may be a `DataIter`. If it has a `max_bin`, training must have the same."""

    __module__ = "boskage.xgboost"

    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        max_quantile_batches: int | None = None,
        **options: Any,
    ) -> None:
        self.max_bin, self.ref = max_bin, ref
        super().__init__(data, label, **options)

    def _read(self, data: Any, missing: float | None, n_jobs: int) -> None:
        if not isinstance(data, DataIter):
            super()._read(data, missing, n_jobs)
            return
        batches: list[DMatrix] = []
        read_batch = partial(DMatrix, missing=missing, nthread=n_jobs)
        data.reset()
        while data.next(lambda **arguments: batches.append(read_batch(**arguments))):
            pass
        data.reset()
        if not batches:
            raise XGBoostError("the iterator gave no batch")
        if len({(batch.num_col(), tuple(batch.feature_names or ())) for batch in batches}) > 1:
            raise XGBoostError("the batches have different columns")
        first = batches[0]
        self._rows = _concatenate([batch._rows for batch in batches])
        self._feature_names, self._feature_types = first._feature_names, first._feature_types
        self._missing_markers = first._missing_markers


def _concatenate(batches: list[LabelledRows]) -> LabelledRows:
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
