"""`train` and `cv`: the loop over rounds, for one booster or for one on each fold."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from boskage import _native
from boskage._compat.cross_validation import Fold, make_folds, mean_and_std
from boskage._compat.errors import attach_booster_to_errors, reraise_as
from boskage._compat.files import read_file
from boskage._extras import require
from boskage._model.booster import Path
from boskage.lightgbm._booster import Booster, Metrics, Objective
from boskage.lightgbm._dataset import Dataset, check_is_dataset
from boskage.lightgbm._messages import LightGBMError
from boskage.lightgbm._parameters import OBJECTIVES, by_main_name, with_changes
from boskage.lightgbm._results import EvalResult
from boskage.lightgbm._translation import with_defaults
from boskage.lightgbm.callback import CallbackEnv, EarlyStopException, early_stopping

__all__ = ["CVBooster", "cv", "train"]

_Callbacks = Iterable[Callable[[CallbackEnv], Any]] | None
_Preprocessor = Callable[[Dataset, Dataset, dict[str, Any]], tuple[Dataset, Dataset, dict[str, Any]]]


class CVBooster:
    """The boosters of `cv`. Any method of `Booster` calls that method on each of them, and returns a list."""

    @reraise_as(LightGBMError)
    def __init__(self, model_file: Path | None = None) -> None:
        self.boosters: list[Booster] = []
        self.best_iteration = -1
        if model_file is not None:
            self.model_from_string(read_file(model_file).decode())

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("_") or not hasattr(Booster, name):
            raise AttributeError(f"a Booster has no method {name!r}")
        return lambda *args, **kwargs: [getattr(booster, name)(*args, **kwargs) for booster in self.boosters]

    def model_to_string(
        self, num_iteration: int | None = None, start_iteration: int = 0, importance_type: str = "split"
    ) -> str:
        """Returns JSON that holds the text of each booster."""
        texts = [
            booster.model_to_string(num_iteration, start_iteration, importance_type)
            for booster in self.boosters
        ]
        return json.dumps({"boosters": texts, "best_iteration": self.best_iteration})

    def model_from_string(self, model_str: str) -> "CVBooster":
        """Loads the result of `model_to_string`."""
        saved = json.loads(model_str)
        self.boosters = [Booster(model_str=text) for text in saved["boosters"]]
        self.best_iteration = saved["best_iteration"]
        return self

    @reraise_as(LightGBMError)
    def save_model(self, filename: Path, *args: Any, **kwargs: Any) -> "CVBooster":
        """Writes the result of `model_to_string`, which takes the other arguments."""
        _native.write_file(filename, self.model_to_string(*args, **kwargs).encode())
        return self


@reraise_as(LightGBMError)
def train(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    valid_sets: Dataset | Sequence[Dataset] | None = None,
    valid_names: str | Sequence[str] | None = None,
    feval: Metrics = None,
    init_model: Booster | Path | None = None,
    keep_training_booster: bool = False,
    callbacks: _Callbacks = None,
) -> Booster:
    """Trains a booster.

    Parameters
    ----------
    params
        `objective` may be a function `f(margins, train_set) -> (gradient, hessian)`. `num_iterations` takes
        precedence over `num_boost_round`.
    feval
        A function `f(predictions, data) -> (name, value, is_higher_better)`, or a list of them.
    init_model
        A booster, or its file, to continue training from. It is not changed.
    keep_training_booster
        Keeps the datasets, for `update` and `eval`, and the rounds that came after the best.

    Examples
    --------
    >>> import boskage.lightgbm as lgb
    >>> data = lgb.Dataset([[1], [2], [8], [9]], label=[0, 0, 10, 10])
    >>> params = {"learning_rate": 0.5, "min_data_in_leaf": 1, "min_data_in_bin": 1, "metric": "l1"}
    >>> history = {}
    >>> booster = lgb.train(params, data, 3, valid_sets=[data], callbacks=[lgb.record_evaluation(history)])
    >>> history
    {'training': {'l1': [2.5, 1.25, 0.625]}}
    """
    params, objective = _prepare_params(params, num_boost_round)
    booster = _new_booster(params, train_set, init_model)
    sets = [valid_sets] if isinstance(valid_sets, Dataset) else list(valid_sets or ())
    names = dict(enumerate([valid_names] if isinstance(valid_names, str) else valid_names or ()))
    for index, data in enumerate(sets):
        if data is train_set:
            booster.set_train_data_name(names.get(index, "training"))
        else:
            booster.add_valid(data, names.get(index, f"valid_{index}"))
    booster._evaluates_train_set = evaluates_train_set = train_set in sets

    step = partial(_step, booster, objective, feval, evaluates_train_set=evaluates_train_set)
    try:
        with attach_booster_to_errors(booster):
            first_round = booster.current_iteration()
            booster.best_iteration, results = _run_rounds(booster, first_round, params, step, callbacks)
    finally:
        booster._trees.close_session()
    booster.best_score = defaultdict(dict)
    for set_name, metric_name, value, *_ in results:
        booster.best_score[set_name][metric_name] = value
    if not keep_training_booster:
        booster._trees.model = booster._select(0, booster.best_iteration)
        booster.free_dataset()
    return booster


@reraise_as(LightGBMError)
def cv(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    folds: Any = None,
    nfold: int = 5,
    stratified: bool = True,
    shuffle: bool = True,
    metrics: str | Sequence[str] | None = None,
    feval: Metrics = None,
    init_model: Booster | Path | None = None,
    fpreproc: _Preprocessor | None = None,
    seed: int = 0,
    callbacks: _Callbacks = None,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
) -> dict[str, Any]:
    """Cross-validates. Returns each metric's mean and standard deviation over the folds, for each round.

    After early stopping, the last entry is that of the best round. Other arguments are as for `train`.

    Parameters
    ----------
    folds
        A scikit-learn splitter, or pairs of row positions, in place of `nfold`.
    metrics
        These take the place of the parameter `metric`.
    fpreproc
        `fpreproc(train_set, valid_set, params)` returns the three to use for a fold.

    Examples
    --------
    >>> import boskage.lightgbm as lgb
    >>> data = lgb.Dataset([[x] for x in range(100)], label=list(range(100)))
    >>> list(lgb.cv({}, data, num_boost_round=5, stratified=False))
    ['valid l2-mean', 'valid l2-stdv']
    """
    params, objective = _prepare_params(params, num_boost_round)
    if metrics is not None:
        params = with_changes(params, {"metric": metrics})
    params = check_is_dataset(train_set)._prepare_for_training(params)
    model = CVBooster()
    for fold in _folds(train_set, params, folds, nfold, seed if shuffle else None, stratified=stratified):
        arguments = train_set.subset(fold.train), train_set.subset(fold.test), dict(params)
        fold_train, fold_valid, fold_params = fpreproc(*arguments) if fpreproc else arguments
        booster = _new_booster(fold_params, fold_train, init_model)
        booster._evaluates_train_set = eval_train_metric
        model.boosters.append(booster.add_valid(fold_valid, "valid").set_train_data_name("train"))
    table: dict[str, Any] = {}

    def step() -> list[EvalResult]:
        by_fold = [
            _step(booster, objective, feval, evaluates_train_set=eval_train_metric)
            for booster in model.boosters
        ]
        summaries = []
        for results in zip(*by_fold, strict=True):
            set_name, metric_name, _, maximize = results[0][:4]
            mean, std = mean_and_std([result.metric_value for result in results])
            table.setdefault(f"{set_name} {metric_name}-mean", []).append(mean)
            table.setdefault(f"{set_name} {metric_name}-stdv", []).append(std)
            summaries.append(EvalResult(set_name, metric_name, mean, maximize, std))
        return summaries

    first_round = model.boosters[0].current_iteration()
    try:
        best_iteration, _ = _run_rounds(model, first_round, params, step, callbacks)
    finally:
        for booster in model.boosters:
            booster._trees.close_session()
    if best_iteration:
        table = {key: values[: best_iteration - first_round] for key, values in table.items()}
        model.best_iteration = best_iteration
        for booster in model.boosters:
            booster.best_iteration = best_iteration
    return table | ({"cvbooster": model} if return_cvbooster else {})


def _prepare_params(
    params: Mapping[str, Any], num_boost_round: int
) -> tuple[dict[str, Any], Objective | None]:
    """The parameters with `num_iterations` set, and any custom objective, which is taken out of them."""
    named = by_main_name(params)
    params = with_changes(params, {"num_iterations": named.get("num_iterations", num_boost_round)})
    if with_defaults(params)["num_iterations"] < 1:
        raise ValueError(f"the number of rounds is {params['num_iterations']}, but must be 1 or more")
    if callable(objective := named.get("objective")):
        return with_changes(params, {"objective": "custom"}), objective
    return params, None


def _new_booster(params: Mapping[str, Any], data: Dataset, init_model: Any) -> Booster:
    booster = Booster(params, check_is_dataset(data))
    if isinstance(init_model, str | os.PathLike):
        init_model = Booster(model_file=init_model)
    if isinstance(init_model, Booster):
        booster._continue_from(init_model)
    elif init_model is not None:
        kind = f"{type(init_model).__module__}.{type(init_model).__name__}"
        raise TypeError(f"init_model must be a boskage.lightgbm.Booster or a model file, not {kind}")
    return booster


def _step(
    booster: Booster, objective: Objective | None, feval: Metrics, *, evaluates_train_set: bool
) -> list[EvalResult]:
    """Adds a round, and evaluates it."""
    booster._add_round(objective)
    on_train_set = booster.eval_train(feval) if evaluates_train_set else []
    return on_train_set + booster.eval_valid(feval)


def _run_rounds(
    model: Booster | CVBooster,
    first_round: int,
    params: dict[str, Any],
    step: Callable[[], list[EvalResult]],
    callbacks: _Callbacks,
) -> tuple[int, list[EvalResult]]:
    """Returns the best number of rounds and its results; without early stopping, 0 and the last results."""
    values, callbacks = with_defaults(params), list(callbacks or ())
    if values["early_stopping_round"] > 0:
        stopping = early_stopping(
            values["early_stopping_round"],
            values["first_metric_only"],
            verbose=values["verbosity"] > 0,
            min_delta=values["early_stopping_min_delta"],
        )
        callbacks.append(stopping)
    callbacks.sort(key=lambda callback: getattr(callback, "order", -1))
    before = [callback for callback in callbacks if getattr(callback, "before_iteration", False)]
    after = [callback for callback in callbacks if not getattr(callback, "before_iteration", False)]

    end_round, results = first_round + values["num_iterations"], []
    for iteration in range(first_round, end_round):
        for callback in before:
            callback(CallbackEnv(model, params, iteration, first_round, end_round, None))
        results = step()
        try:
            for callback in after:
                callback(CallbackEnv(model, params, iteration, first_round, end_round, results))
        except EarlyStopException as stop:
            return stop.best_iteration + 1, stop.best_score
    return 0, results


def _folds(
    data: Dataset, params: Mapping[str, Any], folds: Any, nfold: int, seed: int | None, *, stratified: bool
) -> list[Fold]:
    is_ranking = OBJECTIVES[with_defaults(params)["objective"]].metric == "ndcg"
    if folds is None and is_ranking:
        folds = require("sklearn.model_selection", "cross-validation of ranking").GroupKFold(nfold)
    return make_folds(data._rows, folds, nfold, seed, stratified=stratified, by_query=False)
