"""Split conformal prediction intervals."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import boskage as bk


def predicting_zero(residuals):
    """A model that always predicts 0, calibrated on rows whose labels are these `residuals`."""
    model = bk.Regressor(n_estimators=0).fit([[0], [0]], [-1, 1])
    return model.calibrate_interval(np.zeros((len(residuals), 1)), residuals)


def heteroscedastic_problem(rng, rows):
    """The first column is the mean, and the noise grows with the second."""
    x = rng.uniform(size=(rows, 2))
    return x, x[:, 0] + (0.05 + x[:, 1]) * rng.normal(size=rows)


def covers(interval, y):
    return (interval[..., 0] <= y) & (y <= interval[..., 1])


@pytest.mark.parametrize(
    ("rows", "coverage", "rank"), [(9, 0.9, 9), (99, 0.55, 55), (100, 0.9, 91), (1, 0.5, 1)]
)
def test_the_width_is_the_residual_of_the_finite_sample_rank(rng, rows, coverage, rank):
    residuals = rng.permutation(np.arange(1, rows + 1)) * rng.choice([-1, 1], rows)
    assert predicting_zero(residuals).predict_interval([[0]], coverage).tolist() == [[-rank, rank]]


def test_an_overfitted_model_gets_the_coverage_asked_for(rng):
    model = bk.Regressor(learning_rate=1, n_estimators=30).fit(*heteroscedastic_problem(rng, 300))
    model.calibrate_interval(*heteroscedastic_problem(rng, 4000))
    x, y = heteroscedastic_problem(rng, 10_000)
    for coverage in (0.5, 0.9):
        assert covers(model.predict_interval(x, coverage), y).mean() == pytest.approx(coverage, abs=0.025)


def test_a_coverage_that_cannot_be_guaranteed_is_refused():
    model = predicting_zero(np.arange(18))
    with pytest.raises(bk.DataError, match="needs at least 19 calibration rows, but there were 18"):
        model.predict_interval([[0]], 0.95)
    for coverage in (0, 1, 90, np.nan, "0.9"):
        with pytest.raises(bk.ParameterError, match="above 0 and below 1"):
            model.predict_interval([[0]], coverage)
    with pytest.raises(bk.DataError, match=r"label.*row 1"):
        predicting_zero([0, np.nan])


def test_a_calibration_survives_a_pickle_and_a_file(tmp_path):
    model = predicting_zero(np.arange(9))
    model.save(tmp_path / "model.bsk")
    for restored in (pickle.loads(pickle.dumps(model)), bk.Regressor.load(tmp_path / "model.bsk")):
        assert restored.predict_interval([[0]]).tolist() == [[-8, 8]]


def test_the_command_writes_the_intervals_of_a_calibrated_model(tmp_path):
    (tmp_path / "rows.csv").write_text("x\n0\n")
    command = [sys.executable, "-m", "boskage", "predict", "model.bsk", "rows.csv", "--coverage", "0.8"]
    model = predicting_zero(np.arange(9))
    model.save(tmp_path / "model.bsk")
    written = pd.read_csv(io.BytesIO(subprocess.check_output(command, cwd=tmp_path)))
    assert written.to_dict("records") == [{"prediction": 0, "lower": -7, "upper": 7}]
    model.fit([[0]], [5]).save(tmp_path / "model.bsk")
    uncalibrated = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert b"calibrate_interval" in uncalibrated.stderr


def test_a_file_does_not_reveal_which_row_had_which_residual():
    one, other = (predicting_zero(labels).booster_.to_bytes() for labels in ([3, -1, 2], [2, 3, -1]))
    assert one == other


def test_changing_the_trees_discards_the_calibration(tmp_path):
    model = predicting_zero(np.arange(9))
    model.booster_.refit(bk.Dataset([[0]], [5])).save(tmp_path / "refitted.bsk")
    continued = bk.Regressor(n_estimators=1).fit([[0]], [5], init_model=model)
    for changed in (bk.Regressor.load(tmp_path / "refitted.bsk"), continued, model.fit([[0]], [5])):
        with pytest.raises(NotFittedError, match="call calibrate_interval"):
            changed.predict_interval([[0]])


@pytest.mark.parametrize(
    ("objective", "minimum", "maximum"),
    [("poisson", 0, np.inf), ("tweedie", 0, np.inf), ("squared_log_error", -1, np.inf), ("logistic", 0, 1)],
)
def test_intervals_stay_within_the_range_of_the_labels(rng, objective, minimum, maximum):
    x = rng.normal(size=(3000, 1))
    y = np.minimum(rng.gamma(2, np.exp(1.5 * x[:, 0]) / 2), maximum)
    model = bk.Regressor(objective=objective, n_estimators=30).fit(x[:500], y[:500])
    interval = model.calibrate_interval(x[500:1500], y[500:1500]).predict_interval(x[1500:])
    assert interval.min() == minimum
    assert interval.max() <= maximum
    assert covers(interval, y[1500:]).mean() > 0.87
    with pytest.raises(bk.DataError, match=r"row 1.*-2.0 is outside"):
        model.calibrate_interval(x[:2], [0.5, -2])


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_quantiles_give_intervals_that_follow_the_noise(rng, coverage):
    model = bk.Regressor(objective="quantile", quantile_alpha=[0.1, 0.25, 0.75, 0.9], max_depth=2)
    model.fit(*heteroscedastic_problem(rng, 2000)).calibrate_interval(*heteroscedastic_problem(rng, 4000))
    x, y = heteroscedastic_problem(rng, 10_000)
    interval = model.predict_interval(x, coverage)
    assert covers(interval, y).mean() == pytest.approx(coverage, abs=0.025)
    assert np.corrcoef(np.diff(interval)[:, 0], x[:, 1])[0, 1] > 0.9
    assert np.diff(model.predict_interval(x, 0.01)).min() >= 0


def test_each_target_gets_its_own_width():
    x, residuals = np.zeros((9, 1)), np.arange(9)[:, None] * [1, -10]
    model = bk.Regressor().fit(x, 0 * residuals).calibrate_interval(x, residuals)
    assert model.predict_interval([[0]]).tolist() == [[[-8, 8], [-80, 80]]]
    with pytest.raises(bk.DataError, match="1 columns, but the model was trained on 2"):
        model.calibrate_interval(x, residuals[:, 0])
    with pytest.raises(bk.ParameterError, match="survival model has no intervals"):
        bk.Regressor(objective="cox").fit(x, range(9)).calibrate_interval(x, range(9))
