"""Training with plain, fixed defaults."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from boskage._data.dataset import Dataset
from boskage._model.booster import Booster, Path
from boskage._training.callbacks import Callback
from boskage._training.loop import Loop
from boskage._training.steps import start_here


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

    An exception that ends training, such as a callback's or the `KeyboardInterrupt` of Ctrl-C, has the
    finished rounds as its attribute `booster`.

    Parameters
    ----------
    params
        Parameters, by their own names or by XGBoost's or LightGBM's. Three of them take more in
        Python. `objective` may be `f(y, margin) -> (gradient, hessian)`. `metric` may hold functions
        and `Metric`s. `learning_rate` may be a function of the round, or list a rate for each.
    data
        The rows to learn from.
    rounds
        The number of boosting rounds to add; the same as the parameter `n_estimators`.
    evals
        Datasets to measure after every round, by name. The results are in `Booster.history`.
    early_stopping_rounds
        Stops after so many rounds without a better first metric on the last of `evals`.
    callbacks
        Functions to call with a `Round` after every round. Training stops if one returns `True`.
    init_model
        A model, or its file, to add the rounds to. It is not changed. Its parameters hold wherever
        `params` does not set them.
    """
    with Loop(
        params,
        partial(start_here, data, evals),
        rounds,
        early_stopping_rounds=early_stopping_rounds,
        callbacks=callbacks,
        init_model=init_model,
    ) as loop:
        loop.run()
        return Booster._wrap(loop.training.finish())
