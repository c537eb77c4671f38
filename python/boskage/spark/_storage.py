"""Saving and loading in Spark ML's layout: parameters in `metadata`, and any model file in `data`."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyspark
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)

from boskage._errors import ParameterError
from boskage._training.callbacks import Checkpoint


class Persistent(MLWritable, MLReadable[Any]):
    """Gives an estimator or a model Spark ML's `save` and `load`."""

    def _model_file(self) -> bytes | None:
        """The content of a fitted model's file."""
        return None

    @classmethod
    def _from_model_file(cls, content: bytes) -> Any:
        raise NotImplementedError

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[Any]:
        return _Reader(cls)


class _Writer(MLWriter):
    def __init__(self, stage: Any) -> None:
        super().__init__()
        self._stage = stage
        # The parameters are converted here, so that an error comes before `overwrite` deletes anything.
        self._params = {param.name: _to_json(param.name, value) for param, value in stage._paramMap.items()}

    def saveImpl(self, path: str) -> None:
        DefaultParamsWriter.saveMetadata(self._stage, path, _session_or_context(self), paramMap=self._params)
        if (content := self._stage._model_file()) is not None:
            row = self.sparkSession.createDataFrame([(content,)], "model binary")
            row.coalesce(1).write.parquet(os.path.join(path, "data"))


class _Reader(MLReader[Any]):
    def __init__(self, stage_class: Any) -> None:
        super().__init__()
        self._stage_class = stage_class

    def load(self, path: str) -> Any:
        stage_class = self._stage_class
        metadata = DefaultParamsReader.loadMetadata(
            path, _session_or_context(self), f"{stage_class.__module__}.{stage_class.__name__}"
        )
        if hasattr(stage_class, "transform"):
            [row] = self.sparkSession.read.parquet(os.path.join(path, "data")).collect()
            stage = stage_class._from_model_file(bytes(row.model))
        else:
            stage = stage_class()
        stage._resetUid(metadata["uid"])
        return stage._set(**{name: _from_json(value) for name, value in metadata["paramMap"].items()})


def _session_or_context(reader_or_writer: MLReader[Any] | MLWriter) -> Any:
    """What Spark's helpers take changed with version 4."""
    return reader_or_writer.sc if pyspark.__version__.startswith("3.") else reader_or_writer.sparkSession


def _to_json(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        # JSON's keys are always text, but the class 1 is not the class "1".
        return {"mapping": _to_json(name, list(value.items()))}
    if isinstance(value, Checkpoint):
        return {"checkpoint": _to_json(name, vars(value))}
    if isinstance(value, list | tuple | range):
        return [_to_json(name, item) for item in value]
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
            return [_from_json(item) for item in value]
    return value
