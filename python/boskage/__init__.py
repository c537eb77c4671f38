"""Gradient-boosted decision trees: fast, and the same model on any CPU or GPU.

`Classifier`, `Regressor` and `Ranker` are scikit-learn estimators that choose their parameters from the
data. `train` and `cv` work on a `Dataset` with fixed defaults, like XGBoost's functions of those names.
Both produce a `Booster`, which predicts, explains and saves.

Examples
--------
>>> import boskage as bk
>>> hours, passed = [[1], [2], [7], [8]], ["no", "no", "yes", "yes"]
>>> bk.Classifier().fit(hours, passed).predict([[9]]).tolist()
['yes']
"""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from boskage import _native
from boskage._data.dataset import Dataset
from boskage._errors import (
    ClusterError,
    DataError,
    DeviceError,
    Error,
    FileError,
    MissingFileError,
    ModelFileError,
    OutOfMemoryError,
    ParameterError,
)
from boskage._model.booster import Booster, load
from boskage._model.plots import plot_history, plot_importance, plot_tree
from boskage._model.report import Report, compare, report
from boskage._model.review import Drift
from boskage._model.shape_functions import ShapeFunction, ShapeFunctions
from boskage._threads import register_with_threadpoolctl
from boskage._training.callbacks import Checkpoint, Round
from boskage._training.cross_validation import CrossValidation, cv
from boskage._training.custom import Loss, Metric
from boskage._training.train import train

if TYPE_CHECKING:
    from boskage._sklearn.classifier import Classifier
    from boskage._sklearn.conventions import NotFittedError
    from boskage._sklearn.ranker import Ranker
    from boskage._sklearn.regressor import Regressor

__all__ = [
    "Booster",
    "Checkpoint",
    "Classifier",
    "ClusterError",
    "CrossValidation",
    "DataError",
    "Dataset",
    "DeviceError",
    "Drift",
    "Error",
    "FileError",
    "Loss",
    "Metric",
    "MissingFileError",
    "ModelFileError",
    "NotFittedError",
    "OutOfMemoryError",
    "ParameterError",
    "Ranker",
    "Regressor",
    "Report",
    "Round",
    "ShapeFunction",
    "ShapeFunctions",
    "compare",
    "cv",
    "load",
    "plot_history",
    "plot_importance",
    "plot_tree",
    "report",
    "train",
]
__version__: str = _native.VERSION

# NVIDIA's wheels for CUDA 13 and 12 install NVRTC in these folders, on Linux and on Windows.
_native.search_for_nvrtc_in(
    [
        os.path.join(site, "nvidia", folder)
        for folder in ("cu13/lib", "cu13/bin/x86_64", "cuda_nvrtc/lib", "cuda_nvrtc/bin")
        for site in sys.path
        if site
    ]
)
register_with_threadpoolctl()

# These import scikit-learn, which is slow, so they are imported on first use.
_LAZY_MODULES = {
    "Classifier": "_sklearn.classifier",
    "NotFittedError": "_sklearn.conventions",
    "Ranker": "_sklearn.ranker",
    "Regressor": "_sklearn.regressor",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return getattr(importlib.import_module(f"boskage.{_LAZY_MODULES[name]}"), name)
    raise AttributeError(f"module 'boskage' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
