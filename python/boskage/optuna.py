"""Lets Optuna stop a trial whose first rounds are poor."""

from dataclasses import dataclass
from typing import Any

from boskage._errors import ParameterError
from boskage._extras import require
from boskage._training.callbacks import Round

__all__ = ["PruningCallback"]


@dataclass(frozen=True)
class PruningCallback:
    """A callback for `train`, `cv` or an estimator, which reports each round's score to a trial.

    It raises `optuna.TrialPruned` when the study's pruner says so.

    Parameters
    ----------
    trial
        The argument of the study's objective function.
    metric
        The metric to report, on the last evaluation set. The default is that set's first.

    Examples
    --------
    >>> import boskage as bk, boskage.optuna, optuna
    >>> trial = optuna.create_study().ask()
    >>> data = bk.Dataset([[1], [2]], [10, 20])
    >>> booster = bk.train({}, data, 3, evals={"train": data}, callbacks=[bk.optuna.PruningCallback(trial)])
    >>> list(trial.study.trials[0].intermediate_values)
    [0, 1, 2]
    """

    trial: Any
    metric: str | None = None

    def __call__(self, env: Round) -> None:
        results = env.evaluation_result_list
        if not results:
            raise ParameterError("pruning needs a score after each round; give a validation set")
        scores = {metric: rest for name, metric, *rest in results if name == results[-1][0]}
        metric = self.metric or next(iter(scores))
        if metric not in scores:
            raise ParameterError(f"pruning is by {metric}, but the metrics are {', '.join(scores)}")
        value, higher_is_better = scores[metric]
        direction = "maximize" if higher_is_better else "minimize"
        if self.trial.study.direction.name.lower() != direction:
            raise ParameterError(f"pruning is by {metric}, so the study's direction must be {direction}")
        self.trial.report(value, env.iteration)
        if self.trial.should_prune():
            raise require("optuna", "pruning").TrialPruned(f"{metric} is {value:g} in round {env.iteration}")

    def __deepcopy__(self, memo: dict[int, Any]) -> "PruningCallback":
        """scikit-learn copies an estimator's parameters, but a copy of the trial would report to no one."""
        return self
