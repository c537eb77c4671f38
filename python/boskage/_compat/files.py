"""Reading a whole file, with failures as Boskage's own exceptions. `_native.write_file` writes one."""

import os

from boskage._errors import FileError
from boskage._model.booster import Path


def read_file(path: Path, limit: int = -1) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except OSError as error:
        raise FileError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
