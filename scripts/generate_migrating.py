"""Writes docs/migrating.md, from scripts/migrating.csv and from the fronts' tables of parameters.

With --check it changes nothing, and fails if the page is out of date.
"""

import csv
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from boskage._compat.parameters import Table
from boskage.lightgbm import _parameters as lightgbm
from boskage.xgboost import _parameters as xgboost

ROOT = Path(__file__).parent.parent
HEADINGS = {"differs": "Differs", "missing": "Missing", "no effect": "No effect"}

PAGE = """\
<!-- Written by scripts/generate_migrating.py from scripts/migrating.csv and the tables of parameters. -->

# Migrating from XGBoost or LightGBM

Change the import. The names, defaults and conventions are those of XGBoost 3.4 and LightGBM 4.7, and
neither library need be installed.

```python
import boskage.lightgbm as lgb
import boskage.xgboost as xgb
```

- **The model.** Where each value of a column gets a bin of its own and nothing is sampled, what is listed
  as the same grows the same trees, up to near ties; the tests hold predictions to 0.001. Elsewhere the edges
  of bins and the random draws are Boskage's own. The model is the same on any number of threads, and on CPU
  or GPU.
- **Missing values that training never saw.** At a split that had no missing rows, a missing number goes right
  for XGBoost, and with 0 for LightGBM. LightGBM itself does that only in a column that had none at all.
  So rows with such gaps may get other predictions than the library's.
- **Where a library is silently wrong**, the drop-in is right or refuses:
  - An array must hold codes where training had a frame's categories. A value that is no code is an error.
  - Labels, weights and margins whose pandas index is a shuffle of the table's are an error.
  - A metric that is undefined on a set, such as `auc` on one class, is NaN. It stops nothing early, and `cv`
    takes the mean over the other folds.
  - Default penalties shrink with the unit of the weights, or of Poisson and Tweedie labels, if they would
    swamp the fit, as they do when the weights add up to 1.
  - Steps that would overshoot and diverge are bounded.
  - An XGBoost model keeps the `missing` of its training, in files and pickles, and applies it to every table.
    XGBoost itself needs to be given it again.
- **Categories in files and pickles.** LightGBM's have a stand-in for each category that the model treats as
  missing, and none for an unused column. XGBoost refuses a frame with categories that the file lacks, so its
  files keep every name of a column that is used; one of nothing but ids never is.
  If there is such a column, they also keep those of an unused
  one that has at most 64; XGBoost itself needs any other unused categorical column as NaN.
- **A fit that is cut short.** An exception that ends `train` or `fit` has the booster of the finished
  rounds as its attribute `booster`.
- **Loops of your own.** `update` or `boost`, with `predict` or any `eval` after each round, is linear in the
  rounds (`benchmarks/update_loops.py`). These cost as much as the whole model each time: saving it,
  importances, leaves and SHAP values, predictions under DART, and a change of the training rows or of any
  parameter but the learning rate.
- **Parameters.** All of the library's aliases work. A parameter that is missing is an error, unless it is at
  its default. A name that the library would not know gets a warning, as it does there.
- **Errors** have the library's types, `XGBoostError` and `LightGBMError` among them, and Boskage's words.
- **Other packages** that look for the library's own classes, such as `shap.TreeExplainer` and MLflow's
  `autolog`, do not find them here. Save the model, and load it in the library.

[`examples/tuning.py`](../examples/tuning.py) tunes with Optuna and prunes poor trials, and
[`examples/tracking.py`](../examples/tracking.py) logs a run and its model with MLflow. To move only a
trained model, see [Exchanging models](exchange.md).

## XGBoost

Where a GPU is absent, the CPU stands in, with a warning. Old spellings work too: `gpu_hist`, `gpu_id`,
{old_objectives}.

{xgboost}

## LightGBM

A column that offers no split at a node is still tried below it, where LightGBM gives it up. That shows
under `min_gain_to_split` and other strong penalties. A metric that LightGBM does not know is passed over,
with a warning.

{lightgbm}
"""


class Entry(NamedTuple):
    # What kind of names these are, or whose.
    kind: str
    names: list[str]
    status: str
    note: str


def entries(library: str, parameters: Table, objectives: Mapping[str, Any]) -> Iterator[Entry]:
    with open(ROOT / "scripts/migrating.csv", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["library"] == library:
                owner = f"`{row['owner']}`" if row["owner"] else "Module"
                yield Entry(owner, row["names"].split(), row["status"], row["note"])
    for parameter in parameters:
        yield Entry("Parameters", [parameter.name], parameter.status, parameter.note)
    for name, objective in objectives.items():
        yield Entry("Objectives", [name], "differs" if objective.note else "same", objective.note)


def spelt(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def section(listed: Iterable[Entry]) -> str:
    """A table for each status, with one row for all names of a kind that have the same note."""
    merged: dict[str, dict[tuple[str, str], list[str]]] = {status: {} for status in ("same", *HEADINGS)}
    for entry in listed:
        merged[entry.status].setdefault((entry.kind, entry.note), []).extend(entry.names)
    tables = ["### The same\n\n| Of | Names |\n|---|---|"]
    tables += [f"| {kind} | {spelt(names)} |" for (kind, _), names in merged["same"].items()]
    for status, heading in HEADINGS.items():
        tables.append(f"\n### {heading}\n\n| Of | Names | Note |\n|---|---|---|")
        tables += [f"| {kind} | {spelt(names)} | {note} |" for (kind, note), names in merged[status].items()]
    return "\n".join(tables)


def main() -> None:
    path = ROOT / "docs/migrating.md"
    page = PAGE.format(
        old_objectives=spelt(xgboost.OLD_OBJECTIVES),
        xgboost=section(entries("xgboost", xgboost.PARAMETERS, xgboost.OBJECTIVES)),
        lightgbm=section(entries("lightgbm", lightgbm.PARAMETERS, lightgbm.OBJECTIVES)),
    )
    if "--check" not in sys.argv:
        path.write_text(page, encoding="utf-8")
    elif path.read_text(encoding="utf-8") != page:
        sys.exit("docs/migrating.md is out of date; run scripts/generate_migrating.py")


if __name__ == "__main__":
    main()
