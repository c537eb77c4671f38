#!/usr/bin/env python3
"""Checks that the command's time grows linearly with the number of columns in a file.

It prints the processor seconds of each command, for a CSV and a Parquet file of three rows. Ten times the
columns should take about ten times as long.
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

from measuring import print_header, print_row

COMMANDS = {
    "train": "train {file} --target c0 --n-estimators 1 --n-jobs 1 --quiet --output model.bsk",
    "predict": "predict model.bsk {file} --n-jobs 1",
    "explain": "explain model.bsk {file} --n-jobs 1",
    "evaluate": "evaluate model.bsk {file} --target c0",
    "inspect": "inspect model.bsk",
    "bin": "bin {file} --target c0 --output rows.bsd",
}


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(arguments: str, folder: Path) -> float:
    start = cpu_seconds_of_children()
    command = [sys.executable, "-m", "boskage", *arguments.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return cpu_seconds_of_children() - start


def write_files(columns: int, folder: Path) -> None:
    table = pa.table({f"c{column}": [0, 1, 2] for column in range(columns)})
    pyarrow.csv.write_csv(table, folder / "wide.csv")
    pyarrow.parquet.write_table(table, folder / "wide.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("columns", type=int, nargs="*", default=[10_000, 100_000])
    args = parser.parse_args()
    print_header(["File", "Columns", *COMMANDS])
    with tempfile.TemporaryDirectory() as folder:
        for columns in args.columns:
            write_files(columns, Path(folder))
            for file in ["wide.csv", "wide.parquet"]:
                times = [time_command(line.format(file=file), Path(folder)) for line in COMMANDS.values()]
                print_row([file, columns, *(f"{seconds:.2f}" for seconds in times)])


if __name__ == "__main__":
    main()
