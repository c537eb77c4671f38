"""What a booster knows beside its trees and parameters, and how a table must match that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from boskage._compat.features import Categories, Features, placeholder
from boskage._compat.model import Model
from boskage._compat.rows import LabelledRows
from boskage.lightgbm._conversion import normalize_name
from boskage.lightgbm._messages import LightGBMError


@dataclass
class Metadata:
    feature_names: list[str]
    # LightGBM's `pandas_categorical`: the names of the categories, for each column of the training data frame
    # that had the type `category`. `None` if training had no data frame.
    categories: list[list[Any]] | None
    # The positions of those columns. A model file does not record them.
    category_columns: list[int] | None = None
    # The number of training rows, if Boskage trained it. Its file's counts are on a finer scale than rows.
    num_rows: int | None = None

    def check_feature_names(self, features: Features) -> None:
        if features.names is not None and list(map(normalize_name, features.names)) != self.feature_names:
            raise LightGBMError(
                f"the model has the columns {self.feature_names}, and the table {features.names}"
            )

    def align(self, rows: LabelledRows, categorical: Sequence[int]) -> LabelledRows:
        """The `rows` with the model's order of columns, and with its category codes."""

        def convert(features: Features) -> Features:
            if features.has_open_width:
                features = features.with_width(len(self.feature_names))
            features = self._in_model_order(features)
            known = self._categories_for(features, categorical)
            features.check_codes(known, self.feature_names)
            return features.recoded(known, reject_unseen=False).with_truncated_codes(categorical)

        return rows.with_features((self.feature_names, self.categories, categorical), convert)

    def _in_model_order(self, features: Features) -> Features:
        """Matches a data frame that has the model's columns in another order. LightGBM would misread it."""
        names = [normalize_name(name) for name in features.names or ()]
        if names == self.feature_names or sorted(names) != sorted(self.feature_names):
            return features
        positions = {name: column for column, name in enumerate(names)}
        return features.reordered([positions[name] for name in self.feature_names])

    def _categories_for(self, features: Features, categorical: Sequence[int]) -> Categories:
        """Pairs the lists of names with the columns of the type `category`, in order."""
        if self.categories is None:
            return {}
        if not features.is_from_frame:
            # After loading a file, the best guess is that those were the model's categorical columns.
            columns = categorical if self.category_columns is None else self.category_columns
            is_known = len(columns) == len(self.categories)
            return dict(zip(columns, self.categories, strict=True)) if is_known else {}
        if len(self.categories) != len(features.categories):
            raise ValueError(
                f"the training frame had {len(self.categories)} columns of the type category, and this one "
                f"has {len(features.categories)}"
            )
        for column in self.category_columns or ():
            if column not in features.categories:
                name = self.feature_names[column]
                raise ValueError(f"column {name!r} had the type category in training; give it that type")
        return dict(zip(features.categories, self.categories, strict=True))

    def for_saving(self, model: Model) -> "Metadata":
        """Without the names of the categories that `model` treats as missing, which may be identifiers."""
        if self.categories is None or self.category_columns is None:
            return self
        kept = [
            _with_placeholders(names, model.known_codes.get(column)) if column in model.used_columns else []
            for column, names in zip(self.category_columns, self.categories, strict=True)
        ]
        return replace(self, categories=kept)

    def for_continuing(self, earlier: "Metadata", init_model: Model) -> "Metadata":
        """For training that continues from `init_model`, whose codes must keep their meaning.

        A saved model lacks the names that it did not use, so those of the new data frame are added.
        """
        if earlier.categories is None or self.categories is None or self.category_columns is None:
            return replace(self, categories=earlier.categories, category_columns=earlier.category_columns)
        if len(earlier.categories) != len(self.categories):
            return replace(self, categories=earlier.categories, category_columns=None)
        merged = [
            _merge_categories(old, new, init_model.known_codes.get(column))
            for column, old, new in zip(
                self.category_columns, earlier.categories, self.categories, strict=True
            )
        ]
        return replace(self, categories=merged)


def _merge_categories(old: list[Any], new: list[Any], known_codes: list[int] | None) -> list[Any]:
    if not old:
        return new
    if known_codes is None:
        # The model splits the codes as numbers, so a new code has no meaning for it.
        return old
    if old == _with_placeholders(new, known_codes):
        return new
    old_names = set(old)
    return old + [name for name in new if name not in old_names]


def _with_placeholders(names: list[Any], known_codes: list[int] | None) -> list[Any]:
    """Hides every name but those of the `known_codes`, and keeps the codes as they are."""
    if known_codes is None or names == list(range(len(names))):
        return names
    kept = {code: names[code] for code in known_codes if code < len(names)}
    if all(isinstance(name, int | float) for name in names):
        # Numbers below every kept name.
        lowest = min([0, *kept.values()])
        return [kept.get(code, lowest - 1 - code) for code in range(len(names))]
    return [kept.get(code, placeholder(code, like="")) for code in range(len(names))]
