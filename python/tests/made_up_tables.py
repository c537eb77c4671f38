"""Made-up tables with dates, free text and repeated customers."""

import numpy as np
import pandas as pd

FILLER = ["the", "a", "box", "of", "bread", "came", "on", "time", "and", "was", "my", "again", "order"]


def sentences(rows, rng, words=8):
    return [" ".join(rng.choice(FILLER, words)) for _ in range(rows)]


def reviews(rows=600, seed=0):
    """A review is bad if it says "stale"."""
    rng = np.random.default_rng(seed)
    is_bad = rng.random(rows) < 0.4
    text = [
        f"{words} Stale!" if bad else f"{words}!"
        for words, bad in zip(sentences(rows, rng), is_bad, strict=True)
    ]
    return pd.DataFrame({"review": text, "price": rng.random(rows)}), is_bad


def trips(rows=2000, seed=0, zone=None):
    """In time order. A trip takes longer at weekends and from 17:00, on the local clock."""
    rng = np.random.default_rng(seed)
    leaves = pd.Series(pd.date_range("2023-01-02", periods=rows, freq="197min", tz=zone))
    minutes = 20 + 10 * (leaves.dt.day_of_week >= 5) + 5 * (leaves.dt.hour >= 17) + rng.normal(0, 0.5, rows)
    return pd.DataFrame({"leaves": leaves, "distance": rng.random(rows)}), minutes.to_numpy()


def raw_orders(rows):
    """Has a date, free text, a number as a string, and shops. The last column, y, is the target."""
    (dated, minutes), (reviewed, is_bad) = trips(rows, zone="Europe/Oslo"), reviews(rows)
    strings = {"review": reviewed["review"], "price": reviewed["price"].round(2).astype(str)}
    return dated.assign(**strings, shop=np.arange(rows) % 23, y=minutes + 8 * is_bad)


def visits(customers, seed):
    """Each customer has ten rows that are near copies. The best prediction for a new one is column a."""
    rng = np.random.default_rng(seed)
    traits, luck = rng.normal(size=(customers, 4)), rng.normal(size=customers)
    who = rng.permutation(np.repeat(np.arange(customers), 10))
    frame = pd.DataFrame(traits[who] + rng.normal(0, 0.01, (len(who), 4)), columns=list("abcd"))
    y = traits[who, 0] + luck[who] + rng.normal(0, 0.1, len(who))
    return frame.assign(customer=[f"C{seed}-{number}" for number in who]), y


def squared_error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)
