"""`train` and `cv`: the loop over rounds, for one booster or for one on each fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from boskage._compat.cross_validation import Fold, make_folds, mean_and_std
from boskage._compat.errors import attach_booster_to_errors, reraise_as
from boskage._extras import require
from boskage.xgboost._booster import Booster, Evals, Metric, Objective, Params, Result
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import DMatrix
from boskage.xgboost._translation import with_row_weights
from boskage.xgboost.callback import EarlyStopping, EvaluationMonitor, TrainingCallback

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

    def step(model: Booster, epoch: int) -> list[Result]:
        model.update(dtrain, epoch, obj)
        return model._evaluate(evals, custom_metric or feval, output_margin=bool(obj or feval))

    callbacks = _all_callbacks(callbacks, verbose_eval, early_stopping_rounds, maximize, show_stdv=False)
    try:
        with attach_booster_to_errors(booster):
            outcome = _run_rounds(booster, step, num_boost_round, callbacks)
    finally:
        booster.reset()
    if evals_result is not None:
        evals_result.update(outcome.log)
    return cast(Booster, outcome.model).reset()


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
    table: dict[str, list[float]] = {}

    def step(model: _CVModel, epoch: int) -> list[Result]:
        for fold in model.cvfolds:
            fold.bst.update(fold.dtrain, epoch, obj)
        by_fold = [
            fold.bst._evaluate(fold.watchlist, custom_metric, output_margin=obj is not None)
            for fold in model.cvfolds
        ]
        summaries = []
        for results in zip(*by_fold, strict=True):
            set_name, metric_name, _ = results[0]
            mean, std = mean_and_std([result.value for result in results])
            table.setdefault(f"{set_name}-{metric_name}-mean", []).append(mean)
            table.setdefault(f"{set_name}-{metric_name}-std", []).append(std)
            summaries.append(Result(set_name, metric_name, (mean, std)))
        return summaries

    callbacks = _all_callbacks(callbacks, verbose_eval, early_stopping_rounds, maximize, show_stdv=show_stdv)
    if any(getattr(callback, "save_best", False) for callback in callbacks):
        raise ValueError("cv returns no model, so it takes no save_best")
    try:
        outcome = _run_rounds(model, step, num_boost_round, callbacks)
    finally:
        for cv_fold in model.cvfolds:
            cv_fold.bst.reset()
    if outcome.stopped_early and model.attr("best_iteration") is not None:
        table = {key: values[: model.best_iteration + 1] for key, values in table.items()}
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
    # Not `isinstance`: the callbacks of other packages, such as Optuna, derive from XGBoost's own class.
    if not all(hasattr(callback, "after_iteration") for callback in callbacks):
        raise TypeError("each callback must be a TrainingCallback")
    if verbose_eval:
        callbacks.append(EvaluationMonitor(period=int(verbose_eval), show_stdv=show_stdv))
    if early_stopping_rounds:
        callbacks.append(EarlyStopping(rounds=early_stopping_rounds, maximize=maximize))
    return callbacks


class _Outcome(NamedTuple):
    # A callback may have replaced the model that training began with.
    model: Any
    log: TrainingCallback.EvalsLog
    stopped_early: bool


def _run_rounds(
    model: Any, step: Callable[[Any, int], list[Result]], rounds: int, callbacks: Sequence[TrainingCallback]
) -> _Outcome:
    """`step` adds a round to the model, and evaluates it."""
    log: TrainingCallback.EvalsLog = {}
    stopped_early = False
    for callback in callbacks:
        model = callback.before_training(model)
    for epoch in range(rounds):
        if any(callback.before_iteration(model, epoch, log) for callback in callbacks):
            break
        for set_name, metric_name, value in step(model, epoch):
            log.setdefault(set_name, {}).setdefault(metric_name, []).append(value)
        if any(callback.after_iteration(model, epoch, log) for callback in callbacks):
            stopped_early = True
            break
    for callback in callbacks:
        model = callback.after_training(model)
    return _Outcome(model, log, stopped_early)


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
