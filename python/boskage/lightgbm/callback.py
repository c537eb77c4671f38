"""Functions that `train` and `cv` call around each round.

A callback takes a `CallbackEnv`. It runs after the round, unless its attribute `before_iteration` is true;
and those with a lower attribute `order` run first.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from boskage._compat.undefined import NO_EARLY_STOPPING
from boskage.lightgbm._messages import inform, warn
from boskage.lightgbm._planning import read_params
from boskage.lightgbm._results import EvalResult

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
    """A callback raises it to end training, with the best round from 0 and that round's results."""

    def __init__(self, best_iteration: int, best_score: list[EvalResult]) -> None:
        super().__init__(best_iteration, best_score)
        self.best_iteration, self.best_score = best_iteration, best_score


_Callback = Callable[[CallbackEnv], None]


def log_evaluation(period: int = 1, show_stdv: bool = True) -> _Callback:
    """Shows the metrics of every `period`-th round."""
    return _LogEvaluationCallback(period, show_stdv)


def record_evaluation(eval_result: dict[str, dict[str, list[Any]]]) -> _Callback:
    """Empties `eval_result`, and fills it with each metric's values by set."""
    if not isinstance(eval_result, dict):
        raise TypeError(f"eval_result must be a dictionary, not {type(eval_result).__name__}")
    return _RecordEvaluationCallback(eval_result)


def reset_parameter(**kwargs: Sequence[Any] | Callable[[int], Any]) -> _Callback:
    """Before each round, sets each parameter to that round's entry of a list, or a function's result."""
    return _ResetParameterCallback(kwargs)


def early_stopping(
    stopping_rounds: int,
    first_metric_only: bool = False,
    verbose: bool = True,
    min_delta: float | list[float] = 0.0,
) -> _Callback:
    """Stops once any metric on any set but the training set has gone so many rounds without improving.

    `min_delta` is the least change that counts; one for all metrics, or one for each.
    """
    if not isinstance(stopping_rounds, int):
        raise TypeError(f"stopping_rounds must be a whole number, not {type(stopping_rounds).__name__}")
    return _EarlyStoppingCallback(stopping_rounds, first_metric_only, verbose, min_delta)


def _line(iteration: int, results: Sequence[EvalResult], show_stdv: bool = True) -> str:
    parts = [
        f"{it[0]}'s {it[1]}: {it[2]:g}" + (f" + {it[4]:g}" if show_stdv and len(it) > 4 else "")
        for it in results
    ]
    return "\t".join([f"[{iteration + 1}]", *parts])


# Pickles hold the names of the four callbacks' classes and fields, so those are fixed. The classes' are
# LightGBM's own.


@dataclass(eq=False)
class _LogEvaluationCallback:
    period: int
    show_stdv: bool
    order, before_iteration = 10, False

    def __call__(self, env: CallbackEnv) -> None:
        if self.period > 0 and env.evaluation_result_list and (env.iteration + 1) % self.period == 0:
            inform(_line(env.iteration, env.evaluation_result_list, self.show_stdv))


@dataclass(eq=False)
class _RecordEvaluationCallback:
    eval_result: dict[str, dict[str, list[Any]]]
    order, before_iteration = 20, False

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self.eval_result.clear()
        for name, metric, value, _, *spread in env.evaluation_result_list or ():
            values = {f"{metric}-mean": value, f"{metric}-stdv": spread[0]} if spread else {metric: value}
            for key, number in values.items():
                self.eval_result.setdefault(name, {}).setdefault(key, []).append(number)


@dataclass(eq=False)
class _ResetParameterCallback:
    schedules: dict[str, Any]
    order, before_iteration = 10, True

    def __call__(self, env: CallbackEnv) -> None:
        at, rounds, changes = env.iteration - env.begin_iteration, env.end_iteration - env.begin_iteration, {}
        for name, schedule in self.schedules.items():
            if not callable(schedule) and len(schedule) != rounds:
                raise ValueError(
                    f"{name} lists {len(schedule)} values for {rounds} rounds; give one for each"
                )
            changes[name] = schedule(at) if callable(schedule) else schedule[at]
        env.model.reset_parameter(changes)
        env.params.update(changes)


@dataclass
class _Contest:
    """The best so far of one metric on one set."""

    # Its place among a round's results.
    place: int
    min_delta: float
    iteration: int
    results: list[EvalResult]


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
            self._contests = self._open(env, results) if self.stopping_rounds > 0 else []
        for contest in self._contests:
            now, best = results[contest.place], contest.results[contest.place]
            gain = now[2] - best[2] if now[3] else best[2] - now[2]
            if gain > contest.min_delta or math.isnan(best[2]):
                contest.iteration, contest.results = env.iteration, results
            has_stalled = env.iteration - contest.iteration >= self.stopping_rounds
            if has_stalled or env.iteration == env.end_iteration - 1:
                if self.verbose:
                    ending = "Stopped early" if has_stalled else "Trained every round"
                    inform(f"{ending}, and the best was:\n{_line(contest.iteration, contest.results)}")
                raise EarlyStopException(contest.iteration, contest.results)

    def __getstate__(self) -> dict[str, Any]:
        """Without the contests, which each training opens anew."""
        return {name: value for name, value in vars(self).items() if name != "_contests"}

    def _open(self, env: CallbackEnv, results: list[EvalResult]) -> list[_Contest]:
        if not results:
            raise ValueError("early stopping needs a metric on a set; give one in valid_sets")
        metrics = list(dict.fromkeys(it[1] for it in results))
        deltas = self.min_delta if isinstance(self.min_delta, list) else [self.min_delta]
        deltas = deltas if len(deltas) > 1 else (deltas or [0.0]) * len(metrics)
        if len(deltas) != len(metrics) or min(deltas) < 0:
            raise ValueError(
                f"min_delta is {self.min_delta}, but must be 0 or more, for all or each of {metrics}"
            )
        if read_params(env.params)["boosting"] == "dart":
            warn("dart changes its earlier rounds, so there is no early stopping")
            return []
        training = "train" if hasattr(env.model, "boosters") else env.model._train_data_name
        contests = [
            _Contest(place, deltas[metrics.index(metric)], env.iteration, results)
            for place, (name, metric, *_) in enumerate(results)
            if name != training and not (self.first_metric_only and metric != metrics[0])
        ]
        for name, metric, value, *_ in (results[contest.place] for contest in contests):
            if math.isnan(value):
                warn(NO_EARLY_STOPPING.format(metric=metric, name=name))
        if not contests:
            warn("only the training set is measured, so there is no early stopping")
        return contests
