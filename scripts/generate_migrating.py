"""Writes docs/migrating.md.

The text is in migrating.template.md. The tables list the functions and classes of migrating.csv, and the
parameters and objectives of the compatibility layers. With --check it writes nothing, and fails if the page
is out of date.
"""

import csv
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from boskage._compat.parameters import ObjectiveInfo, ParameterTable
from boskage.lightgbm import _parameters as lightgbm
from boskage.xgboost import _parameters as xgboost

SCRIPTS = Path(__file__).parent
HEADINGS = {
    "same": "Supported, with the same behaviour",
    "differs": "Supported, with differences",
    "unsupported": "Not supported",
    "no effect": "Accepted, with no effect",
}


class Entry(NamedTuple):
    # The class or module that has these names, or else "Parameters" or "Objectives".
    where: str
    names: list[str]
    status: str
    note: str


def entries(
    library: str, parameters: ParameterTable, objectives: Mapping[str, ObjectiveInfo]
) -> Iterator[Entry]:
    with open(SCRIPTS / "migrating.csv", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["library"] == library:
                owner = f"`{row['owner']}`" if row["owner"] else "Module"
                yield Entry(owner, row["names"].split(), row["status"], row["note"])
    for parameter in parameters:
        yield Entry("Parameters", [parameter.name], parameter.status, parameter.note)
    for name, objective in objectives.items():
        yield Entry("Objectives", [name], "differs" if objective.note else "same", objective.note)


def as_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def tables(listed: Iterable[Entry]) -> str:
    """A table for each status. Names from one place that have the same note share a row."""
    rows_by_status: dict[str, dict[tuple[str, str], list[str]]] = {status: {} for status in HEADINGS}
    for entry in listed:
        rows_by_status[entry.status].setdefault((entry.where, entry.note), []).extend(entry.names)
    sections = []
    for status, rows in rows_by_status.items():
        cells = [("Where", "Names", "Note"), ("---", "---", "---")]
        cells += [(where, as_code(names), note) for (where, note), names in rows.items()]
        num_columns = 2 if status == "same" else 3
        table = "\n".join(f"| {' | '.join(row[:num_columns])} |" for row in cells)
        sections.append(f"### {HEADINGS[status]}\n\n{table}")
    return "\n\n".join(sections)


def main() -> None:
    path = SCRIPTS.parent / "docs/migrating.md"
    template = (SCRIPTS / "migrating.template.md").read_text(encoding="utf-8")
    page = template.format(
        old_objectives=as_code(xgboost.OLD_OBJECTIVES),
        xgboost=tables(entries("xgboost", xgboost.PARAMETERS, xgboost.OBJECTIVES)),
        lightgbm=tables(entries("lightgbm", lightgbm.PARAMETERS, lightgbm.OBJECTIVES)),
    )
    if "--check" not in sys.argv:
        path.write_text(page, encoding="utf-8")
    elif path.read_text(encoding="utf-8") != page:
        sys.exit("docs/migrating.md is out of date; run scripts/generate_migrating.py")


if __name__ == "__main__":
    main()
