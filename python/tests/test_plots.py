"""Plots of importance, learning curves and trees."""

import itertools
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from fitting import fit, fit_exactly

import boskage as bk

pytestmark = pytest.mark.usefixtures("pyplot")

# A name that makes matplotlib fail if it is parsed as a formula.
COST = r"$\cost_$"


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_importance_has_the_largest_bar_on_top(table):
    booster = fit(*table, names=[COST, *"bcde"])
    ax = bk.plot_importance(booster, top=3)
    ax.figure.canvas.draw()
    assert [bar.get_width() for bar in ax.patches] == sorted(booster.importance())[-3:]
    assert texts(ax.get_yticklabels())[-1] == COST


def test_history_has_a_line_for_each_set(table, pyplot):
    x, y = table
    evals = {"_train": bk.Dataset(x, y > 0), COST: bk.Dataset(x[:99], y[:99] > 0)}
    booster = bk.train(
        {"objective": "logistic", "metric": ["logloss", "error"]}, evals["_train"], 5, evals=evals
    )
    ax = pyplot.gca()
    assert bk.plot_history(booster, "error", ax=ax) is ax
    ax.figure.canvas.draw()
    assert texts(ax.get_legend().get_texts()) == list(evals)
    assert ax.lines[1].get_xydata().T.tolist() == [[1, 2, 3, 4, 5], booster.history[COST]["error"]]


def test_a_tree_shows_names_categories_and_dates():
    when = pd.to_datetime(["2020-01-01", "2020-01-03"] * 2)
    x = pd.DataFrame({COST: [COST, COST, "b", "b"], "when": when})
    ax = bk.plot_tree(fit_exactly(x, [0, 2, 10, 12]))
    ax.figure.canvas.draw()
    shown = [text.splitlines()[0] for text in texts(ax.texts)]
    assert {"-6", "-4", "+4", "+6", "when ≤ 2020-01-02 00:00:00"} < set(shown)
    assert {f"{COST} in {{{COST}}}", f"{COST} in {{b}}"} & set(shown)


def test_a_linear_leaf_shows_its_line():
    x = np.arange(8.0).reshape(-1, 1)
    ax = bk.plot_tree(fit_exactly(x, 2 * x, max_depth=1, linear_tree=True, linear_lambda=0))
    assert re.fullmatch(r"-4\n\+(2|1\.99\d) · \(column 0 -1\.5\)", ax.texts[0].get_text())


@pytest.mark.parametrize(("max_depth", "boxes"), [(0, 1), (3, 15)])
def test_the_boxes_of_a_tree_do_not_overlap(table, max_depth, boxes):
    ax = bk.plot_tree(bk.Regressor(n_estimators=2).fit(*table), 1, max_depth=max_depth)
    ax.figure.canvas.draw()
    extents = [text.get_bbox_patch().get_window_extent() for text in ax.texts if text.get_bbox_patch()]
    assert len(extents) == boxes
    assert not any(one.overlaps(other) for one, other in itertools.combinations(extents, 2))


def test_misuse_is_refused(table):
    booster = fit(*table, 2)
    for call, message in [
        (lambda: bk.plot_tree(booster, 2), "no tree 2: the model has 2"),
        (lambda: bk.plot_history(booster), "no history"),
        (lambda: bk.plot_importance(booster, top=-1), "top is -1"),
        (lambda: bk.plot_importance(np.ones(3)), "not numpy.ndarray"),
        (lambda: bk.plot_tree(bk.Regressor()), "not fitted"),
    ]:
        with pytest.raises(bk.Error, match=message):
            call()


def test_matplotlib_is_imported_only_to_plot():
    script = """
import sys, boskage as bk
print({"matplotlib", "pandas", "sklearn"} & set(sys.modules))
sys.modules["matplotlib"] = None
try: bk.plot_tree(bk.train({}, bk.Dataset([[0], [1]], [0, 1])))
except ImportError as error: print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == ["set()", "plotting needs matplotlib; pip install matplotlib"]
