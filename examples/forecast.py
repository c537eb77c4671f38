"""Forecasts airline passengers two years ahead, with constant leaves and with linear ones.

    pip install ".[plot]"
    python examples/forecast.py [PLOT.png]

Constant leaves can only repeat values from the training range. Linear leaves extrapolate the trend.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import boskage as bk

FORECAST_MONTHS = 24
LEAF_PARAMS = {"constant": {}, "linear": {"linear_tree": True, "linear_features": ["time"]}}

passengers = np.loadtxt(Path(__file__).with_name("air-passengers.csv"), delimiter=",", skiprows=1)
year, month, thousands = passengers.T
X = {"time": year + (month - 1) / 12, "month": month}
past, future = slice(None, -FORECAST_MONTHS), slice(-FORECAST_MONTHS, None)
training_data = bk.Dataset({name: column[past] for name, column in X.items()}, thousands[past])

figure = Figure(figsize=(8, 4), layout="constrained")
axes = figure.subplots()
axes.plot(X["time"], thousands, color="0.6", label="actual")
for name, leaf_params in LEAF_PARAMS.items():
    booster = bk.train({"max_depth": 3, "min_child_samples": 10, **leaf_params}, training_data, 300)
    forecast = booster.predict(X)[future]
    error = np.sqrt(np.mean((forecast - thousands[future]) ** 2))
    print(f"{name} leaves: RMSE {error:.1f}")
    axes.plot(X["time"][future], forecast, label=f"{name} leaves, RMSE {error:.0f}")
axes.set(ylabel="thousands of passengers a month")
axes.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "forecast.png", dpi=90)
