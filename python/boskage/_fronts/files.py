"""Whole files, with failures as Boskage's own exceptions."""

import os

from boskage import _native
from boskage._booster import Path
from boskage._errors import FileError


def read_file(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise FileError(f"cannot read {os.fspath(path)}: {error.strerror}") from None


def write_file(path: Path, content: bytes) -> None:
    """If it fails, a file that was there is left as it was."""
    _native.write_file(path, content)
