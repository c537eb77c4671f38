"""Callbacks, checkpoints and learning-rate schedules."""

import numpy as np
import pytest
from fitting import PLAIN, fail_in_round, fit
from sklearn.base import clone

import boskage as bk


def test_a_callback_sees_each_round_and_may_stop(table):
    data, seen = bk.Dataset(*table), []
    callbacks = [
        lambda env: np.int64(env.iteration) == 2,
        lambda env: seen.append((env.iteration, env.evaluation_result_list, env.model)),
        lambda env: "true, but not True",
    ]
    booster = bk.train({"metric": ["mae", "r2"]}, data, evals={"train": data}, callbacks=callbacks)
    assert len(seen) == booster.rounds == 3
    mae, r2 = booster.history["train"].values()
    for index, (iteration, results, model) in enumerate(seen):
        assert (iteration, results) == (
            index,
            [("train", "mae", mae[index], False), ("train", "r2", r2[index], True)],
        )
        assert model.to_bytes() == fit(*table, index + 1).to_bytes()


def test_the_model_of_a_past_round_is_no_longer_available(table):
    past = []

    def read_the_first_model_later(env):
        if env.iteration > 0:
            _ = past[0].model

    with pytest.raises(bk.ParameterError, match="training has moved on"):
        bk.Regressor(n_estimators=2, callbacks=[past.append, read_the_first_model_later]).fit(*table)
    with pytest.raises(bk.ParameterError, match="only between its rounds"):
        _ = past[-1].model


def test_a_checkpoint_resumes_a_fit_that_failed(table, tmp_path):
    path, params = tmp_path / "model.bsk", {"subsample": 0.5}
    checkpoint, data = bk.Checkpoint(path, every=3), bk.Dataset(*table)
    with pytest.raises(ZeroDivisionError):
        bk.train(params, data, 10, callbacks=[checkpoint, fail_in_round(7)])
    assert bk.load(path).rounds == 8
    clone(bk.Regressor(**params, n_estimators=2, callbacks=[checkpoint])).fit(*table, init_model=path)
    assert bk.load(path).to_bytes() == fit(*table, 10, **params).to_bytes()
    assert list(tmp_path.iterdir()) == [path]


def test_bad_callbacks_are_refused_before_the_first_round(table, tmp_path):
    data = bk.Dataset(*table)
    for path in (tmp_path / "absent" / "model.bsk", tmp_path):
        with pytest.raises(bk.FileError, match="cannot write"):
            bk.train({}, data, callbacks=[pytest.fail, bk.Checkpoint(path)])
    for callbacks in (print, [None]):
        with pytest.raises(bk.ParameterError, match="must be a list of functions"):
            bk.train({}, data, callbacks=callbacks)
    with pytest.raises(bk.ParameterError, match="every is 0"):
        bk.Checkpoint("model.bsk", every=0)


def test_a_schedule_sets_the_learning_rate_of_each_round(table):
    data, rates = bk.Dataset(*table), [0.5, 0.0, 0.25, 0.1]
    booster = bk.train({"learning_rate": rates.__getitem__}, data, 4)
    assert bk.train({"eta": np.array(rates)}, data).to_bytes() == booster.to_bytes()
    assert bk.Regressor(**PLAIN, eta=rates).fit(*table).booster_.to_bytes() == booster.to_bytes()
    assert (booster.predict(table.x, rounds=2) == fit(*table, 1, learning_rate=0.5).predict(table.x)).all()

    half = bk.train({"learning_rate": rates[:2]}, data)
    continued_by_function = bk.train({"learning_rate": rates.__getitem__}, data, 2, init_model=half)
    assert continued_by_function.to_bytes() == booster.to_bytes()
    continued_by_list = bk.train({"learning_rate": rates[2:]}, data, init_model=half)
    assert (continued_by_list.predict(table.x) == booster.predict(table.x)).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"learning_rate": [0.1] * 9}, "lists 9 rates for 10 rounds"),
        ({"learning_rate": [0.1] * 9 + [-1]}, "round 9 is -1"),
        ({"learning_rate": lambda iteration: None if iteration else 0.1}, "round 1 is None"),
        ({"learning_rate": abs, "eta": 0.1}, "both set learning_rate"),
    ],
)
def test_bad_schedules_are_refused(table, params, message):
    with pytest.raises(bk.ParameterError, match=message):
        fit(*table, **params)
