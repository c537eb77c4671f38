"""Cross-validation, with the folds trained in step on one set of bins."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.columns import to_array, to_column
from boskage._data.dataset import Dataset, checked
from boskage._data.indexes import check_index
from boskage._errors import ParameterError, within
from boskage._model.booster import Booster, History, Path, to_history
from boskage._training.callbacks import Callback
from boskage._training.loop import Loop
from boskage._training.steps import start_here


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """The result of `cv`.

    Attributes
    ----------
    history
        The mean over the folds after every round: `{"valid": {"logloss": [...]}}`.
    spread
        The standard deviation over the folds, in the same layout.
    rounds
        The number of rounds that were trained.
    best_rounds
        The number with the best mean under early stopping, or else all.
    out_of_fold
        For each row, the prediction of the model that held it out, at `best_rounds`. It is NaN if
        none did, and the mean if several did.
    boosters
        Each fold's model, with the history of that fold alone.
    """

    __module__ = "boskage"
    history: History
    spread: History
    rounds: int
    best_rounds: int
    out_of_fold: NDArray[np.float64]
    boosters: list[Booster]

    def __repr__(self) -> str:
        return f"<boskage.CrossValidation of {len(self.boosters)} folds, best at {self.best_rounds} rounds>"


def cv(
    params: Mapping[str, Any],
    data: Dataset,
    rounds: int | None = None,
    folds: Any = 5,
    *,
    stratified: bool | None = None,
    group: Any = None,
    evals: Mapping[str, Dataset] | None = None,
    early_stopping_rounds: int | None = None,
    callbacks: Iterable[Callback] | None = None,
    init_model: Booster | Path | None = None,
) -> CrossValidation:
    """Trains a model for each fold, and measures it on the rows that it leaves out, as the set `valid`.

    Early stopping goes by the mean over the folds. `validation_fraction` has no effect, so the parameters of
    any model can be passed. An exception that ends training has each fold's finished rounds as its attribute
    `boosters`. Other arguments are as for `train`.

    Parameters
    ----------
    folds
        A number, to deal the rows out at random by `random_state`; or a splitter with scikit-learn's
        `split`; or, for each fold, the positions of the rows to train on and of those to measure on.
    stratified
        Whether dealing spreads equal labels evenly. By default it does for classification.
    group
        An id for each row. Rows with equal ids stay together. By default it is the dataset's `group`.
    """
    loop = Loop(
        params,
        partial(start_here, data, evals, folds=_folds(folds, checked(data), stratified, group)),
        rounds,
        early_stopping_rounds=early_stopping_rounds,
        callbacks=callbacks,
        init_model=init_model,
        has_folds=True,
    )
    with loop:
        loop.run()
        training, boosters = loop.training, loop.boosters()
        values, width = training.out_of_fold()
        return CrossValidation(
            history=to_history(training.history()),
            spread=to_history(training.spreads()),
            rounds=training.rounds(),
            best_rounds=training.best_rounds(),
            out_of_fold=values if width == 1 else values.reshape(-1, width),
            boosters=boosters,
        )


def _folds(folds: Any, data: Dataset, stratified: bool | None, group: Any) -> _native.Folds:
    X, y, queries = data._sources
    check_index(X, y=y, group=group)
    if isinstance(folds, Integral) and int(folds) >= 0:
        with within("group"):
            ids = None if group is None else to_column(group)
        return _native.Folds.random(int(folds), None if stratified is None else bool(stratified), ids)
    is_splitter = hasattr(folds, "split")
    if isinstance(folds, str | bytes) or not (is_splitter or isinstance(folds, Iterable)):
        raise ParameterError(f"folds is {folds!r}, but must be a count, a splitter or pairs of row positions")
    if stratified is not None or (group is not None and not is_splitter):
        raise ParameterError("these folds are already chosen; drop stratified and group, or give a count")
    if is_splitter:
        folds = folds.split(X, y, queries if group is None else group)
    return _native.Folds.listed([_fold(pair) for pair in folds])


def _fold(pair: Any) -> tuple[NDArray[np.uintp], NDArray[np.uintp]]:
    parts = [to_array(part) for part in pair] if isinstance(pair, Iterable) else []
    if len(parts) != 2 or not all(
        part.ndim == 1 and part.dtype.kind in "iu" and part.min(initial=0) >= 0 for part in parts
    ):
        raise ParameterError(
            "each fold must be two lists of row positions from 0, not masks: those to train on, and "
            "those to measure on"
        )
    return parts[0].astype(np.uintp), parts[1].astype(np.uintp)
