"""Saving, loading and pickling."""

import copy
import pickle

import pytest
from fitting import fit

import boskage as bk


def test_a_model_survives_every_way_of_storing_it(table, tmp_path):
    x, y = table
    data = bk.Dataset(x, y)
    booster = bk.train({"eta": 0.3, "monotone_constraints": {3: 1}}, data, 7, evals={"train": data})
    booster.save(tmp_path / "model.bsk")
    pickled = pickle.loads(pickle.dumps(booster))
    assert pickled.history == booster.history
    for restored in (
        bk.load(tmp_path / "model.bsk"),
        bk.Booster.from_bytes(booster.to_bytes()),
        pickled,
        copy.deepcopy(booster),
    ):
        assert restored.to_bytes() == booster.to_bytes()
        assert (restored.predict(x) == booster.predict(x)).all()
        assert (restored.params["learning_rate"], restored.params["n_estimators"]) == (0.3, 7)


def test_the_recorded_parameters_train_the_same_model_again(table):
    x, y = table
    booster = fit(x, y > 0, objective="binary", num_leaves=9, bagging_fraction=0.5, seed=3)
    assert bk.train(booster.params, bk.Dataset(x, y > 0)).to_bytes() == booster.to_bytes()


def test_a_model_does_not_record_threads_devices_or_metrics(table):
    x, y = table
    data = bk.Dataset(x, y)
    evaluated = bk.train({"n_jobs": 3, "device": "cpu", "metric": "rmse"}, data, 10, evals={"train": data})
    assert evaluated.to_bytes() == fit(x, y).to_bytes()


def test_one_dataset_can_be_reused_with_other_bins_and_threads(table):
    x, y = table
    data = bk.Dataset(x, y)
    for params in [{"max_bin": 8}, {"max_bin": 8, "n_jobs": 2}, {}, {"max_bin": 8}]:
        assert bk.train(params, data, 10).to_bytes() == fit(x, y, **params).to_bytes()


def test_bad_files_say_what_is_wrong(table, tmp_path):
    booster, path = fit(*table), tmp_path / "model.bsk"
    with pytest.raises(FileNotFoundError, match=r"model\.bsk"):
        bk.load(path)
    with pytest.raises(bk.FileError, match="cannot write"):
        booster.save(tmp_path)
    for content, message in [
        (b"", "empty"),
        (b"{}", "not a Boskage model"),
        (booster.to_bytes()[:-9], "cut short"),
    ]:
        path.write_bytes(content)
        with pytest.raises(bk.ModelFileError, match=rf"model\.bsk: .*{message}"):
            bk.load(path)
