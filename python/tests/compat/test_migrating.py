"""The tables that docs/migrating.md is generated from match the compatibility layers."""

import csv
import dis
import importlib
import inspect
import json
import pkgutil
import re
import subprocess
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from layer_comparison import TARGET, X
from peers import since_xgboost

import boskage as bk
import boskage.lightgbm as lgb
import boskage.xgboost as xgb

with open(Path(__file__).parents[3] / "scripts/migrating.csv", encoding="utf-8", newline="") as file:
    ROWS = list(csv.DictReader(file))
TABLES = {"xgboost": xgb._parameters.PARAMETERS, "lightgbm": lgb._parameters.PARAMETERS}
TRAINED = {
    "xgboost": lambda params: xgb.train(params, xgb.DMatrix(X, TARGET), 2).save_raw(),
    "lightgbm": lambda params: lgb.train(params, lgb.Dataset(X, TARGET), 2).model_to_string(),
}


def case(library, *values):
    """Names and defaults are those of one release."""
    return pytest.param(*values, marks=[since_xgboost(3, 4)] if library == "xgboost" else [])


def owners(library, owner):
    """In the real library, and in the compatibility layer."""
    return [pkgutil.resolve_name(f"{name}.{owner}".rstrip(".")) for name in (library, f"boskage.{library}")]


def members(item):
    """The public names of a module, or those of a class and its instances that come from the library."""
    if inspect.ismodule(item):
        defined = [
            name for name, value in vars(item).items() if getattr(value, "__module__", 0) == item.__name__
        ]
        submodules = [module.name for module in pkgutil.iter_modules(getattr(item, "__path__", []))]
        names = {*getattr(item, "__all__", defined), *submodules}
    else:
        names = {name for base in item.__mro__ for name in defined_by(base)}
    return {name for name in names if not re.fullmatch(r"_.*|set_.*_request", name)}


@cache
def defined_by(cls):
    """What a class of the library has itself, or assigns to `self`."""
    if not re.match("(boskage.)?(xgboost|lightgbm)", cls.__module__):
        return set()
    functions = [inspect.unwrap(value) for value in vars(cls).values() if inspect.isfunction(value)]
    steps = [pair for function in functions for pair in pairwise(dis.get_instructions(function))]
    return {*vars(cls), *(step.argval for before, step in steps if is_store_on_self(before, step))}


def is_store_on_self(before, step):
    loaded = before.argval[-1] if isinstance(before.argval, tuple) and before.argval else before.argval
    return step.opname == "STORE_ATTR" and loaded == "self"


def has(item, name):
    """A constructor's arguments count, since they become attributes."""
    if inspect.ismodule(item):
        return hasattr(item, name) or name in members(item)
    constructors = [vars(base)["__init__"] for base in item.__mro__[:-1] if "__init__" in vars(base)]
    if hasattr(item, "get_params") and any(name in arguments(constructor) for constructor in constructors):
        return True
    return (
        hasattr(item, name) or name in members(item) - set(vars(item)) or name in getattr(item, "_fields", ())
    )


def unlisted(library):
    """What the library has and the table lacks. What has two names or heirs need be listed only once."""
    rows = [row for row in ROWS if row["library"] == library]
    statuses = {(row["owner"], name): row["status"] for row in rows for name in row["names"].split()}
    found, listed, queue = {}, set(), [("", importlib.import_module(library))]
    for owner, item in queue:
        for name in sorted(members(item)):
            status = statuses.get((owner, name))
            if inspect.ismodule(item):
                path = f"{owner}.{name}".lstrip(".")
                value = getattr(item, name, path)
                if status not in (None, "unsupported"):
                    value = pkgutil.resolve_name(f"{library}.{path}")
                    queue += [(path, value)] if inspect.ismodule(value) or inspect.isclass(value) else []
                identities = {path if value is path else id(value)}
            elif name in TABLES[library] and (hasattr(item, "fit") or hasattr(item, "transform")):
                continue
            else:
                identities = {(base, name) for base in item.__mro__ if name in defined_by(base)}
            found[f"{owner}: {name}"] = identities
            listed |= identities if status else set()
    return [name for name, identities in found.items() if not identities & listed]


def arguments(function):
    return {parameter.name: parameter for parameter in inspect.signature(function).parameters.values()}


def with_status(status):
    return [
        (library, entry) for library, table in TABLES.items() for entry in table if entry.status == status
    ]


@pytest.mark.parametrize(
    "row",
    [case(row["library"], row) for row in ROWS],
    ids=lambda row: f"{row['library']}.{row['owner']}.{row['names'].split()[0]}",
)
def test_a_listed_name_takes_the_same_arguments_or_is_unsupported(row):
    real, ours = owners(row["library"], row["owner"])
    for name in row["names"].split():
        theirs = getattr(real, name, None)
        assert has(real, name), name
        assert has(ours, name) == (row["status"] != "unsupported"), name
        assert row["note"] or row["status"] == "same", name
        has_signature = inspect.isfunction(theirs.__init__ if inspect.isclass(theirs) else theirs)
        if row["status"] == "unsupported" or not has_signature:
            continue
        our_arguments = arguments(getattr(ours, name))
        takes_any = any(argument.kind == argument.VAR_KEYWORD for argument in our_arguments.values())
        for argument in arguments(theirs).values():
            if argument.name in our_arguments and isinstance(argument.default, int | str | tuple):
                assert our_arguments[argument.name].default == argument.default, (name, argument)
            is_named = argument.kind != argument.VAR_KEYWORD and f"`{argument.name}`" not in row["note"]
            assert argument.name in our_arguments or takes_any or not is_named, (name, argument)


@pytest.mark.parametrize("library", [case(library, library) for library in TABLES])
def test_every_public_name_is_listed(library):
    assert unlisted(library) == []


def test_an_unsupported_name_says_what_to_do():
    with pytest.raises(AttributeError, match=r"does not support xgboost\.RabitTracker; use xgboost\.dask"):
        _ = xgb.RabitTracker
    with pytest.raises(AttributeError, match=r"does not support Booster\.set_network; use lightgbm\.dask"):
        _ = lgb.Booster.set_network


def test_every_parameter_of_xgboost_is_listed_with_its_default():
    def leaves(section):
        for name, value in section.items():
            yield from leaves(value) if isinstance(value, dict) else [(name, value)]

    table, booster = (
        TABLES["xgboost"],
        xgboost.train({"nthread": 1}, xgboost.DMatrix(X, TARGET, nthread=1), 1),
    )
    theirs = dict(leaves(json.loads(booster.save_config())["learner"]))
    facts = {"metrics", "name", "num_feature", "num_trees", "rng_state", "specified_updater", "updater_seq"}
    for name in theirs.keys() - facts - {"base_score", "n_jobs", "nthread", "updater"}:
        if table[name].status != "no effect":
            assert table[name].parse(theirs[name]) == pytest.approx(table[name].default), name


def test_every_parameter_of_lightgbm_is_listed_with_its_default_and_aliases():
    table, aliases = TABLES["lightgbm"], lightgbm.basic._ConfigAliases._get_all_param_aliases()
    assert {entry.name: {entry.name, *entry.aliases.split()} for entry in table} == {
        name: set(its) for name, its in aliases.items()
    }
    given = {"num_threads": 1, "verbosity": -1, "num_iterations": 1}
    text = lightgbm.train(given, lightgbm.Dataset(X, TARGET)).model_to_string()
    for name, value in re.findall(r"^\[(\w+): (.+)\]$", text, re.MULTILINE):
        if table[name].default is not None and name not in given:
            assert table[name].parse(value) == table[name].default, name


@pytest.mark.parametrize("library", TABLES)
def test_the_parameters_without_effect_leave_the_model_as_it_is(library):
    params = {entry.name: 1 for its_library, entry in with_status("no effect") if its_library == library}
    assert TRAINED[library](params) == TRAINED[library]({})


@pytest.mark.parametrize(
    ("library", "parameter"), with_status("unsupported"), ids=lambda value: getattr(value, "name", value)
)
def test_an_unsupported_parameter_is_an_error_unless_it_has_its_default(library, parameter):
    default = parameter.default
    other = {bool: not default, int: 7, float: 0.5, str: "other", tuple: [2] * 5}[type(default)]
    for name in (parameter.name, *parameter.aliases.split()):
        with pytest.raises(bk.Error, match=f"{parameter.name} is .*, which Boskage does not support"):
            TRAINED[library]({name: other})
    assert all(TRAINED[library]({parameter.name: value}) for value in (default, *parameter.also_accepts))


def test_the_layers_are_imported_only_on_request_and_need_only_numpy():
    script = """
import sys
sys.modules.update(dict.fromkeys(["xgboost", "lightgbm", "sklearn", "pandas", "scipy"]))
import boskage
assert not {"boskage.xgboost", "boskage.lightgbm", "boskage._compat"} & set(sys.modules)
import boskage.lightgbm as lgb, boskage.xgboost as xgb
x, y = [[row] for row in range(80)], [0] * 40 + [1] * 40
print([model().fit(x, y).predict([[3], [77]]).tolist() for model in (xgb.XGBClassifier, lgb.LGBMClassifier)])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[[0, 1], [0, 1]]"


@pytest.mark.parametrize("estimator", [xgb.XGBRegressor, lgb.LGBMRegressor])
def test_a_layer_does_not_score_labels_with_a_shuffled_index(table, estimator):
    x, y = pd.DataFrame(table[0]), pd.Series(table[1])
    model = estimator(n_estimators=20).fit(x, y)
    assert model.score(x, y) > 0.5
    with pytest.raises(bk.DataError, match="index"):
        model.score(x, y[::-1])


def test_a_raising_callback_keeps_the_finished_rounds(table):
    class Failing(xgb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            return 1 / (4 - epoch) < 0

    x, y = table
    with pytest.raises(ZeroDivisionError) as caught:
        xgb.XGBRegressor(callbacks=[Failing()]).fit(x, y)
    whole = xgb.XGBRegressor(n_estimators=5).fit(x, y)
    assert (caught.value.booster.inplace_predict(x) == whole.predict(x)).all()
    with pytest.raises(ZeroDivisionError) as caught:
        lgb.LGBMRegressor().fit(x, y, callbacks=[lambda env: 1 / (4 - env.iteration)])
    assert (caught.value.booster.predict(x) == lgb.LGBMRegressor(n_estimators=5).fit(x, y).predict(x)).all()


def test_a_split_of_missing_values_from_all_categories_is_saved_for_xgboost(rng, tmp_path):
    x = pd.DataFrame({"age": rng.random(600), "plan": pd.Categorical(["a", "b", None] * 200)})
    model = xgb.XGBRegressor(n_estimators=5, enable_categorical=True).fit(x, x["age"] + 5 * x["plan"].isna())
    model.save_model(tmp_path / "model.json")
    for loaded in (xgb.XGBRegressor(enable_categorical=True), xgboost.XGBRegressor(enable_categorical=True)):
        loaded.load_model(tmp_path / "model.json")
        np.testing.assert_allclose(loaded.predict(x), model.predict(x), rtol=1e-5)
