"""What a callback is given."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from boskage._errors import ParameterError
from boskage._model.booster import Booster
from boskage._training.checkpoints import CheckpointFiles
from boskage._training.steps import Steps, models


class Round:
    """What a callback is given after each round. It stops training by returning `True`.

    Attributes
    ----------
    iteration
        The round that has just ended, counted from 0, with those of an initial model.
    evaluation_result_list
        For each set and metric: their names, the value, and whether higher is better.
    """

    __module__ = "boskage"

    def __init__(self, training: Steps, checkpoints: CheckpointFiles) -> None:
        self._training, self._checkpoints = training, checkpoints
        self.iteration = training.rounds() - 1
        self.evaluation_result_list = training.latest()

    @cached_property
    def models(self) -> list[Booster]:
        """In `cv`, a copy of each fold's model so far."""
        if self._training.rounds() != self.iteration + 1:
            raise ParameterError("training has moved on; read the model while the callback runs")
        return models(self._training)

    @property
    def model(self) -> Booster:
        """A copy of the model so far, which is made only if it is asked for."""
        if len(self.models) > 1:
            raise ParameterError("cross-validation has a model for each fold; they are in `models`")
        return self.models[0]


Callback = Callable[[Round], Any]
