"""Objects that `train` and `cv` call before and after each round.

An estimator's pickle holds its callbacks, so the names of their attributes must not change.
"""

import math
import os
import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from boskage import _native
from boskage._compat.metrics import undefined_metric_warning
from boskage._distributed.team import team
from boskage._errors import warn
from boskage._model.booster import Path
from boskage.xgboost._translation import is_ranking_metric

__all__ = [
    "CallbackContainer",
    "EarlyStopping",
    "EvaluationMonitor",
    "LearningRateScheduler",
    "TrainingCallback",
    "TrainingCheckPoint",
]

# By set and metric, a value for each round. In `cv`, that is a mean and a standard deviation.
_Log = dict[str, dict[str, list[Any]]]


class TrainingCallback:
    """The base class of callbacks. Training stops if a hook before or after a round returns `True`."""

    EvalsLog: TypeAlias = _Log

    def before_training(self, model: Any) -> Any:
        """Returns the model to train."""
        return model

    def after_training(self, model: Any) -> Any:
        """Returns the model that `train` will return."""
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: _Log) -> bool:
        """Runs before each round. `epoch` counts from 0, even when training continues from a model."""
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: _Log) -> bool:
        """Runs after each round, once its metrics are in `evals_log`."""
        return False


class CallbackContainer:
    """Calls several callbacks for a loop over rounds, and evaluates the model for them.

    `metric` is a custom metric, which gets margins if `output_margin` is set. `history` has all the values.
    """

    def __init__(
        self,
        callbacks: Sequence[TrainingCallback],
        metric: Callable[..., Any] | None = None,
        output_margin: bool = True,
        is_cv: bool = False,
    ) -> None:
        # Not `isinstance`: without `boskage.accel`, other packages' callbacks derive from XGBoost's class.
        if not all(hasattr(callback, "after_iteration") for callback in callbacks):
            raise TypeError("each callback must be a TrainingCallback")
        self.callbacks, self.metric, self.is_cv = list(dict.fromkeys(callbacks)), metric, is_cv
        self.history: _Log = {}
        self._output_margin = output_margin

    def before_training(self, model: Any) -> Any:
        """Returns the model to train."""
        for callback in self.callbacks:
            model = callback.before_training(model)
        return model

    def after_training(self, model: Any) -> Any:
        """Returns the trained model."""
        for callback in self.callbacks:
            model = callback.after_training(model)
        return model

    def before_iteration(self, model: Any, epoch: int, dtrain: Any, evals: Any) -> bool:
        """Returns whether to stop."""
        return any(callback.before_iteration(model, epoch, self.history) for callback in self.callbacks)

    def after_iteration(self, model: Any, epoch: int, dtrain: Any, evals: Any) -> bool:
        """Evaluates the model on the `evals`, and returns whether to stop."""
        for set_name, metric_name, value in model._evaluate(
            evals or (), self.metric, output_margin=self._output_margin
        ):
            self.history.setdefault(set_name, {}).setdefault(metric_name, []).append(value)
        return any(callback.after_iteration(model, epoch, self.history) for callback in self.callbacks)


class LearningRateScheduler(TrainingCallback):
    """After each round, sets the learning rate from a list or from a function of the round."""

    def __init__(self, learning_rates: Callable[[int], float] | Sequence[float]) -> None:
        if not (callable(learning_rates) or isinstance(learning_rates, Sequence)):
            raise TypeError(
                f"learning_rates must be a function or a list, not {type(learning_rates).__name__}"
            )
        self.learning_rates = learning_rates if callable(learning_rates) else learning_rates.__getitem__

    def after_iteration(self, model: Any, epoch: int, evals_log: _Log) -> bool:
        model.set_param("learning_rate", self.learning_rates(epoch))
        return False


class EarlyStopping(TrainingCallback):
    """Stops training once the score has not improved by more than `min_delta` for this many `rounds`.

    By default the score is the last metric on the last set, and the metric's name tells whether to
    `maximize` it. With `save_best`, the rounds after the best are dropped.

    Examples
    --------
    >>> import boskage.xgboost as xgb
    >>> dtrain = xgb.DMatrix([[1], [2], [8], [9]], label=[0, 0, 10, 10])
    >>> evals = [(xgb.DMatrix([[1], [9]], label=[2, 8]), "valid")]
    >>> stopping = xgb.callback.EarlyStopping(rounds=2, save_best=True)
    >>> booster = xgb.train({}, dtrain, 100, evals, callbacks=[stopping], verbose_eval=False)
    >>> booster.best_iteration, booster.num_boosted_rounds()
    (3, 4)
    """

    def __init__(
        self,
        *,
        rounds: int,
        metric_name: str | None = None,
        data_name: str | None = None,
        maximize: bool | None = None,
        save_best: bool | None = False,
        min_delta: float = 0.0,
    ) -> None:
        if min_delta < 0:
            raise ValueError(f"min_delta is {min_delta}, but must be 0 or more")
        self.rounds, self.metric_name, self.data = rounds, metric_name, data_name
        self.maximize, self.save_best, self._min_delta = maximize, save_best, min_delta
        self._reset(0)

    def _reset(self, starting_round: int) -> None:
        # The number of rounds that the model had when training began, and that since the best score.
        self.starting_round, self.current_rounds = starting_round, 0
        # Every score, and each one that was the best so far.
        self.stopping_history: _Log = {}
        self.best_scores: _Log = {}
        # The best score or, when maximising, its negative.
        self._best_loss: float | None = None

    def before_training(self, model: Any) -> Any:
        self._reset(model.num_boosted_rounds())
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: _Log) -> bool:
        if not evals_log:
            raise ValueError("early stopping needs a metric on a set; give one in evals or eval_set")
        set_name = _named_or_last("data_name", self.data, list(evals_log))
        metric = _named_or_last("metric_name", self.metric_name, list(evals_log[set_name]))
        latest = evals_log[set_name][metric][-1]
        score = latest[0] if isinstance(latest, tuple) else latest
        self.stopping_history.setdefault(set_name, {}).setdefault(metric, []).append(latest)
        if math.isnan(score) and self._best_loss is None:
            if epoch == 0:
                warn(undefined_metric_warning(metric, set_name))
            model.set_attr(best_iteration=self.starting_round + epoch, best_score=score)
            return False
        maximize = self.maximize
        if maximize is None:
            maximize = metric.startswith("auc") or is_ranking_metric(metric)
        loss = -score if maximize else score
        self.current_rounds += 1
        if self._best_loss is None or loss < self._best_loss - self._min_delta:
            self._best_loss, self.current_rounds = loss, 0
            self.best_scores.setdefault(set_name, {}).setdefault(metric, []).append(latest)
            model.set_attr(best_iteration=self.starting_round + epoch, best_score=score)
        return self.current_rounds >= self.rounds

    def after_training(self, model: Any) -> Any:
        # The weights of `gblinear` cannot go back to an earlier round.
        if not self.save_best or self._best_loss is None or model._linear:
            return model
        best = model[: model.best_iteration + 1]
        best.set_attr(best_iteration=model.best_iteration, best_score=model.best_score)
        return best


class EvaluationMonitor(TrainingCallback):
    """Prints the metrics of every `period`-th round, and of the last."""

    def __init__(
        self,
        rank: int = 0,
        period: int = 1,
        show_stdv: bool = False,
        logger: Callable[[str], None] | None = None,
    ) -> None:
        if period < 1:
            raise ValueError(f"period is {period}, but must be 1 or more")
        self.printer_rank, self.period, self.show_stdv, self._logger = rank, period, show_stdv, logger
        # The line of the latest round, if it has not been printed.
        self._unshown: str | None = None

    def after_iteration(self, model: Any, epoch: int, evals_log: _Log) -> bool:
        if evals_log and self.printer_rank == team().rank:
            parts = [
                f"\t{name}-{metric}:{self._format(values[-1])}"
                for name, metrics in evals_log.items()
                for metric, values in metrics.items()
            ]
            self._unshown = f"[{epoch}]{''.join(parts)}"
            if epoch % self.period == 0:
                self._show()
        return False

    def after_training(self, model: Any) -> Any:
        self._show()
        return model

    def _format(self, score: Any) -> str:
        if not isinstance(score, tuple):
            return f"{score:.5f}"
        mean, std = score
        return f"{mean:.5f}+{std:.5f}" if self.show_stdv else f"{mean:.5f}"

    def _show(self) -> None:
        if self._unshown and self._logger:
            self._logger(f"{self._unshown}\n")
        elif self._unshown:
            print(self._unshown, flush=True)
        self._unshown = None


class TrainingCheckPoint(TrainingCallback):
    """Saves the model in `directory` after every `interval` rounds, as `{name}_{round}.ubj` or `.pkl`."""

    default_format = "ubj"

    def __init__(
        self, directory: Path, name: str = "model", as_pickle: bool = False, interval: int = 100
    ) -> None:
        if interval < 1:
            raise ValueError(f"interval is {interval}, but must be 1 or more")
        self._directory, self._name, self._as_pickle, self._interval = directory, name, as_pickle, interval
        self._first = 0

    def before_training(self, model: Any) -> Any:
        _native.check_writable(os.path.join(self._directory, self._name))
        self._first = model.num_boosted_rounds()
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: _Log) -> bool:
        if epoch > 0 and epoch % self._interval == 0:
            stem = os.path.join(self._directory, f"{self._name}_{self._first + epoch}")
            if self._as_pickle:
                _native.write_file(f"{stem}.pkl", pickle.dumps(model))
            else:
                model.save_model(f"{stem}.{self.default_format}")
        return False


def _named_or_last(argument: str, name: str | None, names: list[str]) -> str:
    if name is not None and name not in names:
        raise ValueError(f"{argument} is {name!r}, but there are only {', '.join(names)}")
    return names[-1] if name is None else name
