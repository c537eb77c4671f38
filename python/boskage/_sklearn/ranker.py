"""The estimator for learning to rank."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._data.dataset import Dataset
from boskage._errors import DataError
from boskage._sklearn.aliases import refuses_foreign_arguments
from boskage._sklearn.estimator import Estimator


class Ranker(Estimator):
    """Scores rows so that, within a query, the more relevant ones come first. The default is LambdaMART.

    The constructor takes Boskage's parameters by name, `categorical` as `Dataset` does, and `callbacks` as
    `train` does. A parameter that is left as `None` is chosen from the data, and `booster_.params` shows the
    choice.

    Attributes
    ----------
    booster_ : Booster
        The fitted model.
    cv_score_ : dict or None
        The objective's default metric on the rows that the pilot held out, by its name. `None` if the pilot
        did not choose the rounds.
    validation_ : str
        Which rows the fit validated on, and why.

    Examples
    --------
    >>> import boskage as bk
    >>> matches, relevance, query = [[3], [0], [1], [4]], [2, 0, 0, 1], ["tea", "tea", "jam", "jam"]
    >>> model = bk.Ranker().fit(matches, relevance, group=query)
    >>> model.score(matches, relevance, group=query)
    1.0
    """

    __module__ = "boskage"
    _KIND = "ranker"

    @refuses_foreign_arguments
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
        """Trains the model, and returns the estimator. The other arguments are as for `Regressor.fit`.

        Parameters
        ----------
        y, y_val
            The relevance of each row.
        group, group_val
            The id of each row's query, and not the sizes of the groups. A query's rows need not be adjacent.

        Examples
        --------
        >>> import boskage as bk
        >>> model = bk.Ranker().fit([[3], [0], [1], [4]], [2, 0, 0, 1], group=[7, 7, 8, 8])
        >>> model.predict([[0], [4]]).argmax().item()
        1
        """
        training = {"X": X, "y": y, "weight": sample_weight, "group": group, "offset": offset}
        validation = {
            "X": X_val,
            "y": y_val,
            "weight": sample_weight_val,
            "group": group_val,
            "offset": offset_val,
        }
        return self._fit(training, validation, init_model)

    def predict(self, X: Any, offset: Any = None) -> NDArray[np.float64]:
        """A score for each row. Only the order of the scores within a query is meaningful."""
        return self._predict(X, offset)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, group: Any = None, offset: Any = None
    ) -> float:
        """The mean NDCG over the queries."""
        return self._evaluate("ndcg", X, y, weight=sample_weight, group=group, offset=offset)

    def _training_params(self, *, has_validation_set: bool) -> dict[str, Any]:
        params = super()._training_params(has_validation_set=has_validation_set)
        if callable(params.get("objective")):
            params.setdefault("metric", "ndcg")  # A custom loss has no default metric.
        return params

    def _make_dataset(self, objective: Any, X: Any, y: Any, **arguments: Any) -> Dataset:
        if arguments["group"] is None:
            raise DataError("a Ranker needs the id of each row's query, as group (for X_val, group_val)")
        return super()._make_dataset(objective, X, y, **arguments)
