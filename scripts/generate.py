"""Writes the estimators' constructor and the parameter reference from the table of parameters.

Run it after changing that table. With --check it changes nothing, and fails if a file is out of date.
"""

import json
import sys
from pathlib import Path

from boskage import _native

ROOT = Path(__file__).parent.parent
PARAMETERS = _native.parameters()
# In Python, these parameters also take functions.
TAKE_FUNCTIONS = ("objective", "metric", "learning_rate")
# The default of every other parameter of an estimator is None, which means unset.
ESTIMATOR_DEFAULTS = {
    "validation_fraction": _native.DEFAULT_VALIDATION_FRACTION,
    **dict.fromkeys(["time_column", "calendar", "text"], '"auto"'),
}

CONSTRUCTOR_TEMPLATE = '''\
"""The estimators' constructor. Written by scripts/generate.py from the table of parameters."""

from typing import Any

from boskage._sklearn.aliases import accepts_aliases
from boskage._sklearn.conventions import BaseEstimator

NAMES = (
{names}
)


class Parameters(BaseEstimator):
    @accepts_aliases
    def __init__(
        self,
        *,
{arguments}
        categorical: Any = None,
        callbacks: Any = None,
    ) -> None:
{assignments}
        self.categorical = categorical
        self.callbacks = callbacks
'''

REFERENCE_TEMPLATE = """\
<!-- Written by scripts/generate.py from the table of parameters. -->

# Parameters

A parameter has the same name in Python, Rust and TOML, and on the command line with hyphens for underscores.
Its aliases, which come from XGBoost, LightGBM and scikit-learn, are accepted too. An unknown name is an
error, and so are two aliases with different values.

These are the defaults of `train` and `cv`. The estimators and the command
[choose many of them from the data](defaults.md). See also [Tuning](tuning.md) and
[Objectives and metrics](losses.md).

| Name | Default | Values | Meaning | Aliases |
|---|---|---|---|---|
{rows}
"""


def annotation(parameter: "_native.ParameterFacts") -> str:
    """The Python type of a parameter, from the words that describe its values."""
    domain = parameter["domain"]
    if parameter["name"] in TAKE_FUNCTIONS or any(
        word in domain for word in (" list ", " mapping ", " column")
    ):
        return "Any"
    if domain == "true or false":
        return "bool | None"
    if "whole number" in domain:
        return "int | None"
    return "float | None" if domain.startswith("a ") else "str | None"


def constructor() -> str:
    names, arguments, assignments = [], [], []
    for parameter in PARAMETERS:
        name = parameter["name"]
        names.append(f'    "{name}",')
        arguments.append(f"        {name}: {annotation(parameter)} = {ESTIMATOR_DEFAULTS.get(name)},")
        assignments.append(f"        self.{name} = {name}")
    return CONSTRUCTOR_TEMPLATE.format(
        names="\n".join(names), arguments="\n".join(arguments), assignments="\n".join(assignments)
    )


def reference_row(parameter: "_native.ParameterFacts") -> str:
    default = parameter["default"]
    cells = [
        f"`{parameter['name']}`",
        "unset" if default is None else f"`{json.dumps(default)}`",
        parameter["domain"],
        parameter["sentence"],
        ", ".join(f"`{alias}`" for alias in parameter["aliases"]),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    files = {
        "python/boskage/_sklearn/parameters.py": constructor(),
        "docs/parameters.md": REFERENCE_TEMPLATE.format(rows="\n".join(map(reference_row, PARAMETERS))),
    }
    for name, text in files.items():
        if "--check" not in sys.argv:
            (ROOT / name).write_text(text, encoding="utf-8")
        elif (ROOT / name).read_text(encoding="utf-8") != text:
            sys.exit(f"{name} is out of date; run scripts/generate.py")


if __name__ == "__main__":
    main()
