"""Stands in for XGBoost while `boskage.accel` is on, and replaces itself by `boskage.xgboost`."""

from boskage.accel._aliases import alias

alias("xgboost")
