"""`train` and `cv`: the loop over rounds, for one booster or for one on each fold."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from boskage import _native
from boskage._compat import folds as folding
from boskage._compat.files import read_file
from boskage._compat.refusals import raising
from boskage._compat.undefined import mean_and_spread
from boskage._extras import require
from boskage._model.booster import Path
from boskage.lightgbm._booster import Booster, Metrics, Objective
from boskage.lightgbm._dataset import Dataset, checked
from boskage.lightgbm._messages import LightGBMError
from boskage.lightgbm._parameters import OBJECTIVES, own_names, replacing
from boskage.lightgbm._planning import read_params
from boskage.lightgbm._results import EvalResult
from boskage.lightgbm.callback import CallbackEnv, EarlyStopException, early_stopping

__all__ = ["CVBooster", "cv", "train"]

_Callbacks = Iterable[Callable[[CallbackEnv], Any]] | None
# It adds a round, and gives that round's results.
_Step = Callable[[], list[EvalResult]]


class CVBooster:
    """The boosters of `cv`. Any other method is called on each of them, and gives a list."""

    @raising(LightGBMError)
    def __init__(self, model_file: Path | None = None) -> None:
        self.boosters: list[Booster] = []
        self.best_iteration = -1
        if model_file is not None:
            self.model_from_string(read_file(model_file).decode())

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("_") or not hasattr(Booster, name):
            raise AttributeError(f"a Booster has no method {name!r}")
        return lambda *args, **kwargs: [getattr(it, name)(*args, **kwargs) for it in self.boosters]

    def model_to_string(
        self, num_iteration: int | None = None, start_iteration: int = 0, importance_type: str = "split"
    ) -> str:
        """JSON that holds the text of each booster."""
        texts = [it.model_to_string(num_iteration, start_iteration, importance_type) for it in self.boosters]
        return json.dumps({"boosters": texts, "best_iteration": self.best_iteration})

    def model_from_string(self, model_str: str) -> "CVBooster":
        """Reads what `model_to_string` gave."""
        saved = json.loads(model_str)
        self.boosters = [Booster(model_str=it) for it in saved["boosters"]]
        self.best_iteration = saved["best_iteration"]
        return self

    @raising(LightGBMError)
    def save_model(self, filename: Path, *args: Any, **kwargs: Any) -> "CVBooster":
        """Writes what `model_to_string` gives for the other arguments."""
        _native.write_file(filename, self.model_to_string(*args, **kwargs).encode())
        return self


@raising(LightGBMError)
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
        `objective` may be `f(margins, train_set) -> (gradient, hessian)`. Any `num_iterations` beats
        `num_boost_round`.
    feval
        `f(predictions, data) -> (name, value, is_higher_better)`, or a list of such.
    init_model
        A booster, or its file, to add the rounds to. It is not changed.
    keep_training_booster
        Keeps the datasets, for `update` and `eval`; and the rounds after the best.
    """
    params, objective = _with_rounds(params, num_boost_round)
    booster = _booster(params, train_set, init_model)
    sets = [valid_sets] if isinstance(valid_sets, Dataset) else list(valid_sets or ())
    names = [valid_names] if isinstance(valid_names, str) else list(valid_names or ())
    for at, data in enumerate(sets):
        if data is not train_set:
            booster.add_valid(data, names[at] if at < len(names) else f"valid_{at}")
        else:
            booster.set_train_data_name(names[at] if at < len(names) else "training")

    step = _stepping(booster, objective, feval, measures_train=train_set in sets)

    try:
        booster.best_iteration, results = _run(booster, [booster], params, step, callbacks)
    except BaseException as error:
        vars(error)["booster"] = booster
        raise
    finally:
        booster._learner.rest()
    booster.best_score = defaultdict(dict)
    for name, metric, value, *_ in results:
        booster.best_score[name][metric] = value
    if not keep_training_booster:
        booster._learner.model = booster._model.select(booster._rounds(0, None))
        booster.free_dataset()
    return booster


@raising(LightGBMError)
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
    fpreproc: Callable[[Dataset, Dataset, dict[str, Any]], tuple[Dataset, Dataset, dict[str, Any]]]
    | None = None,
    seed: int = 0,
    callbacks: _Callbacks = None,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
) -> dict[str, Any]:
    """Each metric's mean and standard deviation over the folds, by round, as `valid l2-mean` and so on.

    After early stopping, the last entry is the best round's. Other arguments are as for `train`.

    Parameters
    ----------
    folds
        A splitter of scikit-learn, or pairs of row positions, in place of `nfold`.
    metrics
        They take the place of the parameter `metric`.
    fpreproc
        Is given each fold's two datasets and the parameters, and gives those to use.
    """
    params, objective = _with_rounds(params, num_boost_round)
    params = params if metrics is None else replacing(params, {"metric": metrics})
    params, pack = checked(train_set)._for_training(params), CVBooster()
    for fold in _folds(train_set, params, folds, nfold, seed if shuffle else None, stratified=stratified):
        kept, held_out = (train_set.subset(positions) for positions in fold)
        kept, held_out, own = fpreproc(kept, held_out, dict(params)) if fpreproc else (kept, held_out, params)
        booster = _booster(own, kept, init_model).add_valid(held_out, "valid").set_train_data_name("train")
        pack.boosters.append(booster)
    steps = [_stepping(it, objective, feval, measures_train=eval_train_metric) for it in pack.boosters]
    table: dict[str, Any] = {}

    def step() -> list[EvalResult]:
        means = []
        for same in zip(*(it() for it in steps), strict=True):
            name, metric, _, maximize = same[0][:4]
            values = [it.metric_value for it in same]
            mean, spread = mean_and_spread(values)
            table.setdefault(f"{name} {metric}-mean", []).append(mean)
            table.setdefault(f"{name} {metric}-stdv", []).append(spread)
            means.append(EvalResult(name, metric, mean, maximize, spread))
        return means

    first_round = pack.boosters[0].current_iteration()
    try:
        best, _ = _run(pack, pack.boosters, params, step, callbacks)
    finally:
        for booster in pack.boosters:
            booster._learner.rest()
    if best:
        table = {key: values[: best - first_round] for key, values in table.items()}
        pack.best_iteration = best
        for booster in pack.boosters:
            booster.best_iteration = best
    return table | ({"cvbooster": pack} if return_cvbooster else {})


def _with_rounds(params: Mapping[str, Any], rounds: int) -> tuple[dict[str, Any], Objective | None]:
    """The parameters with `num_iterations`, and apart from them any function that is the objective."""
    named = own_names(params)
    params = replacing(params, {"num_iterations": named.get("num_iterations", rounds)})
    objective = named.get("objective")
    if read_params(params)["num_iterations"] < 1:
        raise ValueError(f"the number of rounds is {params['num_iterations']}, but must be 1 or more")
    return (replacing(params, {"objective": "custom"}), objective) if callable(objective) else (params, None)


def _booster(params: Mapping[str, Any], data: Dataset, init_model: Any) -> Booster:
    booster = Booster(params, checked(data))
    if isinstance(init_model, str | os.PathLike):
        init_model = Booster(model_file=init_model)
    if isinstance(init_model, Booster):
        booster._build_on(init_model)
    elif init_model is not None:
        kind = f"{type(init_model).__module__}.{type(init_model).__name__}"
        raise TypeError(f"init_model must be a boskage.lightgbm.Booster or a model's file, not {kind}")
    return booster


def _stepping(
    booster: Booster, objective: Objective | None, feval: Metrics, *, measures_train: bool
) -> _Step:
    booster._measures_train, booster._keeps_scores = measures_train, bool(feval)

    def step() -> list[EvalResult]:
        booster._add_round(objective)
        return (booster.eval_train(feval) if measures_train else []) + booster.eval_valid(feval)

    return step


def _run(
    model: Any,
    boosters: list[Booster],
    params: dict[str, Any],
    step: _Step,
    callbacks: _Callbacks,
) -> tuple[int, list[EvalResult]]:
    """Gives the number of rounds that scored best and their results; without a best, 0 and the last."""
    values, listed = read_params(params), list(callbacks or ())
    if values["early_stopping_round"] > 0:
        patience, least = values["early_stopping_round"], values["early_stopping_min_delta"]
        listed.append(early_stopping(patience, values["first_metric_only"], values["verbosity"] > 0, least))
    listed.sort(key=lambda it: getattr(it, "order", -1))
    begin = boosters[0].current_iteration()
    end, results = begin + values["num_iterations"], []
    for iteration in range(begin, end):
        for callback in listed:
            if getattr(callback, "before_iteration", False):
                callback(CallbackEnv(model, params, iteration, begin, end, None))
        results = step()
        try:
            for callback in listed:
                if not getattr(callback, "before_iteration", False):
                    callback(CallbackEnv(model, params, iteration, begin, end, results))
        except EarlyStopException as stop:
            return stop.best_iteration + 1, stop.best_score
    return 0, results


def _folds(
    data: Dataset, params: Mapping[str, Any], given: Any, count: int, seed: int | None, *, stratified: bool
) -> list[folding.Fold]:
    rows = data._rows
    if given is None and OBJECTIVES[read_params(params)["objective"]].metric == "ndcg":
        given = require("sklearn.model_selection", "cross-validation of ranking").GroupKFold(count)
    if given is not None:
        return folding.given_folds(given, rows)
    if stratified:
        return folding.stratified_folds(rows, count, seed)
    return folding.even_folds(rows, count, seed)
