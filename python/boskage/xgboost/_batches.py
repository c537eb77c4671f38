"""`QuantileDMatrix`, and the iterator that can fill one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from boskage._compat.rows import BY_ROW, Rows
from boskage._extras import require
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import DMatrix


class DataIter(ABC):
    """The base of a class that gives a table batch by batch. All batches are then held in memory."""

    __module__ = "boskage.xgboost"

    def __init__(
        self,
        cache_prefix: str | None = None,
        release_data: bool = True,
        *,
        on_host: bool = True,
        min_cache_page_bytes: int | None = None,
    ) -> None:
        self.cache_prefix = cache_prefix

    @abstractmethod
    def reset(self) -> None:
        """Goes back to the first batch."""

    @abstractmethod
    def next(self, input_data: Callable[..., None]) -> bool:
        """Calls `input_data` with the arguments of a `DMatrix`; or gives `False`, if no batch is left."""


class QuantileDMatrix(DMatrix):
    """A `DMatrix` whose `data` may be a `DataIter`. Training must have the same `max_bin`."""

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

    def _read(self, data: Any, missing: float | None) -> None:
        if not isinstance(data, DataIter):
            super()._read(data, missing)
            return
        batches: list[DMatrix] = []
        data.reset()
        while data.next(lambda **parts: batches.append(DMatrix(missing=missing, **parts))):
            pass
        data.reset()
        if not batches:
            raise XGBoostError("the iterator gave no batch")
        first, categories = batches[0], batches[0]._rows.features.categories
        if any((it.num_col(), it._names) != (first.num_col(), first._names) for it in batches):
            raise XGBoostError("the batches have different columns")
        self._rows = _joined(
            [
                replace(it._rows, features=it._rows.features.recoded(categories, refuses_new=True))
                for it in batches
            ]
        )
        self._names, self._types, self._missing = first._names, first._types, first._missing


def _joined(batches: list[Rows]) -> Rows:
    parts = {}
    for name in (*BY_ROW, "sizes"):
        given = [part for it in batches if (part := getattr(it, name)) is not None]
        if 0 < len(given) < len(batches):
            raise XGBoostError("every batch must come with the same kinds of label, weight, margin and group")
        parts[name] = np.concatenate(given) if given else None
    first, tables = batches[0].features, [it.features.values for it in batches]
    if any(it.features.is_sparse != first.is_sparse for it in batches):
        raise XGBoostError("either every batch is sparse, or none")
    values = (
        require("scipy.sparse", "a sparse table").vstack(tables, "csr")
        if first.is_sparse
        else np.vstack(tables)
    )
    return Rows(replace(first, values=values), **parts)
