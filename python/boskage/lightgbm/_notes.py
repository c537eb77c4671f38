"""What a booster knows beside its trees and its parameters, and how a table must match that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from boskage._compat.features import Categories, Features
from boskage._compat.model import Model
from boskage._compat.rows import Rows
from boskage.lightgbm._dataset import spelt
from boskage.lightgbm._messages import LightGBMError


@dataclass
class Notes:
    """The names of its fields are keys in a booster's pickle."""

    names: list[str]
    # The names of the codes, for each column of the training frame that had the type `category`.
    categories: list[list[Any]] | None
    # The positions of those columns. A file does not have them.
    positions: list[int] | None = None

    def check_names(self, features: Features) -> None:
        if features.names is not None and list(map(spelt, features.names)) != self.names:
            raise LightGBMError(f"the model has the columns {self.names}, and the table {features.names}")

    def adapt(self, rows: Rows, categorical: Sequence[int]) -> Rows:
        """With the model's order of columns, and its codes for their categories."""

        def adapt(features: Features) -> Features:
            features = self._in_order(features)
            known = self._categories_for(features, categorical)
            features.check_codes(known, self.names)
            return features.recoded(known, refuses_new=False).with_whole_codes(categorical)

        return rows.adapted((self.names, self.categories, categorical), adapt)

    def _in_order(self, features: Features) -> Features:
        """LightGBM goes by position, even where a frame has the model's columns in another order."""
        given = [spelt(name) for name in features.names or ()]
        if given == self.names or sorted(given) != sorted(self.names):
            return features
        places = {name: at for at, name in enumerate(given)}
        return features.reordered([places[name] for name in self.names])

    def _categories_for(self, features: Features, categorical: Sequence[int]) -> Categories:
        """The lists of names go with a frame's columns of the type `category`, in order."""
        if self.categories is None:
            return {}
        if not features.is_of_frame:
            # By default, those columns are the categorical ones.
            positions = categorical if self.positions is None else self.positions
            is_known = len(positions) == len(self.categories)
            return dict(zip(positions, self.categories, strict=True)) if is_known else {}
        if len(self.categories) != len(features.categories):
            raise ValueError(
                f"the training frame had {len(self.categories)} columns of the type category, and this one "
                f"has {len(features.categories)}"
            )
        if others := [at for at in self.positions or () if at not in features.categories]:
            raise ValueError(
                f"column {self.names[others[0]]!r} had the type category in training; give it that type"
            )
        return dict(zip(features.categories, self.categories, strict=True))

    def to_save(self, model: Model) -> "Notes":
        """Without the names of the categories that the `model` treats as missing. Codes stay as they are."""
        if self.categories is None or self.positions is None:
            return self
        lists = zip(self.positions, self.categories, strict=True)
        kept = [
            _masked(names, model.levels.get(at)) if at in model.used_columns else [] for at, names in lists
        ]
        return replace(self, categories=kept)

    def continuing(self, earlier: "Notes", model: Model) -> "Notes":
        """For training on from a `model`, whose codes must keep their meaning.

        A saved model lacks the names that it has no use for, so the new frame's are added.
        """
        if earlier.categories is None or self.categories is None or self.positions is None:
            return replace(self, categories=earlier.categories, positions=earlier.positions)
        if len(earlier.categories) != len(self.categories):
            return replace(self, categories=earlier.categories, positions=None)
        merged = []
        for at, old, new in zip(self.positions, earlier.categories, self.categories, strict=True):
            codes = model.levels.get(at)
            if not old or (codes is not None and old == _masked(new, codes)):
                merged.append(new)
            else:
                known = set(old)
                merged.append(old if codes is None else old + [name for name in new if name not in known])
        return replace(self, categories=merged)


def _masked(names: list[Any], codes: list[int] | None) -> list[Any]:
    """With a stand-in of the same type for each name but those of the `codes`. `None` is for all codes."""
    if codes is None or names == list(range(len(names))):
        return names
    kept = {code: names[code] for code in codes if code < len(names)}
    if all(isinstance(name, int | float) for name in names):
        least = min([0, *kept.values()])
        return [kept.get(code, least - 1 - code) for code in range(len(names))]
    return [kept.get(code, f"<unused {code}>") for code in range(len(names))]
