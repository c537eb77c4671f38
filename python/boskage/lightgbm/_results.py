"""A metric's value on a set."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class _Fields(NamedTuple):
    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool
    metric_std_dev: float | None = None


class EvalResult(_Fields):
    """It unpacks to four items or, in `cv`, to five: the last is the deviation over the folds."""

    __module__ = "boskage.lightgbm"
    __slots__ = ()

    def is_cv_result(self) -> bool:
        """Whether the value is a mean over folds."""
        return self.metric_std_dev is not None

    def __len__(self) -> int:
        return 4 + self.is_cv_result()

    def __iter__(self) -> Iterator[Any]:
        return iter(self[: len(self)])
