"""Runs the `boskage` command."""

import io
import subprocess
import sys

import pandas as pd


def run(folder, arguments):
    command = [sys.executable, "-m", "boskage", *arguments.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def run_to_frame(folder, arguments, status=0, separator=","):
    """Its output, which must be a table."""
    finished = run(folder, arguments)
    assert finished.returncode == status, finished.stderr
    return pd.read_csv(io.StringIO(finished.stdout), sep=separator)
