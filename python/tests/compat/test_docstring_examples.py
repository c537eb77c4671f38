"""The examples in the compatibility layers' docstrings give the output that they show."""

import doctest
import inspect

import pytest

import boskage.lightgbm as lgb
import boskage.xgboost as xgb

MODULES = (xgb, xgb.callback, lgb)
PUBLIC = [*MODULES, *(getattr(module, name) for module in MODULES for name in module.__all__)]


@pytest.mark.parametrize(
    "item", [item for item in PUBLIC if ">>>" in (item.__doc__ or "")], ids=lambda item: item.__name__
)
def test_an_example_gives_the_output_that_it_shows(item):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(item), {}, item.__name__, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
