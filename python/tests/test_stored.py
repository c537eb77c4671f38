"""The files and pickles of earlier releases still load. scripts/store_samples.py wrote the samples."""

import pickle
import pickletools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import boskage as bk
import boskage.lightgbm as lgb
import boskage.xgboost as xgb

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/model.bsk"))
# The method that made each pickle's expected predictions, where it is not `predict`.
METHODS = {"classifier": "predict_proba", "regressor": "predict_interval", "lightgbm": "predict_proba"}


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.fixture
def rows(folder):
    x = pd.read_csv(folder / "rows.csv", dtype={"island": "category", "sex": "category"})
    return x, x.pop("mass"), 1 + np.arange(len(x)) % 3


@pytest.fixture
def expected(folder):
    with np.load(folder / "predictions.npz") as archive:
        return dict(archive)


def test_a_model_keeps_its_classes_and_predictions(folder, rows, expected):
    booster = bk.load(folder / "model.bsk")
    assert booster.classes == ["Adelie", "Chinstrap", "Gentoo"]
    assert (booster.predict(rows[0]) == expected["classifier"]).all()


def test_pickles_keep_their_predictions(folder, rows, expected):
    for kind, predictions in expected.items():
        model = pickle.loads((folder / f"{kind}.pkl").read_bytes())
        assert (getattr(model, METHODS.get(kind, "predict"))(rows[0]) == predictions).all(), kind


def test_pickles_name_no_private_module(folder):
    words = {
        str(word) for path in folder.glob("*.pkl") for _, word, _ in pickletools.genops(path.read_bytes())
    }
    modules = {word for word in words if word.startswith("boskage")}
    assert modules
    assert not [module for module in modules if "._" in module]


def test_a_checkpoint_resumes(folder, rows, expected, tmp_path):
    checkpoint = bk.Checkpoint(shutil.copy(folder / "checkpoint.bsk", tmp_path), resume=True)
    rounds = []
    callbacks = [checkpoint, lambda env: rounds.append(env.iteration)]
    booster = bk.train({"max_depth": 2, "linear_tree": True}, bk.Dataset(*rows), 6, callbacks=callbacks)
    assert rounds == [4, 5]
    assert (booster.predict(rows[0], rounds=4) == expected["booster"]).all()


def test_datasets_train_as_their_rows_do(folder, rows):
    x, y, _ = rows
    stored, fresh = bk.Dataset.load(folder / "dataset.bsd"), bk.Dataset(*rows)
    assert bk.train({}, stored, 3).to_bytes() == bk.train({}, fresh, 3).to_bytes()
    stored, fresh = xgb.DMatrix(folder / "matrix.bin"), xgb.DMatrix(x, y, enable_categorical=True)
    assert xgb.train({}, stored, 3).save_raw() == xgb.train({}, fresh, 3).save_raw()
    stored, fresh = (
        lgb.train({"min_data": 3}, data, 3)
        for data in (lgb.Dataset(folder / "dataset.bin"), lgb.Dataset(x, y))
    )
    assert stored.model_to_string() == fresh.model_to_string()


@pytest.mark.parametrize("folder", [folder / "raw" for folder in FOLDERS if (folder / "raw").exists()])
def test_what_was_stored_of_a_raw_table_opens_whole(folder, expected):
    x = pd.read_parquet(folder / "rows.parquet")
    y = x.pop("y").to_numpy()
    for name, predictions in expected.items():
        booster = bk.load(folder / f"{name}.bsk")
        assert (getattr(booster, booster.metadata["method"])(x) == predictions).all(), name
    assert bk.load(folder / "derived.bsk").drift(x.assign(size=2 * x["size"]))[0]["drifted"]
    stored, fresh = bk.Dataset.load(folder / "dataset.bsd"), bk.Dataset(x, y)
    assert bk.train({}, stored, 3).to_bytes() == bk.train({}, fresh, 3).to_bytes()
