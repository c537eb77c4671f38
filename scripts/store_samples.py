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
        store_raw_table_samples(folder / "raw")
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


def store_raw_table_samples(folder: Path) -> None:
    """Models and a dataset that need version 2 of their formats, and each field that it added."""
    folder.mkdir()
    rng, rows = np.random.default_rng(0), 400
    table = pd.DataFrame(
        {
            "size": rng.uniform(1, 9, rows).round(1),
            "rooms": rng.integers(1, 5, rows),
            "town": rng.choice(list("abcde"), rows),
            "sold": pd.date_range("2024-01-01", periods=rows, freq="7h", tz="Europe/Oslo"),
            "note": [
                " ".join(rng.choice(["old", "bright", "damp", "quiet", "large"], 4)) for _ in range(rows)
            ],
        }
    )
    y = table["size"] / table["rooms"] + table["sold"].dt.hour / 6 + 3 * table["note"].str.contains("bright")
    y = (y + table["size"] * rng.random(rows)).to_numpy()
    table.assign(y=y).to_parquet(folder / "rows.parquet")
    bk.Dataset(table, y).save(folder / "dataset.bsd")

    small: dict[str, Any] = {"max_depth": 3, "n_estimators": 8}
    combined: dict[str, Any] = {
        "arithmetic": [["size", "/", "rooms"]],
        "target_statistics": [["town", "rooms"]],
    }
    models = {
        "derived": bk.Regressor(text=["note"], **combined, **small)
        .fit(table, y)
        .calibrate_interval(table, y),
        "distribution": bk.Regressor(objective="lognormal", **small)
        .fit(table, y)
        .calibrate_interval(table, y),
        "sets": bk.Classifier(**small).fit(table, y > 8).calibrate_set(table, y > 8),
        "blend": bk.Regressor(effort="high").fit(table[:120], y[:120]),
    }
    methods = {
        "derived": "predict_interval",
        "distribution": "predict_interval",
        "sets": "predict_set",
        "blend": "predict",
    }
    for name, model in models.items():
        model.save(folder / f"{name}.bsk", metadata={"method": methods[name]})
    np.savez_compressed(
        folder / "predictions.npz",
        **{name: getattr(model, methods[name])(table) for name, model in models.items()},
    )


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
