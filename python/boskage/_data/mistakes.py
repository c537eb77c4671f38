"""Checks for tables that can be read, but that are probably not what the user meant."""

from collections.abc import Iterable
from typing import Any

from boskage._data.column_names import column_names
from boskage._data.columns import is_instance
from boskage._errors import DataError, warn

# Words that may well be categories, but that `pandas.read_csv` turns into NaN.
MISSING_TO_PANDAS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "None", "NULL", "null", "NaN", "nan")
# What Polars and pandas call the column of a saved index when they read it back.
_SAVED_INDEX_NAMES = ("", "Unnamed: 0")


def warn_of_leaks(X: Any, y: Any) -> None:
    """Warns of columns whose names suggest that they leak the target."""
    features = [name for name in column_names(X) if isinstance(name, str)]
    targets = {name for name in (getattr(y, "name", None), *column_names(y)) if isinstance(name, str)}
    if target := next((name for name in features if name in targets), None):
        warn(
            f'X has a column "{target}", which is also the name of y, so the model may just read the '
            "answer; drop it from X, or rename y if they differ"
        )
    index = next((name for name in features if name in _SAVED_INDEX_NAMES), None)
    if index is not None:
        warn(
            f'X has a column "{index}", which is probably an index that was saved with the table, so the '
            "model may learn the order of the rows; drop it from X, or rename it"
        )


def warn_of_lost_categories(X: Any, categories: Iterable[tuple[str, str]]) -> None:
    """Warns if pandas seems to have read one of a model's categories as missing.

    `categories` are pairs of a column's name and a category of it that is in `MISSING_TO_PANDAS`.
    """
    for name, category in categories:
        column = X.get(name) if is_instance(X, "pandas", "DataFrame") else None
        if column is not None and column.isna().any() and not column.isin([category]).any():
            warn(
                f'column "{name}": the model knows the category "{category}", which pandas reads as missing; '
                "if that is what this column's missing values were, read it with keep_default_na=False"
            )


def check_categories_are_codes(X: Any) -> None:
    """For a model that knows no names of categories: those of a data frame must be 0, 1, 2 and so on."""
    if not is_instance(X, "pandas", "DataFrame"):
        return
    for name, dtype in X.dtypes.items():
        categories = list(getattr(dtype, "categories", ()))
        if categories != list(range(len(categories))):
            raise DataError(
                f'column "{name}": the model knows its categories only by their codes; give '
                "column.cat.codes.replace(-1, np.nan), with the categories in their order of training",
                column=str(name),
            )
