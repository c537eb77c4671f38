"""The examples for Optuna and MLflow run as they are."""

import re
import subprocess
import sys
from pathlib import Path

import optuna
import pytest

import boskage as bk
from boskage.optuna import PruningCallback


def numbers_from(example, folder):
    script = Path(__file__).parents[2] / "examples" / example
    output = subprocess.check_output([sys.executable, script], cwd=folder, text=True)
    assert not list(folder.iterdir())
    return [int(number) for number in re.findall(r"\d+", output)]


def test_optuna_prunes_some_trials_and_finds_a_good_model(tmp_path):
    pruned, trials, error, *_ = numbers_from("tuning.py", tmp_path)
    assert 0 < pruned < trials
    # The penguins' masses have a standard deviation of 800 g.
    assert error < 330


def test_mlflow_logs_every_round_and_a_model_that_loads(tmp_path):
    rounds, percent_right = numbers_from("tracking.py", tmp_path)
    assert rounds == 30
    assert percent_right > 90


@pytest.mark.parametrize(
    ("direction", "metric", "has_validation_set", "cause"),
    [
        ("maximize", None, True, "direction must be minimize"),
        ("minimize", "mae", True, "the metrics are rmse"),
        ("minimize", None, False, "give a validation set"),
    ],
)
def test_pruning_that_could_not_work_is_refused(table, direction, metric, has_validation_set, cause):
    data, callback = (
        bk.Dataset(*table),
        PruningCallback(optuna.create_study(direction=direction).ask(), metric),
    )
    with pytest.raises(bk.ParameterError, match=cause):
        bk.train({}, data, 2, evals={"valid": data} if has_validation_set else {}, callbacks=[callback])
