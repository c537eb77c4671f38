"""`report` and `compare`, which judge models on labelled rows."""

import html
from collections.abc import Sequence
from typing import Any

from boskage import _native
from boskage._data.dataset import Dataset, TransientDataset
from boskage._data.indexes import check_index
from boskage._errors import DataError
from boskage._model.booster import Path, booster_of


class Report:
    """A report on a model, from `report`. A notebook shows it.

    Attributes
    ----------
    html
        The whole page.

    Examples
    --------
    >>> import boskage as bk
    >>> X, y = {"area": range(100)}, range(100)
    >>> bk.report(bk.train({}, bk.Dataset(X, y)), X, y).save("report.html")
    """

    __module__ = "boskage"

    def __init__(self, page: str) -> None:
        self.html = page

    def save(self, path: Path) -> None:
        """Writes the page to a file. If that fails, any old file is unchanged."""
        _native.write_file(path, self.html.encode())

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe sandbox title="Model report" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 50rem; border: 0"></iframe>'
        )

    def __repr__(self) -> str:
        return "<boskage.Report; a notebook shows it, and save(path) writes it>"


def report(
    model: Any,
    X: Any,
    y: Any = None,
    path: Path | None = None,
    *,
    sample_weight: Any = None,
    group: Any = None,
    offset: Any = None,
    n_jobs: int | None = None,
) -> Report:
    """Makes a report on a model for a reviewer: one HTML page that needs no network, and holds no rows.

    Parameters
    ----------
    model
        A `Booster` or a fitted estimator.
    X, y, sample_weight, group, offset
        Rows that the model was not trained on, as `Dataset` takes them. `X` may also be a `Dataset`.
    path
        A file to write the page to.
    n_jobs
        The number of threads.

    Examples
    --------
    >>> import boskage as bk
    >>> X, y = {"area": range(100)}, range(100)
    >>> "area" in bk.report(bk.train({}, bk.Dataset(X, y)), X, y, path="report.html").html
    True
    """
    booster = booster_of(model)
    if path is not None:
        _native.check_writable(path)
    data = _to_dataset(model, X, y, weight=sample_weight, group=group, offset=offset)
    result = Report(_native.report(booster._native, data._unedited(n_jobs), {"n_jobs": n_jobs}))
    if path is not None:
        result.save(path)
    return result


def compare(
    baseline: Any,
    model: Any,
    X: Any,
    y: Any = None,
    metric: str | Sequence[str] | None = None,
    *,
    sample_weight: Any = None,
    group: Any = None,
    offset: Any = None,
    n_jobs: int | None = None,
) -> list[dict[str, Any]]:
    """Compares a `model` with a `baseline` on the same rows, by a paired bootstrap.

    The arguments are as for `report`. With a `group`, whole groups are resampled.

    Returns
    -------
    list
        A dictionary for each `metric`, with the `baseline`'s value, the model's `value`, their `difference`,
        its 95% `interval`, and `is_better`, which is `None` if that includes 0.

    Examples
    --------
    >>> import boskage as bk
    >>> X, y = {"area": range(100)}, range(100)
    >>> short, long = (bk.train({}, bk.Dataset(X, y), rounds) for rounds in (2, 50))
    >>> bk.compare(short, long, X, y, "rmse")[0]["is_better"]
    True
    """
    first, second = booster_of(baseline), booster_of(model)
    names = None if first._names is None or second._names is None else [*first._names, *second._names]
    data = _to_dataset(baseline, X, y, wanted=names, weight=sample_weight, group=group, offset=offset)
    params = {"metric": metric, "n_jobs": n_jobs}
    return _native.compare(first._native, second._native, data._unedited(n_jobs), params)


def _to_dataset(model: Any, X: Any, y: Any, wanted: list[str] | None = None, **arguments: Any) -> Dataset:
    if isinstance(X, Dataset):
        if any(argument is not None for argument in (y, *arguments.values())):
            raise DataError("a Dataset has its own labels, weights, groups and offsets; give no others")
        return X
    booster = booster_of(model)
    check_index(X, y=y, **arguments)
    table = booster._to_table(X, wanted or booster._names)
    if model is booster:
        return TransientDataset(table, y, **arguments)
    data: Dataset = model._make_dataset(booster._objective, table, y, **arguments)
    return data
