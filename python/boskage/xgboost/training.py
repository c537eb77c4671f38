"""`train` and `cv`: the loop over rounds, for one booster or for one on each fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from boskage._compat.cross_validation import Fold, make_folds, mean_and_std
from boskage._compat.errors import attach_booster_to_errors, reraise_as
from boskage._extras import require
from boskage.xgboost._booster import Booster, Evals, Metric, Objective, Params, Result
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import DMatrix
from boskage.xgboost._translation import with_row_weights
from boskage.xgboost.callback import CallbackContainer, EarlyStopping, EvaluationMonitor, TrainingCallback

__all__ = ["cv", "train"]


def train(
    params: Params,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    evals: Evals | None = None,
    obj: Objective | None = None,
    *,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    evals_result: TrainingCallback.EvalsLog | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: Any = None,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Metric | None = None,
    feval: Metric | None = None,
) -> Booster:
    """Trains a booster. After early stopping it keeps the rounds that came after its `best_iteration`.

    Parameters
    ----------
    evals
        Pairs of a `DMatrix` and its name, to evaluate after each round. `evals_result` gets the values.
    obj
        A custom objective: `obj(margins, dtrain)` returns the gradients and the hessians.
    custom_metric
        `custom_metric(predictions, data)` returns a name and a value. With an `obj`, it gets margins.
    feval
        The older form of `custom_metric`, which always gets margins.
    xgb_model
        A model to continue training from: a booster, a path or the content of a file. It is not changed.

    Examples
    --------
    >>> import boskage.xgboost as xgb
    >>> dtrain = xgb.DMatrix([[1], [2], [8], [9]], label=[0, 0, 10, 10])
    >>> params = {"eta": 0.5, "lambda": 0}
    >>> history = {}
    >>> booster = xgb.train(params, dtrain, 3, [(dtrain, "train")], evals_result=history, verbose_eval=False)
    >>> history
    {'train': {'rmse': [2.5, 1.25, 0.625]}}
    """
    evals = list(evals or ())
    if feval and custom_metric:
        raise ValueError("feval is the older form of custom_metric; keep one")
    booster = Booster(params, [dtrain, *(data for data, _ in evals)], xgb_model)
    booster._set_eval_sets(evals)

    callbacks = _all_callbacks(callbacks, verbose_eval, early_stopping_rounds, maximize, show_stdv=False)
    container = CallbackContainer(callbacks, custom_metric or feval, output_margin=bool(obj or feval))
    try:
        with attach_booster_to_errors(booster):
            model, _ = _run_rounds(booster, container, num_boost_round, dtrain, evals, obj)
    finally:
        booster.reset()
    if evals_result is not None:
        evals_result.update(container.history)
    return cast(Booster, model).reset()


def cv(
    params: Params,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    nfold: int = 3,
    stratified: bool = False,
    folds: Any = None,
    metrics: str | Sequence[str] = (),
    obj: Objective | None = None,
    *,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    fpreproc: Callable[[DMatrix, DMatrix, dict[str, Any]], tuple[DMatrix, DMatrix, Params]] | None = None,
    as_pandas: bool = True,
    verbose_eval: bool | int | None = None,
    show_stdv: bool = True,
    seed: int = 0,
    callbacks: Sequence[TrainingCallback] | None = None,
    shuffle: bool = True,
    custom_metric: Metric | None = None,
) -> Any:
    """Cross-validates. Returns each metric's mean and standard deviation over the folds, for each round.

    After early stopping, the last entry is that of the best round. Other arguments are as for `train`.

    Parameters
    ----------
    folds
        A scikit-learn splitter, or pairs of row positions, in place of `nfold`.
    metrics
        These take the place of the parameter `eval_metric`.
    fpreproc
        `fpreproc(dtrain, dtest, params)` returns the three to use for a fold.

    Examples
    --------
    >>> import boskage.xgboost as xgb
    >>> dtrain = xgb.DMatrix([[x] for x in range(30)], label=range(30))
    >>> list(xgb.cv({}, dtrain, num_boost_round=5, as_pandas=False))
    ['train-rmse-mean', 'train-rmse-std', 'test-rmse-mean', 'test-rmse-std']
    """
    pairs = list(params.items() if isinstance(params, Mapping) else params)
    # A list of pairs may give `eval_metric` several times.
    in_params = [metric for name, value in pairs if name == "eval_metric" for metric in _metric_list(value)]
    params = dict(pairs) | {"eval_metric": _metric_list(metrics) or in_params or None}
    model = _CVModel()
    for fold in _folds(dtrain, nfold, folds, seed if shuffle or stratified else None, stratified=stratified):
        arguments = _subset(dtrain, fold.train), _subset(dtrain, fold.test), dict(params)
        model.cvfolds.append(_CVFold(*(fpreproc(*arguments) if fpreproc else arguments)))

    callbacks = _all_callbacks(callbacks, verbose_eval, early_stopping_rounds, maximize, show_stdv=show_stdv)
    if any(getattr(callback, "save_best", False) for callback in callbacks):
        raise ValueError("cv returns no model, so it takes no save_best")
    container = CallbackContainer(callbacks, custom_metric, output_margin=obj is not None, is_cv=True)
    try:
        _, stopped_early = _run_rounds(model, container, num_boost_round, dtrain, (), obj)
    finally:
        for cv_fold in model.cvfolds:
            cv_fold.bst.reset()
    rounds = model.best_iteration + 1 if stopped_early and model.attr("best_iteration") is not None else None
    table = {
        f"{set_name}-{metric_name}-{statistic}": [pair[index] for pair in pairs[:rounds]]
        for set_name, metric_name in model.result_names
        for pairs in [container.history[set_name][metric_name]]
        for index, statistic in enumerate(("mean", "std"))
    }
    return require("pandas", "as_pandas").DataFrame(table) if as_pandas else table


def _all_callbacks(
    callbacks: Sequence[TrainingCallback] | None,
    verbose_eval: bool | int | None,
    early_stopping_rounds: int | None,
    maximize: bool | None,
    *,
    show_stdv: bool,
) -> list[TrainingCallback]:
    """The user's callbacks, and then those that the other arguments stand for."""
    callbacks = list(callbacks or ())
    if verbose_eval:
        callbacks.append(EvaluationMonitor(period=int(verbose_eval), show_stdv=show_stdv))
    if early_stopping_rounds:
        callbacks.append(EarlyStopping(rounds=early_stopping_rounds, maximize=maximize))
    return callbacks


def _run_rounds(
    model: Any,
    container: CallbackContainer,
    rounds: int,
    dtrain: DMatrix,
    evals: Evals,
    obj: Objective | None,
) -> tuple[Any, bool]:
    """Returns the model, which a callback may have replaced, and whether one has stopped training."""
    model, stopped_early = container.before_training(model), False
    for epoch in range(rounds):
        if container.before_iteration(model, epoch, dtrain, evals):
            break
        model.update(dtrain, epoch, obj)
        if stopped_early := container.after_iteration(model, epoch, dtrain, evals):
            break
    return container.after_training(model), stopped_early


def _metric_list(metrics: Any) -> list[str]:
    return [metrics] if metrics and isinstance(metrics, str) else list(metrics or ())


@reraise_as(XGBoostError)
def _folds(data: DMatrix, nfold: int, folds: Any, seed: int | None, *, stratified: bool) -> list[Fold]:
    return make_folds(data._rows, folds, nfold, seed, stratified=stratified, by_query=True)


def _subset(data: DMatrix, positions: Any) -> DMatrix:
    """Unlike `DMatrix.slice`, this keeps the queries and their weights."""
    rows = data._rows
    if rows.group_sizes is None or rows.weight is None or len(rows.weight) != len(rows.group_sizes):
        return data._with_rows(rows.take(positions))
    subset = with_row_weights(rows).take(positions)
    assert subset.weight is not None
    assert subset.group_sizes is not None
    last_row_of_each_query = np.cumsum(subset.group_sizes) - 1
    return data._with_rows(replace(subset, weight=subset.weight[last_row_of_each_query]))


class _CVFold:
    """Callbacks read these attributes, under XGBoost's names."""

    def __init__(self, dtrain: DMatrix, dtest: DMatrix, params: Params) -> None:
        self.dtrain, self.dtest = dtrain, dtest
        self.watchlist = [(dtrain, "train"), (dtest, "test")]
        self.bst = Booster(params, [dtrain, dtest])
        self.bst._set_eval_sets(self.watchlist)


class _CVModel:
    """The model that callbacks get in `cv`. Setters reach every fold, and getters read the first."""

    def __init__(self) -> None:
        self.cvfolds: list[_CVFold] = []
        # Each set and metric, in the order of the results.
        self.result_names: list[tuple[str, str]] = []

    def update(self, dtrain: DMatrix, iteration: int, fobj: Objective | None) -> None:
        for fold in self.cvfolds:
            fold.bst.update(fold.dtrain, iteration, fobj)

    def _evaluate(self, evals: Evals, feval: Metric | None, *, output_margin: bool) -> list[Result]:
        """The mean and the standard deviation of each result. Each fold has its own `evals`."""
        by_fold = [
            fold.bst._evaluate(fold.watchlist, feval, output_margin=output_margin) for fold in self.cvfolds
        ]
        self.result_names = [(result.set_name, result.metric_name) for result in by_fold[0]]
        by_result = zip(self.result_names, zip(*by_fold, strict=True), strict=True)
        return [
            Result(*names, mean_and_std([result.value for result in results])) for names, results in by_result
        ]

    def set_attr(self, **kwargs: Any) -> None:
        for fold in self.cvfolds:
            fold.bst.set_attr(**kwargs)

    def set_param(self, params: Params | str, value: Any = None) -> None:
        for fold in self.cvfolds:
            fold.bst.set_param(params, value)

    def __getattr__(self, name: str) -> Any:
        if name not in ("attr", "best_iteration", "best_score", "num_boosted_rounds"):
            raise AttributeError(f"cv has a booster for each fold; look for {name} in model.cvfolds[0].bst")
        return getattr(self.cvfolds[0].bst, name)
