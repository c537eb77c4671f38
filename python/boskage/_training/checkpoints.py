"""The callback that saves checkpoints, and the files that one fit has open for them."""

import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import TYPE_CHECKING

from boskage import _native
from boskage._errors import ParameterError, warn
from boskage._model.booster import Booster, Path, foreign_format

if TYPE_CHECKING:
    from boskage._training.callbacks import Round

_LOG = logging.getLogger("boskage")


@dataclass(frozen=True)
class Checkpoint:
    """A callback that saves the model to `path` as training goes on, and when it ends or fails.

    If the file holds rounds of another fit, it is first copied to a free name such as `run.1.bsk`. If it
    cannot be written, there is a warning and training goes on.

    Parameters
    ----------
    every
        The rounds between saves. By default it is 100, but beyond 1,000 rounds a save is left out where it
        would take more than a twentieth of the time.
    resume
        Whether a fit that finds the file goes on from it, and adds only the rounds that are left. So the
        same call finishes a fit that was cut short. The checkpoint of other data or parameters is an error.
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

    def __call__(self, env: "Round") -> None:
        env._checkpoints.save_if_due(self, env.iteration + 1, lambda: env.model)


class CheckpointFiles:
    """It fails at once if one of them cannot be written, or if the one to resume cannot be read.

    Attributes
    ----------
    saved
        The name and the content of the file to resume, if there is one.
    fingerprint
        That of the fit's data, once the fit has started.
    """

    def __init__(self, callbacks: Iterable[object]) -> None:
        checkpoints = [it for it in callbacks if isinstance(it, Checkpoint)]
        paths = [os.fspath(it.path) for it in checkpoints if it.resume]
        if len(paths) > 1:
            raise ParameterError(f"a fit can resume from only one of {paths}; keep one resume=True")
        self._files: dict[tuple[str, int | None], _native.Checkpoint] = {}
        found = [self._file(it).saved() for it in checkpoints]
        self.saved = next(filter(None, found), None)
        self.fingerprint: bytes | None = None

    def __len__(self) -> int:
        return len(self._files)

    def save_if_due(self, checkpoint: Checkpoint, rounds: int, model: Callable[[], Booster]) -> None:
        if (file := self._file(checkpoint)).is_due(rounds):
            self._write(file, model(), is_last=False)

    def save(self, model: Booster, *, is_finished: bool) -> None:
        """An unfinished model does not take the place of more rounds of the same fit."""
        for file in self._files.values():
            self._write(file, model, is_last=is_finished)

    def _file(self, checkpoint: Checkpoint) -> _native.Checkpoint:
        key = os.fspath(checkpoint.path), checkpoint.every
        if key not in self._files:
            self._files[key] = _native.Checkpoint(*key, resume=bool(checkpoint.resume))
        return self._files[key]

    def _write(self, file: _native.Checkpoint, model: Booster, *, is_last: bool) -> None:
        if notice := file.save(model._native, self.fingerprint, is_final=is_last):
            message, is_failure = notice
            (warn if is_failure else _LOG.warning)(message)
