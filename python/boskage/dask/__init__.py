"""Training and prediction on Dask arrays and data frames. The model is the one that a single process trains.

In the examples, `client` is a `distributed.Client`.
"""

from boskage._extras import require

require("distributed", "boskage.dask")

from boskage.dask._estimators import Classifier, Ranker, Regressor  # noqa: E402
from boskage.dask._prediction import predict  # noqa: E402
from boskage.dask._training import train  # noqa: E402

__all__ = ["Classifier", "Ranker", "Regressor", "predict", "train"]
