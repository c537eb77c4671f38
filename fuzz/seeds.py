"""Write valid files for each fuzz target to start from, in `corpus`."""

import datetime
import decimal
import gzip
import struct
import tempfile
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
        for data in (boskage.Dataset(MIXED, CLASS), full):
            data.save(Path(folder, "rows"))
            yield "dataset", Path(folder, "rows").read_bytes()[12:-4]


def tables() -> Seeds:
    text = MIXED.drop(columns="wait")[:6].to_csv(index=False)
    yield "text_table", text.encode()
    yield "text_table", text.encode("utf-16")
    yield "text_table", gzip.compress(text.encode())
    yield "text_table", b'Report\r\n\r\na;b;c\r\n1.234,5;"x ""y""";31/01/2024\r\n12 %;NA;01/02/2024\r\n'
    yield "text_table", b"1 qid:1 1:0.5 7:2 # first\n0 qid:1 2:-1e3\n"
    rare = FRAME.assign(price=decimal.Decimal("1.25"), clock=datetime.time(9), half=np.float16(1))
    for frame, compression in ((MIXED, None), (rare, None), (FRAME, "snappy"), (FRAME, "zstd")):
        yield "parquet", frame.to_parquet(compression=compression, index=False, write_statistics=False)


def messages() -> Seeds:
    """The frames that worker 1 sends during the calls of the cluster target."""
    gathered = [
        b"\x01\x01" + bytes([len(item)]) + item for item in (boskage.__version__.encode(), b"\x01a\x00")
    ]
    frames = [(2, gathered[0]), (0, bytes(8)), (3, b""), (1, bytes(16)), (2, gathered[1])]
    yield "cluster", b"".join(struct.pack("<II", kind, len(body)) + body for kind, body in frames)


def main() -> None:
    for number, (target, content) in enumerate([*models(), *datasets(), *tables(), *messages()]):
        folder = Path(__file__).parent / "corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    main()
