"""The half of `Booster` that describes a model: its attributes, feature names, dumps and importances."""

import copy
import os
from abc import abstractmethod
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from boskage import _native
from boskage._compat.errors import reraise_as
from boskage._compat.identity import Renamable
from boskage._compat.model import Floats, Model
from boskage._compat.parameters import choose
from boskage._compat.split_values import split_value_table
from boskage._model.booster import Path
from boskage.xgboost import _dumps
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._linear import LinearModel
from boskage.xgboost._matrix import CategoryNames
from boskage.xgboost._metadata import Metadata
from boskage.xgboost._model_file import Json
from boskage.xgboost._translation import DataShape

# By `importance_type`, the native total that it starts from.
_IMPORTANCE_TOTALS = {
    "weight": "count",
    "gain": "gain",
    "cover": "cover",
    "total_gain": "gain",
    "total_cover": "cover",
}
_DUMP_FORMATS = {"text": _dumps.to_text, "json": _dumps.to_json, "dot": _dumps.to_dot}


class BoosterInspection(metaclass=Renamable):
    _metadata: Metadata
    # `None` until the booster has a model or has seen a training set.
    _shape: DataShape | None

    @property
    @abstractmethod
    def _model(self) -> Model: ...

    @property
    @abstractmethod
    def _linear(self) -> LinearModel | None:
        """`None` unless the booster is `gblinear`."""

    @abstractmethod
    def _document(self) -> Json:
        """The content of the model's file."""

    # Attributes

    def attr(self, key: str) -> str | None:
        """Returns the string that `set_attr` stored under `key`, or `None`."""
        return self._metadata.attributes.get(key)

    def attributes(self) -> dict[str, str]:
        """Returns everything that `set_attr` stored."""
        return dict(self._metadata.attributes)

    def set_attr(self, **kwargs: Any) -> None:
        """Stores values as strings, which are saved with the model. `None` removes an attribute."""
        merged = self._metadata.attributes | kwargs
        self._metadata.attributes = {key: str(value) for key, value in merged.items() if value is not None}

    @property
    def best_iteration(self) -> int:
        """The round that scored best under early stopping, counted from 0."""
        return int(self._early_stopping_attr("best_iteration"))

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        """The score of `best_iteration`."""
        return float(self._early_stopping_attr("best_score"))

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)

    def _early_stopping_attr(self, key: str) -> str:
        if (text := self.attr(key)) is None:
            raise AttributeError(f"only a model that was trained with early stopping has {key}")
        return text

    # Features

    def num_features(self) -> int:
        """Returns the number of columns that the model reads."""
        return self._shape.num_columns if self._shape else self._model.num_columns

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the columns, if they have any."""
        return copy.copy(self._metadata.feature_names)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        self._metadata.feature_names = self._one_per_column(names)

    @property
    def feature_types(self) -> list[str] | None:
        """The types of the columns, as in `DMatrix`."""
        return copy.copy(self._metadata.feature_types)

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        self._metadata.feature_types = self._one_per_column(types)

    def _one_per_column(self, texts: Sequence[str] | None) -> list[str] | None:
        if texts is not None and self._shape and len(texts) != self._shape.num_columns:
            raise XGBoostError(f"the model has {self._shape.num_columns} columns, not {len(texts)}")
        return None if texts is None else [str(text) for text in texts]

    def get_categories(self, export_to_arrow: bool = False) -> CategoryNames:
        """Returns the names of the categories that came with the training data frame."""
        return CategoryNames(self._metadata.categories, self._metadata.feature_names)

    @reraise_as(XGBoostError)
    def _features(self, fmap: Path) -> list[_dumps.Feature]:
        num_columns = self._model.num_columns
        if fmap:
            return _dumps.read_feature_map(fmap, num_columns)
        names = self._metadata.feature_names or [f"f{column}" for column in range(num_columns)]
        return list(map(_dumps.Feature, names, self._metadata.feature_types or ["q"] * num_columns))

    # Dumps

    def _dump_trees(self, fmap: Path) -> tuple[list[_dumps.Tree], list[int]]:
        """The trees, and the output that each adds to."""
        if self._linear:
            raise XGBoostError("gblinear has no trees; its weights are in get_dump and get_score")
        ensemble, features = self._document()["learner"]["gradient_booster"]["model"], self._features(fmap)
        return [_dumps.read_tree(tree, features) for tree in ensemble["trees"]], ensemble["tree_info"]

    @reraise_as(XGBoostError)
    def get_dump(self, fmap: Path = "", with_stats: bool = False, dump_format: str = "text") -> list[str]:
        """Returns each tree as `text`, `json` or `dot`. `fmap` is a file that names the columns."""
        if self._linear:
            return [self._linear.dump(dump_format)]
        dump = choose("dump_format", dump_format, _DUMP_FORMATS)
        trees, _ = self._dump_trees(fmap)
        return [dump(tree, with_stats) for tree in trees]

    @reraise_as(XGBoostError)
    def dump_model(
        self, fout: Path | IO[str], fmap: Path = "", with_stats: bool = False, dump_format: str = "text"
    ) -> None:
        """Writes the result of `get_dump`. It is for reading, and cannot be loaded."""
        dumps = self.get_dump(fmap, with_stats, dump_format)
        if dump_format == "json":
            text = "[\n" + ",\n".join(dumps) + "\n]"
        else:
            text = "".join(f"booster[{index}]:\n{dump}" for index, dump in enumerate(dumps))
        if isinstance(fout, str | os.PathLike):
            _native.write_file(os.path.expanduser(fout), text.encode())
        else:
            fout.write(text)

    def trees_to_dataframe(self, fmap: Path = "") -> Any:
        """Returns a pandas data frame with a row for each node. A leaf's `Gain` is its value."""
        return _dumps.to_frame(*self._dump_trees(fmap))

    def get_split_value_histogram(
        self, feature: str, fmap: Path = "", bins: int | None = None, as_pandas: bool = True
    ) -> Any:
        """Returns a histogram of a feature's thresholds: the upper edge and count of each non-empty bin."""
        trees, _ = self._dump_trees(fmap)
        return split_value_table(_dumps.thresholds(trees, feature), bins, as_pandas=as_pandas)

    # Importances

    def get_score(self, fmap: Path = "", importance_type: str = "weight") -> dict[str, Any]:
        """Returns the importance of each feature that has any splits.

        `weight` is their number, `gain` and `cover` are means over them, and `total_gain` and `total_cover`
        are sums. For `gblinear` it is the feature's `weight`, or a list with one for each output.
        """
        features, scores = self._features(fmap), self._importances(importance_type)
        if self._linear:
            return {feature.name: score for feature, score in zip(features, scores.tolist(), strict=True)}
        return {features[column].name: float(scores[column]) for column in sorted(self._model.used_columns)}

    def get_fscore(self, fmap: Path = "") -> dict[str, float]:
        """Returns the number of splits on each feature that has any."""
        return self.get_score(fmap)

    @reraise_as(XGBoostError)
    def _importances(self, importance_type: str) -> Floats:
        if linear := self._linear:
            choose("importance_type", importance_type, {"weight": None})
            weights = linear.weights[:-1].astype(np.float64)
            return weights if weights.shape[1] > 1 else weights[:, 0]
        booster = self._model.booster
        totals = booster.importance(choose("importance_type", importance_type, _IMPORTANCE_TOTALS))
        is_mean = importance_type in ("gain", "cover")
        return totals / np.maximum(booster.importance("count"), 1) if is_mean else totals
