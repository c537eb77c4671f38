"""Whole files, with failures as Boskage's own exceptions."""

import os
import uuid
from contextlib import suppress

from boskage._booster import Path
from boskage._errors import FileError


def read_file(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise FileError(f"cannot read {os.fspath(path)}: {error.strerror}") from None


def write_file(path: Path, content: bytes | memoryview) -> None:
    """If it fails, a file that was there is left as it was."""
    target = os.path.realpath(path)
    # A pipe or a device is written to, never replaced.
    is_special = os.path.exists(target) and not os.path.isfile(target)
    draft = target if is_special else f"{target}.{uuid.uuid4().hex}.part"
    try:
        with open(draft, "wb") as file:
            file.write(content)
        if not is_special:
            os.replace(draft, target)
    except OSError as error:
        if not is_special:
            with suppress(OSError):
                os.remove(draft)
        raise FileError(f"cannot write {os.fspath(path)}: {error.strerror}") from None
