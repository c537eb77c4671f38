"""Callbacks: what they are given after each round, and the built-in one that saves checkpoints."""

import os
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

from boskage._errors import ParameterError
from boskage._model.booster import Booster, Path, foreign_format
from boskage._training.checkpoint_files import CheckpointFiles, CheckpointSettings
from boskage._training.stepwise import StepwiseTraining, current_models


class Round:
    """The argument of a callback, which is called after each round and stops training by returning `True`.

    Attributes
    ----------
    iteration
        The index of the round that has just ended, from 0. The rounds of an initial model count too.
    evaluation_result_list
        A tuple `(set, metric, value, higher_is_better)` for each evaluation set and metric.

    Examples
    --------
    >>> import boskage as bk
    >>> def stop_when_close(env):
    ...     _, _, rmse, _ = env.evaluation_result_list[0]
    ...     return rmse < 1
    >>> data = bk.Dataset([[1], [2]], [10, 20])
    >>> bk.train({}, data, 100, evals={"train": data}, callbacks=[stop_when_close]).rounds < 100
    True
    """

    __module__ = "boskage"

    def __init__(self, training: StepwiseTraining, checkpoints: CheckpointFiles) -> None:
        self._training, self._checkpoints = training, checkpoints
        self.iteration = training.rounds() - 1
        self.evaluation_result_list = training.latest()

    @cached_property
    def models(self) -> list[Booster]:
        """In `cv`, a copy of each fold's model so far."""
        if self._training.rounds() != self.iteration + 1:
            raise ParameterError("training has moved on; read the model while the callback runs")
        return current_models(self._training)

    @property
    def model(self) -> Booster:
        """A copy of the model so far. It is made only if this attribute is read."""
        if len(self.models) > 1:
            raise ParameterError("cross-validation has a model for each fold; they are in `models`")
        return self.models[0]


Callback = Callable[[Round], Any]


@dataclass(frozen=True)
class Checkpoint:
    """A callback that saves the model during training, and when training ends or fails.

    If the file holds the rounds of another fit, it is first copied to a free name such as `run.1.bsk`. If a
    save fails, there is a warning and training continues.

    Parameters
    ----------
    path
        The file, which is an ordinary model file.
    every
        The number of rounds between saves. The default is 100, but after round 1,000 a save is skipped if
        saving would take more than 5% of the time.
    resume
        Whether a fit that finds the file resumes from it, and trains only the rounds that are left. The same
        call then finishes an interrupted fit. A checkpoint of other data or parameters is an error.

    Examples
    --------
    >>> import boskage as bk
    >>> data = bk.Dataset([[1], [2]], [10, 20])
    >>> checkpoint = bk.Checkpoint("run.bsk", every=10, resume=True)
    >>> bk.train({}, data, 30, callbacks=[checkpoint]).rounds
    30
    >>> bk.train({}, data, 32, callbacks=[checkpoint, lambda env: print(env.iteration)]).rounds
    30
    31
    32
    """

    __module__ = "boskage"
    path: Path
    every: int | None = None
    _: KW_ONLY
    resume: bool = False

    def __post_init__(self) -> None:
        if self.every is not None and not (isinstance(self.every, Integral) and self.every > 0):
            raise ParameterError(f"every is {self.every!r}, but must be a whole number above 0")
        if foreign_format(self.path):
            raise ParameterError(
                f"the name {self.path} suggests another format, but a checkpoint is in Boskage's own; "
                "end it in .bsk"
            )

    def __call__(self, env: Round) -> None:
        env._checkpoints.save_if_due(self._settings(), env.iteration + 1, lambda: env.model)

    def _settings(self) -> CheckpointSettings:
        return CheckpointSettings(os.fspath(self.path), self.every, bool(self.resume))


def to_callback_list(callbacks: Iterable[Callback] | None) -> list[Callback]:
    if callbacks is None:
        return []
    if isinstance(callbacks, Iterable) and all(map(callable, listed := list(callbacks))):
        return listed
    raise ParameterError(f"callbacks is {callbacks!r}, but must be a list of functions")


def open_checkpoints(callbacks: list[Callback]) -> CheckpointFiles:
    return CheckpointFiles(
        [callback._settings() for callback in callbacks if isinstance(callback, Checkpoint)]
    )
