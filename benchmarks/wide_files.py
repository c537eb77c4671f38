#!/usr/bin/env python3
"""How the command's time grows with the columns of a file that has only three rows.

It prints the CPU seconds of each step, for CSV and for Parquet. Ten times the columns should take about
ten times as long.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

STEPS = {
    "train": "train {file} --target c0 --n-estimators 1 --n-jobs 1 --quiet --output model.bsk",
    "predict": "predict model.bsk {file} --n-jobs 1",
    "explain": "explain model.bsk {file} --n-jobs 1",
    "evaluate": "evaluate model.bsk {file} --target c0",
    "inspect": "inspect model.bsk",
    "bin": "bin {file} --target c0 --output rows.bsd",
}


def cpu_seconds(line: str, folder: Path) -> float:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = spent()
    command = [sys.executable, "-m", "boskage", *line.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return spent() - start


def wide_files(columns: int, folder: Path) -> dict[str, list[float]]:
    """For each format, the seconds of each step."""
    table = pa.table({f"c{column}": [0, 1, 2] for column in range(columns)})
    pyarrow.csv.write_csv(table, folder / "wide.csv")
    pyarrow.parquet.write_table(table, folder / "wide.parquet")
    return {
        form: [cpu_seconds(line.format(file=f"wide.{form}"), folder) for line in STEPS.values()]
        for form in ["csv", "parquet"]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("columns", type=int, nargs="*", default=[10_000, 100_000])
    arguments = parser.parse_args()
    print(f"{'':8}{'columns':>8}", *(f"{step:>8}" for step in STEPS))
    with tempfile.TemporaryDirectory() as folder:
        for columns in arguments.columns:
            for form, seconds in wide_files(columns, Path(folder)).items():
                print(f"{form:8}{columns:8}", *(f"{each:8.2f}" for each in seconds), flush=True)


if __name__ == "__main__":
    main()
