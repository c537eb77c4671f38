"""The loop over rounds that `train`, `cv` and the drivers of clusters share.

It returns from the native code after every round only if there is a callback or a schedule to run.
"""

import logging
import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

import numpy as np

from boskage._errors import ParameterError, warn
from boskage._model.booster import Booster, booster_of, load
from boskage._training.callbacks import Callback, Checkpoint, Round, open_checkpoints, to_callback_list
from boskage._training.choices import refuse_in_blend
from boskage._training.params import merge_argument, own_names, take_schedule
from boskage._training.progress import REDRAW_SECONDS, ProgressBar, format_results
from boskage._training.stepwise import StartingPoint, StepwiseTraining, current_models

_LOG = logging.getLogger("boskage")
_Training = TypeVar("_Training", bound=StepwiseTraining)


class TrainingLoop(Generic[_Training]):
    """Checks the arguments of a fit, and calls `start` to prepare its data.

    Use it as a context manager, which frees the data afterwards. If an exception ends the fit, the finished
    rounds are attached to it and saved to the checkpoints.
    """

    def __init__(
        self,
        params: Mapping[str, Any],
        start: Callable[[dict[str, Any], StartingPoint], _Training],
        rounds: int | None = None,
        *,
        early_stopping_rounds: int | None = None,
        callbacks: Iterable[Callback] | None,
        init_model: Any,
        has_folds: bool = False,
    ) -> None:
        if not isinstance(params, Mapping):
            raise ParameterError(
                f"params must be a mapping from names to values, not {type(params).__name__}"
            )
        params = own_names(params)
        merge_argument(params, "n_estimators", argument="rounds", value=rounds)
        merge_argument(
            params, "early_stopping_rounds", argument="early_stopping_rounds", value=early_stopping_rounds
        )
        self._schedule = take_schedule(params)
        if self._schedule:
            refuse_in_blend(params, "a schedule of learning rates")
        self._has_folds = has_folds
        self._callbacks = to_callback_list(callbacks)
        if has_folds and any(isinstance(callback, Checkpoint) for callback in self._callbacks):
            raise ParameterError("cross-validation has a model for each fold, so it takes no Checkpoint")
        self._checkpoints = open_checkpoints(self._callbacks)
        self._is_verbose = params.get("verbose", 1) > 0
        self._bar = ProgressBar(is_enabled=self._is_verbose)
        if self._is_verbose and _LOG.isEnabledFor(logging.DEBUG):
            self._callbacks.append(_log_round)

        starting_point = StartingPoint(
            load_init_model(init_model), bool(self._checkpoints), self._checkpoints.saved
        )
        try:
            self.training = start(params, starting_point)
        except KeyboardInterrupt as interrupt:
            self._attach_models(interrupt, [])
            raise
        self._checkpoints.fingerprint = self.training.fingerprint()
        self._rounds_at_start = self.training.rounds()

    def __enter__(self) -> "TrainingLoop[_Training]":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self._bar.close()
            if error is not None:
                self._rescue_rounds(error)
        finally:
            self.training.close()

    def run(self) -> None:
        training = self.training
        for message in training.warnings():
            warn(message)
        first_round, planned_rounds = training.first_round(), training.planned_rounds()
        if self._schedule or self._callbacks:
            seconds_per_call = 0.0  # One round.
        else:
            seconds_per_call = REDRAW_SECONDS if self._bar.is_visible else math.inf

        while (rounds := training.rounds()) < planned_rounds:
            if self._schedule:
                training.set_learning_rate(self._schedule(rounds, rounds - first_round))
            if not training.advance(seconds_per_call):
                break
            if self._bar.is_visible:
                self._bar.update(training, planned_rounds)
            if self._callbacks and self._run_callbacks():
                break

        self._bar.close()
        if self._checkpoints:
            self._checkpoints.save_all(current_models(training)[0], is_final=True)
        rounds, best_rounds = training.rounds(), training.best_rounds()
        if self._is_verbose and not rounds == best_rounds == planned_rounds:
            _LOG.info(
                "trained %d of %d rounds, and the first %d predict", rounds, planned_rounds, best_rounds
            )

    def _run_callbacks(self) -> bool:
        """Calls every callback, and returns whether any of them asks to stop."""
        env = Round(self.training, self._checkpoints)
        results = [callback(env) for callback in self._callbacks]
        # Other truthy results do not count: a lambda that writes to a file returns a number.
        return any(result is True or result is np.True_ for result in results)

    def _rescue_rounds(self, error: BaseException) -> None:
        """Nothing that fails here may hide `error`."""
        models = []
        with suppress(Exception):
            models = current_models(self.training)
        if models and models[0].rounds > self._rounds_at_start:
            attribute = self._attach_models(error, models)
            note = (
                f"The finished rounds ({models[0].rounds}) are in this exception's attribute `{attribute}`."
            )
            vars(error).setdefault("__notes__", []).append(note)
            with suppress(Exception):
                self._checkpoints.save_all(models[0], is_final=False)
        elif isinstance(error, KeyboardInterrupt):
            self._attach_models(error, models)

    def _attach_models(self, error: BaseException, models: list[Booster]) -> str:
        """Returns the name of the attribute that it has set."""
        if self._has_folds:
            vars(error)["boosters"] = models
            return "boosters"
        vars(error)["booster"] = models[0] if models else None
        return "booster"


def load_init_model(init_model: Any) -> Booster | None:
    """From a booster, a fitted estimator, a path or `None`."""
    if isinstance(init_model, str | os.PathLike):
        return load(init_model)
    return None if init_model is None else booster_of(init_model)


def _log_round(env: Round) -> None:
    _LOG.debug("round %d: %s", env.iteration, format_results(env.evaluation_result_list))
