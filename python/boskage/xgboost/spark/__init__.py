"""XGBoost's Spark ML estimators. The model is the one that a single process trains on the same rows.

In the examples, `spark` is a `SparkSession`.
"""

from boskage._extras import require

require("pyspark", "xgboost.spark")
require("pyarrow", "xgboost.spark")

from boskage.xgboost.spark._estimators import (  # noqa: E402
    SparkXGBClassifier,
    SparkXGBRanker,
    SparkXGBRegressor,
)
from boskage.xgboost.spark._models import (  # noqa: E402
    SparkXGBClassifierModel,
    SparkXGBRankerModel,
    SparkXGBRegressorModel,
)

__all__ = [
    "SparkXGBClassifier",
    "SparkXGBClassifierModel",
    "SparkXGBRanker",
    "SparkXGBRankerModel",
    "SparkXGBRegressor",
    "SparkXGBRegressorModel",
]
