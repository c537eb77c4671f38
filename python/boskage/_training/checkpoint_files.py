"""The checkpoint files of one fit. The native `Checkpoint` decides when and how each is written."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from boskage import _native
from boskage._errors import ParameterError, warn
from boskage._model.booster import Booster

_LOG = logging.getLogger("boskage")
# The name and the content of a checkpoint to resume from.
SavedFile = tuple[str, bytes]


class CheckpointSettings(NamedTuple):
    path: str
    every: int | None
    resume: bool


class CheckpointFiles:
    """Opens the files at once, so that one that cannot be written or resumed is an error before training.

    Attributes
    ----------
    saved
        The file to resume from, if there is one.
    fingerprint
        The fingerprint of the fit's data. The loop sets it once the fit has started.
    """

    def __init__(self, checkpoints: Sequence[CheckpointSettings]) -> None:
        resumed = [checkpoint.path for checkpoint in checkpoints if checkpoint.resume]
        if len(resumed) > 1:
            raise ParameterError(f"a fit can resume from only one of {resumed}; keep one resume=True")
        self._files: dict[tuple[str, int | None], _native.Checkpoint] = {}
        found = [self._open(checkpoint).saved() for checkpoint in checkpoints]
        self.saved: SavedFile | None = next(filter(None, found), None)
        self.fingerprint: bytes | None = None

    def __len__(self) -> int:
        return len(self._files)

    def save_if_due(
        self, checkpoint: CheckpointSettings, rounds: int, get_model: Callable[[], Booster]
    ) -> None:
        file = self._open(checkpoint)
        if file.is_due(rounds):
            self._save(file, get_model(), is_final=False)

    def save_all(self, model: Booster, *, is_final: bool) -> None:
        """A model that is not final never replaces a file that has more rounds of the same fit."""
        for file in self._files.values():
            self._save(file, model, is_final=is_final)

    def _open(self, checkpoint: CheckpointSettings) -> _native.Checkpoint:
        """A `Checkpoint` that is called from within another callback is first seen during training."""
        key = checkpoint.path, checkpoint.every
        if key not in self._files:
            self._files[key] = _native.Checkpoint(*key, resume=checkpoint.resume)
        return self._files[key]

    def _save(self, file: _native.Checkpoint, model: Booster, *, is_final: bool) -> None:
        if notice := file.save(model._native, self.fingerprint, is_final=is_final):
            message, is_failure = notice
            if is_failure:
                warn(message)
            else:
                _LOG.warning(message)
