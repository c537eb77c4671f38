"""What a booster knows beside its trees and parameters, and how a `DMatrix` must match that."""

from dataclasses import dataclass, field, replace

from boskage._compat.features import Categories, Features, placeholder
from boskage._compat.model import Model
from boskage._compat.rows import LabelledRows
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import DMatrix, check_is_matrix

# An unused column with more categories than this probably holds identifiers, which a file must not reveal.
_MAX_UNUSED_CATEGORIES = 64


@dataclass
class Metadata:
    attributes: dict[str, str] = field(default_factory=dict)
    feature_names: list[str] | None = None
    feature_types: list[str] | None = None
    categories: Categories = field(default_factory=dict)
    # The numbers that marked missing values in training. They do so in every table that the booster reads.
    missing_markers: list[float] = field(default_factory=list)
    # For each column of named categories, the codes that occurred in training. They are never saved.
    trained_codes: dict[int, set[int]] = field(default_factory=dict)

    def learn_columns(self, data: DMatrix) -> None:
        """Takes from `data` whatever is not yet known about the columns."""
        self.feature_names = self.feature_names or check_is_matrix(data)._feature_names
        self.check_feature_names(data)
        self.feature_types = self.feature_types or data._feature_types
        self.categories = data._rows.features.categories | self.categories

    def add_missing_markers(self, markers: list[float]) -> None:
        self.missing_markers = list(dict.fromkeys(self.missing_markers + markers))

    def add_trained_codes(self, features: Features) -> None:
        for column, codes in features.present_codes.items():
            # Every round passes the same set again, and `is` spares comparing it.
            if self.trained_codes.get(column) is not codes:
                earlier = self.trained_codes.get(column, set())
                self.trained_codes[column] = codes if earlier <= codes else earlier | codes

    def restore_categories_from(self, original: "Metadata") -> None:
        """For a copy in memory, which is made through `for_saving` but has nothing to hide."""
        self.categories, self.trained_codes = dict(original.categories), dict(original.trained_codes)

    def for_saving(self, model: Model) -> "Metadata":
        """Without the categories of unused columns, and with placeholders for those that `model` found rare.

        If a file names any categories, XGBoost refuses a data frame that has others, in any column. So once
        one categorical column is used, the unused ones keep their names if they have few.
        """
        used = self.categories.keys() & model.used_columns
        limit = _MAX_UNUSED_CATEGORIES if used else 0
        kept = {
            column: names
            for column, names in self.categories.items()
            if column in used or len(names) <= limit
        }
        for column in used & self.trained_codes.keys():
            known = set(model.known_codes[column])
            if self.trained_codes[column] - known:
                # This also hides the names that no training row had, such as the identifiers of a test set.
                kept[column] = [
                    name if code in known else placeholder(code, like=name)
                    for code, name in enumerate(kept[column])
                ]
        return replace(self, categories=kept, trained_codes={})

    def check_feature_names(self, data: DMatrix) -> None:
        names = check_is_matrix(data)._feature_names
        if self.feature_names is not None and names != self.feature_names:
            raise ValueError(f"the model has the columns {self.feature_names}, and the table {names}")

    def rows_of(self, data: DMatrix, num_columns: int | None) -> LabelledRows:
        """The rows of `data`, with the booster's columns and category codes, and NaN where missing."""
        rows, types = check_is_matrix(data)._rows, self.feature_types or ()
        categorical = [column for column, kind in enumerate(types) if kind == "c"]
        if types and (wrong := rows.features.categories.keys() - categorical):
            raise XGBoostError(f"column {min(wrong)} holds categories, but the model was trained on numbers")
        if rows.features.kinds and (wrong := self.categories.keys() - rows.features.categories):
            raise XGBoostError(
                f"column {min(wrong)} holds numbers, but the model was trained on categories; "
                "give it the type category"
            )
        markers = [marker for marker in self.missing_markers if marker not in data._missing_markers]

        def convert(features: Features) -> Features:
            if features.has_open_width and num_columns:
                features = features.with_width(num_columns)
            for marker in markers:
                features = features.with_nan_for(marker)
            features.check_codes(self.categories, self.feature_names)
            return features.recoded(self.categories, reject_unseen=True).with_truncated_codes(categorical)

        width = num_columns if rows.features.has_open_width else None
        return rows.with_features((self.categories, categorical, markers, width), convert)
