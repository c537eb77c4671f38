"""Tunes a model of penguins' body mass with Optuna, and prunes poor trials early.

    pip install . optuna pandas
    python examples/tuning.py

Each trial cross-validates on the same `Dataset`, so the table is binned only once.
"""

from pathlib import Path

import optuna
import pandas as pd

import boskage as bk
from boskage.optuna import PruningCallback

penguins = pd.read_csv(Path(__file__).with_name("penguins.csv")).dropna(subset="body_mass_g")
data = bk.Dataset(penguins.drop(columns="body_mass_g"), penguins["body_mass_g"])


def cross_validated_rmse(trial: optuna.Trial) -> float:
    params = {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.5, log=True),
        "max_depth": trial.suggest_int("max_depth", 1, 6),
        "min_child_samples": trial.suggest_int("min_child_samples", 1, 60, log=True),
    }
    result = bk.cv(params, data, 200, early_stopping_rounds=10, callbacks=[PruningCallback(trial)])
    trial.set_user_attr("rounds", result.best_rounds)
    return result.history["valid"]["rmse"][result.best_rounds - 1]


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(
    sampler=optuna.samplers.TPESampler(seed=0), pruner=optuna.pruners.MedianPruner(n_warmup_steps=10)
)
study.optimize(cross_validated_rmse, n_trials=30)

booster = bk.train(study.best_params, data, study.best_trial.user_attrs["rounds"])
pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
print(f"{len(pruned)} of {len(study.trials)} trials were pruned")
print(f"the best trial has an RMSE of {study.best_value:.0f} g")
print(f"it uses {booster.rounds} rounds with {study.best_params}")
