"""The half of `Booster` that describes a model: its text, dumps, importances and leaves."""

import copy
import json
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage._compat.errors import reraise_as
from boskage._compat.identity import Renamable
from boskage._compat.model import Model
from boskage._compat.split_values import split_value_table
from boskage.lightgbm import _dumps, _leaves
from boskage.lightgbm._messages import LightGBMError
from boskage.lightgbm._metadata import Metadata
from boskage.lightgbm._model_file import importances, to_text
from boskage.lightgbm._translation import with_defaults


class BoosterInspection(metaclass=Renamable):
    params: dict[str, Any]
    best_iteration: int
    _metadata: Metadata

    @property
    @abstractmethod
    def _model(self) -> Model: ...

    @abstractmethod
    def _select(self, start_iteration: int, num_iteration: int | None) -> Model:
        """The rounds that `predict` would use for these arguments."""

    def _select_for_saving(self, start_iteration: int, num_iteration: int | None) -> Model:
        """Unlike `predict`, saving defaults to `best_iteration` rounds even when it starts after round 0."""
        return self._select(start_iteration, self.best_iteration if num_iteration is None else num_iteration)

    # Features

    def num_feature(self) -> int:
        """Returns the number of columns that the model reads."""
        return len(self._metadata.feature_names)

    def feature_name(self) -> list[str]:
        """Returns the names of the columns."""
        return list(self._metadata.feature_names)

    @property
    def pandas_categorical(self) -> list[list[Any]] | None:
        """The categories of each categorical column of the training data frame."""
        return self._metadata.categories

    @pandas_categorical.setter
    def pandas_categorical(self, categories: list[list[Any]] | None) -> None:
        self._metadata.categories, self._metadata.category_columns = categories, None

    @reraise_as(LightGBMError)
    def feature_importance(
        self, importance_type: str = "split", iteration: int | None = None
    ) -> NDArray[Any]:
        """Returns each column's number of splits, or their total `gain`; by default, up to the best round."""
        return importances(self._select(0, iteration), importance_type)

    # Text and dumps

    @reraise_as(LightGBMError)
    def model_to_string(
        self, num_iteration: int | None = None, start_iteration: int = 0, importance_type: str = "split"
    ) -> str:
        """Returns the text of a file that LightGBM can load too; by default, up to the best round."""
        model = self._select_for_saving(start_iteration, num_iteration)
        return to_text(model, with_defaults(self.params), self._metadata.for_saving(model), importance_type)

    @reraise_as(LightGBMError)
    def dump_model(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
        object_hook: Callable[[dict[str, Any]], Any] | None = None,
    ) -> dict[str, Any]:
        """Returns the model as nested dictionaries. `object_hook` is as for `json.loads`."""
        model = self._select_for_saving(start_iteration, num_iteration)
        dump = _dumps.to_dictionary(model, with_defaults(self.params), self._metadata, importance_type)
        if object_hook:
            dump = json.loads(json.dumps(dump), object_hook=object_hook)
        return dump | {"pandas_categorical": copy.deepcopy(self._metadata.for_saving(model).categories)}

    def trees_to_dataframe(self) -> Any:
        """Returns a pandas data frame with a row for each node."""
        return _dumps.to_frame(self.dump_model())

    def get_split_value_histogram(
        self, feature: int | str, bins: Any = None, xgboost_style: bool = False
    ) -> Any:
        """Returns `numpy.histogram` of a feature's thresholds.

        With `xgboost_style`, it is a data frame with the upper edge and count of each non-empty bin.
        """
        thresholds = _dumps.thresholds(self.dump_model(), feature)
        if xgboost_style:
            return split_value_table(thresholds, bins, as_pandas=True)
        return np.histogram(thresholds, max(len(set(thresholds)), 1) if bins is None else bins)

    # Leaves

    def get_leaf_output(self, tree_id: int, leaf_id: int) -> float:
        """Returns what one leaf adds to the margin."""
        return _leaves.leaf_output(self._model, tree_id, leaf_id)

    def lower_bound(self) -> float:
        """Returns the sum of each tree's smallest leaf output."""
        return sum(map(min, _leaves.leaf_outputs(self._model)))

    def upper_bound(self) -> float:
        """Returns the sum of each tree's largest leaf output."""
        return sum(map(max, _leaves.leaf_outputs(self._model)))
