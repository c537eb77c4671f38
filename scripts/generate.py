"""Writes the files that follow from the table of parameters. Run it after changing that table.

With --check it changes nothing, and fails if a file is out of date.
"""

import json
import sys
from pathlib import Path

from boskage import _native

ROOT = Path(__file__).parent.parent
TABLE = _native.parameters()
# These also take functions.
WIDER_IN_PYTHON = ("objective", "metric", "learning_rate")
# Any other parameter of an estimator starts out unset.
DEFAULTS = {"validation_fraction": _native.DEFAULT_VALIDATION_FRACTION}

ESTIMATOR = '''\
"""The estimators' constructor. Written by scripts/generate.py from the table of parameters."""

from typing import Any

from boskage._sklearn.conventions import BaseEstimator, taking_peer_names

NAMES = (
{names}
)


class Parameters(BaseEstimator):
    @taking_peer_names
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

REFERENCE = """\
<!-- Written by scripts/generate.py from the table of parameters. -->

# Parameters

The names are the same in Python, Rust, TOML and, with hyphens, on the command line. A name under
"Also" is a peer's spelling, which is accepted too. An unknown name, or two names that disagree, is
an error. [Losses](losses.md) explains the objectives and metrics.

| Name | Default | Values | Meaning | Also |
|---|---|---|---|---|
{rows}
"""


def argument(name: str, domain: str) -> str:
    return f"{name}: {'Any' if name in WIDER_IN_PYTHON else python_type(domain)} = {DEFAULTS.get(name)}"


def python_type(domain: str) -> str:
    if " list " in domain or " mapping " in domain:
        return "Any"
    if domain == "true or false":
        return "bool | None"
    if "whole number" in domain:
        return "int | None"
    return "float | None" if domain.startswith("a ") else "str | None"


def estimator() -> str:
    return ESTIMATOR.format(
        names="\n".join(f'    "{it["name"]}",' for it in TABLE),
        arguments="\n".join(f"        {argument(it['name'], it['domain'])}," for it in TABLE),
        assignments="\n".join(f"        self.{it['name']} = {it['name']}" for it in TABLE),
    )


def reference() -> str:
    rows = [
        [
            f"`{it['name']}`",
            "unset" if it["default"] is None else f"`{json.dumps(it['default'])}`",
            it["domain"],
            it["sentence"],
            ", ".join(f"`{alias}`" for alias in it["aliases"]),
        ]
        for it in TABLE
    ]
    return REFERENCE.format(rows="\n".join(f"| {' | '.join(row)} |" for row in rows))


def main() -> None:
    files = {"python/boskage/_sklearn/parameters.py": estimator(), "docs/parameters.md": reference()}
    for name, text in files.items():
        if "--check" not in sys.argv:
            (ROOT / name).write_text(text, encoding="utf-8")
        elif (ROOT / name).read_text(encoding="utf-8") != text:
            sys.exit(f"{name} is out of date; run scripts/generate.py")


if __name__ == "__main__":
    main()
