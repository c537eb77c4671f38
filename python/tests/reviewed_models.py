"""Models of a made-up table of loans, for the tests of reports."""

import numpy as np
import pandas as pd

import boskage as bk

HOSTILE = "<script>document.title='hit'</script><img src=x>"
TASKS = ["binary", "multiclass", "regression", "ranking"]


def loans(rng, rows):
    """A table, and a score in which income and debt interact. One column and one category are `HOSTILE`."""
    x = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.5, rows),
            "debt": rng.random(rows),
            "opened": np.datetime64("2020-01-01") + rng.integers(700, size=rows),
            HOSTILE: rng.choice(["north", "south", HOSTILE, "a_very_long_name_without_any_space_" * 3], rows),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
        }
    )
    score = (np.log(x["income"]) - 10) * 4 * x["debt"] + (x[HOSTILE] == HOSTILE) + x["age"].fillna(20) / 60
    return x, score.to_numpy() + 0.7 * rng.normal(size=rows)


def fitted(rng, task, **params):
    """A model, and the arguments of a report on new rows."""
    x, score = loans(rng, 4000)
    model, y, group = {
        "binary": (bk.Classifier, np.where(score > 1.5, HOSTILE, "repaid"), None),
        "multiclass": (bk.Classifier, np.array(["low", HOSTILE, "high"])[np.digitize(score, [0.5, 2])], None),
        "regression": (bk.Regressor, 1000 * np.exp(score / 2), None),
        "ranking": (bk.Ranker, np.digitize(score, [0.5, 2]), np.sqrt(np.arange(4000) * 20).astype(int)),
    }[task]
    groups = [
        {} if group is None else {"group": part}
        for part in np.split(np.zeros(4000) if group is None else group, 2)
    ]
    model = model(**{"n_estimators": 30, "max_depth": 3} | params).fit(x[:2000], y[:2000], **groups[0])
    return model, {"X": x[2000:], "y": y[2000:]} | groups[1]
