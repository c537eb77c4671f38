"""Training and prediction on Dask arrays and data frames, with the model that one process would give."""

from boskage._extras import require

require("distributed", "boskage.dask")

from boskage.dask._estimators import Classifier, Ranker, Regressor  # noqa: E402
from boskage.dask._prediction import predict  # noqa: E402
from boskage.dask._training import train  # noqa: E402

__all__ = ["Classifier", "Ranker", "Regressor", "predict", "train"]
