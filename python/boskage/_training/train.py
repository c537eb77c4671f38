"""`train`, which uses fixed defaults for the parameters that are not set."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from boskage._data.dataset import Dataset
from boskage._model.booster import Booster, Path
from boskage._training.callbacks import Callback
from boskage._training.loop import TrainingLoop
from boskage._training.stepwise import start_local


def train(
    params: Mapping[str, Any],
    data: Dataset,
    rounds: int | None = None,
    *,
    evals: Mapping[str, Dataset] | None = None,
    early_stopping_rounds: int | None = None,
    callbacks: Iterable[Callback] | None = None,
    init_model: Booster | Path | None = None,
) -> Booster:
    """Trains a model.

    If an exception ends training, such as a callback's or the `KeyboardInterrupt` of Ctrl-C, the finished
    rounds are in its attribute `booster`.

    Parameters
    ----------
    params
        Parameters, by Boskage's, XGBoost's or LightGBM's names. In Python, `objective` may also be a
        function `f(y, margin) -> (gradient, hessian)`, `metric` may hold functions and `Metric` objects, and
        `learning_rate` may be a function of the round or a list with a rate for each round.
    data
        The training set.
    rounds
        The number of boosting rounds to add. It is the same as the parameter `n_estimators`.
    evals
        Evaluation sets by name. They are measured after every round, into `Booster.history`.
    early_stopping_rounds
        Stops when the first metric on the last of `evals` has not improved for this many rounds.
    callbacks
        Functions to call with a `Round` after every round. Training stops if one returns `True`.
    init_model
        A model, or its file, to continue training from. It is not changed. Parameters that `params` does not
        set are inherited from it.

    Examples
    --------
    >>> import boskage as bk
    >>> data = bk.Dataset([[1], [2], [3], [4]], [1, 1, 5, 5])
    >>> valid = bk.Dataset([[0], [9]], [2, 4])
    >>> booster = bk.train({"max_depth": 3}, data, 500, evals={"valid": valid}, early_stopping_rounds=5)
    >>> booster.rounds - booster.best_rounds
    5
    >>> list(booster.history["valid"])
    ['rmse']
    """
    with TrainingLoop(
        params,
        partial(start_local, data, evals),
        rounds,
        early_stopping_rounds=early_stopping_rounds,
        callbacks=callbacks,
        init_model=init_model,
    ) as loop:
        loop.run()
        return Booster._wrap(loop.training.finish())
