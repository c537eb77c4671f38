#!/usr/bin/env python3
"""Compares prediction speed with other libraries, and prints a Markdown table.

    serving.py batch [--device cuda [--resident]] [--threads N] [MODEL ...]    nanoseconds per row
    serving.py row [MODEL ...]                                                 microseconds per call
    serving.py raw                                                             the same, with a date and text

Boskage trains each model and exports it, so XGBoost, hessboost and LightGBM evaluate the same trees, and
their predictions are checked against Boskage's. The sparse model is trained by XGBoost and imported. bonsai
cannot import models, so it trains its own with the same settings.

Each library is called in its fastest way, and each figure is the best of three runs. With `--resident`, the
rows and the results are CuPy arrays, and the clock stops when the GPU is idle.
"""

import argparse
import os
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import boskage
import workloads
from libraries import Params, Predict
from measuring import best_of_three, print_header, print_row

TRAINING_ROWS = 100_000
BATCH_ROWS = {"cpu": 100_000, "cuda": 1_000_000}
SINGLE_ROW_CALLS = 2_000


@dataclass(frozen=True)
class Model:
    """A model's trees grow depth-wise to `depth`, or else leaf-wise to `leaves`."""

    workload: str
    depth: int = 0
    leaves: int = 0
    rounds: int = 100
    linear: bool = False


MODELS = {
    "depth 4": Model("tall", depth=4),
    "depth 6": Model("tall", depth=6),
    "depth 8": Model("tall", depth=8),
    "depth 12": Model("tall", depth=12),
    "31 leaves": Model("tall", leaves=31, rounds=1000),
    "255 leaves": Model("tall", leaves=255),
    "linear": Model("tall", leaves=31, linear=True),
    "messy": Model("messy", depth=6),
    "wide": Model("wide", depth=6),
    "cover": Model("cover", depth=6),
    "categorical": Model("categorical", depth=6),
    "sparse": Model("sparse", leaves=63),
}


def is_sparse(x: Any) -> bool:
    return hasattr(x, "tocsr")


def load_table(workload: str) -> workloads.Table:
    (x, y), _ = workloads.load(workload)
    if hasattr(x, "columns"):
        # hessboost reads category codes. An export numbers the categories that occur in training, sorted
        # as text, so the frame must do the same.
        x = x[:TRAINING_ROWS]
        as_text = x.select_dtypes("category").astype(object).map(str, na_action="ignore")
        x = x.assign(**as_text.astype("category"))
    return x, y


def train(model: Model, x: Any, y: np.ndarray) -> boskage.Booster:
    if is_sparse(x):
        import xgboost

        # With its usual 256 bins for each of so many columns, XGBoost would take ten minutes.
        settings = {"objective": "binary:logistic", "eta": 0.1, "max_bin": 8}
        settings |= {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": model.leaves}
        trained = xgboost.train(settings, xgboost.DMatrix(x, y), model.rounds)
        return boskage.Booster.from_bytes(trained.save_raw())

    params: Params = {"objective": "softmax" if y.max() > 1 else "logistic", "verbose": 0}
    params |= {"max_depth": model.depth} if model.depth else {"num_leaves": model.leaves}
    # Otherwise the model leaves out rare categories, and XGBoost refuses a frame that has them.
    params |= {"unknown_category": "error"}
    if model.linear:
        # LightGBM's format cannot hold linear terms that are clamped.
        params |= {"linear_tree": True, "linear_extrapolation": np.inf, "max_delta_step": 0}
    return boskage.train(params, boskage.Dataset(x, y), model.rounds)


def export(booster: boskage.Booster, format: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        booster.save(path, format)
        return path.read_bytes()


def predictors_of(booster: boskage.Booster, x: Any, args: argparse.Namespace) -> dict[str, Predict]:
    """The prediction function of each library that can evaluate the booster's trees on `x`."""
    import xgboost

    is_single_row, threads, device = args.kind == "row", args.threads, args.device
    boskage_batch = partial(booster.predict, n_jobs=threads, device=device)
    predictors: dict[str, Predict] = {"Boskage": booster.predict if is_single_row else boskage_batch}

    has_linear_leaves = booster.params.get("linear_tree")
    if not has_linear_leaves:
        xgboost_model = xgboost.Booster(model_file=bytearray(export(booster, "xgboost")))
        xgboost_model.set_param({"nthread": threads, "device": device})
        predictors["XGBoost"] = partial(xgboost_model.inplace_predict, validate_features=False)
    if device == "cuda":
        return predictors

    import hessboost
    import lightgbm

    # The sparse model treats absent entries as missing, which LightGBM cannot do.
    if not is_sparse(x):
        lightgbm_file = export(booster, "lightgbm")
        lightgbm_model = lightgbm.Booster(model_str=lightgbm_file.decode())
        predictors["LightGBM"] = partial(lightgbm_model.predict, num_threads=threads)
    hessboost_model = hessboost.Booster(
        lightgbm_file if has_linear_leaves else xgboost_model.save_raw("json")
    )
    predictors["hessboost"] = hessboost_model.predict_row if is_single_row else hessboost_model.predict
    return predictors


def train_bonsai(model: Model, x: np.ndarray, y: np.ndarray, threads: int) -> Predict:
    import bonsai

    classes = int(y.max()) + 1
    params = {
        "dispatch.objective_name": "softmax" if classes > 2 else "logloss",
        "dispatch.grower_name": "depthwise" if model.depth else "leafwise",
        "booster.n_iters": model.rounds,
        "booster.learning_rate": 0.1,
        "parallel.n_threads": threads,
        "tree.max_depth": model.depth or 64,
        "tree.min_data_in_leaf": 1,
        "tree.min_child_hess": 1e-3,
    }
    if model.leaves:
        params["tree.max_leaves"] = model.leaves
    if classes > 2:
        params["objective.n_classes"] = classes
    predict: Predict = bonsai.train(params, x, y).predict
    return predict


def single_row(library: str, x: np.ndarray, row: int) -> np.ndarray:
    """hessboost takes one row as a vector, and the others as a matrix."""
    return x[row] if library == "hessboost" else x[row : row + 1]


def check_agreement(predictors: dict[str, Predict], booster: boskage.Booster, x: Any, kind: str) -> None:
    sample = x[:1] if kind == "row" else x[:1000]
    expected = booster.predict(sample).ravel()
    for library, predict in predictors.items():
        predicted = predict(single_row(library, x, 0) if kind == "row" else sample)
        np.testing.assert_allclose(np.ravel(predicted), expected, atol=1e-5, err_msg=library)


def time_batch(predict: Predict, x: Any) -> float:
    """In nanoseconds per row."""
    return best_of_three(lambda: predict(x)) * 1e9 / int(x.shape[0])


def time_single_rows(library: str, predict: Predict, x: Any) -> float:
    """In microseconds per call. The rows differ, so that caches and branch predictors cannot learn one."""
    rows = [single_row(library, x, row) for row in range(SINGLE_ROW_CALLS)]
    return best_of_three(lambda: list(map(predict, rows))) * 1e6 / len(rows)


def time_resident_batch(predictors: dict[str, Predict], booster: boskage.Booster, x: Any) -> dict[str, float]:
    import cupy

    def predict_and_wait(predict: Predict, rows: Any) -> Any:
        result = predict(rows)
        cupy.cuda.Device().synchronize()
        return result

    result_shape = (len(x), *booster.predict(x[:1]).shape[1:])
    resident_predictors = {
        **predictors,
        "Boskage": lambda rows: booster.predict(rows, out=cupy.empty(result_shape)),
        "Boskage, to the host": predictors["Boskage"],
    }
    resident_x = cupy.asarray(x)
    return {
        library: time_batch(partial(predict_and_wait, predict), resident_x)
        for library, predict in resident_predictors.items()
    }


def time_libraries(model: Model, args: argparse.Namespace) -> dict[str, float]:
    """Each library's time. It is empty if the measurement does not apply to the model's table."""
    x, y = load_table(model.workload)
    is_array = isinstance(x, np.ndarray)
    if not is_array and (args.kind == "row" or args.resident):
        return {}
    train_x, train_y = x[:TRAINING_ROWS], y[:TRAINING_ROWS]
    batch = x[: BATCH_ROWS[args.device]]

    booster = train(model, train_x, train_y)
    predictors = predictors_of(booster, batch, args)
    check_agreement(predictors, booster, batch, args.kind)
    if args.device == "cpu" and is_array and not model.linear:
        predictors["bonsai"] = train_bonsai(model, train_x, train_y, args.threads)

    if args.kind == "row":
        return {library: time_single_rows(library, predict, batch) for library, predict in predictors.items()}
    if args.device == "cuda" and args.resident:
        return time_resident_batch(predictors, booster, batch)
    return {library: time_batch(predict, batch) for library, predict in predictors.items()}


def time_raw_rows() -> None:
    """No other library takes such a row. The model has the default settings."""
    from raw_tables import strikes

    table = strikes()
    x = table.frame.dropna(subset=["date", "remarks"])
    y = x.pop(table.target)
    booster = boskage.Classifier().fit(x, y).booster_
    rows = x.astype(object).where(x.notna(), None).to_dict("records")[:SINGLE_ROW_CALLS]
    words = np.mean([len(row["remarks"].split()) for row in rows])
    print(f"{booster.rounds} trees, {x.shape[1]} columns, {words:.0f} words in a row")
    print_header(["The date is", "Boskage"])
    for name, convert in [("a datetime", pd.Timestamp.to_pydatetime), ("a string", pd.Timestamp.isoformat)]:
        given = [row | {"date": convert(row["date"])} for row in rows]
        seconds = best_of_three(partial(predict_each, booster, given))
        print_row([name, format_time(seconds * 1e6 / len(rows))])


def predict_each(booster: boskage.Booster, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        booster.predict(row)


def format_time(time: float | None) -> str:
    if time is None:
        return "-"
    return f"{time:.2f}" if time < 20 else f"{time:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["batch", "row", "raw"])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--device", choices=BATCH_ROWS, default="cpu")
    parser.add_argument("--resident", action="store_true", help="put the rows on the GPU beforehand")
    parser.add_argument("--threads", type=int, help="hessboost reads RAYON_NUM_THREADS instead")
    args = parser.parse_intermixed_args()
    if args.kind == "raw":
        return time_raw_rows()
    args.threads = args.threads or (1 if args.kind == "row" else os.cpu_count())

    libraries = ["Boskage", "XGBoost"]
    if args.device == "cpu":
        libraries += ["LightGBM", "hessboost", "bonsai"]
    elif args.resident:
        libraries += ["Boskage, to the host"]
    print_header(["Model", *libraries, "Speedup"])
    for name in args.models or MODELS:
        if times := time_libraries(MODELS[name], args):
            other_times = [time for library, time in times.items() if not library.startswith("Boskage")]
            speedup = min(other_times, default=np.nan) / times["Boskage"]
            cells = [format_time(times.get(library)) for library in libraries]
            print_row([name, *cells, f"**{speedup:.1f}**"])


if __name__ == "__main__":
    main()
