"""`train` and `cv`: the loop over rounds, for one booster or for one on each fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from boskage._compat import folds as folding
from boskage._compat.refusals import raising
from boskage._compat.undefined import mean_and_spread
from boskage._extras import require
from boskage.xgboost._booster import Booster, Evals, Metric, Objective, Params
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._matrix import DMatrix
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
    """Trains a booster. After early stopping it keeps the surplus rounds; see its `best_iteration`.

    Parameters
    ----------
    evals
        Pairs of a `DMatrix` and its name, to measure after each round. `evals_result` gets the values.
    obj
        `obj(margins, dtrain)` gives the gradients and the hessians.
    custom_metric
        `custom_metric(predictions, data)` gives a name and a value. Beside an `obj`, it gets margins.
    feval
        The older form of that, which always gets margins.
    xgb_model
        A booster, a file or its content, to add the rounds to. It is not changed.
    """
    evals = list(evals or ())
    if feval and custom_metric:
        raise ValueError("feval is the older form of custom_metric; keep one")
    metric, gets_margins = custom_metric or feval, bool(obj or feval)
    booster = Booster(params, [dtrain, *(data for data, _ in evals)], xgb_model)
    booster._watch(evals, keeps_scores=metric is not None)

    def step(model: Booster, epoch: int) -> Any:
        model.update(dtrain, epoch, obj)
        return model._results(evals, metric, gets_margins)

    listed = _with_usual(callbacks, verbose_eval, early_stopping_rounds, maximize, show_stdv=False)
    try:
        trained, log, _ = _run(booster, step, num_boost_round, listed)
    except BaseException as error:
        vars(error)["booster"] = booster
        raise
    finally:
        booster.reset()
    if evals_result is not None:
        evals_result.update(log)
    # A callback may have put another booster in its place.
    return cast(Booster, trained).reset()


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
    """Each metric's mean and standard deviation over the folds, by round, as `test-rmse-mean` and so on.

    After early stopping, the last entry is the best round's.

    Parameters
    ----------
    folds
        A splitter of scikit-learn, or pairs of row positions, in place of `nfold`.
    metrics
        They take the place of the parameter `eval_metric`.
    fpreproc
        Is given each fold's two matrices and the parameters, and gives those to use.
    """
    pairs = list(params.items() if isinstance(params, Mapping) else params)
    given = metrics or [it for name, value in pairs if name == "eval_metric" for it in _listed(value)]
    params = dict(pairs) | {"eval_metric": _listed(given) or None}
    pack = _Pack()
    for fold in _folds(dtrain, nfold, folds, seed if shuffle or stratified else None, stratified=stratified):
        kept, held_out = (_part(dtrain, positions) for positions in fold)
        pack.cvfolds.append(
            _Fold(*(fpreproc(kept, held_out, dict(params)) if fpreproc else (kept, held_out, params)))
        )
    for it in pack.cvfolds:
        it.bst._watch(it.watchlist, keeps_scores=custom_metric is not None)
    table: dict[str, list[float]] = {}

    def step(model: _Pack, epoch: int) -> Any:
        for it in model.cvfolds:
            it.bst.update(it.dtrain, epoch, obj)
        results = [it.bst._results(it.watchlist, custom_metric, obj is not None) for it in model.cvfolds]
        means = []
        for same in zip(*results, strict=True):
            (name, metric, _), values = same[0], [value for _, _, value in same]
            mean, spread = mean_and_spread(values)
            table.setdefault(f"{name}-{metric}-mean", []).append(mean)
            table.setdefault(f"{name}-{metric}-std", []).append(spread)
            means.append((name, metric, (mean, spread)))
        return means

    listed = _with_usual(callbacks, verbose_eval, early_stopping_rounds, maximize, show_stdv=show_stdv)
    if any(getattr(it, "save_best", False) for it in listed):
        raise ValueError("cv returns no model, so it takes no save_best")
    try:
        _, _, has_stopped = _run(pack, step, num_boost_round, listed)
    finally:
        for it in pack.cvfolds:
            it.bst.reset()
    if has_stopped and pack.attr("best_iteration") is not None:
        table = {key: values[: pack.best_iteration + 1] for key, values in table.items()}
    return require("pandas", "as_pandas").DataFrame(table) if as_pandas else table


def _with_usual(
    callbacks: Sequence[TrainingCallback] | None,
    verbose_eval: bool | int | None,
    patience: int | None,
    maximize: bool | None,
    *,
    show_stdv: bool,
) -> list[TrainingCallback]:
    listed = list(callbacks or ())
    # Those of other packages, such as Optuna's, derive from XGBoost's own class.
    if not all(hasattr(it, "after_iteration") for it in listed):
        raise TypeError("each callback must be a TrainingCallback")
    if verbose_eval:
        listed.append(EvaluationMonitor(period=int(verbose_eval), show_stdv=show_stdv))
    if patience:
        listed.append(EarlyStopping(rounds=patience, maximize=maximize))
    return listed


def _run(
    model: Any, step: Callable[[Any, int], Any], rounds: int, callbacks: list[TrainingCallback]
) -> tuple[Any, TrainingCallback.EvalsLog, bool]:
    """Gives the model, the log, and whether a callback stopped training after some round.

    `step` adds a round, and gives the name of each set and metric with its value.
    """
    log: TrainingCallback.EvalsLog = {}
    has_stopped = False
    for callback in callbacks:
        model = callback.before_training(model)
    for epoch in range(rounds):
        if any(callback.before_iteration(model, epoch, log) for callback in callbacks):
            break
        for name, metric, value in step(model, epoch):
            log.setdefault(name, {}).setdefault(metric, []).append(value)
        if has_stopped := any(callback.after_iteration(model, epoch, log) for callback in callbacks):
            break
    for callback in callbacks:
        model = callback.after_training(model)
    return model, log, has_stopped


def _listed(metrics: Any) -> list[str]:
    return [metrics] if isinstance(metrics, str) else list(metrics or ())


@raising(XGBoostError)
def _folds(
    data: DMatrix, count: int, given: Any, seed: int | None, *, stratified: bool
) -> list[folding.Fold]:
    rows = data._rows
    if given is not None:
        return folding.given_folds(given, rows)
    if stratified:
        return folding.stratified_folds(rows, count, seed)
    if rows.sizes is None:
        return folding.even_folds(rows, count, seed)
    return folding.query_folds(rows.sizes, count, seed)


def _part(data: DMatrix, positions: Any) -> DMatrix:
    """With the queries of those rows, and their weights."""
    rows = data._rows
    if rows.sizes is None or rows.weight is None or len(rows.weight) != len(rows.sizes):
        return data._with(rows.take(positions))
    part = replace(rows, weight=np.repeat(rows.weight, rows.sizes)).take(positions)
    assert part.weight is not None
    assert part.sizes is not None
    return data._with(replace(part, weight=part.weight[np.cumsum(part.sizes) - 1]))


class _Fold:
    def __init__(self, dtrain: DMatrix, dtest: DMatrix, params: Params) -> None:
        self.dtrain, self.dtest, self.watchlist = dtrain, dtest, [(dtrain, "train"), (dtest, "test")]
        self.bst = Booster(params, [dtrain, dtest])


class _Pack:
    """The model that callbacks get in `cv`. What is set goes to every fold, and the first one answers."""

    def __init__(self) -> None:
        self.cvfolds: list[_Fold] = []

    def set_attr(self, **kwargs: Any) -> None:
        for it in self.cvfolds:
            it.bst.set_attr(**kwargs)

    def set_param(self, params: Params | str, value: Any = None) -> None:
        for it in self.cvfolds:
            it.bst.set_param(params, value)

    def __getattr__(self, name: str) -> Any:
        if name not in ("attr", "best_iteration", "best_score", "num_boosted_rounds"):
            raise AttributeError(f"cv has a booster for each fold; look for {name} in model.cvfolds[0].bst")
        return getattr(self.cvfolds[0].bst, name)
