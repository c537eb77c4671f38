"""Finds and runs the examples in the docstrings of public names.

pytest's --doctest-modules would miss most of them, since public classes give `boskage` as their module.
"""

import doctest
import inspect

import pytest


def examples_in(*modules):
    """A pytest parameter for each docstring with examples in the modules, their exports and methods."""
    names_by_docstring = {}
    for module in modules:
        items = {module.__name__: module}
        for name in module.__all__:
            item = items[f"{module.__name__}.{name}"] = getattr(module, name)
            if inspect.isclass(item):
                items |= {f"{name}.{member}": getattr(item, member) for member in own_members(item, module)}
        for name, item in items.items():
            if ">>>" in (item.__doc__ or ""):
                names_by_docstring.setdefault(inspect.getdoc(item), name)
    return [pytest.param(docstring, id=name) for docstring, name in names_by_docstring.items()]


def own_members(cls, module):
    """The public methods of `cls` that `module`, or one of its private submodules, has written."""
    functions = inspect.getmembers(cls, inspect.isroutine)
    return [
        name
        for name, function in functions
        if not name.startswith("_") and str(getattr(function, "__module__", "")).startswith(module.__name__)
    ]


def check_examples(docstring, **variables):
    examples = doctest.DocTestParser().get_doctest(docstring, variables, "docstring", None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0
