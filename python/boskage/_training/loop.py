"""The loop over rounds that `train`, `cv` and the drivers of clusters share.

It comes back from the native code after every round only if Python has something to do there.
"""

import logging
import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

import numpy as np

from boskage._errors import ParameterError, warn
from boskage._model.booster import Booster, load
from boskage._training.callbacks import Callback, Round
from boskage._training.checkpoints import Checkpoint, CheckpointFiles
from boskage._training.params import own_names, set_once, take_schedule
from boskage._training.progress import REDRAW_SECONDS, ProgressBar, results_text
from boskage._training.steps import Origin, Steps, models

_LOG = logging.getLogger("boskage")
_Steps = TypeVar("_Steps", bound=Steps)


class Loop(Generic[_Steps]):
    """Checks the arguments, and has `start` prepare the data.

    As a context manager, it frees what that took. It also gives the finished rounds to any exception that
    ends the fit, and saves them to the checkpoints.
    """

    def __init__(
        self,
        params: Mapping[str, Any],
        start: Callable[[dict[str, Any], Origin], _Steps],
        rounds: int | None,
        *,
        early_stopping_rounds: int | None,
        callbacks: Iterable[Callback] | None,
        init_model: Any,
        has_folds: bool = False,
    ) -> None:
        if not isinstance(params, Mapping):
            raise ParameterError(
                f"params must be a mapping from names to values, not {type(params).__name__}"
            )
        params = own_names(params)
        set_once(params, "n_estimators", "rounds", rounds)
        set_once(params, "early_stopping_rounds", "early_stopping_rounds", early_stopping_rounds)
        self._schedule = take_schedule(params)
        self._callbacks, self._has_folds = checked_callbacks(callbacks), has_folds
        if has_folds and any(isinstance(it, Checkpoint) for it in self._callbacks):
            raise ParameterError("cross-validation has a model for each fold, so it takes no Checkpoint")
        self._checkpoints = CheckpointFiles(self._callbacks)
        self._is_verbose = params.get("verbose", 1) > 0
        self._bar = ProgressBar(is_wanted=self._is_verbose)
        if self._is_verbose and _LOG.isEnabledFor(logging.DEBUG):
            self._callbacks.append(_log_round)
        earlier = None if init_model is None else to_booster(init_model)
        try:
            self.training = start(params, Origin(earlier, bool(self._checkpoints), self._checkpoints.saved))
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["boosters" if has_folds else "booster"] = [] if has_folds else None
            raise
        self._checkpoints.fingerprint = self.training.fingerprint()
        self._rounds_at_start = self.training.rounds()

    def __enter__(self) -> "Loop[_Steps]":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self._bar.close()
            if error is not None:
                self._rescue(error)
        finally:
            self.training.close()

    def _rescue(self, error: BaseException) -> None:
        boosters = []
        with suppress(Exception):  # It must not hide the first failure.
            boosters = self.boosters()
        has_new_rounds = bool(boosters) and boosters[0].rounds > self._rounds_at_start
        if not (has_new_rounds or isinstance(error, KeyboardInterrupt)):
            return
        name = "boosters" if self._has_folds else "booster"
        vars(error)[name] = boosters if self._has_folds else next(iter(boosters), None)
        if has_new_rounds:
            note = f"The finished rounds ({boosters[0].rounds}) are in this exception's attribute `{name}`."
            vars(error).setdefault("__notes__", []).append(note)
            with suppress(Exception):
                self._checkpoints.save(boosters[0], is_finished=False)

    def run(self) -> None:
        training = self.training
        for message in training.warnings():
            warn(message)
        first, planned = training.first_round(), training.planned_rounds()
        stretch = REDRAW_SECONDS if self._bar.is_watched else math.inf
        while (rounds := training.rounds()) < planned:
            if self._schedule:
                training.set_learning_rate(self._schedule(rounds, rounds - first))
            if not training.advance(0 if self._schedule or self._callbacks else stretch):
                break
            if self._bar.is_watched:
                self._bar.update(training, planned)
            if self._callbacks and self._is_stopped_by(Round(training, self._checkpoints)):
                break
        self._bar.close()
        if self._checkpoints:
            self._checkpoints.save(self.boosters()[0], is_finished=True)
        if self._is_verbose and (training.rounds(), training.best_rounds()) != (planned, planned):
            best = training.best_rounds()
            _LOG.info("trained %d of %d rounds, and the first %d predict", training.rounds(), planned, best)

    def boosters(self) -> list[Booster]:
        return models(self.training)

    def _is_stopped_by(self, env: Round) -> bool:
        # Other results are ignored: a lambda that writes to a file returns a count.
        verdicts = [callback(env) for callback in self._callbacks]
        return any(verdict is True or verdict is np.True_ for verdict in verdicts)


def to_booster(init_model: Any) -> Booster:
    if isinstance(init_model, str | os.PathLike):
        return load(init_model)
    return Booster._of(init_model)


def checked_callbacks(callbacks: Iterable[Callback] | None) -> list[Callback]:
    if callbacks is None:
        return []
    if isinstance(callbacks, Iterable) and all(map(callable, listed := list(callbacks))):
        return listed
    raise ParameterError(f"callbacks is {callbacks!r}, but must be a list of functions")


def _log_round(env: Round) -> None:
    _LOG.debug("round %d: %s", env.iteration, results_text(env.evaluation_result_list))
