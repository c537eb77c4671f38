"""What a callback is given, and the callback that saves checkpoints."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

from boskage._booster import Booster, Path, foreign_format
from boskage._errors import ParameterError
from boskage._steps import Steps, models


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

    def __init__(self, training: Steps) -> None:
        self._training = training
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


@dataclass(frozen=True)
class Checkpoint:
    """A callback that saves the model to `path` after `every` so many rounds, and when training ends.

    The file is replaced whole or not at all. With `resume`, a fit that finds the file goes on from it,
    and adds only the rounds that are left. So the same call, on the same rows, finishes a fit that was
    cut short.
    """

    __module__ = "boskage"
    path: Path
    every: int = 100
    _: KW_ONLY
    resume: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.every, Integral) and self.every > 0):
            raise ParameterError(f"every is {self.every!r}, but must be a whole number above 0")
        if foreign_format(self.path):
            raise ParameterError(
                f"the name {self.path} suggests another format, but a checkpoint is in Boskage's own; "
                "end it in .bsk"
            )

    def __call__(self, env: Round) -> None:
        if (env.iteration + 1) % self.every == 0:
            env.model.save(self.path)
