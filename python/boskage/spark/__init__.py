"""Spark ML estimators and models. The model is the one that a single process trains.

In the examples, `spark` is a `SparkSession`.
"""

from boskage._extras import require

require("pyspark", "boskage.spark")
require("pyarrow", "boskage.spark")

from boskage.spark._estimators import Classifier, Ranker, Regressor  # noqa: E402
from boskage.spark._models import ClassifierModel, RankerModel, RegressorModel  # noqa: E402

__all__ = ["Classifier", "ClassifierModel", "Ranker", "RankerModel", "Regressor", "RegressorModel"]
