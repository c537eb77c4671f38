"""Writes a sample of each kind of file that Boskage stores, in a new folder under python/tests/stored.

    python scripts/store_samples.py VERSION

Run it when a format changes. The tests load every folder there, so existing samples are never overwritten. If
the folder exists, only Spark's samples are added, if it lacks them. Those need Java.
"""

import os
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

import boskage as bk
import boskage.lightgbm as lgb
import boskage.spark as bks
import boskage.xgboost as xgb

ROOT = Path(__file__).parent.parent
PENGUINS = pd.read_csv(ROOT / "examples/penguins.csv").dropna(subset="body_mass_g")[::8]
X = PENGUINS.drop(columns=["species", "body_mass_g"]).astype({"island": "category", "sex": "category"})
SPECIES, MASS = PENGUINS["species"], PENGUINS["body_mass_g"]
SMALL = {"max_depth": 2, "n_estimators": 4}


def main(name: str) -> None:
    folder = ROOT / "python/tests/stored" / name
    if (folder / "spark").exists():
        sys.exit(f"{folder} has all its samples; name a new folder")
    if not folder.exists():
        store_files_and_pickles(folder)
    store_spark_stages(folder / "spark", bk.load(folder / "model.bsk"))


def store_files_and_pickles(folder: Path) -> None:
    folder.mkdir()
    X.assign(mass=MASS).to_csv(folder / "rows.csv", index=False)

    data = bk.Dataset(X, MASS, 1 + np.arange(len(X)) % 3)
    data.save(folder / "dataset.bsd")
    checkpoint = bk.Checkpoint(folder / "checkpoint.bsk")
    booster = bk.train(SMALL | {"linear_tree": True}, data, evals={"train": data}, callbacks=[checkpoint])
    classifier = bk.Classifier(max_depth=2, n_estimators=4).fit(X, SPECIES)
    classifier.save(folder / "model.bsk")
    xgb.DMatrix(X, MASS, enable_categorical=True).save_binary(folder / "matrix.bin")
    lgb.Dataset(X, MASS).save_binary(folder / "dataset.bin")

    pickled: dict[str, Any] = {
        "booster": booster,
        "classifier": classifier,
        "regressor": bk.Regressor(max_depth=2, n_estimators=4).fit(X, MASS).calibrate_interval(X, MASS),
        "ranker": bk.Ranker(max_depth=2, n_estimators=4).fit(X, MASS // 1000, group=PENGUINS["island"]),
        "xgboost": xgb.XGBRegressor(max_depth=2, n_estimators=4, enable_categorical=True).fit(X, MASS),
        "lightgbm": lgb.LGBMClassifier(min_child_samples=3, n_estimators=4).fit(X, SPECIES),
    }
    for kind, model in pickled.items():
        (folder / f"{kind}.pkl").write_bytes(pickle.dumps(model, protocol=4))
    expected = {
        "booster": booster.predict(X),
        "classifier": classifier.predict_proba(X),
        "regressor": pickled["regressor"].predict_interval(X),
        "ranker": pickled["ranker"].predict(X),
        "xgboost": pickled["xgboost"].predict(X),
        "lightgbm": pickled["lightgbm"].predict_proba(X),
    }
    np.savez_compressed(folder / "predictions.npz", **expected)


def store_spark_stages(folder: Path, booster: bk.Booster) -> None:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    with SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate():
        estimator = bks.Classifier(
            featuresCol=list(X),
            labelCol="species",
            monotone_constraints={1: -1},
            callbacks=[bk.Checkpoint("run.bsk", every=2, resume=True)],
            **SMALL,
        )
        estimator.save(str(folder / "estimator"))
        model = bks.ClassifierModel(booster, featuresCol=list(X), probabilityCol="chances")
        model.save(str(folder / "model"))
    # Hadoop's checksums would no longer match if Git converted the line endings.
    for path in [*folder.rglob(".*.crc"), *folder.rglob("_SUCCESS")]:
        path.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
