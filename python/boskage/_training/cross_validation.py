"""`cv`. The folds share one set of bins, and advance round by round together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.columns import to_array, to_column
from boskage._data.dataset import Dataset, require_dataset
from boskage._data.indexes import check_index
from boskage._errors import ParameterError, within
from boskage._model.booster import Booster, History, Path, to_history
from boskage._training.callbacks import Callback
from boskage._training.loop import TrainingLoop
from boskage._training.stepwise import current_models, start_local


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """The result of `cv`.

    Attributes
    ----------
    history
        Each metric's mean over the folds after every round: `{"valid": {"logloss": [...]}}`.
    spread
        The standard deviation over the folds, in the same layout.
    rounds
        The number of rounds that were trained.
    best_rounds
        The number of rounds with the best mean under early stopping, or else all.
    out_of_fold
        For each row, the prediction of the fold that held it out, at `best_rounds`. It is NaN if no fold
        did, and the mean if several did.
    boosters
        Each fold's model, with the history of that fold alone.

    Examples
    --------
    >>> import boskage as bk
    >>> result = bk.cv({}, bk.Dataset([[x] for x in range(12)], range(12)), rounds=10, folds=3)
    >>> len(result.boosters), result.out_of_fold.shape
    (3, (12,))
    """

    __module__ = "boskage"
    history: History
    spread: History
    rounds: int
    best_rounds: int
    out_of_fold: NDArray[np.float64]
    boosters: list[Booster]

    def predict(
        self,
        X: Any,
        output: Literal["value", "margin"] = "value",
        *,
        rounds: int | None = None,
        offset: Any = None,
        device: str | None = None,
        n_jobs: int | None = None,
    ) -> NDArray[np.float64]:
        """The mean of the folds' predictions, with the arguments and the shape of `Booster.predict`.

        Models that predict only a class give the class of their mean margins.

        Examples
        --------
        >>> import boskage as bk
        >>> data = bk.Dataset([[x] for x in range(30)], [10 * (x >= 15) for x in range(30)])
        >>> bk.cv({}, data, folds=3).predict([[2], [28]]).round()
        array([ 0., 10.])
        """
        first = self.boosters[0]
        # The folds' trees need not use the same columns.
        table = first._to_table(X, first.feature_names)
        options = first._options(X, table, rounds=rounds, offset=offset, device=device, n_jobs=n_jobs)
        natives = [booster._native for booster in self.boosters]
        values, width = _native.Booster.predict_mean(natives, table, str(output), options)
        return values if width == 1 else values.reshape(-1, width)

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
    """Cross-validates: trains a model for each fold, and measures it on the rows that the fold holds out.

    The held-out rows are the evaluation set `valid`, and early stopping uses their mean over the folds.
    `validation_fraction` is ignored, so any model's parameters can be passed. If an exception ends training,
    each fold's finished rounds are in its attribute `boosters`.

    The arguments that are not listed are as for `train`.

    Parameters
    ----------
    folds
        A number of random folds, which depend on `random_state`; or a scikit-learn splitter; or a pair of
        arrays for each fold, with the positions of its training rows and of its held-out rows.
    stratified
        Whether random folds get equal fractions of each label. By default they do for classification.
    group
        An id for each row. Rows with the same id stay in the same fold. The default is the dataset's `group`.

    Examples
    --------
    >>> import boskage as bk
    >>> data = bk.Dataset([[x] for x in range(30)], [x >= 15 for x in range(30)])
    >>> result = bk.cv({"objective": "logistic"}, data, rounds=20, folds=3)
    >>> logloss = result.history["valid"]["logloss"]
    >>> logloss[-1] < logloss[0]
    True
    """
    native_folds = _to_folds(folds, require_dataset(data), stratified, group)
    with TrainingLoop(
        params,
        partial(start_local, data, evals, folds=native_folds),
        rounds,
        early_stopping_rounds=early_stopping_rounds,
        callbacks=callbacks,
        init_model=init_model,
        has_folds=True,
    ) as loop:
        loop.run()
        training = loop.training
        values, width = training.out_of_fold()
        return CrossValidation(
            history=to_history(training.history()),
            spread=to_history(training.spreads()),
            rounds=training.rounds(),
            best_rounds=training.best_rounds(),
            out_of_fold=values if width == 1 else values.reshape(-1, width),
            boosters=current_models(training),
        )


def _to_folds(folds: Any, data: Dataset, stratified: bool | None, group: Any) -> _native.Folds:
    sources = data._sources
    check_index(sources.X, y=sources.y, group=group)
    if isinstance(folds, Integral) and int(folds) >= 0:
        with within("group"):
            group_ids = None if group is None else to_column(group)
        return _native.Folds.random(int(folds), None if stratified is None else bool(stratified), group_ids)
    is_splitter = hasattr(folds, "split")
    if isinstance(folds, str | bytes) or not (is_splitter or isinstance(folds, Iterable)):
        raise ParameterError(f"folds is {folds!r}, but must be a count, a splitter or pairs of row positions")
    if stratified is not None or (group is not None and not is_splitter):
        raise ParameterError("these folds are already chosen; drop stratified and group, or give a count")
    if is_splitter:
        folds = folds.split(sources.X, sources.y, sources.group if group is None else group)
    return _native.Folds.listed([_to_row_positions(fold) for fold in folds])


def _to_row_positions(fold: Any) -> tuple[NDArray[np.uintp], NDArray[np.uintp]]:
    def is_positions(rows: NDArray[Any]) -> bool:
        return bool(rows.ndim == 1 and rows.dtype.kind in "iu" and rows.min(initial=0) >= 0)

    parts = [to_array(part) for part in fold] if isinstance(fold, Iterable) else []
    if len(parts) != 2 or not all(map(is_positions, parts)):
        raise ParameterError(
            "each fold must be two lists of row positions from 0, not masks: those to train on, and "
            "those to measure on"
        )
    training, held_out = parts
    return training.astype(np.uintp), held_out.astype(np.uintp)
