"""The kinds of `DMatrix` that XGBoost bins at once. Here they keep their values, like any other."""

from typing import Any

from boskage.xgboost._batches import DataIter
from boskage.xgboost._matrix import DMatrix


class QuantileDMatrix(DMatrix):
    """If it has a `max_bin`, training must have the same."""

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


class ExtMemQuantileDMatrix(QuantileDMatrix):
    """A `QuantileDMatrix` of a `DataIter`. Past the size of memory, use `boskage.Dataset.from_batches`."""

    __module__ = "boskage.xgboost"

    def __init__(self, data: DataIter, *, cache_host_ratio: float | None = None, **options: Any) -> None:
        super().__init__(data, **options)
