"""Saving and loading in Spark ML's layout: parameters in `metadata`, and any model file in `data`."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)

from boskage._errors import ParameterError
from boskage._model.booster import Booster
from boskage._training.checkpoints import Checkpoint


class Stored(MLWritable, MLReadable[Any]):
    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[Any]:
        return _Reader(cls)


class _Writer(MLWriter):
    def __init__(self, stage: Any) -> None:
        super().__init__()
        self._stage = stage
        # Now, so that a refusal comes before `overwrite` has deleted anything.
        self._params = {it.name: _to_json(it.name, value) for it, value in stage._paramMap.items()}

    def saveImpl(self, path: str) -> None:
        DefaultParamsWriter.saveMetadata(self._stage, path, self.sparkSession, paramMap=self._params)
        if booster := getattr(self._stage, "booster", None):
            row = self.sparkSession.createDataFrame([(booster._native.file_content(),)], "model binary")
            row.coalesce(1).write.parquet(os.path.join(path, "data"))


class _Reader(MLReader[Any]):
    def __init__(self, kind: type) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Any:
        kind = self._kind
        metadata = DefaultParamsReader.loadMetadata(
            path, self.sparkSession, f"{kind.__module__}.{kind.__name__}"
        )
        if hasattr(kind, "transform"):
            [row] = self.sparkSession.read.parquet(os.path.join(path, "data")).collect()
            stage = kind(Booster.from_bytes(row.model))
        else:
            stage = kind()
        stage._resetUid(metadata["uid"])
        return stage._set(**{name: _from_json(value) for name, value in metadata["paramMap"].items()})


def _to_json(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        # JSON's own keys are all text, and the class 1 is not the class "1".
        return {"mapping": _to_json(name, list(value.items()))}
    if isinstance(value, Checkpoint):
        return {"checkpoint": _to_json(name, vars(value))}
    if isinstance(value, list | tuple | range):
        return [_to_json(name, it) for it in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise ParameterError(f"{name} holds {value!r}, which cannot be saved; clear it first, or save the model")


def _from_json(value: Any) -> Any:
    match value:
        case {"mapping": pairs}:
            return dict(_from_json(pairs))
        case {"checkpoint": fields}:
            return Checkpoint(**_from_json(fields))
        case list():
            return [_from_json(it) for it in value]
    return value
