"""Stands in for LightGBM while `boskage.accel` is on, and replaces itself by `boskage.lightgbm`."""

from boskage.accel._aliases import alias

alias("lightgbm")
