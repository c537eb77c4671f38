"""The exception that XGBoost's scripts catch."""

from boskage._errors import Error


class XGBoostError(Error, ValueError):
    """A parameter, a table or a model cannot be used as it is."""

    __module__ = "boskage.xgboost.core"
