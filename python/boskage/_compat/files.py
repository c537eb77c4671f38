"""Reading a whole file, with failures as Boskage's own exceptions. `_native.write_file` writes one."""

import os

from boskage._errors import FileError
from boskage._model.booster import Path


def read_file(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise FileError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
