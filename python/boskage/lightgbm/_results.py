"""`EvalResult`, the tuple that evaluation returns and callbacks get."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class _Fields(NamedTuple):
    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool
    metric_std_dev: float | None = None


class EvalResult(_Fields):
    """A metric's value on a set. It unpacks to four items or, in `cv`, to five with the deviation."""

    __module__ = "boskage.lightgbm"
    __slots__ = ()

    def is_cv_result(self) -> bool:
        """Returns whether the value is a mean over folds."""
        return self.metric_std_dev is not None

    def __len__(self) -> int:
        return 5 if self.is_cv_result() else 4

    def __iter__(self) -> Iterator[Any]:
        return iter(self[: len(self)])
