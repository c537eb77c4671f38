"""What a booster knows beside its trees and its parameters, and how a table must match that."""

from dataclasses import dataclass, field, replace
from functools import reduce

from boskage._compat.features import Categories, Features, stand_in
from boskage._compat.model import Model
from boskage._compat.rows import Rows
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import DMatrix, checked

# A column with more categories than this is likely to hold identifiers.
_MAX_UNUSED_CATEGORIES = 64


@dataclass
class Notes:
    """The names of its fields are keys in a booster's pickle."""

    attributes: dict[str, str] = field(default_factory=dict)
    names: list[str] | None = None
    types: list[str] | None = None
    categories: Categories = field(default_factory=dict)
    # The numbers that stood for missing values in training, and so do in any table.
    missing: list[float] = field(default_factory=list)
    # For each column of named categories, the codes that training met. They are never saved.
    trained_codes: dict[int, set[int]] = field(default_factory=dict)

    def adopt(self, data: DMatrix) -> None:
        """Takes from `data` what is not yet known of the columns."""
        self.names = self.names or checked(data)._names
        self.check_names(data)
        self.types = self.types or data._types
        self.categories = data._rows.features.categories | self.categories

    def take_categories_of(self, other: "Notes") -> None:
        """A copy in memory knows all the names, though it is made like a pickle."""
        self.categories, self.trained_codes = dict(other.categories), dict(other.trained_codes)

    def add_missing(self, numbers: list[float]) -> None:
        self.missing = list(dict.fromkeys(self.missing + numbers))

    def add_trained_codes(self, features: Features) -> None:
        for at, codes in features.present_codes.items():
            if self.trained_codes.get(at) is not codes:
                earlier = self.trained_codes.get(at, set())
                self.trained_codes[at] = codes if earlier <= codes else earlier | codes

    def to_save(self, model: Model) -> "Notes":
        """Without the categories of unused columns, and with stand-ins for those that the `model` found rare.

        If a file names any categories, XGBoost refuses a frame with others in any column. So beside a
        column that is used, short lists stay.
        """
        used = self.categories.keys() & model.used_columns
        limit = _MAX_UNUSED_CATEGORIES if used else 0
        kept = {at: names for at, names in self.categories.items() if at in used or len(names) <= limit}
        for at in used & self.trained_codes.keys():
            rare = self.trained_codes[at].difference(model.levels[at])
            if rare:
                # Names that no training row had are of the same kind: the ids of a test set, say.
                known = set(model.levels[at])
                kept[at] = [
                    name if code in known else stand_in(code, like=name) for code, name in enumerate(kept[at])
                ]
        return replace(self, categories=kept, trained_codes={})

    def check_names(self, data: DMatrix) -> None:
        names = checked(data)._names
        if self.names is not None and names != self.names:
            raise ValueError(f"the model has the columns {self.names}, and the table {names}")

    def rows_of(self, data: DMatrix) -> Rows:
        """With the codes that the model has for their categories, and without its missing numbers."""
        rows, types = checked(data)._rows, self.types or ()
        categorical = [at for at, kind in enumerate(types) if kind == "c"]
        if types and (others := rows.features.categories.keys() - categorical):
            raise XGBoostError(f"column {min(others)} holds categories, but the model was trained on numbers")
        if rows.features.kinds and (others := self.categories.keys() - rows.features.categories):
            raise XGBoostError(
                f"column {min(others)} holds numbers, but the model was trained on categories; "
                "give it the type category"
            )
        missing = [number for number in self.missing if number not in data._missing]

        def adapt(features: Features) -> Features:
            features = reduce(Features.without, missing, features)
            features.check_codes(self.categories, self.names)
            return features.recoded(self.categories, refuses_new=True).with_whole_codes(categorical)

        return rows.adapted((self.categories, categorical, missing), adapt)
