"""`DaskDMatrix`: the Dask collections from which each worker makes a `DMatrix` of its own rows."""

from collections.abc import Sequence
from typing import Any

from boskage.dask._partitions import is_array, is_frame


class DaskDMatrix:
    """The arguments are those of `DMatrix`, as Dask collections. Nothing is computed until training.

    Queries are given as `qid`, and each must lie within one partition.
    """

    __module__ = "boskage.xgboost.dask"

    def __init__(
        self,
        client: Any,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
    ) -> None:
        if not (is_array(data) or is_frame(data)):
            raise TypeError(f"data must be a Dask array or data frame, not {type(data).__name__}")
        if group is not None:
            raise NotImplementedError("on Dask, give each row's query as qid, and not the sizes as group")
        has_bounds = label_lower_bound is not None or label_upper_bound is not None
        self._collections = {
            "X": data,
            "y": label,
            "weight": weight,
            "offset": base_margin,
            "group": qid,
            "label_bounds": (label_lower_bound, label_upper_bound) if has_bounds else None,
        }
        self.missing, self.enable_categorical = missing, enable_categorical
        self.feature_names, self.feature_types = feature_names, feature_types
        self.feature_weights = computed(feature_weights)

    @property
    def _options(self) -> dict[str, Any]:
        """The arguments of `DMatrix` that are the same on every worker."""
        names = "missing", "enable_categorical", "feature_names", "feature_types", "feature_weights"
        return {name: getattr(self, name) for name in names}

    def num_col(self) -> int:
        """Returns the number of columns."""
        return int(self._collections["X"].shape[1])


class DaskQuantileDMatrix(DaskDMatrix):
    """The same as a `DaskDMatrix`. The bins are those of the training parameter `max_bin`."""

    __module__ = "boskage.xgboost.dask"

    def __init__(
        self,
        client: Any,
        data: Any,
        label: Any = None,
        *,
        max_bin: int | None = None,
        ref: DaskDMatrix | None = None,
        max_quantile_batches: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(client, data, label, **kwargs)
        self.max_bin, self.max_quantile_batches = max_bin, max_quantile_batches


def computed(values: Any) -> Any:
    return values.compute() if is_array(values) or is_frame(values) else values
