"""Models that between them use all that an export must handle, each with rows that it was not trained on."""

from functools import cache

import numpy as np
import pandas as pd

import boskage as bk

HOSTILE = "x\"'; DROP TABLE input; -- */ \\ ??/ é\n%s"
TOWNS = ["Oslo", "oslo", "", "7", "O'Hare", "back\\slash", HOSTILE, "東京"]


def rows(count, seed):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 3 * 365 * 86400, count), unit="s")
    x = pd.DataFrame(
        {
            HOSTILE: rng.normal(size=count),
            "_bk_f0": rng.integers(-2, 3, count) / 3,
            "select": rng.normal(size=count).astype("float32"),
            "flag": rng.random(count) < 0.5,
            "town": pd.Series(rng.choice(TOWNS + ["new"] * seed, count), dtype=object),
            "shop": pd.Categorical(rng.integers(0, 40 + 3 * seed, count) * 11 - 22),
            "local": start,
            "zoned": (start + pd.Timedelta(days=9)).tz_localize("UTC").tz_convert("Europe/Oslo"),
            "wait": pd.to_timedelta(rng.integers(0, 5000, count), unit="s"),
        }
    )
    y = (
        x[HOSTILE] * x["select"]
        + x["_bk_f0"]
        + x["flag"]
        + x["town"].map(len) % 3
        + x["shop"].astype(int) % 5 / 2
        + (x["local"].dt.day_of_week > 4)
        + x["local"].dt.day / 15
        + x["zoned"].dt.hour % 5 / 2
        + x["zoned"].dt.month % 2
        + x["wait"].dt.seconds / 2000
    )
    for name in x.columns.drop("flag"):
        x[name] = x[name].mask(rng.random(count) < 0.05)
    return x, y.to_numpy()


def amounts(y):
    return np.exp(y / 4)


def classes(y):
    return np.array(["low", HOSTILE, "high"])[np.digitize(y, [4.5, 6])]


# The parameters, and what becomes of the labels.
CASES = {
    "plain": ({}, np.asarray),
    "no trees": ({"n_estimators": 0}, np.asarray),
    "deep": ({"max_depth": 0, "max_leaves": 600, "n_estimators": 3}, np.asarray),
    "linear leaves": ({"linear_tree": True, "max_depth": 3}, np.asarray),
    "unlisted categories": ({"unknown_category": "unlisted"}, np.asarray),
    "zeros are missing": ({"zero_as_missing": True}, np.asarray),
    "arithmetic": ({"arithmetic": [["select", "/", "_bk_f0"], [HOSTILE, "*", "select"]]}, np.asarray),
    "offset column": ({"offset_column": "flag", "objective": "poisson"}, amounts),
    "squared_log_error": ({"objective": "squared_log_error"}, amounts),
    "lognormal": ({"objective": "lognormal"}, amounts),
    "normal": ({"objective": "normal"}, np.asarray),
    "quantiles": ({"objective": "quantile", "quantile_alpha": [0.45, 0.5, 0.55]}, np.asarray),
    "logistic": ({"objective": "logistic"}, lambda y: y > 5),
    "hinge": ({"objective": "hinge"}, lambda y: y > 5),
    "cross_entropy_lambda": ({"objective": "cross_entropy_lambda"}, lambda y: 1.0 * (y > 5)),
    "vector softmax": ({"objective": "softmax", "multi_strategy": "multi_output_tree"}, classes),
    "one_vs_all": ({"objective": "one_vs_all"}, classes),
    "softmax_class": ({"objective": "softmax_class"}, lambda y: 10 * np.digitize(y, [4.5, 6])),
}


@cache
def case(name):
    """The model, and new rows."""
    params, to_labels = CASES[name]
    x, y = rows(2000, seed=0)
    booster = bk.train(
        {"n_estimators": 12, "calendar": ["local", "zoned"], **params}, bk.Dataset(x, to_labels(y))
    )
    return booster, rows(400, seed=1)[0]


@cache
def calendar_case():
    """A model that splits on every part of a date, and times from far beyond its training rows."""
    rng = np.random.default_rng(0)

    def times(first, last, count):
        seconds = rng.integers(*np.array([first, last], "datetime64[s]").astype(int), count)
        local = pd.Series(seconds.astype("datetime64[s]"))
        return pd.DataFrame(
            {"local": local, "zoned": local.dt.tz_localize("UTC").dt.tz_convert("America/Sao_Paulo")}
        )

    x = times("2010", "2020", 5000)
    booster = bk.train(
        {"calendar": list(x), "n_estimators": 60, "max_bin": 400}, bk.Dataset(x, rng.normal(size=len(x)))
    )
    parts = {name.partition("(")[0] for name in booster.derived_feature_names}
    assert parts >= {"minute", "hour", "weekday", "day_of_month", "day_of_year", "month"}
    leap_days = [(f"{year}-02-27", f"{year}-03-03") for year in (1900, 1972, 2000, 2096)]
    spans = [("1890", "2100", 2000), ("1969-12-30", "1970-01-03", 50), *((*days, 50) for days in leap_days)]
    return booster, pd.concat([times(*span) for span in spans], ignore_index=True)


@cache
def id_case():
    """A column of thousands of categories."""
    rng = np.random.default_rng(0)
    ids = rng.integers(0, 2500, 30_000)
    x = pd.DataFrame({"id": pd.Series(np.char.add("id", ids.astype(str)), dtype=object).mask(ids < 20)})
    booster = bk.train({"cat_smooth": 1, "max_cat_threshold": 200}, bk.Dataset(x, ids % 7), 5)
    return booster, x[:300]


def in_seconds(column):
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz and "UTC").as_unit("s")
    return column.dt.total_seconds() if column.dtype.kind == "m" else column
