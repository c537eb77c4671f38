"""Functions that `train` and `cv` call before or after each round.

A callback takes a `CallbackEnv`. It runs after the round, unless its attribute `before_iteration` is true.
Callbacks with a lower attribute `order` run first.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from boskage._compat.metrics import undefined_metric_warning
from boskage.lightgbm._messages import inform, warn
from boskage.lightgbm._results import EvalResult
from boskage.lightgbm._translation import with_defaults

__all__ = [
    "CallbackEnv",
    "EarlyStopException",
    "early_stopping",
    "log_evaluation",
    "record_evaluation",
    "reset_parameter",
]


@dataclass
class CallbackEnv:
    """What a callback is given. Rounds count from 0, and include those of an initial model."""

    model: Any
    params: dict[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: list[EvalResult] | None


class EarlyStopException(Exception):
    """A callback raises this to end training. It gives the best round, counted from 0, and its results."""

    def __init__(self, best_iteration: int, best_score: list[EvalResult]) -> None:
        super().__init__(best_iteration, best_score)
        self.best_iteration, self.best_score = best_iteration, best_score


_Callback = Callable[[CallbackEnv], None]


def log_evaluation(period: int = 1, show_stdv: bool = True) -> _Callback:
    """Returns a callback that prints the metrics of every `period`-th round."""
    return _LogEvaluationCallback(period, show_stdv)


def record_evaluation(eval_result: dict[str, dict[str, list[Any]]]) -> _Callback:
    """Returns a callback that clears `eval_result`, and fills it with each metric's values by set."""
    if not isinstance(eval_result, dict):
        raise TypeError(f"eval_result must be a dictionary, not {type(eval_result).__name__}")
    return _RecordEvaluationCallback(eval_result)


def reset_parameter(**kwargs: Sequence[Any] | Callable[[int], Any]) -> _Callback:
    """Returns a callback that sets parameters before each round, from lists or functions of the round."""
    return _ResetParameterCallback(kwargs)


def early_stopping(
    stopping_rounds: int,
    first_metric_only: bool = False,
    verbose: bool = True,
    min_delta: float | list[float] = 0.0,
) -> _Callback:
    """Returns a callback that stops once any metric on any validation set has stopped improving.

    That is when `stopping_rounds` rounds have not improved it by more than `min_delta`, which is
    one number for all the metrics, or a list with one for each.

    Examples
    --------
    >>> import boskage.lightgbm as lgb
    >>> train_set = lgb.Dataset([[1], [2], [8], [9]], label=[0, 0, 10, 10])
    >>> valid_set = lgb.Dataset([[1], [9]], label=[2, 8])
    >>> callbacks = [lgb.early_stopping(2, verbose=False)]
    >>> params = {"min_data_in_leaf": 1, "min_data_in_bin": 1}
    >>> lgb.train(params, train_set, 100, [valid_set], callbacks=callbacks).best_iteration
    9
    """
    if not isinstance(stopping_rounds, int):
        raise TypeError(f"stopping_rounds must be a whole number, not {type(stopping_rounds).__name__}")
    return _EarlyStoppingCallback(stopping_rounds, first_metric_only, verbose, min_delta)


def _format_results(iteration: int, results: Sequence[EvalResult], show_stdv: bool = True) -> str:
    fields = [f"[{iteration + 1}]"]
    for name, metric, value, _, *std in results:
        fields.append(f"{name}'s {metric}: {value:g}" + (f" + {std[0]:g}" if std and show_stdv else ""))
    return "\t".join(fields)


# Pickles hold the names of the four callback classes and of their fields, so those must not change.


@dataclass(eq=False)
class _LogEvaluationCallback:
    period: int
    show_stdv: bool
    order, before_iteration = 10, False

    def __call__(self, env: CallbackEnv) -> None:
        if self.period > 0 and env.evaluation_result_list and (env.iteration + 1) % self.period == 0:
            inform(_format_results(env.iteration, env.evaluation_result_list, self.show_stdv))


@dataclass(eq=False)
class _RecordEvaluationCallback:
    eval_result: dict[str, dict[str, list[Any]]]
    order, before_iteration = 20, False

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self.eval_result.clear()
        for name, metric, value, _, *std in env.evaluation_result_list or ():
            values = {f"{metric}-mean": value, f"{metric}-stdv": std[0]} if std else {metric: value}
            for key, number in values.items():
                self.eval_result.setdefault(name, {}).setdefault(key, []).append(number)


@dataclass(eq=False)
class _ResetParameterCallback:
    schedules: dict[str, Any]
    order, before_iteration = 10, True

    def __call__(self, env: CallbackEnv) -> None:
        index, rounds = env.iteration - env.begin_iteration, env.end_iteration - env.begin_iteration
        changes = {}
        for name, schedule in self.schedules.items():
            if not callable(schedule) and len(schedule) != rounds:
                raise ValueError(
                    f"{name} lists {len(schedule)} values for {rounds} rounds; give one for each"
                )
            changes[name] = schedule(index) if callable(schedule) else schedule[index]
        env.model.reset_parameter(changes)
        env.params.update(changes)


@dataclass
class _BestSoFar:
    """The best round of one metric on one set."""

    # The metric's index in a round's results.
    index: int
    min_delta: float
    iteration: int
    # All the results of that round.
    results: list[EvalResult]

    def update(self, iteration: int, results: list[EvalResult]) -> None:
        _, _, value, maximize, *_ = results[self.index]
        _, _, best_value, *_ = self.results[self.index]
        improvement = value - best_value if maximize else best_value - value
        if improvement > self.min_delta or math.isnan(best_value):
            self.iteration, self.results = iteration, results


@dataclass(eq=False)
class _EarlyStoppingCallback:
    stopping_rounds: int
    first_metric_only: bool
    verbose: bool
    min_delta: float | list[float]
    order, before_iteration = 30, False

    def __call__(self, env: CallbackEnv) -> None:
        results = env.evaluation_result_list or []
        if env.iteration == env.begin_iteration:
            self._tracked = self._start_tracking(env, results) if self.stopping_rounds > 0 else []
        for best in self._tracked:
            best.update(env.iteration, results)
            has_stalled = env.iteration - best.iteration >= self.stopping_rounds
            if has_stalled or env.iteration == env.end_iteration - 1:
                if self.verbose:
                    ending = "Stopped early" if has_stalled else "Trained every round"
                    inform(f"{ending}, and the best was:\n{_format_results(best.iteration, best.results)}")
                raise EarlyStopException(best.iteration, best.results)

    def __getstate__(self) -> dict[str, Any]:
        """Without `_tracked`, which each training run starts afresh."""
        return {name: value for name, value in vars(self).items() if name != "_tracked"}

    def _start_tracking(self, env: CallbackEnv, results: list[EvalResult]) -> list[_BestSoFar]:
        if not results:
            raise ValueError("early stopping needs a metric on a validation set; give one in valid_sets")
        metrics = list(dict.fromkeys(metric for _, metric, *_ in results))
        min_deltas = self._min_deltas(metrics)
        if with_defaults(env.params)["boosting"] == "dart":
            warn("dart changes its earlier rounds, so there is no early stopping")
            return []
        # Only the `CVBooster` of `cv` has `boosters`.
        train_name = "train" if hasattr(env.model, "boosters") else env.model._train_data_name
        tracked = []
        for index, (name, metric, value, *_) in enumerate(results):
            if name == train_name or (self.first_metric_only and metric != metrics[0]):
                continue
            if math.isnan(value):
                warn(undefined_metric_warning(metric, name))
            tracked.append(_BestSoFar(index, min_deltas[metric], env.iteration, results))
        if not tracked:
            warn("only the training set is evaluated, so there is no early stopping")
        return tracked

    def _min_deltas(self, metrics: list[str]) -> dict[str, float]:
        deltas = self.min_delta if isinstance(self.min_delta, list) else [self.min_delta]
        if len(deltas) <= 1:
            deltas = (deltas or [0.0]) * len(metrics)
        if len(deltas) != len(metrics) or min(deltas) < 0:
            raise ValueError(
                f"min_delta is {self.min_delta}, but must be 0 or more, for all or each of {metrics}"
            )
        return dict(zip(metrics, deltas, strict=True))
