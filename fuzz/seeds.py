"""Write valid files for each fuzz target to start from, in `corpus`."""

import datetime
import decimal
import gzip
import io
import struct
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost

import boskage

ROWS = 24
STEPS = np.arange(ROWS)
FRAME = pd.DataFrame(
    {"size": np.where(STEPS % 5, STEPS / 4, np.nan), "town": pd.Categorical(list("abc") * (ROWS // 3))}
)
CLASS = (STEPS // 8 + STEPS % 3) % 3
TIMES = pd.date_range("2024-02-27", periods=ROWS, freq="7h")
MIXED = FRAME.assign(day=TIMES.date, at=TIMES.tz_localize("UTC"), wait=TIMES - TIMES[0], flag=STEPS > 9)
RAW = MIXED.assign(note=["the cat sat", "sat down", "the dog"] * (ROWS // 3))

Seeds = Iterator[tuple[str, bytes]]


def models() -> Seeds:
    cases: list[dict[str, Any]] = [
        {"objective": "softmax", "multi_strategy": "multi_output_tree"},
        {"objective": "quantile", "quantile_alpha": [0.2, 0.8], "monotone_constraints": {"size": 1}},
        {"objective": "poisson", "linear_tree": True, "linear_lambda": 0},
    ]
    for params in cases:
        booster = boskage.train({"max_depth": 2, **params}, boskage.Dataset(FRAME, CLASS), 2)
        yield "model", booster.to_bytes()[20:-4]
    derived: list[dict[str, Any]] = [
        {"calendar": ["day", "at"]},
        {"text": ["note"]},
        {"arithmetic": [["size", "/", "flag"]], "target_statistics": [["town", "flag"]]},
    ]
    for params in derived:
        data = boskage.Dataset(RAW, CLASS + STEPS % 3 * 5 + TIMES.hour)
        yield (
            "model",
            boskage.train({"max_depth": 3, "max_cat_threshold": 1, **params}, data, 3).to_bytes()[20:-4],
        )
    small_fit: dict[str, Any] = {"max_depth": 1, "n_estimators": 2, "verbose": 0}
    many, noise = FRAME.sample(600, replace=True, random_state=0), np.random.default_rng(0).normal(size=600)
    for model in (
        boskage.Regressor(**small_fit)
        .fit(FRAME, CLASS)
        .calibrate_interval(many, noise * many["size"].fillna(0)),
        boskage.Regressor(objective="negative_binomial", **small_fit)
        .fit(FRAME, CLASS)
        .calibrate_interval(FRAME, CLASS),
        boskage.Classifier(**small_fit).fit(FRAME, CLASS).calibrate_set(FRAME, CLASS),
    ):
        yield "model", model.booster_.to_bytes()[20:-4]
    linear = xgboost.train({"booster": "gblinear"}, xgboost.DMatrix(FRAME[["size"]], CLASS), 1)
    yield "xgboost", bytes(linear.save_raw("json"))
    for params in ({"booster": "dart"}, {"objective": "multi:softprob", "num_class": 3}):
        matrix = xgboost.DMatrix(FRAME, CLASS, enable_categorical=True)
        trees = xgboost.train({"max_depth": 2, **params}, matrix, 1)
        yield from (("xgboost", bytes(trees.save_raw(format))) for format in ("json", "ubj"))
    small = {"num_leaves": 3, "min_data_in_leaf": 1, "min_data_per_group": 1, "verbose": -1}
    for params in ({"linear_tree": True}, {"objective": "multiclass", "num_class": 3}):
        text = lightgbm.train(small | params, lightgbm.Dataset(FRAME, CLASS), 2).model_to_string()
        yield "lightgbm", text.encode()


def datasets() -> Seeds:
    with tempfile.TemporaryDirectory() as folder:
        full = boskage.Dataset(MIXED, CLASS, STEPS, offset=CLASS, group=STEPS // 6)
        for data in (boskage.Dataset(FRAME, CLASS), boskage.Dataset(RAW, CLASS), full):
            data.save(Path(folder, "rows"))
            yield "dataset", Path(folder, "rows").read_bytes()[8:-4]


def tables() -> Seeds:
    text = MIXED.drop(columns="wait")[:6].to_csv(index=False)
    yield "text_table", text.encode()
    yield "text_table", text.encode("utf-16")
    yield "text_table", gzip.compress(text.encode())
    yield "text_table", b'Report\r\n\r\na;b;c\r\n1.234,5;"x ""y""";31/01/2024\r\n12 %;NA;01/02/2024\r\n'
    yield "text_table", b"1 qid:1 1:0.5 7:2 # first\n0 qid:1 2:-1e3\n"
    yield "text_table", b"name   size  day\nAl B    1.5  2024-01-31\nCy     12.0  2024-02-01\n"
    yield "text_table", b"1:0.5 1:0.5 7:2\n0:2 2:-1e3\n"
    rare = FRAME.assign(price=decimal.Decimal("1.25"), clock=datetime.time(9), half=np.float16(1))
    for frame, compression in ((MIXED, None), (rare, None), (FRAME, "snappy"), (FRAME, "zstd")):
        yield "parquet", frame.to_parquet(compression=compression, index=False, write_statistics=False)


def strings() -> Seeds:
    for cells in (
        "Europe/Oslo|2024-03-31T01:30:00+01:00|2024-07-01T12:00:00.25+02:00|2024-11-01 09:00Z",
        "%d %b %Y|31 Jan 2024|1 February 2024 3:15 PM|02/03/24",
        "1,5|1.234,5|12 %|(3)|$1,000.50|1e-3|NA",
        "1 day|1 days 02:03:04|PT1H30M|12:30:15",
        "no|The cat sat on the mat.|the cat didn't sit|東京の猫 🐈",
    ):
        yield "strings", cells.replace("|", "\n").encode()


def folders() -> Seeds:
    yield (
        "table_folder",
        b"1\n0.5\n2\n\x002\n1\n\0\0year=2024/town=A%20B\0year=2025/town=__HIVE_DEFAULT_PARTITION__",
    )
    yield "table_folder", b"\0\x003\n\0day=2024-01-31\0day=2024-02-01"


def workbooks() -> Seeds:
    for engine in ("xlsxwriter", "odf"):
        content = io.BytesIO()
        MIXED.drop(columns="at")[:3].to_excel(content, index=False, engine=engine)
        with zipfile.ZipFile(content) as archive:
            names = [name for name in archive.namelist() if "theme" not in name and "docProps" not in name]
            yield (
                "workbook",
                b"\0".join(part for name in names for part in (name.encode(), archive.read(name))),
            )


def messages() -> Seeds:
    """The frames that worker 1 sends during the calls of the cluster target."""
    gathered = [
        b"\x01\x01" + bytes([len(item)]) + item for item in (boskage.__version__.encode(), b"\x01a\x00")
    ]
    frames = [(2, gathered[0]), (0, bytes(8)), (3, b""), (1, bytes(16)), (2, gathered[1])]
    yield "cluster", b"".join(struct.pack("<II", kind, len(body)) + body for kind, body in frames)


def main() -> None:
    kinds = (models, datasets, tables, strings, folders, workbooks, messages)
    for number, (target, content) in enumerate(seed for kind in kinds for seed in kind()):
        folder = Path(__file__).parent / "corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    main()
