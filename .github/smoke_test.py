"""Tries an installed Boskage that has only NumPy beside it, and saves a model to the file that is named.

Every platform should save the same bytes.
"""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np

import boskage as bk

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"


def cell(text):
    try:
        return float(text)
    except ValueError:
        return text


def main(output):
    with PENGUINS.open(newline="") as file:
        rows = list(csv.DictReader(file))
    table = {name: [cell(row[name]) if row[name] else None for row in rows] for name in rows[0]}
    species = table.pop("species")

    model = bk.Classifier().fit(table, species)
    assert model.score(table, species) > 0.95
    assert np.allclose(model.explain(table).sum(axis=-1), model.decision_function(table))

    subprocess.run(["boskage", "doctor", "--device", "cpu"], check=True)
    subprocess.run(["boskage", "train", PENGUINS, "--target", "species", "--output", output], check=True)
    assert np.array_equal(bk.load(output).predict(table), model.predict_proba(table))


if __name__ == "__main__":
    main(sys.argv[1])
