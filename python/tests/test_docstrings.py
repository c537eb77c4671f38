"""The public names have docstrings, whose examples give the output that they show.

The examples for Dask and Spark need a cluster, so test_dask.py and test_spark.py run those.
"""

import inspect

import pytest
from docstrings import check_examples, examples_in, own_members

import boskage as bk
import boskage.lightgbm as lgb
import boskage.optuna
import boskage.xgboost as xgb


@pytest.mark.usefixtures("pyplot")
@pytest.mark.parametrize("docstring", examples_in(bk, bk.optuna, xgb, xgb.callback, lgb))
def test_an_example_gives_the_output_that_it_shows(docstring, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_examples(docstring)


@pytest.mark.parametrize("name", bk.__all__)
def test_a_public_name_has_an_example_and_its_methods_have_docstrings(name):
    item = getattr(bk, name)
    if inspect.isclass(item) and issubclass(item, bk.Error):
        assert item.__doc__
        return
    assert ">>>" in item.__doc__
    assert not [member for member in own_members(item, bk) if not getattr(item, member).__doc__]
