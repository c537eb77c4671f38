"""Early stopping, the time limit, Ctrl-C and exceptions."""

import os
import pickle
import signal
import sys
import threading

import numpy as np
import pytest
from fitting import PLAIN, column, fail_in_round, fit

import boskage as bk

QUICK_TO_OVERFIT = {**PLAIN, "learning_rate": 0.7, "n_estimators": 300}


@pytest.fixture
def halves(table):
    x, y = table
    return bk.Dataset(x[:300], y[:300] > 0), bk.Dataset(x[300:], y[300:] > 0)


@pytest.mark.parametrize(("metric", "best"), [("logloss", np.argmin), ("auc", np.argmax)])
def test_best_rounds_means_the_same_everywhere(table, halves, tmp_path, metric, best):
    (x, y), (data, valid) = table, halves
    params = {**QUICK_TO_OVERFIT, "objective": "logistic", "metric": [metric, "error"]}
    booster = bk.train(params, data, evals={"valid": valid, "train": data}, early_stopping_rounds=7)
    rounds = 1 + best(booster.history["valid"][metric])
    assert (booster.best_rounds, booster.rounds) == (rounds, rounds + 7)

    model = bk.Classifier(**params, early_stopping_rounds=7)
    model.fit(x[:300], y[:300] > 0, X_val=x[300:], y_val=y[300:] > 0).save(tmp_path / "model.bsk")
    assert model.best_rounds_ == bk.Classifier.load(tmp_path / "model.bsk").best_rounds_ == rounds
    truncated = bk.train({**params, "n_estimators": rounds}, data)
    for model_with_extra_rounds in (
        booster,
        pickle.loads(pickle.dumps(booster)),
        bk.load(tmp_path / "model.bsk"),
    ):
        assert model_with_extra_rounds.best_rounds == truncated.best_rounds == rounds
        assert (model_with_extra_rounds.predict(x) == truncated.predict(x)).all()
        assert (model_with_extra_rounds.explain(x[:9]) == truncated.explain(x[:9])).all()
        assert (model_with_extra_rounds.importance() == truncated.importance()).all()
        assert model_with_extra_rounds.evaluate(valid) == truncated.evaluate(valid)
        assert (model_with_extra_rounds.predict(x, rounds=rounds + 7) != truncated.predict(x)).any()


def test_an_estimator_holds_out_rows_only_for_early_stopping_without_x_val(table):
    x, y = table

    def rows_trained_on(model, **validation):
        return model.fit(x, y, **validation).booster_.to_frame().cover[0]

    assert rows_trained_on(bk.Regressor(**PLAIN, n_estimators=1, validation_fraction=0.5)) == 600
    model = bk.Regressor(**QUICK_TO_OVERFIT, early_stopping_rounds=3)
    assert rows_trained_on(model, X_val=x[:9], y_val=-y[:9]) == 600
    assert rows_trained_on(model) == 540
    assert rows_trained_on(model.set_params(validation_fraction=0.25)) == 450
    assert len(model.booster_.history["valid"]["rmse"]) == model.best_rounds_ + 3


def test_a_class_of_one_row_is_not_held_out():
    x, y = column(range(40)), [*"ab" * 10, *"cdefghijklmnopqrstuv"]
    with pytest.warns(UserWarning, match="22 classes in 40 rows"):
        model = bk.Classifier(early_stopping_rounds=99, validation_fraction=0.3).fit(x, y)
    assert (model.booster_.predict(x[20:], rounds=100).argmax(axis=1) == range(2, 22)).all()


def test_stopping_on_the_training_rows_is_refused(halves):
    with pytest.raises(bk.ParameterError, match="needs rows that are not trained on"):
        bk.train({}, halves[0], evals={"train": halves[0]}, early_stopping_rounds=5)
    with pytest.raises(bk.ParameterError, match="keep one"):
        bk.train({"n_iter_no_change": 3}, halves[0], early_stopping_rounds=5)


def test_a_time_limit_stops_after_a_complete_round(table):
    booster = fit(*table, 10**8, time_limit=0.05)
    assert booster.to_bytes() == fit(*table, booster.rounds).to_bytes()


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix, to send itself a signal")
def test_ctrl_c_keeps_the_finished_rounds(table):
    x, y = table
    timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])

    def start_timer(env):
        if env.iteration == 0:
            timer.start()

    model = bk.Regressor(n_estimators=10**8, subsample=0.5, callbacks=[start_timer])
    with pytest.raises(KeyboardInterrupt) as caught:
        model.fit(x, y, X_val=x, y_val=y)
    booster = caught.value.booster
    assert model.booster_ is booster
    assert len(booster.history["valid"]["rmse"]) == booster.rounds > 0
    assert booster.to_bytes() == bk.train(booster.params, bk.Dataset(x, y)).to_bytes()


@pytest.mark.parametrize("params", [{}, {"boosting": "dart", "drop_rate": 0.9, "skip_drop": 0}], ids=str)
@pytest.mark.parametrize("role", ["objective", "metric"])
@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interrupted_round_leaves_no_trace(table, role, params, error):
    data, finished = bk.Dataset(*table), []

    def interrupted(y, scores):
        if len(finished) == 4:
            raise error
        return (scores - y, 1) if role == "objective" else 0

    with pytest.raises(error) as caught:
        bk.train(
            {**params, role: interrupted},
            data,
            evals={"train": data},
            callbacks=[lambda env: finished.append(env.model)],
        )
    assert caught.value.booster.to_bytes() == finished[-1].to_bytes()
    assert caught.value.booster.history == finished[-1].history


def test_a_callbacks_exception_keeps_the_finished_rounds(table):
    callbacks = [fail_in_round(2)]
    model = bk.Regressor(n_estimators=9, callbacks=callbacks)
    with pytest.raises(ZeroDivisionError) as caught:
        model.fit(*table)
    assert model.booster_ is caught.value.booster
    assert model.booster_.rounds == 3
    with pytest.raises(ZeroDivisionError) as caught:
        bk.cv({}, bk.Dataset(*table), 9, 2, callbacks=callbacks)
    assert [booster.rounds for booster in caught.value.boosters] == [3, 3]
