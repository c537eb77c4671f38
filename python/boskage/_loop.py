"""The loop over rounds that `train` and `cv` share.

It comes back from the native code after every round only if Python has something to do there.
"""

import logging
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from boskage import _native
from boskage._booster import Booster, load
from boskage._callbacks import Callback, Checkpoint, Round
from boskage._dataset import Dataset
from boskage._errors import DataError, ParameterError, warn
from boskage._params import own_names, set_once, take_functions, take_schedule
from boskage._progress import REDRAW_SECONDS, ProgressBar, results_text

_LOG = logging.getLogger("boskage")


class Loop:
    """Checks the arguments and prepares the data. `close` frees what that took."""

    def __init__(
        self,
        params: Mapping[str, Any],
        data: Dataset,
        rounds: int | None,
        *,
        evals: Mapping[str, Dataset] | None,
        early_stopping_rounds: int | None,
        callbacks: Iterable[Callback] | None,
        init_model: Any,
        folds: _native.Folds | None = None,
    ) -> None:
        if not isinstance(params, Mapping):
            raise ParameterError(
                f"params must be a mapping from names to values, not {type(params).__name__}"
            )
        params = own_names(params)
        set_once(params, "n_estimators", "rounds", rounds)
        set_once(params, "early_stopping_rounds", "early_stopping_rounds", early_stopping_rounds)
        self._schedule = take_schedule(params)
        self._callbacks = _checked(callbacks)
        self._checkpoints = [it for it in self._callbacks if isinstance(it, Checkpoint)]
        for checkpoint in self._checkpoints:
            if folds is not None:
                raise ParameterError("cross-validation has a model for each fold, so it takes no Checkpoint")
            _native.check_writable(checkpoint.path)
        self._is_verbose = params.get("verbose", 1) > 0
        self._bar = ProgressBar(is_wanted=self._is_verbose)
        if self._is_verbose and _LOG.isEnabledFor(logging.DEBUG):
            self._callbacks.append(_log_round)
        inputs = {
            **take_functions(params),
            "evaluations": _evaluations(data, {} if evals is None else evals),
            "init_model": None if init_model is None else to_booster(init_model)._native,
            "folds": folds,
        }
        self.training = _native.Training(params, data._native, inputs)

    def close(self) -> None:
        self._bar.close()
        self.training.close()

    def run(self) -> None:
        training = self.training
        for message in training.warnings():
            warn(message)
        first, planned = training.rounds(), training.planned_rounds()
        stretch = REDRAW_SECONDS if self._bar.is_watched else math.inf
        while (rounds := training.rounds()) < planned:
            if self._schedule:
                training.set_learning_rate(self._schedule(rounds, rounds - first))
            if not training.advance(0 if self._schedule or self._callbacks else stretch):
                break
            if self._bar.is_watched:
                self._bar.update(training)
            if self._callbacks and self._is_stopped_by(Round(training)):
                break
        self._bar.close()
        for checkpoint in self._checkpoints:
            self.boosters()[0].save(checkpoint.path)
        if self._is_verbose and (training.rounds(), training.best_rounds()) != (planned, planned):
            best = training.best_rounds()
            _LOG.info("trained %d of %d rounds, and the first %d predict", training.rounds(), planned, best)

    def boosters(self) -> list[Booster]:
        return [Booster._wrap(booster) for booster in self.training.boosters()]

    def _is_stopped_by(self, env: Round) -> bool:
        # Other results are ignored: a lambda that writes to a file returns a count.
        verdicts = [callback(env) for callback in self._callbacks]
        return any(verdict is True or verdict is np.True_ for verdict in verdicts)


def to_booster(init_model: Any) -> Booster:
    if isinstance(init_model, str | os.PathLike):
        return load(init_model)
    return Booster._of(init_model)


def _checked(callbacks: Iterable[Callback] | None) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else []
    if not (callbacks is None or isinstance(callbacks, Iterable)) or not all(map(callable, listed)):
        raise ParameterError(f"callbacks is {callbacks!r}, but must be a list of functions")
    return listed


def _evaluations(data: Dataset, evals: Mapping[str, Dataset]) -> list[tuple[str, _native.Dataset]]:
    if not isinstance(evals, Mapping) or not all(isinstance(it, Dataset) for it in (data, *evals.values())):
        raise DataError('data must be a Dataset, and evals a mapping such as {"valid": Dataset(X, y)}')
    return [(str(name), other._native) for name, other in evals.items()]


def _log_round(env: Round) -> None:
    _LOG.debug("round %d: %s", env.iteration, results_text(env.evaluation_result_list))
