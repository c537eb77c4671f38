"""The estimator that puts each query's rows in order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._data.dataset import Dataset, FurtherDataset
from boskage._errors import DataError
from boskage._sklearn.conventions import refusing_foreign_arguments
from boskage._sklearn.estimator import Estimator


class Ranker(Estimator):
    """Scores rows so that, within a query, those with a higher grade of relevance come first.

    It takes Boskage's parameters by name, `categorical` as `Dataset` does, and `callbacks` as `train`
    does. One that is left as `None` is chosen when fitting; `booster_.params` shows the choice.
    """

    __module__ = "boskage"
    _KIND = "ranker"

    @refusing_foreign_arguments
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        group: Any = None,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        group_val: Any = None,
        offset_val: Any = None,
        init_model: Any = None,
    ) -> "Ranker":
        """Trains as `Regressor.fit` does. `group` has the id of each row's query, in any order."""
        rows = {"X": X, "y": y, "weight": sample_weight, "group": group, "offset": offset}
        held_out = {
            "X": X_val,
            "y": y_val,
            "weight": sample_weight_val,
            "group": group_val,
            "offset": offset_val,
        }
        return self._fit(rows, held_out, init_model)

    def _dataset(self, objective: Any, X: Any, y: Any, **others: Any) -> Dataset:
        if others["group"] is None:
            raise DataError("a Ranker needs the id of each row's query, as group (for X_val, group_val)")
        return FurtherDataset(X, y, **others)

    def predict(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """A score for each row. Only their order within a query means anything."""
        return self._predict(X, offset)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, group: Any = None, offset: Any = None
    ) -> float:
        """The mean NDCG over the queries."""
        return self._measure("ndcg", X, y, weight=sample_weight, group=group, offset=offset)
